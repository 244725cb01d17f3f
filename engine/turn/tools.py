"""A tool is a typed function. Its schema comes from its signature, and its first argument, the turn, is injected."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Concatenate, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

from engine.people.staff import Caller

if TYPE_CHECKING:
    from engine.turn.turn import Turn


@dataclass(frozen=True)
class Receipt:
    """A tool's result as code words it. The person sees it whatever the model goes on to say."""

    text: str
    empty: bool = False  # a look-up that found nothing: a scheduled run then stays silent


@dataclass(frozen=True)
class Tool:
    """`function` returns a Receipt, or text for the model alone. A UserError that it raises is shown as a receipt.

    Its name and docstring are what the model reads. Describe an argument with `Annotated[str, Field(description=...)]`.
    """

    function: Callable[Concatenate["Turn", ...], Awaitable[Receipt | str]]
    acts: bool = False  # changes something, so it runs after the look-ups of its step, and only once a turn
    offered: Callable[[Caller], bool] = lambda _: True  # keeps prompts short; the function still checks rights
    in_scheduled_runs: bool = True  # false for a tool that schedules
    activity: str = "正在查询…"  # shown while it runs, on channels that stream

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def arguments(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        _turn, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (hints[each.name], ... if each.default is each.empty else each.default) for each in parameters
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid", coerce_numbers_to_str=True), **fields)

    @cached_property
    def schema(self) -> dict[str, Any]:
        parameters = self.arguments.model_json_schema()
        for part in (parameters, *parameters["properties"].values()):
            part.pop("title", None)
        function = {"name": self.name, "description": inspect.getdoc(self.function), "parameters": parameters}
        return {"type": "function", "function": function}
