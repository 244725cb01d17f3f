"""What a participant had in one read and lacks in the next. A correction is no loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from skills.trial.safety import wording
from skills.trial.study.records import AdverseEvent, Participant, Visit, span
from skills.trial.wording import STATUSES, adverse_event

Kind = Literal["participant", "site", "visit", "exit", "event", "seriousness"]
NEARBY = timedelta(days=14)  # a date that moves further may be another episode's


@dataclass(frozen=True)
class Loss:
    kind: Kind
    label: str
    remnant: Participant  # holds only what was lost, by which it is known if it comes back
    id: int = 0
    confirmed: bool = False

    @property
    def subject(self) -> str:
        return self.remnant.id

    @property
    def site(self) -> str:
        return self.remnant.site

    def __str__(self) -> str:
        return wording.LOSSES[self.kind].format(label=self.label)

    @property
    def may_come_back(self) -> bool:
        """A death or a seriousness that someone confirmed as a mistake is news if it is entered again."""
        return not self.confirmed or self.kind in ("participant", "event")

    def is_back_in(self, person: Participant) -> bool:
        lacking = {loss.kind for loss in losses_between(self.remnant, person)}
        return self.kind not in lacking and not (self.kind == "seriousness" and "event" in lacking)


def losses_between(before: Participant, after: Participant | None) -> Iterator[Loss]:
    bare = Participant(before.id, before.site)
    held = {name: visit for name, visit in before.visits.items() if _is_held(visit)}
    if after is None:
        remnant = replace(bare, status=before.status, visits=held, adverse_events=before.adverse_events)
        yield Loss("participant", "", remnant)
        return
    if before.site and after.site != before.site:
        yield Loss("site", "", bare)
    if before.exited and (not after.exited or before.status == "died" != after.status):
        yield Loss("exit", STATUSES[before.status], replace(bare, status=before.status))
    for name, visit in held.items():
        if not _is_held(after.visits.get(name, Visit())):
            yield Loss("visit", name, replace(bare, visits={name: visit}))
    successors = {id(old): new for new, old in paired(before.adverse_events, after.adverse_events) if old}
    for event in before.adverse_events:
        successor = successors.get(id(event))
        if successor is None or (event.possibly_serious and not successor.possibly_serious):
            kind: Kind = "seriousness" if successor else "event"
            yield Loss(kind, adverse_event(event), replace(bare, adverse_events=[event]))


def paired(
    before: Sequence[AdverseEvent], after: Sequence[AdverseEvent]
) -> list[tuple[AdverseEvent, AdverseEvent | None]]:
    """Each event of the later read, with the earlier one that it continues or corrects."""
    left, found = list(before), dict[int, AdverseEvent]()
    for is_same in (_is_unchanged, _has_same_key, _is_corrected):
        for place, event in enumerate(after):
            if place not in found and (old := next((each for each in left if is_same(each, event)), None)):
                left.remove(old)
                found[place] = old
    return [(event, found.get(place)) for place, event in enumerate(after)]


def _is_unchanged(old: AdverseEvent, new: AdverseEvent) -> bool:
    return (old.key, old.term, old.start) == (new.key, new.term, new.start)


def _has_same_key(old: AdverseEvent, new: AdverseEvent) -> bool:
    """REDCap reuses the number of a deleted instance, so a known key may hold another event."""
    return old.key == new.key and (old.term == new.term or old.start == new.start)


def _is_corrected(old: AdverseEvent, new: AdverseEvent) -> bool:
    """A tracker's key is the name and the date, so correcting either changes it."""
    if old.start and old.start == new.start and old.criteria == new.criteria:
        return True
    one, other = span(old.start), span(new.start)
    is_near = not (one and other) or (one[0] - NEARBY <= other[1] and other[0] - NEARBY <= one[1])
    return (old.term in new.term or new.term in old.term) and (is_near or old.start[4:] == new.start[4:])


def _is_held(visit: Visit) -> bool:
    return bool(visit.actual) or visit.mark == "held"
