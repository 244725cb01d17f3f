"""Talking to an outside server. Each call has its own connection or process, so no fault outlasts it."""

import asyncio
import contextlib
import subprocess
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, TextIO, cast

import anyio
import httpx2
import orjson
from jsonschema import Draft202012Validator, SchemaError
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import SecretStr

from bot.settings import McpServer
from engine.errors import UserError, unwrapped

MAX_PAGES = 20
MAX_SCHEMA_BYTES = 8000
MAX_REPLY_BYTES = 4 * 2**20


async def list_tools(server: McpServer, folder: Path) -> list[types.Tool]:
    """Those that some role may call, and whose schema a model's provider would take."""
    found, cursor = list[types.Tool](), None
    async with _connected(server, folder) as client:
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            found += [tool for tool in page.tools if tool.name in server.allowed]
            if not (cursor := page.next_cursor):
                break
    return await asyncio.to_thread(lambda: [tool for tool in found if _is_usable(tool.input_schema)])


async def call_tool(server: McpServer, folder: Path, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """The result's text, and whether the server calls it an error."""
    async with _connected(server, folder) as client:
        result = await client.call_tool(name, arguments)
        blocks = (each.resource if isinstance(each, types.EmbeddedResource) else each for each in result.content)
        text = "\n".join(
            each.text for each in blocks if isinstance(each, types.TextContent | types.TextResourceContents)
        )
        if not text and result.structured_content is not None:
            text = orjson.dumps(result.structured_content).decode()
    return text, result.is_error


def _is_usable(schema: dict[str, Any]) -> bool:
    try:
        if schema.get("type") != "object" or len(orjson.dumps(schema)) > MAX_SCHEMA_BYTES:
            return False
        Draft202012Validator.check_schema(schema)
    except (SchemaError, orjson.JSONEncodeError, RecursionError):
        return False
    return True


@contextlib.asynccontextmanager
async def _connected(server: McpServer, folder: Path) -> AsyncIterator[Client]:
    """Raises TimeoutError, or a UserError that names the kind of fault and quotes neither the server nor a secret."""
    try:
        with anyio.fail_after(server.timeout_seconds):
            async with contextlib.AsyncExitStack() as stack:
                if server.url:
                    http = await stack.enter_async_context(await asyncio.to_thread(_http_client, server))
                    transport = streamable_http_client(server.url.get_secret_value(), http_client=http)
                else:
                    program, *words = server.command
                    command = StdioServerParameters(command=program, args=words, env=_plain(server.env), cwd=folder)
                    # What it prints may quote arguments, which our logs never hold.
                    transport = stdio_client(command, errlog=cast(TextIO, subprocess.DEVNULL))
                # Checking results would run the server's own regular expressions here.
                yield await stack.enter_async_context(Client(transport, validate_tool_results=False))
    except TimeoutError:
        raise
    except Exception as error:  # whatever a server does, it costs only this call
        raise UserError(type(unwrapped(error)).__name__) from error


def _plain(secrets: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}


def _http_client(server: McpServer) -> httpx2.AsyncClient:
    headers = _plain(server.headers) | {"Accept-Encoding": "identity"}
    return httpx2.AsyncClient(headers=headers, timeout=None, event_hooks={"response": [_cap]})


async def _cap(response: httpx2.Response) -> None:
    response.headers.pop("Content-Encoding", None)  # none was asked for, and unpacking has no bound
    response.stream = _Capped(cast(httpx2.AsyncByteStream, response.stream))


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise httpx2.ReadError("the reply is too long")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
