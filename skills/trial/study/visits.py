"""Visit windows, and where each visit stands on a given day."""

import calendar
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

from skills.trial.study.config import Study, Versions
from skills.trial.study.plans import NUMBER, Occurrence
from skills.trial.study.records import ENROLLED, LAST_DOSE, PROGRESSION, Participant, Visit

UPCOMING_DAYS = 3
HORIZON = timedelta(days=92)  # how far ahead repeating visits are laid out, unless more is asked for

State = Literal[
    "overdue",  # the window has closed and nothing is entered
    "last_day",
    "open",
    "upcoming",  # the window is not yet open, and the target is within UPCOMING_DAYS
    "future",
    "on_hold",  # treatment is interrupted, so nobody is chased for it
    "held",
    "missed",  # recorded as not done, or its window closed before the participant left
    "cancelled",  # not needed: the participant left, or it is marked so
    "unknown",  # there is no target to count from
]
DUE: tuple[State, ...] = ("overdue", "last_day", "open", "upcoming")
PENDING: tuple[State, ...] = (*DUE, "future")
NOT_YET_HELD: tuple[State, ...] = (*PENDING, "on_hold")
NOTHING_ENTERED = Visit()
ANCHOR_NAMES = {
    ENROLLED: "入组",
    "consent": "知情同意",
    "first_dose": "首次给药",
    LAST_DOSE: "末次给药",
    PROGRESSION: "疾病进展",
}


@dataclass(slots=True)
class Window:
    """One participant's visit. `start` and `end` are inside the window, and None where the protocol sets none."""

    subject: str
    site: str
    plan: Occurrence
    target: date | None = None
    start: date | None = None
    end: date | None = None
    booked: date | None = None
    actual: date | None = None
    estimated: bool = False  # counted from an earlier visit that has no actual date yet
    state: State = "unknown"
    entry: Visit = field(default_factory=Visit)
    uncertain: str = ""  # the visit or date, in a cell that could not be read, on which this one rests

    @property
    def expected(self) -> date | None:
        """The day from which later visits count."""
        return self.actual or self.entry.reported or self.booked or self.target

    @property
    def is_delayed(self) -> bool:
        return self.entry.mark in ("delayed", "on_hold")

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


def schedule(study: Study, participant: Participant, today: date, until: date = date.min) -> list[Window]:
    """All of a participant's visits, in the protocol's order. For a past morning, pass `participant.before(today)`.

    Repeating visits are laid out to the first one past the horizon, or past `until` if that is later.
    """
    windows: dict[str, Window] = {}
    until = max(until, today + HORIZON)
    for series in study.series.values():
        for visit, versions in series.items():
            if not (window := _as_amended(study, participant, visit, versions, windows, today)):
                if _is_for(versions[-1][1], participant):  # an amendment added it, and may reach a later occurrence
                    continue
                break
            window.state = _state(window, participant, windows, today)
            if window.plan.number and _is_past_the_end(study, window, participant, windows, until):
                break
            windows[visit] = window
    laid_out = list(windows.values())
    _apply_hold(participant, laid_out, today)
    return laid_out


def by_deadline(window: Window) -> tuple[date, str]:
    return window.end or window.target or date.max, window.subject


def first_on_hold(windows: Iterable[Window]) -> list[Window]:
    """The visit at which a participant's hold began, if there is one."""
    on_hold = (window for window in windows if window.state == "on_hold")
    return sorted(on_hold, key=lambda window: (window.entry.mark != "on_hold", window.target or date.max))[:1]


def expected_date(study: Study, person: Participant, visit: str) -> date | None:
    """A visit's target, from as much of a participant as has been read."""
    plan = study.plans[visit]
    anchor = person.dates.get(plan.anchor)
    if plan.anchor in study.plans:
        entry = person.visits.get(plan.anchor, NOTHING_ENTERED)
        anchor = entry.actual or entry.booked or expected_date(study, person, plan.anchor)
    return (anchor and target_date(plan, anchor, study.first_day)) or person.visits.get(visit, NOTHING_ENTERED).planned


def due(study: Study, participants: Iterable[Participant], today: date) -> list[Window]:
    """The visits that need attention, nearest deadline first."""
    windows = (w for person in participants for w in schedule(study, person, today) if w.state in DUE)
    return sorted(windows, key=lambda window: (window.end or date.max, window.subject))


def deviations(windows: Iterable[Window], today: date) -> list[Deviation]:
    found = []
    for window in windows:
        if window.estimated or window.uncertain:
            continue
        if window.state in ("overdue", "missed"):
            found.append(Deviation(window, "not_held", max(window.days_outside(today) or 0, 0)))
        elif days := window.days_outside(window.actual):
            found.append(Deviation(window, "early" if days < 0 else "late", abs(days)))
    return found


def add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def target_date(plan: Occurrence, anchor: date, first_day: int | None) -> date | None:
    if plan.month is not None:
        return add_months(anchor, plan.month) + timedelta(plan.extra_days)
    days = plan.days_after
    if plan.week is not None:
        days = plan.week * 7
    elif plan.day is not None:
        days = plan.day - 1 if first_day == 1 and plan.day > 0 else plan.day
    return None if days is None else anchor + timedelta(days + plan.extra_days)


def _as_amended(
    study: Study, person: Participant, visit: str, versions: Versions, earlier: dict[str, Window], today: date
) -> Window | None:
    """None where the protocol has no such visit for this participant."""
    entry, window = person.visits.get(visit, NOTHING_ENTERED), None
    for effective, plan in versions:
        amended = plan and _place(study, person, plan, entry, earlier, today)
        # An amendment does not reach a visit that was settled before it took effect.
        judged = window or amended
        if not (judged and (judged.actual or judged.end or judged.target or date.max) < effective):
            window = amended
    return window if window and _is_for(window.plan, person) else None


