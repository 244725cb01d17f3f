"""Checking a drug that might be given, alone against the chart; and finding such drugs without a model."""

import csv
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from skills.medication.check.verdict import Finding, Question
from skills.medication.checker import Checker
from skills.medication.concepts import Range
from skills.medication.facts import Entity, Facts
from skills.medication.rules.loader import BUILTIN

Standing = Literal["usable", "caution", "excluded", "unknown"]


@dataclass(frozen=True)
class Candidate:
    name: str  # the rule base's; "" if it is unknown
    route: str
    findings: list[Finding]
    questions: list[Question]
    provided: list[str]  # the values with which it was checked, in place of the chart's
    form: str = ""  # where it decides the dose, as 控释片 does

    @property
    def standing(self) -> Standing:
        if not self.name:
            return "unknown"
        if any(finding.forbids for finding in self.findings):
            return "excluded"
        return "caution" if self.findings or self.questions or self.provided else "usable"


@dataclass(frozen=True)
class Purpose:
    name: str
    words: list[str]
    drugs: list[str]


with (BUILTIN / "purposes.csv").open(encoding="utf-8", newline="") as file:
    PURPOSES = [Purpose(row["name"], row["words"].split("|"), row["drugs"].split("|")) for row in csv.DictReader(file)]


class Assessor:
    """Holds candidates against one chart, from which the forbidden proposals and the replaced drugs are left out."""

    def __init__(self, checker: Checker, facts: Facts, suggested: Facts, replaced: Collection[str] = ()) -> None:
        self._checker, self._suggested = checker, suggested
        self._asked: dict[tuple[Entity, ...], list[Question]] = {}  # what a chart asks with no candidate
        findings = checker.judge(facts, suggested).findings if facts.drugs else []
        forbidden = {each.text for finding in findings if finding.forbids for each in finding.subjects}
        classes = {
            d.text
            for d in facts.drugs
            if (concept := checker.knowledge.concepts.get(d.name)) and concept.kind == "class"
        }
        gone = [d for d in facts.drugs if d.name in replaced or (d.asked_about and d.text in forbidden | classes)]
        self._patient = [entity for entity in facts.entities if entity not in gone]

    def assess(self, written: str, condition: str = "") -> Candidate:
        """`written` names the drug, with any route. `condition` may give values, as in 血钾<5.2."""
        read = self._checker.read(written)
        drugs = [Entity(e.name, e.name, "drug", route=e.route, aside=True) for e in read.entities if e.kind == "drug"]
        if read.unknown or not drugs:
            return Candidate("", "", [], [], [])
        forms = [e.form for e in read.drugs if any(word in e.form for word in ("缓释", "控释", "肠溶"))]
        return replace(self.assess_drugs(drugs, condition), form="".join(forms[:1]))

    def assess_drugs(self, drugs: list[Entity], condition: str = "") -> Candidate:
        names = {drug.name for drug in drugs}
        patient, suggested, provided = assuming(self._checker, self._patient, self._suggested, condition)
        others = [entity for entity in patient if not (entity.name in names and entity.status == "present")]
        verdict = self._checker.judge(Facts([*others, *drugs]), suggested)
        findings = [finding for finding in verdict.alerts if finding.names([drug.text for drug in drugs])]
        if verdict.questions and (key := tuple(others)) not in self._asked:
            self._asked[key] = self._checker.judge(Facts(others), suggested).questions
        questions = [question for question in verdict.questions if question not in self._asked[key]]
        return Candidate("、".join(sorted(names)), drugs[0].route, findings, questions, provided)


def assuming(
    checker: Checker, patient: list[Entity], suggested: Facts, condition: str
) -> tuple[list[Entity], Facts, list[str]]:
    """The chart once a condition such as 血钾<5.2 is just met, and its words. It changes only what was measured."""
    provided = []
    for wanted in checker.read(condition).entities if condition else ():
        now = next((e.value for e in patient if e.value and e.name == wanted.name), None)
        if wanted.value and now and not wanted.value.contains(now):
            edge = min(max(now.low, wanted.value.low), wanted.value.high)
            gone = {wanted.name, *checker.graph.shown_by(now)}
            patient = [entity for entity in patient if entity.name not in gone]
            suggested = Facts([entity for entity in suggested.entities if entity.name not in gone], suggested.unknown)
            patient.append(Entity(wanted.text, wanted.name, "value", value=Range(wanted.name, edge, edge)))
            provided.append(wanted.text)
    return patient, suggested, provided


def purposes_for(checker: Checker, folded: str, drugs: Collection[str]) -> Iterator[Purpose]:
    """Those that the words name, then those that the drugs serve."""
    yield from (purpose for purpose in PURPOSES if any(word in folded for word in purpose.words))
    yield from (purpose for purpose in PURPOSES if not set(drugs).isdisjoint(purpose.drugs))
    for drug in drugs:
        family = checker.knowledge.concepts[drug].parents[:1] or [drug]
        yield from (
            each
            for each in PURPOSES
            if any(family[0] in checker.kinds(other) for other in each.drugs if other in checker.knowledge.concepts)
        )
