"""An OpenAI-compatible model that follows a script, and refuses what real providers refuse."""

import asyncio
import inspect
import itertools
import json
from collections import deque

from aiohttp import web

from tests.support.fakes.http import FakeServer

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
    return web.json_response({"error": {"message": "overloaded"}}, status=503, headers={"retry-after-ms": "1"})


def garbage(_):
    return web.Response(text="<html>502 可以放心服用</html>", content_type="text/html")


class FakeModel(FakeServer):
    """A step is text, a `call`, a list of calls, a dict to send as JSON text, or a function of the request."""

    def __init__(self):
        self.requests = []
        self.otherwise = "好的。"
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
        return json.dumps(self.requests, ensure_ascii=False)

    @property
    def observations(self):
        """The tool results in the latest request."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    async def _complete(self, request):
        body = await request.json()
        self.requests.append(body)
        if problem := _refusal(request, body):
            return web.json_response({"error": {"message": problem}}, status=400)
        step = self._steps.popleft() if self._steps else self.otherwise
        if callable(step):
            step = step(body)
            step = await step if inspect.isawaitable(step) else step
        if isinstance(step, web.StreamResponse):
            return step
        if isinstance(step, dict):
            step = [step] if step.get("type") == "function" else json.dumps(step, ensure_ascii=False)
        if isinstance(step, list):
            message = {"role": "assistant", "content": None, "reasoning_content": "先查。", "tool_calls": step}
        else:
            message = {"role": "assistant", "content": step}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if isinstance(step, list) else "stop"}
        return web.json_response({"object": "chat.completion", "choices": [choice], "usage": {"total_tokens": 120}})


def _refusal(request, body):
    messages = body["messages"]
    if request.content_type != "application/json":
        return "the body must be JSON"
    if body.get("tools") == []:
        return "tools must not be empty"
    if body.get("response_format") and "json" not in json.dumps(messages).lower():
        return "the prompt must contain the word json"
    if any(message.get("tool_calls") and "reasoning_content" not in message for message in messages):
        return "reasoning_content must be passed back"
    asked = [each["id"] for message in messages for each in message.get("tool_calls") or ()]
    if asked != [message["tool_call_id"] for message in messages if message["role"] == "tool"]:
        return "each tool call needs its result"
    return None
