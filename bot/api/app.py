"""Serving the endpoints: the token first, then the limits, and every failure as JSON."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from bot.accounts.tokens import require_token
from bot.api.openapi import document
from bot.endpoint import Call, Endpoint, Failure, Refusal
from engine.db.pool import Outage
from engine.errors import UserError
from engine.llm.model import explain
from engine.queues.rate import WINDOW_SECONDS, RateLimit
from engine.turn.engine import Engine

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2**20
BODY_SECONDS = 30
REQUESTS_PER_MINUTE = 12_000  # for one person's tokens, in each server

CALL = web.RequestKey("call", Call)


def build_api(engine: Engine, endpoints: Sequence[Endpoint], routes: Sequence[web.RouteDef]) -> web.Application:
    limit = RateLimit(REQUESTS_PER_MINUTE, enabled=engine.limits.throttle)

    @web.middleware
    async def authenticate(request: web.Request, handler: Handler) -> web.StreamResponse:
        caller = await require_token(request, engine.db)
        if not limit.allows(caller.id):
            raise Refusal(429, f"more than {REQUESTS_PER_MINUTE} requests a minute", retry_after=WINDOW_SECONDS)
        request[CALL] = Call(engine, caller)
        return await handler(request)

    api = web.Application(middlewares=[_failures_as_json, authenticate])
    for endpoint in endpoints:
        api.router.add_route(endpoint.method, endpoint.path, partial(_serve, endpoint))
    api.router.add_get("/openapi.json", partial(_describe, endpoints))
    api.add_routes(routes)
    return api


async def _serve(endpoint: Endpoint, request: web.Request) -> web.Response:
    try:
        if endpoint.method == "POST":
            arguments = endpoint.request.model_validate_json(await read_body(request))
        else:
            arguments = endpoint.request.model_validate({**request.query, **request.match_info})
    except ValidationError as error:
        raise UserError(explain(error)) from error
    result = await (
        endpoint.function(request[CALL], arguments) if endpoint.takes_call else endpoint.function(arguments)
    )
    return web.json_response(text=result.model_dump_json(), headers={"Cache-Control": "no-store"})


async def read_body(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(BODY_SECONDS):
            body = await request.clone(client_max_size=MAX_BODY_BYTES).read()
    except TimeoutError as error:
        raise Refusal(408, f"the body took more than {BODY_SECONDS} seconds") from error
    except (web.RequestPayloadError, ConnectionResetError) as error:
        raise Refusal(400, "the body cannot be decoded") from error
    return body.removeprefix(b"\xef\xbb\xbf")


async def _describe(endpoints: Sequence[Endpoint], _: web.Request) -> web.Response:
    return web.json_response(await asyncio.to_thread(document, endpoints))


@web.middleware
async def _failures_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        if error.content_type != "application/json":
            error.text, error.content_type = Failure(error=error.reason.lower()).model_dump_json(), "application/json"
        raise
    except Refusal as error:
        return _failure(error.status, str(error), error.retry_after)
    except UserError as error:
        return _failure(422, str(error))
    except Outage:
        return _failure(503, "the database is away; try again shortly", retry_after=2)
    except Exception:  # a bug of ours: the caller still gets JSON, and the log gets the place
        log.exception("a request failed")
        return _failure(500, "internal error")


def _failure(status: int, why: str, retry_after: int | None = None) -> web.Response:
    headers = {"Retry-After": str(retry_after)} if retry_after else None
    return web.json_response(text=Failure(error=why).model_dump_json(), status=status, headers=headers)
