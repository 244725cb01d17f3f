"""The MCP server, and the API's endpoints as its tools."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from bot.endpoint import Endpoint, Refusal
from bot.feature import Feature
from engine.db.pool import Outage
from engine.errors import UserError
from engine.llm.model import explain

log = logging.getLogger(__name__)

VERSION = version("xinglin")
INSTRUCTIONS = (
    "Code, not a model, words each result. Show a verdict's first text to the person whole, before your own words, "
    "and do not soften it. PASS means that no listed conflict was found, not that the drugs are safe."
)


class Offer(NamedTuple):
    """A tool that the server offers."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[types.CallToolResult]]


def endpoint_offers(features: Iterable[Feature]) -> list[Offer]:
    return [_offer(endpoint) for feature in features for endpoint in feature.endpoints() if not endpoint.takes_call]


def build_server(offers: Iterable[Offer]) -> Server[Any]:
    named = {offer.name: offer for offer in offers}

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(offer) for offer in named.values()])

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if offer := named.get(params.name):
            return await _call(offer, params.arguments or {})
        return _failure(f"no such tool; there are {', '.join(named)}")

    return Server(
        "xinglin", version=VERSION, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def serve_stdio(features: Iterable[Feature]) -> None:
    server = build_server(endpoint_offers(features))
    async with stdio_server() as (reading, writing):  # it sends any stray output to standard error
        await server.run(reading, writing, server.create_initialization_options())


def texts(*pieces: str) -> list[types.ContentBlock]:
    return [types.TextContent(text=piece) for piece in pieces if piece]


@cache
def _offer(endpoint: Endpoint) -> Offer:
    async def call(arguments: dict[str, Any]) -> types.CallToolResult:
        result = await endpoint.function(endpoint.request.model_validate(arguments))
        fields = result.model_dump(mode="json")
        # The JSON is also given as text, for clients that read no structured content.
        content = texts(fields.get("message", ""), result.model_dump_json(exclude={"message"}).removeprefix("{}"))
        return types.CallToolResult(content=content, structured_content=fields)

    function = endpoint.function
    return Offer(function.__name__, inspect.getdoc(function) or "", endpoint.request.model_json_schema(), call)


def _listed(offer: Offer) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    return types.Tool(
        name=offer.name, description=offer.description, input_schema={**offer.parameters}, annotations=hints
    )


async def _call(offer: Offer, arguments: dict[str, Any]) -> types.CallToolResult:
    try:
        return await offer.call(arguments)
    except ValidationError as error:
        return _failure(explain(error))
    except (UserError, Refusal) as error:
        return _failure(str(error))
    except Outage:
        return _failure("the database is away; try again shortly")
    except Exception:  # a bug of ours, whose text may quote data
        log.exception("an MCP call failed")
        return _failure("internal error")


def _failure(why: str) -> types.CallToolResult:
    return types.CallToolResult(content=texts(why), is_error=True)
