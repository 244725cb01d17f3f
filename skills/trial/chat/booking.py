"""What a coordinator records of a visit: its booking, calls, a delay, that it was held. Each can be taken back."""

from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from engine.errors import UserError
from engine.people.staff import Scope
from engine.text.dates import parse_day, spell, split_clock
from engine.turn import gate
from engine.turn.answer import Receipt
from engine.turn.turn import Turn
from skills.trial.chat.subjects import Id, Subject, find_subject, find_to_record
from skills.trial.chat.which_visit import which_visit
from skills.trial.store.notes import add_note, last_note, undo_note, visits_of
from skills.trial.store.view import View, views_of
from skills.trial.study.notes import NOTE_NAMES, Note
from skills.trial.study.visits import PENDING, Window
from skills.trial.study.workdays import is_working_day
from skills.trial.wording import framed, limits, short, visit_name

When = Annotated[str, Field(description="用户的原话，如 下周一、11号上午")]
Which = Annotated[str, Field(description="访视名，如 V2、C3D1、肿评；用户说了就一定要填，没说就留空")]
Remark = Annotated[str, Field(max_length=200, description="用户说的情况，不含姓名和电话")]
Change = Annotated[
    Literal["delayed", "on_hold", "skipped", "unbooked"],
    Field(description="delayed：因毒性等原因延迟；on_hold：暂停给药，日期未定；skipped：这次不做；unbooked：取消预约"),
]

MOVED_SHOWN = 3
UNDO_UNNAMED = timedelta(days=1)  # an older note is taken back only when its participant is named


async def check_visit_date(turn: Turn, id: Id, when: When, visit: Which = "") -> Receipt:  # noqa: A002
    """查某天在不在访视窗口内。只查，不预约。"""
    subject, day = await find_subject(turn, id), parse_day(when, turn.now.date())
    window = (await which_visit(turn, subject, day, visit)).window
    return Receipt(framed(subject.view, visit_name(window), [*_fit(subject.view, window, day), "预约没有改动。"]))


async def book_visit(turn: Turn, id: Id, when: When, visit: Which = "") -> Receipt:  # noqa: A002
    """预约或改约访视。用户明确要约才调用；从这次访视算起的后续访视会跟着重排。"""
    subject, day = await find_to_record(turn, id), parse_day(when, turn.now.date())
    chosen, time = (await which_visit(turn, subject, day, visit)).window, split_clock(when)[1]
    window, moved = await _record(turn, subject, Note("booked", chosen.plan.id, day, time))
    lines = [f"已约 {spell(day)} {time}".strip() + "，目标日和窗口不变。", *_fit(subject.view, window, day), moved]
    return Receipt(framed(subject.view, visit_name(window), lines))


async def change_visit(
    turn: Turn,
    id: Id,  # noqa: A002
    change: Change,
    visit: Which = "",
    when: Annotated[str, Field(description="用户的原话：延迟到哪天，或要取消哪天的预约；没说就留空")] = "",
    reason: Remark = "",
) -> Receipt:
    """取消预约或记下访视延迟、暂停、不做。"""
    subject, today = await find_to_record(turn, id), turn.now.date()
    day = parse_day(when, today) if when else None
    if change == "unbooked":
        chosen = await _booked_visit(turn, subject, day, visit)
    else:
        chosen = (await which_visit(turn, subject, today, visit, sure=True)).window
    on_file = chosen.entry.reason if chosen.entry.mark == change else ""  # a delay that only gets a new date
    if not (reason or on_file or change == "unbooked"):
        raise UserError(f"没有记录：{NOTE_NAMES[change]}的原因是什么？")
    why = await storable_remark(turn, reason) or on_file
    note = Note(change, chosen.plan.id, day if change == "delayed" else None, why)
    window, moved = await _record(turn, subject, note)
    said = {
        "delayed": f"已记下延迟（{note.text}），{f'约在 {spell(note.day)}' if note.day else '日期未定'}。",
        "on_hold": f"已记下暂停（{note.text}）。约好日期或报已来之前，不再催{_held_back(window)}。",
        "skipped": f"已记下这次不做（{note.text}）。{'会算作方案偏离。' * (window.state == 'missed')}",
        "unbooked": f"已取消{short(chosen.booked)}的预约，访视仍待做。",
    }[change]
    dates = _fit(subject.view, window, note.day) if note.day else [limits(window)]
    return Receipt(framed(subject.view, visit_name(window), [said, *dates, moved]))


