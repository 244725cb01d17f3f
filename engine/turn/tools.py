"""A tool is something that the model may call: a name, a schema and a call."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Concatenate, Self, get_type_hints

from pydantic import ConfigDict, ValidationError, create_model

from engine.llm.model import explain
from engine.people.staff import Caller
from engine.text.clauses import clauses
from engine.turn.answer import Part
from engine.turn.turn import Turn

# A part is shown to the person whatever the model goes on to say. Text is for the model alone.
Result = Part | str
ToolFunction = Callable[Concatenate[Turn, ...], Awaitable[Result]]
LOOKING_UP, RECORDING = "正在查询…", "正在记录…"
UNSENT = ("title", "$defs", "$ref", "additionalProperties", "minLength", "maxLength", "minItems")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]  # JSON Schema
    call: Callable[[Turn, Any], Awaitable[Result]]  # a UserError that it raises is shown as a receipt
    acts: bool = False  # changes something, so it runs after the look-ups of its step, and only once a turn
    offered: Callable[[Caller], bool] = lambda _: True  # keeps prompts short; the call still checks rights
    needed: Callable[[Turn], bool] = lambda _: True  # if not, the model gets only its name, and can ask for more
    in_scheduled_runs: bool = True
    unmasks: bool = True  # if not, its arguments keep their placeholders
    activity: str = LOOKING_UP  # shown while it runs, on channels that stream

    @cached_property
    def gist(self) -> str:
        """The first clause of its description."""
        return clauses(self.description)[0]

    @classmethod
    def from_function(cls, function: ToolFunction, **options: Any) -> Self:
        """Takes the name, the docstring and the signature after the turn, which is injected.

        Describe an argument with `Annotated[str, Field(description=...)]`.
        """
        hints = get_type_hints(function, include_extras=True)
        _turn, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (hints[each.name], ... if each.default is each.empty else each.default) for each in parameters
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        shape = create_model(function.__name__, __config__=config, **fields)
        whole = shape.model_json_schema()
        schema = _lean(whole, whole.get("$defs", {}))

        async def call(turn: Turn, arguments: Any) -> Result:
            try:
                checked = shape.model_validate(arguments)
            except ValidationError as error:
                return f"参数有误：{explain(error)}"
            return await function(turn, **dict(checked))

        return cls(function.__name__, inspect.getdoc(function) or "", schema, call, **options)

    @classmethod
    def recording(cls, function: ToolFunction, **options: Any) -> Self:
        """A tool that stores something at a person's word, and so has no place in a scheduled run."""
        return cls.from_function(function, acts=True, in_scheduled_runs=False, activity=RECORDING, **options)


def _lean(schema: Mapping[str, Any], definitions: Mapping[str, Any]) -> dict[str, Any]:
    """A schema with only what guides a model, since each request pays for it. The call still checks every limit."""
    whole = {**definitions.get(schema.get("$ref", "").rpartition("/")[2], {}), **schema}
    lean = {key: value for key, value in whole.items() if key not in UNSENT and (value or key == "properties")}
    if "items" in lean:
        lean["items"] = _lean(lean["items"], definitions)
    if "anyOf" in lean:
        lean["anyOf"] = [_lean(each, definitions) for each in lean["anyOf"]]
    if "properties" in lean:
        lean["properties"] = {name: _lean(each, definitions) for name, each in lean["properties"].items()}
    return lean


def cued(*words: str) -> Callable[[Turn], bool]:
    """For `Tool.needed`: whether this message or the one before has one of these words, given in lower case."""

    def needed(turn: Turn) -> bool:
        said = turn.request.folded + "".join(exchange.text.lower() for exchange in turn.conversation.history[-1:])
        return any(word in said for word in words)

    return needed


def cued_in_studies(*words: str) -> Callable[[Turn], bool]:
    """As `cued` for a study's team, whose own tools take the room. Others always get the tool in full."""
    has_cue = cued(*words)
    return lambda turn: not turn.caller.studies or has_cue(turn)
