"""Visit windows, and where each visit stands on a given day."""

import calendar
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from skills.trial.study.config import Study, VisitPlan
from skills.trial.study.records import ENROLLED, Participant, Visit

UPCOMING_DAYS = 3
SCREENING_DAYS = 42  # for this long, no anchor date is taken to mean not yet enrolled

State = Literal[
    "overdue",  # the window has closed and nothing is entered
    "last_day",
    "open",
    "upcoming",  # the window is not yet open, and the target is within UPCOMING_DAYS
    "future",
    "held",
    "missed",  # recorded as not done, or its window closed before the participant left
    "cancelled",  # not needed: the participant left, or it is marked so
    "unknown",  # there is no target to count from
]
DUE: tuple[State, ...] = ("overdue", "last_day", "open", "upcoming")
PENDING: tuple[State, ...] = (*DUE, "future")
NOTHING_ENTERED = Visit()
ANCHOR_NAMES = {ENROLLED: "入组", "consent": "知情同意", "first_dose": "首次给药", "last_dose": "末次给药"}


@dataclass(slots=True)
class Window:
    """One participant's visit. `start` and `end` are inside the window, and None where the protocol sets none."""

    subject: str
    site: str
    plan: VisitPlan
    target: date | None = None
    start: date | None = None
    end: date | None = None
    booked: date | None = None
    actual: date | None = None
    estimated: bool = False  # counted from an earlier visit's target, since that visit has no date yet
    state: State = "unknown"

    def days_outside(self, day: date | None) -> int | None:
        """From the window's edge: negative is early, 0 is inside, None is not applicable."""
        if not (day and self.start and self.end):
            return None
        return min((day - self.start).days, 0) + max((day - self.end).days, 0)


@dataclass(slots=True, frozen=True)
class Deviation:
    window: Window
    kind: Literal["early", "late", "not_held"]
    days: int  # from the window's edge to the visit or, when it was not held, to today


@dataclass(slots=True, frozen=True)
class Unschedulable:
    subject: str
    site: str
    reason: str


def schedule(study: Study, participant: Participant, today: date) -> list[Window]:
    """All of a participant's visits, in the protocol's order. For a past morning, pass `participant.before(today)`."""
    windows: dict[str, Window] = {}
    for visit, versions in study.versions.items():
        entry = participant.visits.get(visit, NOTHING_ENTERED)
        window = None
        for effective, plan in versions:
            amended = plan and _place(study, participant, plan, entry, windows, today)
            # An amendment does not reach a visit that was settled before it took effect.
            judged = window or amended
            if not (judged and (judged.actual or judged.end or judged.target or date.max) < effective):
                window = amended
        if window and (not window.plan.arms or participant.arm in window.plan.arms):
            window.state = _state(window, entry, participant, today)
            windows[visit] = window
    return list(windows.values())


def due(study: Study, participants: Iterable[Participant], today: date) -> list[Window]:
    """The visits that need attention, nearest deadline first."""
    windows = (w for person in participants for w in schedule(study, person, today) if w.state in DUE)
    return sorted(windows, key=lambda window: (window.end or date.max, window.subject))


def deviations(windows: Iterable[Window], today: date) -> list[Deviation]:
    found = []
    for window in windows:
        if window.estimated:
            continue
        if window.state in ("overdue", "missed"):
            found.append(Deviation(window, "not_held", max(window.days_outside(today) or 0, 0)))
        elif days := window.days_outside(window.actual):
            found.append(Deviation(window, "early" if days < 0 else "late", abs(days)))
    return found


def unschedulable(study: Study, participants: Iterable[Participant], today: date) -> list[Unschedulable]:
    """Those still in the study for whom a reminder may be missing or wrong."""
    found = (obstacle(study, person, schedule(study, person, today), today) for person in participants)
    return [each for each in found if each]


def obstacle(study: Study, person: Participant, windows: list[Window], today: date) -> Unschedulable | None:
    """`windows` is their schedule."""
    reason = "" if person.exited else _reason(study, person, windows, today)
    return Unschedulable(person.id, person.site, reason) if reason else None


def add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def target_date(plan: VisitPlan, anchor: date, first_day: int | None) -> date | None:
    if plan.week is not None:
        return anchor + timedelta(plan.week * 7)
    if plan.month is not None:
        return add_months(anchor, plan.month)
    if plan.day is not None:
        return anchor + timedelta(plan.day - 1 if first_day == 1 and plan.day > 0 else plan.day)
    return None if plan.days_after is None else anchor + timedelta(plan.days_after)


def _place(
    study: Study, person: Participant, plan: VisitPlan, entry: Visit, earlier: dict[str, Window], today: date
) -> Window:
    window = Window(person.id, person.site, plan, booked=entry.booked, actual=entry.actual)
    if entry.actual and entry.actual > today:  # typed ahead of time, so only an intention
        window.booked, window.actual = entry.actual, None
    anchor = person.dates.get(plan.anchor)
    if previous := earlier.get(plan.anchor):
        anchor, window.estimated = previous.actual or previous.target, previous.actual is None
    if not plan.is_timed:
        window.target, window.estimated = entry.planned, False
    elif anchor:
        window.target = target_date(plan, anchor, study.first_day)
    if window.target and (margins := plan.margins):
        window.start, window.end = window.target - timedelta(margins[0]), window.target + timedelta(margins[1])
    return window


def _state(window: Window, entry: Visit, person: Participant, today: date) -> State:
    if window.actual or entry.mark == "held":
        return "held"
    if entry.mark == "not_applicable":
        return "cancelled"
    stopped = person.exited or (person.status == "off_treatment" and window.plan.on_treatment_only)
    if stopped and (person.status_date or today) <= today:
        return "missed" if window.end and person.status_date and window.end < person.status_date else "cancelled"
    if entry.mark == "not_done":
        return "missed"
    if window.target is None:
        return "unknown"
    if window.end and today >= window.end:
        return "last_day" if today == window.end else "overdue"
    if today >= (window.start or window.target):
        return "open"
    return "upcoming" if (window.target - today).days <= UPCOMING_DAYS else "future"


def _reason(study: Study, person: Participant, windows: list[Window], today: date) -> str:
    def name(anchor: str) -> str:
        return study.plans[anchor].label if anchor in study.plans else ANCHOR_NAMES.get(anchor, anchor)

    if person.unread_dates:
        return f"{name(person.unread_dates[0])}日期无法识别"
    if unread := [visit for visit, entry in person.visits.items() if entry.mark == "unread"]:
        return f"{name(unread[0])}的日期无法识别"
    stuck = [w.plan.anchor for w in windows if w.state == "unknown" and w.plan.is_timed]
    # Until the last dose is given, having no date for it is as it should be.
    stuck = [anchor for anchor in stuck if anchor != "last_dose" or person.status == "off_treatment"]
    if not stuck:
        return ""
    begun = person.enrolled or any(w.state == "held" and w.plan.is_after_anchor for w in windows)
    screening = person.status_known or (today - (person.first_seen or date.min)).days <= SCREENING_DAYS
    return f"缺少{name(stuck[0])}日期" if begun or not screening else ""
