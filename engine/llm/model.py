"""The language model, behind any OpenAI-compatible endpoint."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from engine import metrics
from engine.llm import prompts, visible
from engine.llm.endpoint import Endpoint
from engine.llm.errors import ModelUnavailable
from engine.llm.response import Response, ToolCall
from engine.llm.settings import ModelSettings

__all__ = ["Completion", "Message", "Meter", "Model", "ModelSettings", "ModelUnavailable", "ToolCall", "explain"]

Message = dict[str, Any]
Shape = TypeVar("Shape", bound=BaseModel)

ATTEMPTS = 3
# The text is scanned anew whenever it grows, so a longer one is shown only when it is whole.
MAX_STREAMED_CHARS = 8000
REASONING = "reasoning_content"


class Meter(Protocol):
    """Whatever counts the tokens: a turn, usually."""

    tokens: int


@dataclass(frozen=True)
class Completion:
    message: Message  # goes back as it came: DeepSeek insists on its reasoning_content
    text: str
    calls: list[ToolCall]
    prompt_tokens: int | None = None  # as the provider counted them


class _Preview:
    """Tells a listener the visible text of an answer that is still arriving."""

    def __init__(self, on_text: Callable[[str], object] | None, tools: tuple[str, ...], *, held: bool) -> None:
        self._on_text = on_text
        self._tools = tools
        self._held = held  # until the thinking has ended
        self._shown = ""

    def follow(self, response: Response) -> None:
        if not self._on_text or response.content_length > MAX_STREAMED_CHARS:
            return
        content = response.content
        if not self._held or "</think>" in content:
            self.show(visible.before_any_call(visible.without_thinking(content), self._tools))

    def show(self, text: str) -> None:
        if self._on_text and not self._shown.startswith(text):
            self._shown = text
            self._on_text(text)


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self._endpoint = Endpoint(settings)
        # Habits of the provider, learnt from its answers.
        self._wants_reasoning = False
        self.thinks_unannounced = False

    def warm_up(self) -> None:
        self._endpoint.client()

    async def close(self) -> None:
        await self._endpoint.close()

    async def complete(
        self,
        messages: Sequence[Message],
        meter: Meter,
        *,
        seconds: float | None = None,
        on_text: Callable[[str], object] | None = None,
        **options: Any,
    ) -> Completion:
        """Asks for the next message. `messages` must be masked already.

        `on_text` gets the whole visible text each time that it grows. If the model has to be asked again, as when it
        wrote a tool call as text, the text starts afresh. If this raises, what `on_text` got was no whole answer.
        """
        longest = self.settings.timeout_seconds
        deadline = time.monotonic() + (longest if seconds is None else min(seconds, longest))
        body = self._body(options, stream=bool(on_text) or self.settings.always_stream)
        tools = tuple(tool["function"]["name"] for tool in body.get("tools", ()))
        preview = _Preview(on_text, tools, held=self.thinks_unannounced)
        with metrics.MODEL_SECONDS.time(), metrics.MODEL_FAILURES.count_exceptions():
            for _ in range(ATTEMPTS):
                response = await self._ask(body, messages, meter, deadline, preview)
                text, calls = visible.without_thinking(response.content), response.calls
                if visible.has_written_call(text, tools):
                    if not calls:
                        messages = [*messages, response.message, {"role": "user", "content": prompts.CALL_WAS_TEXT}]
                        continue
                    text = visible.before_any_call(text, tools)
                preview.show(text)
                return Completion(response.message, text, calls, response.usage.prompt_tokens)
            raise ModelUnavailable("it wrote its tool call as text")

    async def structured(
        self,
        shape: type[Shape],
        instruction: str,
        material: str,
        meter: Meter,
        *,
        attempts: int = ATTEMPTS,
        seconds: float | None = None,
    ) -> Shape:
        """Asks for JSON of this shape, and feeds a mistake back. `seconds` is for all the attempts together."""
        deadline = time.monotonic() + (attempts * self.settings.timeout_seconds if seconds is None else seconds)
        options: dict[str, Any] = {"response_format": {"type": "json_object"}} if self.settings.json_mode else {}
        messages: list[Message] = [
            {"role": "system", "content": prompts.STRUCTURED.format(instruction=instruction, schema=_schema(shape))},
            {"role": "user", "content": material},
        ]
        for _ in range(attempts):
            text = (await self.complete(messages, meter, seconds=deadline - time.monotonic(), **options)).text
            try:
                return shape.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
            except ValidationError as error:
                messages += [
                    {"role": "assistant", "content": text},
                    {"role": "user", "content": prompts.BAD_JSON.format(mistakes=explain(error))},
                ]
        raise ModelUnavailable(f"no valid {shape.__name__} in {attempts} attempts")

    def _body(self, options: dict[str, Any], *, stream: bool) -> dict[str, Any]:
        usage = {"stream_options": {"include_usage": True}} if stream else {}
        body = {"model": self.settings.name, **usage, **options, **self.settings.extra_body, "stream": stream}
        if tools := body.pop("tools", None):
            body["tools"] = [_with_required(tool) for tool in tools]
        return body

    async def _ask(
        self, body: dict[str, Any], messages: Sequence[Message], meter: Meter, deadline: float, preview: _Preview
    ) -> Response:
        padded = self._wants_reasoning
        sent = map(_with_reasoning, messages) if padded else messages
        request = orjson.dumps({**body, "messages": [each for each in sent if not _is_empty_answer(each)]})
        try:
            response = await self._endpoint.post(request, deadline, preview.follow)
        except ModelUnavailable as error:
            if padded or REASONING not in error.provider_says:
                raise
            # DeepSeek and Kimi demand the field on earlier answers too, while strict servers refuse a field that
            # they do not know. So it is sent only once it has been asked for.
            self._wants_reasoning = True
            return await self._ask(body, messages, meter, deadline, preview)
        meter.tokens += response.usage.total_tokens or (len(request) + len(orjson.dumps(response.message))) // 4
        response.check_whole()
        self.thinks_unannounced |= visible.thinks_unannounced(response.content)
        return response


def explain(error: ValidationError) -> str:
    """What is wrong and where, without the values."""
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}".lstrip(": ") for each in error.errors()[:8])


@cache
def _schema(shape: type[BaseModel]) -> str:
    return orjson.dumps(shape.model_json_schema()).decode()


def _with_required(tool: dict[str, Any]) -> dict[str, Any]:
    """Kimi is reported to refuse parameters with no list of the required ones."""
    function = tool["function"]
    return {**tool, "function": {**function, "parameters": {"required": [], **function["parameters"]}}}


def _with_reasoning(message: Message) -> Message:
    """Earlier turns' reasoning is not kept, so a space stands for it: an empty text may count as missing."""
    return {**message, REASONING: message.get(REASONING) or " "} if message["role"] == "assistant" else message


def _is_empty_answer(message: Message) -> bool:
    """Some providers refuse an assistant's message that holds nothing."""
    return message["role"] == "assistant" and not (message.get("content") or message.get("tool_calls"))
