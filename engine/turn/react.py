"""The ReAct loop: the model plans, tools act, and what they return is the next thing that it reads."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

import orjson
from pydantic import ValidationError

from engine.errors import UserError
from engine.llm.model import Message, Model, ModelUnavailable, ToolCall, explain
from engine.turn import gate
from engine.turn.tools import Receipt, Tool
from engine.turn.turn import Turn

MAX_CALLS_PER_STEP = 12
MAX_OBSERVATION_CHARS = 6000
# A finding is waiting to be shown, so a model that hangs gets less time.
SECONDS_WITH_FINDINGS = 10
SHOWN = "【以下内容会原样展示给用户，不要复述】\n"


async def react(turn: Turn, model: Model, messages: list[Message], tools: Sequence[Tool]) -> str:
    """Returns the model's final words, still masked. Raises ModelUnavailable, also when a budget runs out."""
    limits = turn.engine.limits
    deadline = time.monotonic() + limits.seconds_per_turn
    toolbox = _Toolbox(turn, tools)
    options: dict[str, Any] = {"tools": [tool.schema for tool in tools]} if tools else {}
    for _ in range(limits.steps_per_turn):
        started = time.monotonic()
        if started >= deadline or turn.tokens >= min(limits.tokens_per_turn, turn.tokens_left):
            break
        seconds = min(deadline - started, patience(turn))
        completion = await model.complete(messages, turn, seconds=seconds, **options)
        turn.note("model", text=completion.text, ms=round((time.monotonic() - started) * 1000), tokens=turn.tokens)
        messages.append(completion.message)
        if not completion.calls:
            return completion.text
        if len(completion.calls) > MAX_CALLS_PER_STEP:
            break
        messages += await toolbox.run(completion.calls)
        turn.progress("正在思考…")
    raise ModelUnavailable("the turn's budget of steps, time or tokens is spent")


def patience(turn: Turn) -> float:
    """The seconds that one call to the model may take."""
    waiting = any(reading.text for reading in turn.readings.values())
    return SECONDS_WITH_FINDINGS if waiting else turn.engine.limits.seconds_per_turn


class _Toolbox:
    def __init__(self, turn: Turn, tools: Sequence[Tool]) -> None:
        self._turn = turn
        self._tools = {tool.name: tool for tool in tools}
        self._done: set[tuple[str, str]] = set()

    async def run(self, calls: Sequence[ToolCall]) -> list[Message]:
        """Look-ups run together; then the calls that act, one by one."""
        acting = [n for n, call in enumerate(calls) if call.name in self._tools and self._tools[call.name].acts]
        async with asyncio.TaskGroup() as group:
            lookups = {n: group.create_task(self._call(call)) for n, call in enumerate(calls) if n not in acting}
        observations = {n: self._observe(calls[n], task.result()) for n, task in lookups.items()}
        for n in acting:
            observations[n] = self._observe(calls[n], await self._call(calls[n]))
        return [{"role": "tool", "tool_call_id": call.id, "content": observations[n]} for n, call in enumerate(calls)]

    async def _call(self, call: ToolCall) -> Receipt | str:
        tool = self._tools.get(call.name)
        if tool is None:
            return f"没有这个工具。可用：{'、'.join(self._tools)}"
        try:
            arguments = tool.arguments.model_validate(self._restored(orjson.loads(call.arguments)))
        except ValidationError as error:
            return f"参数有误：{explain(error)}"
        except (ValueError, RecursionError):
            return "参数有误：不是合法的 JSON"
        if tool.acts:
            deed = (tool.name, arguments.model_dump_json())
            if deed in self._done:
                return "这一步已经做过，没有重复执行。"
            self._done.add(deed)
        self._turn.progress(tool.activity)
        try:
            return await tool.function(self._turn, **dict(arguments))
        except UserError as error:
            return Receipt(gate.without_echo(self._turn, str(error)), empty=True)

    def _observe(self, call: ToolCall, result: Receipt | str) -> str:
        if isinstance(result, Receipt):
            self._turn.receipts.append(result)
            result = SHOWN + result.text
        observation = self._turn.masker.mask(result)
        if len(observation) > MAX_OBSERVATION_CHARS:
            observation = observation[:MAX_OBSERVATION_CHARS] + "\n（其余从略）"
        self._turn.note("tool", name=call.name, arguments=call.arguments, observation=observation)
        return observation

    def _restored(self, value: object) -> object:
        if isinstance(value, str):
            return self._turn.masker.restore(value)
        if isinstance(value, list):
            return [self._restored(item) for item in value]
        if isinstance(value, dict):
            return {key: self._restored(item) for key, item in value.items()}
        return value
