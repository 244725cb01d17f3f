"""Streamable HTTP with no sessions: each request gets a server that holds only what its token may call."""

import asyncio
import base64
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx2
import orjson
from aiohttp import web
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from bot.api.app import CALL, read_body
from bot.endpoint import Call
from bot.features.mcp.server import Offer, build_server, endpoint_offers, texts
from bot.server import PROCESS
from engine.db import audit
from engine.errors import UserError
from engine.queues.outbox import File
from engine.turn.answer import Part
from engine.turn.skill import Skills
from engine.turn.store import commit, open_turn
from engine.turn.think import MAX_MESSAGE_CHARS
from engine.turn.toolbox import REFUSED, run_tool
from engine.turn.tools import Tool
from engine.turn.turn import Request

CHAT = "mcp"


async def respond(request: web.Request) -> web.Response:
    body = await read_body(request)
    shared = await asyncio.to_thread(endpoint_offers, request.config_dict[PROCESS].features)
    server = build_server([*_look_ups(request[CALL]), *shared])
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run():
        # The package speaks ASGI, which aiohttp does not.
        passed_on = httpx2.Request("POST", "http://xinglin/", headers=list(request.raw_headers), content=body)
        reply = await httpx2.ASGITransport(manager.handle_request).handle_async_request(passed_on)
    headers = {**reply.headers, "Cache-Control": "no-store"}
    return web.Response(body=await reply.aread(), status=reply.status_code, headers=headers)


def _look_ups(call: Call) -> list[Offer]:
    """A tool that has no place in a scheduled run needs a person's own words, which this caller has none of either."""
    return [
        Offer(tool.name, tool.description, tool.parameters, partial(_look_up, call, tool))
        for skill in call.engine.service(Skills).serving(call.caller)
        if skill.shares_look_ups
        for tool in skill.tools
        if tool.offered(call.caller) and tool.in_scheduled_runs and not tool.acts
    ]


async def _look_up(call: Call, tool: Tool, arguments: dict[str, Any]) -> types.CallToolResult:
    """Runs a chat tool on a turn of its own. Nothing is returned until the turn and its audit rows are stored."""
    written = orjson.dumps(arguments).decode()
    if len(written) > MAX_MESSAGE_CHARS or "\\u0000" in written:
        raise UserError(f"the arguments must be at most {MAX_MESSAGE_CHARS} characters, without NUL")
    said = " ".join(value for value in arguments.values() if isinstance(value, str))
    if not (turn := await open_turn(call.engine, call.caller.id, Request(CHAT, said))):
        raise UserError("the token's owner is no longer on the staff list")
    result = await run_tool(turn, tool, arguments)
    if isinstance(result, Part):
        turn.answer.add(result)
    shown, rest = turn.answer.render(), "" if isinstance(result, Part) else result
    mask = turn.conversation.masker.mask
    turn.note("tool", name=tool.name, arguments=mask(written), observation=mask(rest))
    turn.effects.append(lambda db: audit.record(db, turn.caller.id, "mcp.serve", detail=tool.name))
    await commit(turn, shown, [])
    refused = isinstance(result, Part) and result.key.startswith(REFUSED)
    return types.CallToolResult(content=[*texts(shown, rest), *map(_embedded, turn.answer.files)], is_error=refused)


def _embedded(file: File) -> types.EmbeddedResource:
    blob = base64.b64encode(file.content).decode()
    return types.EmbeddedResource(resource=types.BlobResourceContents(uri=f"xinglin:{quote(file.name)}", blob=blob))
