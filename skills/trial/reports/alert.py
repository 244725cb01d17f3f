"""The morning alert. It is built when it is sent, and is silent only when there is nothing to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from engine.clock import weekday
from engine.people.staff import Role
from engine.turn.turn import Turn
from skills.trial.reports.backlog import backlog
from skills.trial.safety.clocks import open_clocks
from skills.trial.store.handovers import handovers_today
from skills.trial.store.notes import Appointment, appointments
from skills.trial.store.studies import Studies
from skills.trial.store.view import View, synced_views
from skills.trial.study.visits import DUE
from skills.trial.study.workdays import calendar_warning, is_working_day, next_working_day
from skills.trial.wording import appointment, data_age, hold, section, short, title, visit_name

OVERDUE_LINES = 8  # older ones fold into a count
DEADLINE_LINES = 60
ALL_CLEAR = "今天没有要处理的访视。"


@dataclass
class Morning:
    """Each visit is in one list."""

    last_chance: list[Appointment] = field(default_factory=list)
    overdue: list[Appointment] = field(default_factory=list)
    today: list[Appointment] = field(default_factory=list)
    booked: list[Appointment] = field(default_factory=list)
    to_book: list[Appointment] = field(default_factory=list)
    reported_held: list[Appointment] = field(default_factory=list)
    paused: list[Appointment] = field(default_factory=list)

    def add(self, visit: Appointment, today: date, next_workday: date) -> None:
        window = visit.window
        if visit.held_on:
            self.reported_held.append(visit)
        elif visit.paused:
            self.paused.append(visit)
        elif window.end and today <= window.end < next_workday:
            self.last_chance.append(visit)
        elif visit.booked == today:
            self.today.append(visit)
        elif window.state == "overdue":
            self.overdue.append(visit)
        elif visit.booked and visit.booked > today:
            self.booked.append(visit)
        elif window.state in DUE or visit.booked:
            self.to_book.append(visit)


async def morning_alert(turn: Turn, _: Mapping[str, Any]) -> str:
    views = await synced_views(turn)
    return "\n\n".join(filter(None, [await _scheduled(turn, view) for view in views]))


async def todays_list(turn: Turn, view: View) -> str:
    """The coordinator's whole list, whoever asks."""
    lines = [*await _safety(turn, view), *await _routine(turn, view)]
    return _message(view, lines or [ALL_CLEAR] * bool(view.source.read_at))


def is_resting(turn: Turn, view: View) -> bool:
    return not turn.conversation.profile.alerts_on_rest_days and not is_working_day(view.today, view.study.calendar)


async def _scheduled(turn: Turn, view: View) -> str:
    lines = await _safety(turn, view)
    handovers = await handovers_today(view)
    if not is_resting(turn, view) and all(handover.giver != turn.caller for handover in handovers):
        coordinates = bool(handovers) or Role.CRC in turn.caller.roles_in(view.study.id)
        routine = await (_routine if coordinates else _exceptions)(turn, view)
        lines += routine + [f"你在代{each.giver.name}，到{short(each.last)}" for each in handovers if routine]
        if not lines and view.source.read_at and turn.engine.service(Studies).settings.all_clear:
            lines = [ALL_CLEAR]
    return _message(view, lines) if lines or view.source.error or view.is_stale else ""


def _message(view: View, lines: list[str]) -> str:
    heading = f"{title(view)}{view.today.month}月{view.today.day}日 {weekday(view.today)}"
    warning = calendar_warning(view.today.year, view.study.calendar)
    return "\n".join(filter(None, [heading, *lines, warning, data_age(view)]))


async def _safety(turn: Turn, view: View) -> list[str]:
    clocks = await open_clocks(view)
    turn.saw(view.study.id, [clock.site for clock in clocks], [clock.subject for clock in clocks])
    return [clock.describe(view.study, view.now) for clock in clocks]


async def _morning(turn: Turn, view: View) -> Morning:
    next_workday = next_working_day(view.today, view.study.calendar)
    morning, visits = Morning(), await appointments(view, next_workday - timedelta(1))
    for visit in visits:
        morning.add(visit, view.today, next_workday)
    morning.overdue.reverse()
    morning.today.sort(key=lambda visit: visit.time)
    morning.booked.sort(key=lambda visit: visit.booked or date.max)
    on_hold = [window for agenda in await view.agendas() for window in agenda.on_hold]
    view.read_by(turn, (window.subject for window in [*(visit.window for visit in visits), *on_hold]))
    return morning


def _deadlines(view: View, closing: list[Appointment], overdue: list[Appointment]) -> list[str]:
    def word(visit: Appointment) -> str:
        return appointment(visit, view.today)

    return [
        *section("今天最后一天", [v for v in closing if v.window.end == view.today], word, DEADLINE_LINES),
        *section("下个工作日前到期", [v for v in closing if v.window.end != view.today], word, DEADLINE_LINES),
        *section("已超窗", overdue, word, OVERDUE_LINES),
    ]


async def _routine(turn: Turn, view: View) -> list[str]:
    def word(visit: Appointment) -> str:
        return appointment(visit, view.today)

    morning = await _morning(turn, view)
    held = [window for agenda in await view.agendas() for window in agenda.held_today]
    lines = [
        *_deadlines(view, morning.last_chance, morning.overdue),
        *section("今天", morning.today, word, DEADLINE_LINES),
        *section("今天已完成", held, visit_name),
        *section("待约", morning.to_book, word),
        *section("已约", morning.booked, word),
    ]
    if late := backlog(view, morning.reported_held):
        lines.append(f"待录入：{len(late)}次访视" + (f"，最久{late[0].days}天" if late[0].days else ""))
    return lines + await _gaps(view, morning)


async def _exceptions(turn: Turn, view: View) -> list[str]:
    """What an investigator needs: the windows that are being missed."""
    morning = await _morning(turn, view)
    at_risk = [
        visit
        for visit in morning.last_chance
        if not visit.booked or visit.booked < view.today or visit.window.days_outside(visit.booked)
    ]
    return _deadlines(view, at_risk, morning.overdue) + await _gaps(view, morning)


async def _gaps(view: View, morning: Morning) -> list[str]:
    """Those whom no reminder covers are named, never dropped."""
    paused = {visit.window.subject: visit.paused for visit in morning.paused}
    agendas = await view.agendas()
    stuck = [each for agenda in agendas for each in agenda.unschedulable]
    on_hold = [window for agenda in agendas for window in agenda.on_hold]
    return [
        *section("暂停中，不催访视", on_hold, lambda window: f"{window.subject} {hold(window, view.today)}"),
        *section("已暂停提醒，数据库未记退出", list(paused), lambda subject: f"{subject}（{paused[subject]}）"),
        *section("排不出访视", stuck, lambda each: f"{each.subject} {each.reason}"),
    ]
