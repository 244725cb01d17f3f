"""Reading a chat completion, whole or in chunks. Providers differ in small ways, so nearly every field is optional."""

import re
import secrets
from dataclasses import dataclass, field
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict, ValidationError

from engine.llm.errors import ModelUnavailable

NOT_A_COMPLETION = "the response is not a chat completion"
GOOD_ENDINGS = ("stop", "tool_calls")
LABEL = re.compile(r"[\w.-]{1,60}", re.ASCII)


class _Lenient(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, defer_build=True)


class _Function(_Lenient):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Call(_Lenient):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Part(_Lenient):
    type: str = ""
    text: str = ""


class _Message(_Lenient):
    content: str | list[_Part] | None = None
    tool_calls: list[_Call] | None = None


class _Choice(_Lenient):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class Usage(_Lenient):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class _Problem(_Lenient):
    code: str | None = None
    type: str | None = None
    message: str | None = None


class _Body(_Problem):
    """Some servers describe a problem at the top level."""

    choices: list[_Choice] | None = None
    usage: Usage | None = None
    error: _Problem | str | None = None

    def refusal(self, why: str) -> ModelUnavailable:
        problem = _Problem(message=self.error) if isinstance(self.error, str) else self.error or self
        return ModelUnavailable(_labelled(why, problem.code, problem.type), problem.message or "")


def refusal(status: int, body: bytes) -> ModelUnavailable:
    try:
        return _Body.model_validate_json(body).refusal(f"HTTP {status}")
    except ValidationError:
        return ModelUnavailable(f"HTTP {status}")


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass
class _GrowingCall:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)

    def whole(self) -> ToolCall:
        return ToolCall(self.id, _storable(self.name), _storable("".join(self.arguments)) or "{}")


class Response:
    """The assistant's message, put together from one body or from a stream's events."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.ended = False  # a stream that just stops has lost its end
        self.content_length = 0
        self._ending = ""
        self._begun = False
        self._content: list[str] = []
        self._thinking: dict[str, list[str]] = {}
        self._extras: dict[str, Any] = {}
        self._calls: list[_GrowingCall] = []
        self._latest: dict[int | None, _GrowingCall] = {}

    def add(self, data: bytes) -> None:
        try:
            body = _Body.model_validate_json(data)
        except ValidationError:
            raise ModelUnavailable(NOT_A_COMPLETION) from None  # the error would quote the answer
        if body.error:
            raise body.refusal("the provider reported an error")
        self.usage = body.usage or self.usage
        for choice in (body.choices or [])[:1]:
            self._ending = choice.finish_reason or self._ending
            self.ended = self.ended or bool(self._ending)
            if message := choice.delta or choice.message:
                self._add_message(message, in_pieces=message is choice.delta)

    def check_whole(self) -> None:
        if self._ending and self._ending not in GOOD_ENDINGS:
            raise ModelUnavailable(_labelled("the answer was cut off", self._ending))
        if not self._begun:
            raise ModelUnavailable(NOT_A_COMPLETION)
        if not self.ended:
            raise ModelUnavailable("the answer was cut off")

    @property
    def content(self) -> str:
        return _storable("".join(self._content))

    @property
    def calls(self) -> list[ToolCall]:
        return [call.whole() for call in self._calls]

    @property
    def message(self) -> dict[str, Any]:
        """With the provider's own fields, since some insist on having their reasoning back."""
        thinking = {key: "".join(pieces) for key, pieces in self._thinking.items()}
        message: dict[str, Any] = {**self._extras, **thinking, "role": "assistant", "content": self.content}
        if self._calls:
            message["tool_calls"] = [
                {**grown.extras, "id": call.id, "type": "function"}
                | {"function": {"name": call.name, "arguments": call.arguments}}
                for grown, call in zip(self._calls, self.calls, strict=True)
            ]
        return message

    def _add_message(self, message: _Message, *, in_pieces: bool) -> None:
        self._begun = True
        content = message.content
        if isinstance(content, list):
            content = "".join(part.text for part in content if part.type == "text")
        if content:
            self._content.append(content)
            self.content_length += len(content)
        for key, value in (message.model_extra or {}).items():
            if key.startswith("reasoning") and isinstance(value, str):
                self._thinking.setdefault(key, []).append(value)
            elif value:
                self._extras[key] = value
        for piece in message.tool_calls or ():
            self._add_call(piece, self._latest.get(piece.index) if in_pieces else None)

    def _add_call(self, piece: _Call, call: _GrowingCall | None) -> None:
        function = piece.function or _Function()
        # Some servers give every call the same index, or none.
        if not call or (function.name and call.name and (piece.id != call.id if piece.id else piece.index is None)):
            call = self._latest[piece.index] = _GrowingCall(piece.id or f"call_{secrets.token_hex(8)}")
            self._calls.append(call)
        call.name = function.name or call.name
        call.extras |= piece.model_extra or {}
        if arguments := function.arguments:
            call.arguments.append(arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode())


def _labelled(why: str, *labels: str | None) -> str:
    """Adds the provider's codes, but nothing that could be a quotation."""
    codes = dict.fromkeys(label for label in labels if label and LABEL.fullmatch(label))
    return f"{why} ({', '.join(codes)})" if codes else why


def _storable(text: str) -> str:
    """PostgreSQL cannot store NUL, which JSON inside the text may also spell."""
    return text.replace("\0", "\ufffd").replace("\\u0000", "\\ufffd")
