"""Webhooks that fire a JSON skill, and the limit on calls from other systems."""

import hashlib
from collections.abc import Callable
from typing import Any

import orjson
from aiohttp import web

from bot.accounts.tokens import require_token
from engine.definitions import triggers
from engine.definitions.store import load_definition
from engine.people.staff import ALL_SITES, Scope
from engine.queues.rate import WINDOW_SECONDS, RateLimit
from engine.turn.engine import Engine

MAX_PAYLOAD_BYTES = 64 * 1024
CALLS_PER_MINUTE = 600  # for each sender


def call_limiter(engine: Engine) -> Callable[[str], None]:
    """Makes a function that counts a call by its sender, and refuses it past the limit."""
    limit = RateLimit(CALLS_PER_MINUTE, enabled=engine.limits.throttle)

    def count_call(sender: str) -> None:
        if not limit.allows(sender):
            raise web.HTTPTooManyRequests(headers={"Retry-After": str(WINDOW_SECONDS)})

    return count_call


def webhook_route(engine: Engine) -> web.RouteDef:
    count_call = call_limiter(engine)

    async def fire_skill(request: web.Request) -> web.Response:
        caller = await require_token(request, engine.db)
        count_call(caller.id)
        definition = await load_definition(engine.db, request.match_info["name"])
        if definition is None or definition.trigger_type != "webhook":
            raise _refusal(web.HTTPNotFound, "no webhook skill has this name")
        if not (caller.is_admin or definition.is_for(caller)):
            raise _refusal(web.HTTPForbidden, "the token must be an admin's, or a recipient's of this skill")
        body = await request.clone(client_max_size=MAX_PAYLOAD_BYTES).read()
        payload = _parse(body)
        delivery = request.headers.get("Idempotency-Key", "").encode(errors="replace")
        key = hashlib.sha256(delivery or f"{engine.clock.now():%F}".encode() + body).hexdigest()
        # A payload that names its study holds that study's data, and reaches only those who may see them.
        scopes = [Scope(str(payload["study"]), str(payload.get("site") or ALL_SITES))] if payload.get("study") else []
        recipients = await triggers.fire(engine, engine.db, definition, key, payload, scopes)
        engine.wake()
        return web.json_response({"recipients": recipients}, status=202)

    return web.post("/hooks/skills/{name}", fire_skill)


def _parse(body: bytes) -> dict[str, Any]:
    try:
        payload = orjson.loads(body or b"{}")
        # What is stored must be written again, and PostgreSQL's JSON cannot hold a NUL.
        storable = isinstance(payload, dict) and b"\\u0000" not in orjson.dumps({"payload": payload})
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        storable = False
    if not storable:
        raise _refusal(web.HTTPBadRequest, "the body must be a JSON object")
    return dict(payload)


def _refusal(kind: type[web.HTTPClientError], reason: str) -> web.HTTPClientError:
    return kind(text=orjson.dumps({"error": reason}).decode(), content_type="application/json")
