"""The ways in which a list of visits can be narrowed."""

from collections.abc import Callable
from datetime import date, timedelta

from skills.trial.store.notes import Appointment, opens
from skills.trial.study.visits import DUE


def _unbooked(visit: Appointment, today: date) -> bool:
    """A booking that has passed with nothing entered counts as none."""
    return not (visit.held_on or visit.paused or (visit.booked and visit.booked >= today))


def _to_call(visit: Appointment, today: date) -> bool:
    return visit.window.state in DUE and _unbooked(visit, today)


def _falls_within(visit: Appointment, today: date, last: date) -> bool:
    """By its booking or, without one, by its window."""
    if not _unbooked(visit, today):
        return bool(visit.booked and today <= visit.booked <= last and not visit.held_on)
    return opens(visit.window) <= last and (visit.window.end or opens(visit.window)) >= today


def _today(visit: Appointment, today: date) -> bool:
    return visit.booked == today or (visit.window.state == "last_day" and not visit.paused)


def _this_week(visit: Appointment, today: date) -> bool:
    return _today(visit, today) or _falls_within(visit, today, today + timedelta(6 - today.weekday()))


FILTERS: dict[str, tuple[str, Callable[[Appointment, date], bool]]] = {
    "call": ("待联系", _to_call),
    "today": ("今天", _today),
    "week": ("本周", _this_week),
    "unbooked": ("未约", _unbooked),
}
