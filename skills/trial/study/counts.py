"""Enrolment and safety in figures. People are counted, not rows, and never by arm."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from skills.trial.study.records import ENROLLED, AdverseEvent, Participant

SEVERE = {"severe", "重度", "重", "3", "3级", "4", "4级", "5", "5级"}


@dataclass(frozen=True)
class Enrolment:
    screened: int
    screen_failed: int
    enrolled: int
    active: int
    completed: int
    left_early: int
    reasons: Counter[str]  # for leaving early


@dataclass(frozen=True)
class Safety:
    """The lists pair a participant's id with an event."""

    events: int
    people: int
    severe: int
    serious: list[tuple[str, AdverseEvent]]
    unflagged: list[tuple[str, AdverseEvent]]  # meet a criterion, but are not flagged serious


def enrolment(participants: Iterable[Participant], before: date | None = None) -> Enrolment:
    """As the data stand or, with `before`, as they stood that morning."""
    people = list(participants)
    if before:
        people = [person.before(before) for person in people if (person.first_seen or date.min) < before]
    enrolled = [person for person in people if person.enrolled]
    left = [person for person in enrolled if person.exited and person.status != "completed"]
    return Enrolment(
        screened=len(people),
        screen_failed=sum(person.status == "screen_failed" for person in people),
        enrolled=len(enrolled),
        active=sum(not person.exited for person in enrolled),
        completed=sum(person.status == "completed" for person in enrolled),
        left_early=len(left),
        reasons=Counter(person.reason for person in left),
    )


def enrolled_between(participants: Iterable[Participant], first: date, last: date) -> list[Participant]:
    """Both ends included."""
    return [p for p in participants if p.enrolled and ENROLLED in p.dates and first <= p.dates[ENROLLED] <= last]


def safety(participants: Iterable[Participant]) -> Safety:
    events = [(person.id, event) for person in participants for event in person.adverse_events]
    return Safety(
        events=len(events),
        people=len({subject for subject, _ in events}),
        severe=sum(event.severity.casefold() in SEVERE for _, event in events),
        serious=[(subject, event) for subject, event in events if event.serious],
        unflagged=[(subject, event) for subject, event in events if event.unflagged],
    )


def undated(participants: Iterable[Participant]) -> int:
    """How many are or may have been enrolled with no date for it, which leaves enrolment by week unknown."""
    return sum(
        ENROLLED not in person.dates and (person.enrolled or may_have_enrolled(person)) for person in participants
    )


def may_have_enrolled(person: Participant) -> bool:
    """They left, and nothing says whether that was before enrolment or after it."""
    held = sum(visit.actual is not None for visit in person.visits.values())
    return person.exited and person.status != "screen_failed" and not person.enrolled and held > 1
