"""What coordinators have said of visits, laid over the source's data."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from skills.trial.study.records import Participant, Visit
from skills.trial.study.visits import NOTHING_ENTERED

Kind = Literal[
    "booked", "unbooked", "held", "delayed", "on_hold", "skipped", "no_answer", "reached", "paused", "resumed"
]
REBOOKING: tuple[Kind, ...] = ("booked", "unbooked", "delayed", "on_hold")
SCHEDULING: tuple[Kind, ...] = (*REBOOKING, "held", "skipped")
NOTE_NAMES: dict[Kind, str] = {
    "booked": "预约",
    "unbooked": "取消预约",
    "held": "据报已来",
    "delayed": "延迟",
    "on_hold": "暂停",
    "skipped": "这次不做",
    "no_answer": "致电未接",
    "reached": "已联系上",
    "paused": "暂停提醒",
    "resumed": "恢复提醒",
}


@dataclass(frozen=True)
class Note:
    kind: Kind
    visit: str = ""
    day: date | None = None
    text: str = ""  # a booking's time, or a reason or remark
    times: int = 1
    replaces: date | None = None  # the booking that the source held at the time


def with_notes(person: Participant, notes: Iterable[Note], today: date) -> Participant:
    """A copy of the participant, whose visits take in the notes, oldest first."""
    visits = dict(person.visits)
    for note in notes:
        if note.kind in SCHEDULING:
            in_source = person.visits.get(note.visit, NOTHING_ENTERED).booking(today)
            visits[note.visit] = _noted(visits.get(note.visit, NOTHING_ENTERED), note, in_source, today)
    return replace(person, visits=visits)


def _noted(before: Visit, note: Note, in_source: date | None, today: date) -> Visit:
    visit = replace(before)
    is_entered = visit.mark == "held" or (visit.actual is not None and visit.actual <= today)
    if note.kind in ("delayed", "on_hold") and visit.mark != "held":
        visit.mark, visit.reason = "delayed" if is_entered else note.kind, note.text
    if is_entered:
        return visit
    # A booking that the source has changed since is the newer one.
    if note.kind in REBOOKING and in_source in (None, note.replaces, note.day):
        visit.booked, visit.actual, visit.reported = note.day, None, None
    if note.kind == "skipped":
        visit.mark, visit.reason, visit.booked, visit.reported = "not_done", note.text, None, None
    elif note.kind == "held":
        visit.reported = note.day
        visit.mark = "" if visit.mark == "unread" else visit.mark
    if note.kind in ("booked", "held") and visit.mark == "on_hold":
        visit.mark = "delayed"
    return visit
