"""An OpenAI-compatible model that follows a script, and refuses what real providers refuse."""

import asyncio
import contextlib
import inspect
import itertools
import json
import re
from collections import deque
from dataclasses import dataclass

from aiohttp import web

from tests.support.fakes.http import FakeServer

PIECE_CHARS = 3
USAGE = {"prompt_tokens": 100, "total_tokens": 120}
_ids = itertools.count(1)


def call(tool, **arguments):
    return {
        "id": f"call_{next(_ids)}",
        "type": "function",
        "function": {"name": tool, "arguments": json.dumps(arguments)},
    }


async def hang(_):
    await asyncio.sleep(3600)


def down(_):
    return web.json_response({"error": {"message": "overloaded"}}, status=503, headers={"Retry-After": "0"})


def garbage(_):
    return web.Response(text="<html>502 可以放心服用</html>", content_type="text/html")


def throttled(_):
    return web.json_response({"error": {"message": "slow down", "code": "limit_requests"}}, status=429)


@dataclass
class Ending:
    """Text that ends for this reason."""

    text: str
    reason: str


class Pieces:
    """Text that is streamed in just these pieces. At an `asyncio.Event` among them, the stream waits."""

    def __init__(self, *pieces):
        self.pieces = pieces
        self.text = "".join(piece for piece in pieces if isinstance(piece, str))


class FakeModel(FakeServer):
    """A step is text, `Pieces`, an `Ending`, a `call`, a list of calls, a dict to send as JSON text, or a function of
    the request. It is streamed if the request asks for that."""

    def __init__(self):
        self.requests = []
        self.otherwise = "好的。"
        self.thinks = False  # wants its reasoning back as DeepSeek does, and refuses JSON mode as DashScope does
        self.only_streams = False
        self.window = None  # characters; older messages are dropped in silence, as Ollama does
        # The second call that holds a draft against a warning. With None, it is a step like any other.
        self.judge = {"softens": False}
        self.judged = []
        self._steps = deque()

    def routes(self):
        return [web.post("/v1/chat/completions", self._complete)]

    @property
    def settings(self):
        return {"base_url": f"{self.url}/v1", "api_key": "key", "name": "scripted"}

    def script(self, *steps):
        self._steps = deque(steps)

    @property
    def seen(self):
        """Everything that was ever sent to the model."""
        return json.dumps([self.requests, self.judged], ensure_ascii=False)

    @property
    def observations(self):
        """The tool results in the latest request."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    async def _complete(self, request):
        body = await request.json()
        judging = self.judge is not None and "softens" in body["messages"][0]["content"]
        (self.judged if judging else self.requests).append(body)
        if problem := _refusal(request, body) or self._own_refusal(body):
            error = {"message": problem, "type": "invalid_request_error", "code": "invalid_parameter"}
            return web.json_response({"error": error}, status=400)
        step = self.judge if judging else self._steps.popleft() if self._steps else self.otherwise
        if callable(step):
            step = step(self._within_window(body))
            step = await step if inspect.isawaitable(step) else step
        if isinstance(step, web.StreamResponse):
            return step
        message, reason = _message(step)
        if self.thinks:
            message["reasoning_content"] = "想一想。"
        if body.get("stream"):
            pieces = step.pieces if isinstance(step, Pieces) else _cut(message["content"] or "")
            return await _stream(request, _deltas(message, pieces), reason, body.get("stream_options"))
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return web.json_response({"object": "chat.completion", "choices": [choice], "usage": USAGE})

    def _own_refusal(self, body):
        if self.only_streams and not body.get("stream"):
            return "This model only supports stream mode"
        if self.thinks and body.get("response_format"):
            return "JSON mode is not supported while thinking"
        answers = [message for message in body["messages"] if message["role"] == "assistant"]
        if self.thinks and body.get("tools") and not all(message.get("reasoning_content") for message in answers):
            return "The reasoning_content in the thinking mode must be passed back to the API."
        return None

    def _within_window(self, body):
        messages = list(body["messages"])
        while self.window and len(messages) > 2 and len(json.dumps(messages, ensure_ascii=False)) > self.window:
            del messages[1]
        return body | {"messages": messages}


def _message(step):
    if isinstance(step, dict):
        step = [step] if step.get("type") == "function" else json.dumps(step, ensure_ascii=False)
    if isinstance(step, list):
        return {"role": "assistant", "content": None, "reasoning_content": "先查。", "tool_calls": step}, "tool_calls"
    return {"role": "assistant", "content": getattr(step, "text", step)}, getattr(step, "reason", "stop")


def _cut(text):
    return [text[start : start + PIECE_CHARS] for start in range(0, len(text), PIECE_CHARS)]


def _deltas(message, pieces):
    yield {"role": "assistant", "content": ""}
    for piece in _cut(message.get("reasoning_content", "")):
        yield {"content": None, "reasoning_content": piece}
    for piece in pieces:
        yield {"content": piece} if isinstance(piece, str) else piece
    for index, each in enumerate(message.get("tool_calls", ())):
        yield {"tool_calls": [each | {"index": index, "function": each["function"] | {"arguments": ""}}]}
        for piece in _cut(each["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "id": "", "function": {"arguments": piece}}]}


async def _stream(request, deltas, reason, options):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

    async def send(chunk):
        await response.write(f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode())
        await asyncio.sleep(0)

    with contextlib.suppress(ConnectionError):  # the client gave up
        await response.prepare(request)
        await response.write(b": keep-alive\n\n")
        for delta in deltas:
            if isinstance(delta, asyncio.Event):
                await delta.wait()
            else:
                await send({"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None})
        await send({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        if options and options.get("include_usage"):
            await send({"choices": [], "usage": USAGE})
        await response.write(b"data: [DONE]\n\n")
    return response


def _refusal(request, body):
    if request.content_type != "application/json":
        return "the body must be JSON"
    if "stream_options" in body and not body.get("stream"):
        return "stream_options needs stream"
    if body.get("response_format") and "json" not in json.dumps(body["messages"]).lower():
        return "the prompt must contain the word json"
    return _bad_tools(body.get("tools")) or _bad_messages(body["messages"])


def _bad_tools(tools):
    if tools == []:
        return "tools must not be empty"
    functions = [tool["function"] for tool in tools or ()]
    if not all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", function["name"]) for function in functions):
        return "a tool's name is invalid"
    if len({function["name"] for function in functions}) < len(functions):
        return "tools' names must be unique"
    if not all("required" in function["parameters"] for function in functions):
        return "parameters must have a required list"
    return None


def _bad_messages(messages):
    if any(message["role"] == "system" for message in messages[1:]):
        return "the system message must be at the beginning"
    if any(each["role"] == "assistant" and not (each.get("content") or each.get("tool_calls")) for each in messages):
        return "an assistant's message must not be empty"
    if any(message.get("tool_calls") and "reasoning_content" not in message for message in messages):
        return "a call must be passed back with its reasoning"
    asked = [each["id"] for message in messages for each in message.get("tool_calls") or ()]
    if asked != [message["tool_call_id"] for message in messages if message["role"] == "tool"]:
        return "each tool call needs its result"
    return None
