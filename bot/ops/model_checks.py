"""Whether the configured model can do the three things that Xinglin asks of it. The questions are invented."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from engine.errors import UserError
from engine.llm.model import STRUCTURED_ATTEMPTS, Message, Model, ModelUnavailable

MOST_CALLS = STRUCTURED_ATTEMPTS
ADVICE = {
    "HTTP 401": "Check model.api_key.",
    "HTTP 402": "The account has run out of credit.",
    "HTTP 403": "The key may not use this model; check model.name and the account.",
    "HTTP 404": "Check model.name and model.base_url, which usually ends in /v1.",
    "HTTP 429": "The provider's rate limit or quota is spent.",
    "HTTP 5": "The provider has a fault; try again later.",
    "APIConnectionError": "Check model.base_url, and that this machine may reach it.",
    "TimeoutError": "Raise model.timeout_seconds, or switch thinking off in model.extra_body.",
    "the response is not": "model.base_url must be an OpenAI-compatible address; it usually ends in /v1.",
}
NEEDS_TOOLS = "Choose a model with function calling. vLLM needs --enable-auto-tool-choice and --tool-call-parser."
NEEDS_JSON = "Choose a model with JSON mode. For DashScope, set model.extra_body = { enable_thinking = false }."
TOOL = {
    "name": "get_extension",
    "description": "查一个科室的分机号。",
    "parameters": {"type": "object", "properties": {"department": {"type": "string"}}, "required": ["department"]},
}


@dataclass
class _Meter:
    tokens: int = 0


class Age(BaseModel):
    years: int


async def answers(model: Model) -> str:
    await model.warm_up()
    started = time.monotonic()
    with _advising("Check model.name and model.extra_body."):
        if not (await model.complete([{"role": "user", "content": "请回答：你好"}], _Meter())).text:
            raise ModelUnavailable("the answer is empty")
    return f"{model.settings.name} answered in {time.monotonic() - started:.1f} s."


async def calls_tools(model: Model) -> str:
    extension = str(1000 + secrets.randbelow(9000))
    messages: list[Message] = [{"role": "user", "content": "请用工具查药剂科的分机号。"}]
    tools = [{"type": "function", "function": TOOL}]
    with _advising(NEEDS_TOOLS):
        asked = await model.complete(messages, _Meter(), tools=tools)
        if not any(call.name == TOOL["name"] and "department" in call.arguments for call in asked.calls):
            raise ModelUnavailable("it did not call the tool")
        results = [{"role": "tool", "tool_call_id": call.id, "content": extension} for call in asked.calls]
        if extension not in (await model.complete([*messages, asked.message, *results], _Meter(), tools=tools)).text:
            raise ModelUnavailable("it did not use the tool's result")
    return "It called a tool and used the result."


async def writes_json(model: Model) -> str:
    with _advising(NEEDS_JSON):
        if (await model.structured(Age, "提取患者的年龄。", "患者男，62岁，咳嗽3天。", _Meter())).years != 62:
            raise ModelUnavailable("its JSON held a wrong value")
    return "It gave JSON of the right shape."


@contextlib.contextmanager
def _advising(otherwise: str) -> Iterator[None]:
    try:
        yield
    except ModelUnavailable as error:
        why = str(error)
        advice = next((advice for cause, advice in ADVICE.items() if why.startswith(cause)), otherwise)
        raise UserError(f"{why[0].upper()}{why[1:]}. {advice}") from error
