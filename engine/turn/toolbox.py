"""Running tools, for chat and scheduled runs alike."""

import asyncio
from collections.abc import Sequence
from typing import Any

import orjson

from engine.errors import Unclear, UserError
from engine.llm.model import Message, ToolCall
from engine.turn import gate, prompts
from engine.turn.answer import Part, Receipt
from engine.turn.tools import Result, Tool
from engine.turn.turn import Turn

MAX_OBSERVATION_CHARS = 6000
REFUSED = "refused:"
MORE_TOOLS = "more_tools"


async def run_tool(turn: Turn, tool: Tool, arguments: Any) -> Result:
    """A tool that refuses or times out costs only its own call. A checking tool adds its verdict to the answer."""
    turn.progress(tool.activity)
    try:
        return await tool.call(turn, arguments)
    except UserError as error:
        # If the model calls the tool again, the toolbox takes this back.
        mendable = isinstance(error, Unclear) or not tool.acts
        key = f"{REFUSED}{tool.name}:{error}" if mendable else ""
        return Receipt(gate.without_echo(turn, str(error)), key=key, empty=True)
    except TimeoutError:
        return Receipt(f"{'操作' if tool.acts else '查询'}超时，没有得到结果。")


class Toolbox:
    """The tools that the model may call in one turn."""

    def __init__(self, turn: Turn, tools: Sequence[Tool], *, by_need: bool) -> None:
        """With `by_need`, a tool that this message gives no sign of needing is only named, to keep the prompt short."""
        self._turn = turn
        self._tools = {tool.name: tool for tool in tools}
        self._only_named = dict(self._tools) if by_need else {}
        self._done: set[tuple[str, bytes]] = set()

    @property
    def schemas(self) -> list[dict[str, Any]]:
        self._only_named = {name: tool for name, tool in self._only_named.items() if not tool.needed(self._turn)}
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in self._tools.values()
            if tool.name not in self._only_named
        ]
        if self._only_named:
            listed = "\n".join(f"{name} {tool.gist}" for name, tool in self._only_named.items())
            names = {"type": "object", "properties": {"names": {"type": "array", "items": {"type": "string"}}}}
            functions.append({"name": MORE_TOOLS, "description": prompts.MORE_TOOLS + listed, "parameters": names})
        return [{"type": "function", "function": function} for function in functions]

    async def run(self, calls: Sequence[ToolCall]) -> list[Message]:
        """Runs the look-ups together, then the calls that act, one by one. Returns what the model reads next."""
        retried = tuple(f"{REFUSED}{call.name}:" for call in calls)
        self._turn.answer.parts = [part for part in self._turn.answer.parts if not part.key.startswith(retried)]
        acting = [n for n, call in enumerate(calls) if call.name in self._tools and self._tools[call.name].acts]
        async with asyncio.TaskGroup() as group:
            lookups = {n: group.create_task(self._call(call)) for n, call in enumerate(calls) if n not in acting}
        observations = {n: self._observe(calls[n], task.result()) for n, task in lookups.items()}
        for n in acting:
            observations[n] = self._observe(calls[n], await self._call(calls[n]))
        return [{"role": "tool", "tool_call_id": call.id, "content": observations[n]} for n, call in enumerate(calls)]

    async def _call(self, call: ToolCall) -> Result:
        if call.name == MORE_TOOLS:
            self._only_named = {name: tool for name, tool in self._only_named.items() if name not in call.arguments}
            return prompts.TOOLS_ADDED
        self._only_named.pop(call.name, None)
        if not (tool := self._tools.get(call.name)):
            return prompts.NO_SUCH_TOOL.format(tools="、".join(self._tools))
        try:
            arguments = orjson.loads(call.arguments)
            arguments = self._unmasked(arguments) if tool.unmasks else arguments
            deed = tool.name, orjson.dumps(arguments, option=orjson.OPT_SORT_KEYS)
        except (ValueError, TypeError, RecursionError):
            return prompts.NOT_JSON
        if tool.acts and deed in self._done:
            return prompts.ALREADY_DONE
        self._done.add(deed)
        return await run_tool(self._turn, tool, arguments)

    def _observe(self, call: ToolCall, result: Result) -> str:
        if isinstance(result, Part):
            self._turn.answer.add(result)
            result = prompts.SHOWN + result.text
        observation = self._turn.conversation.masker.mask(result)
        if len(observation) > MAX_OBSERVATION_CHARS:
            observation = observation[:MAX_OBSERVATION_CHARS] + "\n（其余从略）"
        self._turn.note("tool", name=call.name, arguments=call.arguments, observation=observation)
        return observation

    def _unmasked(self, value: object) -> object:
        if isinstance(value, str):
            return self._turn.conversation.masker.restore(value)
        if isinstance(value, list):
            return [self._unmasked(item) for item in value]
        if isinstance(value, dict):
            return {key: self._unmasked(item) for key, item in value.items()}
        return value
