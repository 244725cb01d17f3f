"""What a sync found changed, as events that definitions can wait for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from skills.trial.store.findings import Fault
from skills.trial.study.records import ENROLLED, Participant
from skills.trial.study.visits import NOTHING_ENTERED

EVENTS = ("participant.enrolled", "participant.exited", "visit.held", "adverse_event.added", "finding.opened")


class Change(NamedTuple):
    event: str
    subject: str
    site: str
    key: str  # tells it from the participant's other events of this kind
    facts: dict[str, Any]


def changes_in(before: Participant | None, after: Participant) -> Iterator[Change]:
    before = before or Participant(after.id)

    def change(event: str, key: str, **facts: object) -> Change:
        return Change(event, after.id, after.site, key, facts)

    if after.enrolled and not before.enrolled:
        yield change("participant.enrolled", "", date=after.dates.get(ENROLLED))
    if after.exited and not before.exited:
        yield change("participant.exited", "", status=after.status, reason=after.reason, date=after.status_date)
    for visit, entry in after.visits.items():
        if entry.actual and not before.visits.get(visit, NOTHING_ENTERED).actual:
            yield change("visit.held", visit, visit=visit, date=entry.actual)
    known = {event.key for event in before.adverse_events}
    for event in after.adverse_events:
        if event.key not in known:
            yield change(
                "adverse_event.added",
                event.key,
                term=event.term,
                severity=event.severity,
                serious=event.possibly_serious,
            )


def finding_opened(fault: Fault) -> Change:
    facts = {"kind": fault.kind, "place": fault.place, "message": str(fault)}
    return Change("finding.opened", fault.subject, fault.site, fault.key, facts)
