"""Why someone's reminders may be missing or wrong."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from skills.trial.study.config import Study
from skills.trial.study.plans import MAX_OCCURRENCES
from skills.trial.study.records import LAST_DOSE, Participant
from skills.trial.study.visits import ANCHOR_NAMES, NOT_YET_HELD, Window, schedule

SCREENING_DAYS = 42  # for this long, no anchor date is taken to mean not yet enrolled


@dataclass(slots=True, frozen=True)
class Unschedulable:
    subject: str
    site: str
    reason: str


def unschedulable(study: Study, participants: Iterable[Participant], today: date) -> list[Unschedulable]:
    """Those still in the study for whom a reminder may be missing or wrong."""
    found = (obstacle(study, person, schedule(study, person, today), today) for person in participants)
    return [each for each in found if each]


def obstacle(study: Study, person: Participant, windows: list[Window], today: date) -> Unschedulable | None:
    """`windows` is their schedule."""
    if person.exited:
        return None
    reason = (
        _unread(study, person, windows) or _missing(study, person, windows, today) or _run_out(study, person, windows)
    )
    return Unschedulable(person.id, person.site, reason) if reason else None


def _name(study: Study, anchor: str) -> str:
    return study.plans[anchor].label if anchor in study.plans else ANCHOR_NAMES.get(anchor, anchor)


def _unread(study: Study, person: Participant, windows: list[Window]) -> str:
    if person.unread_dates:
        return f"{_name(study, person.unread_dates[0])}日期无法识别"
    unread = [window.plan.label for window in windows if window.entry.mark == "unread"]
    return f"{unread[0]}的日期无法识别" if unread else ""


def _missing(study: Study, person: Participant, windows: list[Window], today: date) -> str:
    stuck = {w.plan.id: w.plan.anchor for w in windows if w.state == "unknown" and w.plan.is_timed}
    # Until the last dose is given, having no date for it, or for what counts from it, is as it should be.
    waiting = () if person.status == "off_treatment" else (LAST_DOSE,)
    causes = [anchor for anchor in stuck.values() if anchor not in stuck and anchor not in waiting]
    if not causes:
        return ""
    begun = person.enrolled or any(w.state == "held" and w.plan.is_after_anchor for w in windows)
    screening = person.status_known or (today - (person.first_seen or date.min)).days <= SCREENING_DAYS
    return f"缺少{_name(study, causes[0])}日期" if begun or not screening else ""


def _run_out(study: Study, person: Participant, windows: list[Window]) -> str:
    if last := next((window for window in windows if window.plan.number == MAX_OCCURRENCES), None):
        return f"重复的访视只排到{last.plan.label}"
    if not study.follows_treatment or person.status != "active" or LAST_DOSE in person.dates:
        return ""
    states = {window.state for window in windows if window.plan.on_treatment_only}
    is_over = states and states.isdisjoint((*NOT_YET_HELD, "unknown"))
    return "治疗期访视已排完，又没有末次给药日期；若仍在治疗，请在研究文件中补上后面的周期" if is_over else ""
