"""The ReAct loop: the model plans, tools act, and what they return is the next thing that it reads."""

import time
from collections.abc import Sequence
from typing import Any

from engine.clock import weekday
from engine.llm.model import Message, Model, ModelUnavailable
from engine.turn import prompts
from engine.turn.skill import Skills
from engine.turn.toolbox import Toolbox
from engine.turn.tools import Tool
from engine.turn.turn import Turn

THINKING = "正在思考…"
MAX_CALLS_PER_STEP = 12
# A finding is waiting to be shown, so a model that hangs gets less time.
SECONDS_WITH_FINDINGS = 10


def opening_messages(turn: Turn, request: str) -> list[Message]:
    """The masked prompt. Its fixed part comes first, since providers cache a prefix."""
    caller, profile, mask = turn.caller, turn.conversation.profile, turn.conversation.masker.mask
    roles = "、".join(sorted({grant.role.value for grant in caller.grants}))
    system = [
        prompts.SYSTEM,
        *(skill.brief(caller) for skill in turn.engine.service(Skills).serving(caller)),
        prompts.WHO_AND_WHEN.format(name=caller.name, roles=roles, now=turn.now, weekday=weekday(turn.now)),
        # A group reads the answer, and the model may repeat anything that it is told.
        mask(profile.style_for_prompt() if turn.request.in_group else profile.for_prompt()),
    ]
    messages: list[Message] = [{"role": "system", "content": "\n\n".join(filter(None, system))}]
    for exchange in turn.conversation.history:
        messages += [{"role": "user", "content": exchange.text}, {"role": "assistant", "content": exchange.reply}]
    found = [*(prompts.SHOWN + part.text for part in turn.answer.parts if part.text), *turn.hints]
    quoted = [prompts.QUOTE + turn.request.quote] if turn.request.quote else []
    sections = [*quoted, request, *(prompts.FOUND + text for text in found)]
    return [*messages, {"role": "user", "content": "\n\n".join(map(mask, filter(None, sections)))}]


async def react(turn: Turn, model: Model, messages: list[Message], tools: Sequence[Tool]) -> str:
    """Returns the model's final words, unmasked. Raises ModelUnavailable, also when a budget runs out."""
    limits, budget = turn.engine.limits, turn.budget
    deadline = time.monotonic() + limits.seconds_per_turn
    toolbox = Toolbox(turn, tools)
    options: dict[str, Any] = {"tools": toolbox.schemas} if tools else {}
    for _ in range(limits.steps_per_turn):
        started = time.monotonic()
        if started >= deadline or budget.tokens >= min(limits.tokens_per_turn, budget.allowance):
            break
        seconds = min(deadline - started, model_timeout(turn))
        completion = await model.complete(messages, budget, seconds=seconds, **options)
        turn.note("model", text=completion.text, ms=round((time.monotonic() - started) * 1000), tokens=budget.tokens)
        messages.append(completion.message)
        if not completion.calls:
            return turn.conversation.masker.restore(completion.text)
        if len(completion.calls) > MAX_CALLS_PER_STEP:
            break
        messages += await toolbox.run(completion.calls)
        turn.progress(THINKING)
    raise ModelUnavailable("the turn's budget of steps, time or tokens is spent")


def model_timeout(turn: Turn) -> float:
    """The seconds that one call to the model may take."""
    return SECONDS_WITH_FINDINGS if turn.answer.safety else turn.engine.limits.seconds_per_turn
