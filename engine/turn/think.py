"""Thinking one message through: skills read it, the model is asked if need be, and code decides what is shown."""

import logging

from engine.llm.model import Model, ModelUnavailable
from engine.text.markdown import plain
from engine.turn import brevity, gate
from engine.turn import invitation as asking
from engine.turn import prompts as prompt
from engine.turn.react import react
from engine.turn.skill import Prose
from engine.turn.turn import Turn

log = logging.getLogger(__name__)

MAX_MESSAGE_CHARS = 8000


async def think(turn: Turn) -> str:
    """The reply; "" for a rating that needs none."""
    if len(turn.text) + len(turn.quote) > MAX_MESSAGE_CHARS:
        return f"消息超过 {MAX_MESSAGE_CHARS} 字，没有处理。请分几条发。"
    for skill in turn.engine.skills:
        if reading := await skill.read(turn):
            turn.readings[skill.name] = reading
            turn.note("read", skill=skill.name, complete=reading.complete, prose=reading.prose.name)
            if reading.complete:
                return _joined(*turn.findings)

    model = turn.engine.model
    if model is None:
        return _without_model(turn, "未连接大模型")
    if turn.tokens_left <= 0:
        return _without_model(turn, "今天的模型用量已到上限")
    if not turn.engine.may_ask_model(turn.caller):
        return _without_model(turn, "发得太快了，模型要等一分钟")
    turn.progress("正在思考…")
    try:
        prose = await _consult(turn, model)
    except ModelUnavailable as error:
        turn.note("model_unavailable", why=str(error))
        log.warning("the model is unavailable", extra={"turn": turn.id, "why": str(error)})
        return _without_model(turn, "抱歉，模型暂时不可用")
    if not (prose or turn.findings):
        return _without_model(turn, "抱歉，模型没有给出回答")
    return _joined(*turn.findings, prose, await asking.invitation(turn))


def abilities(turn: Turn) -> str:
    """Last skill first: those that read early are housekeeping."""
    return "\n".join(f"· {line}" for skill in turn.engine.skills[::-1] for line in skill.help(turn.caller))


async def _consult(turn: Turn, model: Model) -> str:
    """The model's words as they may be shown. Tools and the gate may add to the turn's findings."""
    messages = prompt.build(turn, turn.masker.mask(turn.text))
    tools = [tool for tool in turn.engine.tools.values() if tool.offered(turn.caller)]
    prose = _reviewed(turn, await react(turn, model, messages, tools))
    limit = turn.profile.prose_limit
    if limit and len(prose) > limit:
        prose = _reviewed(turn, await brevity.ask_again(turn, model, messages, limit)) or prose
        if gate.strictest(turn.readings.values()) is not Prose.WITHHELD:
            prose = brevity.fit(turn, prose, limit)
    return gate.admit(prose, gate.strictest(turn.readings.values()))


def _reviewed(turn: Turn, masked: str) -> str:
    prose = plain(turn.masker.restore(masked))
    for name, reading in gate.review(turn, prose).items():
        # A review may tighten what a skill said about the message, never loosen it.
        if name not in turn.readings or reading.prose >= turn.readings[name].prose:
            turn.readings[name] = reading
    return "" if gate.strictest(turn.readings.values()) is Prose.WITHHELD else prose


def _without_model(turn: Turn, why: str) -> str:
    if turn.findings:
        return _joined(*turn.findings, f"（{why}，只处理了以上内容）")
    return f"{why}，这条消息没能处理。现在可以用：\n{abilities(turn)}"


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
