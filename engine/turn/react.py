"""The ReAct loop: the model plans, tools act, and what they return is the next thing that it reads."""

import time

from engine.clock import weekday
from engine.llm.model import Message, Model, ModelUnavailable
from engine.turn import gate, prompts
from engine.turn.answer import Standing
from engine.turn.skill import Skills
from engine.turn.toolbox import Toolbox
from engine.turn.turn import Turn

THINKING = "正在思考…"
MAX_CALLS_PER_STEP = 12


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
        reply = exchange.masked_reply(turn.conversation.masker)
        messages += [{"role": "user", "content": exchange.text}, {"role": "assistant", "content": reply}]
    found = [*(prompts.SHOWN + part.text for part in turn.answer.parts if part.text), *turn.hints]
    quoted = [prompts.QUOTE + turn.request.quote] if turn.request.quote else []
    sections = [*quoted, request, *(prompts.FOUND + text for text in found)]
    return [*messages, {"role": "user", "content": "\n\n".join(map(mask, filter(None, sections)))}]


async def react(turn: Turn, model: Model, messages: list[Message], toolbox: Toolbox) -> str:
    """Returns the model's final words, unmasked. Raises ModelUnavailable, also when a budget runs out."""
    limits, budget = turn.engine.limits, turn.budget
    deadline = time.monotonic() + limits.seconds_per_turn
    for _ in range(limits.steps_per_turn):
        started = time.monotonic()
        if started >= deadline or budget.tokens >= min(limits.tokens_per_turn, budget.allowance):
            break
        seconds = min(deadline - started, model_timeout(turn))
        options = {"tools": schemas} if (schemas := toolbox.schemas) else {}
        show = gate.streaming(turn, THINKING)
        completion = await model.complete(messages, budget, seconds=seconds, on_text=show, **options)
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
    """The seconds that one call to the model may take: fewer while a finding waits behind it."""
    limits, answer = turn.engine.limits, turn.answer
    waiting = any(part not in answer.sent and not isinstance(part, Standing) for part in answer.safety)
    return limits.seconds_with_findings if waiting and not turn.on_progress else limits.seconds_per_turn
