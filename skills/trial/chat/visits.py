"""Who comes when."""

from datetime import date, timedelta
from functools import partial
from typing import Annotated

from pydantic import Field

from engine.text.dates import Span, parse_span, spell
from engine.turn.answer import Receipt
from engine.turn.turn import Turn
from skills.trial.store.notes import Appointment, appointments, opens
from skills.trial.store.view import View, views_of
from skills.trial.study.workdays import calendar_warning, working_days
from skills.trial.wording import appointment, caveats, framed, section, visit_name

LINES = 40
BASIS = "按方案窗口（含两端）列出还没录入的访视；已退出的不算，预约不改变目标日和窗口。"


async def get_upcoming_visits(
    turn: Turn,
    days: Annotated[int, Field(ge=0, le=366, description="从今天起几天内；给了 when 就不用")] = 3,
    when: Annotated[str, Field(description="用户的原话，如 今天、后天、下周三、这周、5号、过年期间")] = "",
    unbooked_only: Annotated[bool, Field(description="只看还没约的")] = False,
) -> Receipt:
    """查某天或某段时间谁来访视。含谁已约、谁到期、谁还没约。"""
    today = turn.now.date()
    span = parse_span(when, today) if when else Span(today, today + timedelta(days))
    views = await views_of(turn)
    answers = [await _answer(turn, view, span, unbooked_only) for view in views]
    turn.explain("\n".join([BASIS, *(text for text, _ in answers)]))
    trusted = not any(view.is_stale or view.source.error for view in views)
    return Receipt("\n\n".join(text for text, _ in answers), empty=trusted and not any(found for _, found in answers))


async def _answer(turn: Turn, view: View, span: Span, unbooked_only: bool) -> tuple[str, bool]:
    """The text, and whether it lists anything."""
    today, clinic = view.today, view.study.calendar
    visits = [visit for visit in await appointments(view, span.last) if not visit.held_on]
    groups = _grouped(visits, span, today, unbooked_only)
    listed = [visit for group in groups.values() for visit in group]
    held = [] if unbooked_only else _held(view, span)
    view.read_by(turn, [*(visit.window.subject for visit in listed), *(subject for subject, _ in held)])
    has_days_off = len(working_days(*span, clinic)) * 2 < (span.last - span.first).days
    word = partial(_with_working_days, view) if has_days_off else partial(appointment, today=today)
    lines = [line for heading, group in groups.items() for line in section(heading, group, word, LINES)]
    lines += section("已完成", held, " ".join, LINES)
    lines = lines or await _nothing(view, visits, span, unbooked_only)
    count = f"，共 {len(listed) + len(held)} 次" if listed or held else ""
    warning = calendar_warning(span.last.year, clinic) if has_days_off else ""
    return framed(view, f"{span}{count}", [*lines, warning]), bool(listed)


def _grouped(visits: list[Appointment], span: Span, today: date, unbooked_only: bool) -> dict[str, list[Appointment]]:
    groups: dict[str, list[Appointment]] = {"已约": [], "窗口结束": [], "未约": [], "已超窗": []}
    for visit in visits:
        if group := _group(visit, span, today, unbooked_only):
            groups[group].append(visit)
    groups["已约"].sort(key=lambda visit: (visit.booked or today, visit.time))
    if unbooked_only:
        groups["未约"][:0] = groups.pop("窗口结束")
    return groups


def _with_working_days(view: View, visit: Appointment) -> str:
    window, text = visit.window, appointment(visit, view.today)
    if window.start and window.end and window.end >= view.today:
        text += (
            f"，窗口内还有{len(working_days(max(window.start, view.today), window.end, view.study.calendar))}个工作日"
        )
    return text


async def _nothing(view: View, visits: list[Appointment], span: Span, unbooked_only: bool) -> list[str]:
    lines = ["没有未约的访视。" if unbooked_only else "没有访视。", await _next_after(view, span.last)]
    if could := sum(_could_come(visit, span, view.today) for visit in visits):
        lines.append(f"另有 {could} 次访视那天在窗口内，还没约")
    return lines


def _group(visit: Appointment, span: Span, today: date, unbooked_only: bool) -> str:
    window, booked = visit.window, visit.booked if visit.booked and visit.booked >= today else None
    if booked and unbooked_only:
        return ""
    if span.holds(booked):
        return "已约"
    if window.state == "overdue":
        return "已超窗" if span.holds(today) and span.last > today else ""
    if span.holds(window.end) and not (booked and booked < span.first):
        return "窗口结束"
    # Asked about one day, people mean who is meant to come then, not everyone who could.
    if span.first == span.last and not unbooked_only:
        return "未约" if window.target == span.first and not booked else ""
    return "未约" if _could_come(visit, span, today) else ""


def _could_come(visit: Appointment, span: Span, today: date) -> bool:
    window = visit.window
    closes = window.end or max(window.target or today, today)
    return opens(window) <= span.last and span.first <= closes and not (visit.booked and visit.booked >= today)


def _held(view: View, span: Span) -> list[tuple[str, str]]:
    """A participant and a visit for each that was held in the span."""
    if span.first > view.today:
        return []
    return [
        (person.id, f"{view.study.plans[visit].label}，{entry.actual}")
        for person in view.people
        for visit, entry in person.visits.items()
        if entry.actual and span.first <= entry.actual <= min(span.last, view.today) and visit in view.study.plans
    ]


async def _next_after(view: View, day: date) -> str:
    visits = [visit for visit in await appointments(view, day + timedelta(90)) if not visit.held_on]
    dated = [(on, visit) for visit in visits if (on := visit.booked or visit.window.target) and on > day]
    if not dated:
        return ""
    on, visit = min(dated, key=lambda pair: pair[0])
    basis = "已约" if visit.booked else "目标日，未约"
    return f"下一个：{spell(on)} {visit_name(visit.window)}（{basis}）{caveats(visit.window)}"
