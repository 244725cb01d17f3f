"""One's visits as an iCalendar file."""

import asyncio
from datetime import date, timedelta
from uuid import NAMESPACE_URL, uuid5

from engine.queues.outbox import File
from engine.turn.answer import Receipt
from engine.turn.turn import Turn
from skills.trial.store.notes import Appointment, appointments
from skills.trial.store.view import View, views_of
from skills.trial.wording import appointment, data_age, framed, visit_name

AHEAD = timedelta(days=90)


async def export_calendar(turn: Turn) -> Receipt:
    """把今后的访视导出为手机日历文件。"""
    parts = []
    for view in await views_of(turn):
        awaited = [each for each in await appointments(view, view.today + AHEAD) if not (each.held_on or each.paused)]
        visits = [visit for visit in awaited if _day(view, visit)]
        view.read_by(turn, (visit.window.subject for visit in visits))
        lines = [f"今后{AHEAD.days}天有 {len(visits)} 次访视。"]
        if visits:
            content = await asyncio.to_thread(_calendar, view, visits)
            turn.answer.files.append(File(f"{view.study.id}-访视-{view.today}.ics", content))
            lines.append("用日历应用打开文件即可导入。它不会自动更新，改约后请重新导出。")
        lines += [f"另有 {len(awaited) - len(visits)} 次已过期又没约的，不在其中。"] * (len(awaited) > len(visits))
        parts.append(framed(view, "日历", lines))
    return Receipt("\n\n".join(parts))


def _day(view: View, visit: Appointment) -> date | None:
    """The booking, or else the target, or else the window's last day: the first of them that has not passed."""
    return next(
        (day for day in (visit.booked, visit.window.target, visit.window.end) if day and day >= view.today), None
    )


def _calendar(view: View, visits: list[Appointment]) -> bytes:
    from icalendar import Calendar, Event

    calendar = Calendar(prodid="-//Xinglin//Visits//ZH", version="2.0")
    for visit in visits:
        window, day, event = visit.window, _day(view, visit), Event()
        state = f"已约{visit.time}" if day == visit.booked else "未约" if day == window.target else "未约，窗口最后一天"
        # The same from one export to the next, so that a calendar can replace the event.
        event.add("uid", str(uuid5(NAMESPACE_URL, f"xinglin:{view.study.id}/{window.subject}/{window.plan.id}")))
        event.add("dtstamp", view.now)
        event.add("dtstart", day)
        event.add(
            "summary", f"{view.study.id} {visit_name(window)}（{state}{'，日期不确定' * bool(window.uncertain)}）"
        )
        event.add("description", f"{appointment(visit, view.today)}\n{view.today} 导出，{data_age(view)}")
        calendar.add_component(event)
    return bytes(calendar.to_ical())
