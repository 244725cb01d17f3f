"""An endpoint of the HTTP API.

    @post("/clinical/analyze")
    async def analyze_case(call: Call, request: Description) -> Analysis:
        "The docstring is its description in the OpenAPI document."

List it in its feature's `endpoints`. A UserError that it raises gets 422, and a Refusal with its own status.
One that takes no `call` must need no database or settings, and is also a tool of the MCP server.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, field_validator

from engine.people.staff import Caller
from engine.turn.engine import Engine

PREFIX = "/api/v1"


@dataclass(frozen=True)
class Call:
    """`caller` is the person whose token was presented."""

    engine: Engine
    caller: Caller


class Request(BaseModel):
    """The base of every request: the JSON body of a POST, or the path and query of a GET."""

    # A misspelt field must not pass for an empty list of drugs.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True)

    @field_validator("*")
    @classmethod
    def _storable(cls, value: object) -> object:
        if isinstance(value, str) and "\0" in value:
            raise ValueError("must not contain NUL")
        return value


class Response(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, from_attributes=True)


class Failure(Response):
    error: str


class Refusal(Exception):
    def __init__(self, status: int, why: str, retry_after: int | None = None) -> None:
        super().__init__(why)
        self.status = status
        self.retry_after = retry_after


Function = Callable[[Call, Any], Awaitable[BaseModel]] | Callable[[Any], Awaitable[BaseModel]]


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    function: Callable[..., Awaitable[BaseModel]]

    @cached_property
    def takes_call(self) -> bool:
        return "call" in get_type_hints(self.function)

    @cached_property
    def request(self) -> type[BaseModel]:
        return self._annotation("request")

    @cached_property
    def response(self) -> type[BaseModel]:
        return self._annotation("return")

    def _annotation(self, name: str) -> type[BaseModel]:
        model: type[BaseModel] = get_type_hints(self.function)[name]
        return model


def get(path: str) -> Callable[[Function], Endpoint]:
    return partial(Endpoint, "GET", path)


def post(path: str) -> Callable[[Function], Endpoint]:
    return partial(Endpoint, "POST", path)
