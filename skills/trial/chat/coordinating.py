"""What a coordinator records: pauses and hand-overs. The study's own data are never changed."""

from typing import Annotated, Literal

from pydantic import Field

from engine.db import audit
from engine.db.pool import Connection
from engine.errors import UserError
from engine.people.colleagues import find_colleague
from engine.people.staff import RECORDING_ROLES
from engine.queues.outbox import FORWARD, Outgoing
from engine.text.dates import parse_span
from engine.turn.answer import Receipt
from engine.turn.questions import Question
from engine.turn.turn import Turn
from skills.trial.chat.participant import status_line
from skills.trial.chat.subjects import Id, find_to_record
from skills.trial.store.handovers import Handover, can_stand_in, end_handovers, save_handover
from skills.trial.store.notes import add_note
from skills.trial.store.view import views_of
from skills.trial.study.notes import Note
from skills.trial.wording import framed, title

REASONS = {"withdrew_consent": "撤回知情同意", "stopped_drug": "停药", "other": "其他原因"}
WHY_PAUSED = "trial.paused"
WHY_CHOICES: dict[str, Literal["stopped_drug", "withdrew_consent"]] = {
    "只是停药": "stopped_drug",
    "撤回知情同意": "withdrew_consent",
}


async def pause_reminders(
    turn: Turn,
    id: Id,  # noqa: A002
    reason: Annotated[
        Literal["not_said", "withdrew_consent", "stopped_drug", "other", "resume"],
        Field(description="用户没说清是停药还是撤回知情同意，就用 not_said；resume 是恢复提醒"),
    ] = "not_said",
) -> Receipt:
    """暂停或恢复一位受试者的访视提醒。"""
    subject = await find_to_record(turn, id)
    if reason == "not_said":
        turn.ask(Question(WHY_PAUSED, choices=list(WHY_CHOICES), details={"code": subject.code}))
        lines = ["是只停药，还是撤回了知情同意？只停药的通常还要随访。提醒暂未改动。"]
    elif reason == "resume":
        add_note(turn, *subject, Note("resumed"))
        lines = ["已恢复提醒。"]
    else:
        add_note(turn, *subject, Note("paused", text=REASONS[reason]))
        lines = [f"已暂停访视提醒（{REASONS[reason]}），SAE 提醒不受影响。"]
        lines += ["⚠️停药后通常仍要做安全性随访，请对照方案。"] if reason == "stopped_drug" else []
        lines += [] if subject.person.exited else [f"数据库里仍是“{status_line(subject)}”，请去更新。"]
    return Receipt(framed(subject.view, subject.person.id, lines))


async def take_reason(turn: Turn, question: Question) -> Receipt | None:
    if question.passed_over or not (reason := WHY_CHOICES.get(turn.request.text)):
        return None
    turn.close(WHY_PAUSED)
    return await pause_reminders(turn, question.details["code"], reason)


async def hand_over(
    turn: Turn,
    to: Annotated[str, Field(description="接手的同事，如 小李；取消交接写 我")],
    when: Annotated[str, Field(description="用户的原话，如 下周、明天到周五")] = "",
) -> Receipt:
    """休假时把自己的晨报转给同事一段时间。"""
    giver, taker = turn.caller, await find_colleague(turn.engine.db, turn.caller, to)
    if taker == giver:
        turn.effects.append(lambda db: end_handovers(db, giver))
        return Receipt("已取消你的全部交接，晨报照常发给你。")
    if not when:
        raise UserError("从哪天交接到哪天？")
    span = parse_span(when, turn.now.date())
    if span.last < turn.now.date():
        raise UserError(f"没有交接：{span} 已经过了。")
    handover, lines = Handover(giver, taker, span.last), []
    for view in await views_of(turn):
        if not giver.roles_in(view.study.id) & RECORDING_ROLES:
            continue
        if not can_stand_in(view, giver, taker):
            lines.append(f"{title(view)}没有交接：{taker.name}没有这些中心的权限，请先找管理员开通。")
            continue

        async def save(db: Connection, study: str = view.study.id) -> None:
            await save_handover(db, study, span.first, handover)
            await audit.record(db, giver.id, "trial.handover", study=study, detail=f"to {taker.id}")

        turn.effects.append(save)
        notice = f"{title(view)}{giver.name}请你代管访视：{span}。"
        turn.outgoing.append(Outgoing(taker.id, notice, FORWARD, turn_id=turn.id))
        lines.append(f"{title(view)}{span} 的晨报转给{taker.name}，已通知对方。SAE 提醒仍会发给你。")
    return Receipt("\n".join(lines) or "你没有可以交接的晨报。")
