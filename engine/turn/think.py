"""Answering one message: the router first, then the model if anything is left to understand."""

import logging

from engine.llm.model import Model, ModelUnavailable
from engine.turn import brevity, gate
from engine.turn.answer import Footnote, Receipt
from engine.turn.budget import why_no_model
from engine.turn.invitation import invite_rating
from engine.turn.react import THINKING, opening_messages, react
from engine.turn.router import route
from engine.turn.skill import Skills
from engine.turn.turn import Turn

log = logging.getLogger(__name__)

MAX_MESSAGE_CHARS = 8000


async def think(turn: Turn) -> None:
    """Fills `turn.answer`."""
    engine, request = turn.engine, turn.request
    if len(request.text) + len(request.quote) > MAX_MESSAGE_CHARS:
        return turn.answer.add(Receipt(f"消息超过 {MAX_MESSAGE_CHARS} 字，没有处理。请分几条发。"))
    if await route(turn):
        return None
    if (why := why_no_model(engine, turn.caller.id, turn.budget)) or not engine.model:
        return _answer_without_model(turn, why)
    turn.progress(THINKING)
    try:
        await _consult(turn, engine.model)
    except ModelUnavailable as error:
        turn.note("model_unavailable", why=str(error))
        log.warning("the model is unavailable", extra={"turn": turn.id, "why": str(error)})
        return _answer_without_model(turn, "抱歉，模型暂时不可用")
    if not turn.answer.render():
        return _answer_without_model(turn, "抱歉，模型没有给出回答")
    return await invite_rating(turn)


def help_text(turn: Turn) -> str:
    return "\n".join(f"· {line}" for line in turn.engine.service(Skills).help_lines(turn.caller))


async def _consult(turn: Turn, model: Model) -> None:
    messages = opening_messages(turn, turn.request.text)
    tools = turn.engine.service(Skills).tools_for(turn.caller)
    gate.admit(turn, turn.answer, await react(turn, model, messages, tools))
    await brevity.hold_to_limit(turn, model, messages)


def _answer_without_model(turn: Turn, why: str) -> None:
    found = turn.answer.render()
    note = f"（{why}，只处理了以上内容）" if found else f"{why}，这条消息没能处理。现在可以用：\n{help_text(turn)}"
    turn.answer.add(Footnote(note))
