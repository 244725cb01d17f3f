"""What a coordinator records: bookings, contacts, pauses and hand-overs. The study's own data are never changed."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from engine.db import audit
from engine.db.pool import Connection
from engine.errors import UserError
from engine.people.colleagues import find_colleague
from engine.people.staff import RECORDING_ROLES
from engine.queues.outbox import FORWARD, Outgoing
from engine.text.dates import parse_day, parse_span, spell, split_clock
from engine.text.folding import label_key
from engine.turn import gate
from engine.turn.answer import Receipt
from engine.turn.questions import Question
from engine.turn.turn import Turn
from skills.trial.chat.participant import pending_visits, status_line
from skills.trial.chat.subjects import Id, Subject, find_subject, find_to_record
from skills.trial.store.handovers import Handover, can_stand_in, end_handovers, save_handover
from skills.trial.store.notes import Appointment, Note, add_note
from skills.trial.store.view import View, views_of
from skills.trial.study.visits import Window
from skills.trial.study.workdays import is_working_day
from skills.trial.wording import framed, limits, title, visit_name

When = Annotated[str, Field(description="用户的原话，如 下周一、11号上午")]
Which = Annotated[str, Field(description="访视名，如 V2；用户没说就留空")]
Remark = Annotated[str, Field(max_length=200, description="用户说的情况，不含姓名和电话")]

REASONS = {"withdrew_consent": "撤回知情同意", "stopped_drug": "停药", "other": "其他原因"}
WHY_PAUSED = "trial.paused"
WHY_CHOICES: dict[str, Literal["stopped_drug", "withdrew_consent"]] = {
    "只是停药": "stopped_drug",
    "撤回知情同意": "withdrew_consent",
}


async def check_visit_date(turn: Turn, id: Id, when: When, visit: Which = "") -> Receipt:  # noqa: A002
    """看某一天在不在这位受试者的访视窗口内。只查，不预约。"""
    subject, day = await find_subject(turn, id), parse_day(when, turn.now.date())
    window = (await _visit_near(subject, day, visit)).window
    return Receipt(framed(subject.view, visit_name(window), [*_fit(subject.view, window, day), "预约没有改动。"]))


async def book_visit(turn: Turn, id: Id, when: When, visit: Which = "") -> Receipt:  # noqa: A002
    """用户明确要约或改约时，记下预约。"""
    subject, day = await find_to_record(turn, id), parse_day(when, turn.now.date())
    if day < turn.now.date():
        raise UserError(f"没有预约：{spell(day)} 已经过了。")
    window, time = (await _visit_near(subject, day, visit)).window, split_clock(when)[1]
    add_note(turn, *subject, Note("booked", window.plan.id, day, time, replaces=window.booked))
    lines = [f"已约 {spell(day)} {time}".strip() + "，目标日和窗口不变。", *_fit(subject.view, window, day)]
    return Receipt(framed(subject.view, visit_name(window), lines))


async def record_contact(
    turn: Turn,
    id: Id,  # noqa: A002
    outcome: Annotated[Literal["no_answer", "reached", "held"], Field(description="held：人来过了，还没录入")],
    times: Annotated[int, Field(ge=1, le=50, description="打了几次电话")] = 1,
    when: When = "今天",
    remark: Remark = "",
) -> Receipt:
    """记下联系受试者的结果，或访视已做但还没录入。"""
    subject, day = await find_to_record(turn, id), parse_day(when or "今天", turn.now.date(), past=True)
    if day > turn.now.date():
        raise UserError(f"没有记录：{spell(day)} 还没到。")
    visit = await _visit_near(subject, day, "")
    add_note(turn, *subject, Note(outcome, visit.window.plan.id, day, await _storable(turn, remark), times))
    said = {
        "no_answer": f"致电{times}次未接，累计{visit.attempts + times}次。提醒照常；是否失访由研究者判定。",
        "reached": "已联系上。",
        "held": "据报已来，待录入。晨报改为催录入。",
    }[outcome]
    lines = [f"已记下：{spell(day)} {said}", limits(visit.window)]
    if outcome == "held" and visit.window.days_outside(day):
        lines.append("⚠️这一天在窗口外，录入后会算作方案偏离。")
    return Receipt(framed(subject.view, visit_name(visit.window), lines))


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


async def _visit_near(subject: Subject, day: date, name: str) -> Appointment:
    """The visit of that name, or else the one whose window is nearest to the day."""
    visits = await pending_visits(subject)
    if name:
        visits = [
            visit
            for visit in visits
            if label_key(name) in (label_key(visit.window.plan.id), label_key(visit.window.plan.label))
        ]
    if not visits:
        raise UserError(f"{subject.person.id} 没有待做的访视{name and f' {name}'}。{status_line(subject)}")

    def distance(visit: Appointment) -> tuple[bool, int, int]:
        from_target = abs((day - (visit.window.target or day)).days)
        outside = visit.window.days_outside(day)
        return visit.held_on not in (None, day), from_target if outside is None else abs(outside), from_target

    return min(visits, key=distance)


def _fit(view: View, window: Window, day: date) -> list[str]:
    outside = window.days_outside(day)
    if outside is None or window.end is None:
        verdict = "没有窗口可以对照"
    elif outside:
        verdict = f"⚠️在窗口外，{'晚' if outside > 0 else '早'}了{abs(outside)}天，会算作方案偏离"
    else:
        verdict = f"在窗口内，距窗口结束还有{(window.end - day).days}天"
    rest = "" if is_working_day(day, view.study.calendar) else "。这天不是工作日"
    return [f"{spell(day)} {verdict}{rest}。", limits(window)]


async def _storable(turn: Turn, remark: str) -> str:
    """Colleagues will read it, so it loses its identifiers and passes the gate."""
    return (
        turn.conversation.masker.mask((await gate.screened(turn, " ".join(remark.split()))).render()) if remark else ""
    )
