"""Whether the configured model can do what Xinglin asks of it. The questions are invented."""

import contextlib
import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from engine.errors import UserError
from engine.llm.model import ATTEMPTS, Message, Model, ModelUnavailable
from engine.turn import prompts
from engine.turn.tools import Tool

MOST_CALLS = ATTEMPTS
MOST_QUOTED_CHARS = 300
ADVICE = {
    "HTTP 401": "Check model.api_key.",
    "HTTP 402": "The account has run out of credit.",
    "HTTP 403": "The key may not use this model; check model.name and the account.",
    "HTTP 404": "Check model.name and model.base_url, which usually ends in /v1.",
    "HTTP 429": "The provider's rate limit or quota is spent.",
    "HTTP 5": "The provider has a fault; try again later.",
    "the connection failed": "Check model.base_url, and that this machine may reach it.",
    "no answer in time": "Raise model.timeout_seconds, or switch thinking off in model.extra_body.",
    "the response is not": "model.base_url must be an OpenAI-compatible address; it usually ends in /v1.",
}
NEEDS_ANSWER = "Check model.name and model.extra_body. A model that only streams needs model.always_stream = true."
NEEDS_TOOLS = "Choose a model with function calling. vLLM needs --enable-auto-tool-choice and --tool-call-parser."
NEEDS_JSON = (
    "Switch thinking off (for DashScope, enable_thinking = false in model.extra_body), or set model.json_mode = false."
)
NEEDS_WINDOW = "Give it a window of 32,768 tokens: OLLAMA_CONTEXT_LENGTH for Ollama, --max-model-len for vLLM."
NEEDS_PARSER = "Switch thinking off in model.extra_body, or start vLLM with --reasoning-parser."
TOOL = {
    "name": "get_extension",
    "description": "查一个科室的分机号。",
    "parameters": {"type": "object", "properties": {"department": {"type": "string"}}, "required": ["department"]},
}

# A long chat: about 8,000 characters, which is also the longest message.
NOTE = (
    "患者男，62岁，因咳嗽、咳痰3天入院。查体双肺呼吸音粗，未闻及啰音。予抗感染、止咳化痰治疗，今日体温正常，继续观察。"
    * 14
)
EXCHANGES = 10


@dataclass
class _Meter:
    tokens: int = 0


class Age(BaseModel):
    years: int


async def answers(model: Model) -> str:
    started = time.monotonic()
    with _advising(model, NEEDS_ANSWER):
        if not (await model.complete([{"role": "user", "content": "请回答：你好"}], _Meter())).text:
            raise ModelUnavailable("the answer is empty")
    return f"{model.settings.name} answered in {time.monotonic() - started:.1f} s."


async def calls_tools(model: Model) -> str:
    extension = _unguessable()
    messages: list[Message] = [{"role": "user", "content": "请用工具查药剂科的分机号。"}]
    tools = [{"type": "function", "function": TOOL}]
    with _advising(model, NEEDS_TOOLS):
        asked = await model.complete(messages, _Meter(), tools=tools)
        if not any(call.name == TOOL["name"] and "department" in call.arguments for call in asked.calls):
            raise ModelUnavailable("it did not call the tool")
        results = [{"role": "tool", "tool_call_id": call.id, "content": extension} for call in asked.calls]
        if extension not in (await model.complete([*messages, asked.message, *results], _Meter(), tools=tools)).text:
            raise ModelUnavailable("it did not use the tool's result")
    return "It called a tool and used the result."


async def writes_json(model: Model) -> str:
    with _advising(model, NEEDS_JSON):
        if (await model.structured(Age, "提取患者的年龄。", "患者男，62岁，咳嗽3天。", _Meter())).years != 62:
            raise ModelUnavailable("its JSON held a wrong value")
    return "It gave JSON of the right shape."


async def holds_a_long_chat(model: Model, tools: Iterable[Tool]) -> str:
    """Streams a request of real size. A server with a small window drops its start, often with no error."""
    room = _unguessable()
    messages: list[Message] = [{"role": "system", "content": prompts.SYSTEM}]
    for said in [f"今天的会议室号是 {room}。", *[NOTE] * EXCHANGES]:
        messages += [{"role": "user", "content": said}, {"role": "assistant", "content": "好的。"}]
    messages.append({"role": "user", "content": "我在第一句话里说的会议室号是多少？不要用工具，只回答数字。"})
    schemas = [_offer(tool.name, tool.description, tool.parameters) for tool in tools]
    with _advising(model, NEEDS_WINDOW):
        answer = await model.complete(messages, _Meter(), on_text=lambda _: None, tools=schemas)
        size = f"{answer.prompt_tokens:,} tokens" if answer.prompt_tokens else "uncounted tokens"
        if room not in answer.text:
            raise ModelUnavailable(f"it lost the start of a long chat, of which it read {size}")
    if model.thinks_unannounced:
        raise UserError(f"Its thinking comes unmarked, and could be streamed as the answer. {NEEDS_PARSER}")
    return f"It read a long chat with all the tools ({size}), and kept its start."


def _offer(name: str, description: str, parameters: object) -> dict[str, object]:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _unguessable() -> str:
    return str(1000 + secrets.randbelow(9000))


@contextlib.contextmanager
def _advising(model: Model, otherwise: str) -> Iterator[None]:
    try:
        yield
    except ModelUnavailable as error:
        why = str(error)
        advice = next((advice for cause, advice in ADVICE.items() if why.startswith(cause)), otherwise)
        # The questions are invented, so the provider's words can give away nothing but the key.
        words = " ".join(error.provider_says.split())
        if key := model.settings.api_key.get_secret_value():
            words = words.replace(key, "***")
        quoted = f" The provider says: {words[:MOST_QUOTED_CHARS]}" if words else ""
        raise UserError(f"{why[0].upper()}{why[1:]}. {advice}{quoted}") from error
