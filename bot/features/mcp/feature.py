"""Registers the MCP server, on standard input and output and over HTTP, and the tools of outside servers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import typer

from bot.feature import CHECK_SECONDS, Check, Feature
from bot.features.mcp import extra

if TYPE_CHECKING:
    from aiohttp import web

    from bot.settings import Settings
    from engine.turn.engine import Service

app = typer.Typer()


@app.command()
def mcp(ctx: typer.Context) -> None:
    """Serve the checks that need no study over MCP, on standard input and output."""
    import asyncio

    extra.load("server")
    from bot.features.mcp.server import serve_stdio

    asyncio.run(serve_stdio(ctx.obj))


class McpFeature(Feature):
    audit_actions = {"mcp.serve": "经 MCP 查询", "mcp.call": "调用外部工具"}

    def services(self, settings: Settings) -> Sequence[Service]:
        from bot.features.mcp.outside import OutsideSkill, servers_of

        return [OutsideSkill(servers)] if (servers := servers_of(settings)) else []

    def commands(self) -> Sequence[typer.Typer]:
        return [app]

    def api_routes(self) -> Sequence[web.RouteDef]:
        from aiohttp import web

        return [web.post("/mcp", _serve)]

    def checks(self, settings: Settings) -> Iterable[Check]:
        from bot.features.mcp.outside import servers_of

        for server in servers_of(settings):
            yield Check(f"mcp {server.name}", server.diagnose(), server.settings.timeout_seconds + CHECK_SECONDS)


async def _serve(request: web.Request) -> web.Response:
    import asyncio

    from bot.endpoint import Refusal
    from engine.errors import UserError

    try:
        await asyncio.to_thread(extra.load, "over_http")
    except UserError as error:
        raise Refusal(501, str(error)) from error
    from bot.features.mcp.over_http import respond

    return await respond(request)