def _is_for(plan: Occurrence | None, person: Participant) -> bool:
    return plan is not None and (not plan.arms or person.arm in plan.arms)


def _place(
    study: Study, person: Participant, plan: Occurrence, entry: Visit, earlier: dict[str, Window], today: date
) -> Window:
    window = Window(person.id, person.site, plan, booked=entry.booked, actual=entry.actual, entry=entry)
    if entry.actual and entry.actual > today:
        window.booked, window.actual = entry.booking(today), None
    previous, margins = earlier.get(plan.anchor) if plan.is_timed else None, plan.margins
    if not plan.is_timed:
        window.target = entry.planned
    elif anchor := previous.expected if previous else person.dates.get(plan.anchor):
        window.target = target_date(plan, anchor, study.first_day)
    elif plan.days_after == 0:  # its own date will be the anchor, as C1D1's is, so it has a booking but no window
        window.target, margins = entry.reported or window.booked, None
    window.estimated = previous is not None and previous.actual is None
    window.uncertain = _unread_cell(window, previous, person)
    if window.target and margins:
        after = max(margins[1], plan.max_delay) if plan.max_delay and window.is_delayed else margins[1]
        window.start, window.end = window.target - timedelta(margins[0]), window.target + timedelta(after)
    return window


def _unread_cell(window: Window, previous: Window | None, person: Participant) -> str:
    plan = window.plan
    if window.entry.mark == "unread":
        return plan.label
    if previous and previous.uncertain:
        is_dated = previous.actual or previous.entry.reported or previous.booked
        if previous.entry.mark == "unread" or not is_dated:
            return previous.uncertain
    if plan.repeat and plan.repeat.until in person.unread_dates:
        return ANCHOR_NAMES.get(plan.repeat.until, plan.repeat.until)
    return ""


def _is_past_the_end(
    study: Study, window: Window, person: Participant, earlier: dict[str, Window], until: date
) -> bool:
    """Whether a series stops short of this occurrence. It reaches any that has an entry or is another's anchor."""
    plan = window.plan
    if plan.number <= study.last_anchor.get(plan.series, 0):
        return False
    if plan.follows:
        over = plan.anchor not in earlier
    elif window.state == "cancelled":
        over = True
    else:
        previous = earlier.get(plan.series.replace(NUMBER, str(plan.number - 1)))
        over = previous is not None and (previous.target or date.max) > until
    return over and not any(
        (entry.actual or entry.booked or entry.reported or entry.mark)
        and (other := study.plans.get(visit))
        and other.series == plan.series
        and other.number >= plan.number
        for visit, entry in person.visits.items()
    )


def _state(window: Window, person: Participant, earlier: dict[str, Window], today: date) -> State:
    entry = window.entry
    if window.actual or entry.mark == "held":
        return "held"
    if entry.mark == "not_applicable" or (window.plan.number and _does_not_occur(window, person, earlier)):
        return "cancelled"
    excused = window.plan.may_skip and entry.mark == "not_done" and entry.reason
    if stopped := _stopped_on(window.plan, person, today):
        missed = window.end and window.end < stopped and entry.mark != "on_hold"
        return "missed" if missed and not excused else "cancelled"
    if entry.mark == "not_done":
        return "cancelled" if excused else "missed"
    return _by_calendar(window, today)


def _does_not_occur(window: Window, person: Participant, earlier: dict[str, Window]) -> bool:
    plan = window.plan
    if plan.follows and (plan.anchor not in earlier or earlier[plan.anchor].state == "cancelled"):
        return True
    last = person.dates.get(plan.repeat.until) if plan.repeat else None
    return bool(last and window.target and window.target > last)


def _stopped_on(plan: Occurrence, person: Participant, today: date) -> date | None:
    """Since when the participant has needed no such visit: date.min if that is not known, None if they still do."""
    stopped = person.exited or (person.status == "off_treatment" and plan.on_treatment_only)
    if not stopped or (person.status_date or today) > today:
        return None
    last_dose = person.dates.get(LAST_DOSE) if plan.on_treatment_only else None
    return last_dose or person.status_date or date.min


def _by_calendar(window: Window, today: date) -> State:
    if window.target is None:
        return "unknown"
    if window.end and today >= window.end:
        return "last_day" if today == window.end else "overdue"
    if today >= (window.start or window.target):
        return "open"
    return "upcoming" if (window.target - today).days <= UPCOMING_DAYS else "future"


def _apply_hold(person: Participant, windows: list[Window], today: date) -> None:
    """A hold covers treatment from the visit that is marked so, until a later one is held or treatment is booked."""
    marked = [window for window in windows if window.entry.mark == "on_hold" and window.state in PENDING]
    if not marked and person.status != "on_hold":
        return
    treatment = [window for window in windows if window.plan.on_treatment_only]
    starts = [_start_of_hold(window, treatment, today) for window in marked]
    since = date.min if person.status == "on_hold" else min(starts)
    _hold([w for w in treatment if w.state in PENDING and (w.target or date.min) >= since], today)


def _start_of_hold(marked: Window, treatment: list[Window], today: date) -> date:
    """date.max where the mark holds back no other visit."""
    target = marked.target or date.max
    if not marked.plan.on_treatment_only:
        _hold([marked], today)
    elif any(w.target and w.target > target and (w.state == "held" or w.entry.reported) for w in treatment):
        marked.state = "cancelled"
    else:
        return target
    return date.max


def _hold(windows: list[Window], today: date) -> None:
    resumes = min((window.booked for window in windows if window.booked and window.booked >= today), default=date.max)
    for window in windows:
        if not window.entry.reported and (window.expected or date.min) < resumes:
            window.state = "on_hold"
