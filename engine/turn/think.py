"""Answering one message: the router first, then the model if anything is left to understand."""

import logging

from engine.llm.model import Model, ModelUnavailable
from engine.turn import brevity, gate
from engine.turn.answer import Answer, Footnote, Receipt, Standing
from engine.turn.budget import NO_MODEL, why_no_model
from engine.turn.invitation import invite_rating
from engine.turn.react import THINKING, opening_messages, react
from engine.turn.router import route
from engine.turn.skill import Skills
from engine.turn.suggestions import suggest
from engine.turn.toolbox import Toolbox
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
    await _show_findings(turn)
    try:
        await _consult(turn, engine.model)
    except ModelUnavailable as error:
        turn.note("model_unavailable", why=str(error))
        log.warning("the model is unavailable", extra={"turn": turn.id, "why": str(error)})
        return _answer_without_model(turn, "抱歉，模型暂时不可用")
    if not _says_something(turn):
        return _answer_without_model(turn, "抱歉，模型没有给出回答")
    turn.advise()
    return await invite_rating(turn)


async def _show_findings(turn: Turn) -> None:
    """Sends what must not wait for the model, where the channel allows that."""
    turn.progress(THINKING)
    found = [part for part in turn.answer.safety if not (part.waits or isinstance(part, Standing))]
    if found and turn.send_ahead:
        await turn.send_ahead(Answer([*found]).render())
        turn.answer.sent += found


async def _consult(turn: Turn, model: Model) -> None:
    messages = await turn.compute(opening_messages, turn, turn.request.text)
    toolbox = Toolbox(turn, turn.engine.service(Skills).tools_for(turn.caller), by_need=True)
    text = await brevity.reworded(turn, model, messages, await react(turn, model, messages, toolbox))
    await gate.admit(turn, turn.answer, text)
    brevity.cut(turn)


def _answer_without_model(turn: Turn, why: str) -> None:
    """Having no model is no fault, so an answer that code gave needs no excuse for it."""
    if not _says_something(turn):
        suggest(turn, why)
    elif why != NO_MODEL:
        turn.answer.add(Footnote(f"（{why}，只处理了以上内容）"))


def _says_something(turn: Turn) -> bool:
    return bool(Answer([part for part in turn.answer.parts if not isinstance(part, Standing)]).render())
