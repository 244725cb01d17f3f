"""Calls from other systems: REDCap's Data Entry Trigger, and webhooks that fire a JSON skill."""

import hashlib
import hmac
import time
from collections import defaultdict, deque
from typing import Any

import orjson
from aiohttp import web

from bot.accounts.tokens import digest, require_token
from engine.definitions import triggers
from engine.definitions.store import load_definition
from engine.people.staff import ALL_SITES, Scope
from engine.turn.engine import Engine
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import take_hint

MAX_PAYLOAD_BYTES = 64 * 1024
CALLS_PER_MINUTE = 600  # for each study's trigger, and for each token's holder


class Hooks:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._calls: defaultdict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=CALLS_PER_MINUTE))

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/hooks/redcap/{study}/{secret}", self._data_entered),
            web.post("/hooks/skills/{name}", self._fire_skill),
        ]

    async def _data_entered(self, request: web.Request) -> web.Response:
        """The body is never read: REDCap does not sign it, so it is only a hint to read the source again."""
        library = self._engine.service(Studies)
        secret, study = library.settings.trigger_secret, library.studies.get(request.match_info["study"])
        given = digest(request.match_info["secret"])
        if not (secret and hmac.compare_digest(given, digest(secret.get_secret_value())) and study):
            raise web.HTTPNotFound
        self._count("study", study.id)
        await take_hint(self._engine, study)
        return web.Response(text="ok")

    async def _fire_skill(self, request: web.Request) -> web.Response:
        engine = self._engine
        caller = await require_token(request, engine.db)
        self._count("staff", caller.id)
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

    def _count(self, kind: str, name: str) -> None:
        calls, now = self._calls[kind, name], time.monotonic()
        if len(calls) == calls.maxlen and now - calls[0] < 60:
            raise web.HTTPTooManyRequests(headers={"Retry-After": "60"})
        calls.append(now)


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
