"""A drug against the protocol's list. The outcomes are a match, a possible match and not recognised; never safe."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple, Self

from engine.errors import UserError
from engine.text.folding import label_key
from skills.medication.interface import ROUTE_NAMES, Checker, Entity, Facts, Unknown
from skills.trial.store.findings import Fault
from skills.trial.store.studies import Studies
from skills.trial.store.view import View
from skills.trial.study.config import Prohibited, Study
from skills.trial.study.records import Medication, Participant, span


class Match(NamedTuple):
    entry: Prohibited
    certain: bool


class ProtocolList:
    def __init__(self, study: Study, checker: Checker) -> None:
        self.checker = checker
        self._entries = [(entry, checker.resolve(entry.name)) for entry in study.prohibited]
        self._read: dict[tuple[str, str], Facts] = {}

    @classmethod
    async def of(cls, view: View) -> Self:
        return cls(view.study, await view.engine.service(Studies).medication.current())

    @property
    def unrecognised(self) -> list[str]:
        """The list's own entries that can be compared by spelling only."""
        return [entry.name for entry, names in self._entries if not names]

    def matches(self, facts: Facts, written: str, route: str = "") -> list[Match]:
        """The entries that the drugs fall under. `written` is the text that they were read from."""
        found = []
        for entry, names in self._entries:
            drugs = [drug for drug in facts.drugs if not _excepted(entry, drug, route)]
            hits = [drug for drug in drugs if self._is_one_of(drug.name, names)]
            if hits or (
                not names and label_key(entry.name) in label_key(written) and not _excepted(entry, None, route)
            ):
                found.append(Match(entry, certain=not hits or not all(drug.uncertain for drug in hits)))
            else:
                # A class that was named, or a misspelling, may stand for a prohibited drug.
                maybe = [member for drug in drugs for member in self.checker.ingredients(drug.name)]
                maybe += [
                    name for each in facts.unknown for option in each.options for name in self.checker.resolve(option)
                ]
                found += [Match(entry, certain=False)] if any(self._is_one_of(name, names) for name in maybe) else []
        return found

    def read(self, drug: Medication) -> Facts:
        key = drug.name, drug.ingredient
        if key not in self._read:
            try:
                facts = self.checker.read_names(key)
            except UserError:
                facts = Facts(unknown=[Unknown(drug.name)])
            # Once the coded ingredient is known, a brand that is not adds no doubt.
            self._read[key] = Facts(facts.entities) if drug.ingredient and facts.drugs else facts
        return self._read[key]

    def faults(self, person: Participant) -> Iterator[Fault]:
        """For each recorded medication that may have been taken while it was prohibited."""
        for drug in person.medications if self._entries else ():
            for entry, certain in self.matches(self.read(drug), f"{drug.name} {drug.ingredient}", drug.route):
                if (overlaps := _taken_while_prohibited(entry, drug, person)) is not False:
                    verb = (
                        "属于" if certain and overlaps else "可能属于" if overlaps else "日期不全，可能在禁用期内用了"
                    )
                    key = f"prohibited|{person.id}|{drug.name}|{drug.start}|{entry.name}"
                    message = f"{drug.name} {verb}方案禁用药“{entry.name}”"
                    yield Fault(key, person.id, person.site, "prohibited", "合并用药", message)

    def not_checked(self, person: Participant) -> list[str]:
        return [drug.name for drug in person.medications if self._entries and self.read(drug).unknown]

    def _is_one_of(self, drug: str, names: list[str]) -> bool:
        return not self.checker.kinds(drug).isdisjoint(names)


def _excepted(entry: Prohibited, drug: Entity | None, route: str) -> bool:
    routes = {route, drug.route, ROUTE_NAMES.get(drug.route, "")} if drug else {route}
    return any(label_key(allowed) in map(label_key, filter(None, routes)) for allowed in entry.except_routes)


def _taken_while_prohibited(entry: Prohibited, drug: Medication, person: Participant) -> bool | None:
    """None where a partial or missing date leaves it open. A blank end is ongoing."""
    visit = person.visits.get(entry.anchor)
    anchor = person.dates.get(entry.anchor) or (visit.actual if visit else None)
    if anchor is None:
        return None if person.enrolled else False
    first, last = anchor - timedelta(entry.washout_days), (person.status_date if person.exited else None) or date.max
    began, ended = span(drug.start) or (date.min, date.max), span(drug.end) or (date.max, date.max)
    if ended[1] < first or began[0] > last:
        return False
    return True if ended[0] >= first and began[1] <= last else None
