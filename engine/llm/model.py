"""The language model, behind any OpenAI-compatible endpoint."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import orjson
from pydantic import BaseModel, Field, HttpUrl, SecretStr, ValidationError

from engine import metrics
from engine.settings import Section

if TYPE_CHECKING:
    from openai import AsyncOpenAI

Message = dict[str, Any]
Shape = TypeVar("Shape", bound=BaseModel)

STRUCTURED_ATTEMPTS = 3
MAX_RESPONSE_BYTES = 2**20
# Some servers leave out the opening tag; a reply that ran out of tokens lacks the closing one.
THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)


class ModelSettings(Section):
    base_url: HttpUrl
    api_key: SecretStr = SecretStr("none")
    name: str
    extra_body: dict[str, Any] = Field(default_factory=dict)
    timeout_seconds: float = Field(45, gt=0)


class ModelUnavailable(Exception):
    """The model gave no usable answer. The text says why and holds nothing that was sent."""


class Meter(Protocol):
    """Whatever counts the tokens: a turn, usually."""

    tokens: int


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Completion:
    message: Message  # goes back as it came: DeepSeek insists on its reasoning_content
    text: str
    calls: list[ToolCall]


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self._client: asyncio.Task[AsyncOpenAI] | None = None

    def warm_up(self) -> "asyncio.Task[AsyncOpenAI]":
        """Importing openai takes most of a second, which the server's start does not wait for."""
        self._client = self._client or asyncio.create_task(asyncio.to_thread(self._connect))
        return self._client

    async def close(self) -> None:
        if self._client:
            await (await self._client).close()

    async def complete(
        self, messages: Sequence[Message], meter: Meter, *, seconds: float | None = None, **options: object
    ) -> Completion:
        """`messages` must be masked already."""
        body = {
            "model": self.settings.name,
            "messages": messages,
            **options,
            **self.settings.extra_body,
            "stream": False,
        }
        request = orjson.dumps(body)
        longest = self.settings.timeout_seconds
        with metrics.MODEL_SECONDS.time(), metrics.MODEL_FAILURES.count_exceptions():
            raw = await self._post(request, min(seconds or longest, longest))
        if len(raw) > MAX_RESPONSE_BYTES:
            raise ModelUnavailable("the response is too large")
        try:
            # PostgreSQL cannot store NUL.
            response = orjson.loads(raw.replace(b"\\u0000", b"\\ufffd"))
            meter.tokens += int((response.get("usage") or {}).get("total_tokens") or (len(request) + len(raw)) // 4)
            choice = response["choices"][0]
            if choice.get("finish_reason") in ("length", "content_filter"):
                raise ModelUnavailable("the answer was cut off")
            message = choice["message"]
            calls = [_tool_call(call) for call in message.get("tool_calls") or ()]
            return Completion(message, _words(message.get("content")), calls)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelUnavailable("the response is not a chat completion") from error

    async def structured(self, shape: type[Shape], instruction: str, material: str, meter: Meter) -> Shape:
        """Asks for JSON of this shape, and feeds a mistake back a bounded number of times."""
        messages: list[Message] = [
            {
                "role": "system",
                "content": f"{instruction}\n\n只输出一个 json 对象，符合此 JSON Schema：{_schema(shape)}",
            },
            {"role": "user", "content": material},
        ]
        for _ in range(STRUCTURED_ATTEMPTS):
            completion = await self.complete(messages, meter, response_format={"type": "json_object"})
            text = completion.text
            try:
                return shape.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
            except ValidationError as error:
                messages += [
                    {"role": "assistant", "content": text},
                    {"role": "user", "content": f"json 有误：{explain(error)}。请重新输出完整的 json。"},
                ]
        raise ModelUnavailable(f"no valid {shape.__name__} in {STRUCTURED_ATTEMPTS} attempts")

    async def _post(self, request: bytes, seconds: float) -> bytes:
        client = await asyncio.shield(self.warm_up())
        import openai

        try:
            async with asyncio.timeout(seconds):
                return await client.post("/chat/completions", cast_to=bytes, content=request)
        except openai.APIStatusError as error:
            raise ModelUnavailable(f"HTTP {error.status_code}") from error
        except (openai.OpenAIError, TimeoutError) as error:
            raise ModelUnavailable(type(error).__name__) from error

    def _connect(self) -> "AsyncOpenAI":
        import openai

        return openai.AsyncOpenAI(
            base_url=str(self.settings.base_url),
            api_key=self.settings.api_key.get_secret_value(),
            max_retries=1,
            timeout=None,
            http_client=openai.DefaultAioHttpClient(),
        )


def explain(error: ValidationError) -> str:
    """What is wrong and where, without the values."""
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}".lstrip(": ") for each in error.errors()[:8])


@cache
def _schema(shape: type[BaseModel]) -> str:
    return orjson.dumps(shape.model_json_schema()).decode()


def _words(content: str | list[dict[str, Any]] | None) -> str:
    """Some servers send a list of parts."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return THINKING.sub("", content or "").strip()


def _tool_call(call: dict[str, Any]) -> ToolCall:
    arguments = call["function"].get("arguments") or "{}"
    # Some servers send the arguments as an object.
    text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
    return ToolCall(str(call.get("id", "")), str(call["function"]["name"]), text)