async def record_contact(
    turn: Turn,
    id: Id,  # noqa: A002
    outcome: Annotated[Literal["no_answer", "reached", "held"], Field(description="held：人来过了，还没录入")],
    times: Annotated[int, Field(ge=1, le=50, description="打了几次电话")] = 1,
    when: When = "今天",
    remark: Remark = "",
    visit: Which = "",
) -> Receipt:
    """记下访视已做或电话联系的结果。"""
    subject, day = await find_to_record(turn, id), parse_day(when or "今天", turn.now.date(), past=True)
    chosen = await which_visit(turn, subject, day, visit, sure=outcome == "held")
    note = Note(outcome, chosen.window.plan.id, day, await storable_remark(turn, remark), times)
    window, moved = await _record(turn, subject, note)
    said = {
        "no_answer": f"致电{times}次未接，累计{chosen.attempts + times}次。提醒照常；是否失访由研究者判定。",
        "reached": "已联系上。",
        "held": "据报已来，待录入。晨报改为催录入；记错了请发“撤销”。",
    }[outcome]
    lines = [f"已记下：{spell(day)} {said}", limits(window), moved]
    if outcome == "held" and window.days_outside(day) and not window.uncertain:
        lines.append("⚠️这一天在窗口外，录入后会算作方案偏离。")
    return Receipt(framed(subject.view, visit_name(window), lines))


async def undo_visit_note(
    turn: Turn,
    id: Annotated[str, Field(description="受试者编号；用户没说就留空")] = "",  # noqa: A002
) -> Receipt:
    """撤销用户自己最近记的一条预约、联系、已来、延迟或暂停。"""
    subject = await find_to_record(turn, id) if id else None
    views, code = ([subject.view], subject.person.id) if subject else (await views_of(turn), None)
    found = [(stored, view) for view in views if (stored := await last_note(view, code))]
    recent = [(stored, view) for stored, view in found if subject or turn.now - stored.at < UNDO_UNNAMED]
    if not recent:
        raise UserError("没有可以撤销的记录。" + ("" if subject else "一天以前记的，请说明是哪位受试者。"))
    stored, view = max(recent, key=lambda pair: pair[0].id)
    person, note = view.data.people.get(stored.subject), stored.note
    if not (person and turn.caller.may_record(Scope(view.study.id, person.site))):
        raise UserError("没有撤销：那位受试者已不在你负责的范围内。")
    turn.saw(view.study.id, [person.site], [person.id])
    turn.effects.append(lambda db: undo_note(db, view, stored))
    label = plan.label if (plan := view.study.plans.get(note.visit)) else note.visit
    what = " ".join(filter(None, (label, NOTE_NAMES[note.kind], spell(note.day) if note.day else "")))
    return Receipt(framed(view, person.id, [f"已撤销：{what}。"]))


async def _record(turn: Turn, subject: Subject, note: Note) -> tuple[Window, str]:
    """The visit as the note leaves it, and a line on the later visits that it moves."""
    add_note(turn, *subject, note)
    until = note.day or date.min
    before = {visit.window.plan.id: visit.window.target for visit in await visits_of(*subject, until)}
    after = {visit.window.plan.id: visit.window for visit in await visits_of(*subject, until, adding=note)}
    moved = [w for visit, w in after.items() if w.state in PENDING and before.get(visit, w.target) != w.target]
    moved.sort(key=lambda window: window.target or date.max)
    listed = "，".join(f"{window.plan.label} {short(window.target)}" for window in moved[:MOVED_SHOWN])
    return after[note.visit], listed and f"后面的访视改为：{listed}{' 等' * (len(moved) > MOVED_SHOWN)}"


async def _booked_visit(turn: Turn, subject: Subject, day: date | None, name: str) -> Window:
    if name:
        visits = [await which_visit(turn, subject, day or turn.now.date(), name)]
    else:
        visits = [visit for visit in await visits_of(*subject) if visit.window.state in PENDING]
    booked = [visit.window for visit in visits if visit.booked and not visit.held_on and day in (None, visit.booked)]
    if len(booked) == 1:
        return booked[0]
    listed = "、".join(f"{window.plan.label}（{short(window.booked)}）" for window in booked)
    raise UserError(f"没有取消：{subject.person.id} " + (f"的哪个预约？{listed}" if booked else "没有这个预约。"))


def _held_back(window: Window) -> str:
    return "这次和后面的治疗期访视，其他访视照常" if window.plan.on_treatment_only else "这次访视"


def _fit(view: View, window: Window, day: date) -> list[str]:
    outside = window.days_outside(day)
    if window.uncertain:
        verdict = "无法判断在不在窗口内"
    elif outside is None or window.end is None:
        verdict = "没有窗口可以对照"
    elif outside:
        verdict = f"⚠️在窗口外，{'晚' if outside > 0 else '早'}了{abs(outside)}天，会算作方案偏离"
        if outside > 0 and window.target and (day - window.target).days <= window.plan.max_delay:
            verdict += "；若是方案允许的延迟，请告诉我原因"
    elif window.is_delayed and window.plan.max_delay:
        verdict = f"在方案允许延迟的{window.plan.max_delay}天内，不算方案偏离"
    else:
        verdict = f"在窗口内，距窗口结束还有{(window.end - day).days}天"
    rest = "" if is_working_day(day, view.study.calendar) else "。这天不是工作日"
    return [f"{spell(day)} {verdict}{rest}。", limits(window)]


async def storable_remark(turn: Turn, remark: str) -> str:
    """Colleagues will read it, so it loses its identifiers and passes the gate."""
    if not remark:
        return ""
    return turn.conversation.masker.mask((await gate.screened(turn, " ".join(remark.split()))).render())
