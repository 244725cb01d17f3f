"""Holds the substitutes that a rule's advice names against the patient. The advice was written for anyone."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from skills.medication.check.judging import judge
from skills.medication.check.verdict import Finding, Verdict
from skills.medication.concepts import Rule
from skills.medication.facts import Entity, Facts
from skills.medication.rules.graph import ConflictGraph

_OFFERED = re.compile("(?<![不勿别])[改换](?:[用为成]|选)([^，；。]+)")
_SERIOUS = ("contraindicated", "major")
_OF_THE_PATIENT = ("drug_condition", "population", "allergy")


class Substitutes:
    def __init__(self, graph: ConflictGraph, read: Callable[[str], Facts]) -> None:
        self._graph, self._read = graph, read
        self._named = lru_cache(4096)(self._named_in)
        self._risks = lru_cache(1024)(self._risks_of)

    def checked(self, verdict: Verdict) -> Verdict:
        """The verdict, with each piece of advice saying which of its substitutes this patient should not have."""
        offered = {name for finding in verdict.alerts for name in self._named(finding.advice)}
        patient = [entity for entity in verdict.facts.entities if entity.kind != "drug" or entity.status == "allergy"]
        if not (offered and patient):
            return verdict
        tags = frozenset().union(*map(self._graph.tags_of, patient))
        unfit = {
            name: why
            for name in offered
            if self._may_be_unfit(name, patient, tags)
            if (why := self._why(name, patient))
        }
        return replace(verdict, findings=[self._noted(each, unfit) for each in verdict.findings]) if unfit else verdict

    def _noted(self, finding: Finding, unfit: dict[str, list[str]]) -> Finding:
        """What the finding itself is about is left out, since its advice allows for that."""
        others = (
            (name, [why for why in unfit.get(name, ()) if not finding.names([why])])
            for name in self._named(finding.advice)
        )
        notes = [f"{name}（{reasons[0]}）" for name, reasons in others if reasons]
        return replace(finding, advice=f"{finding.advice}。但这位病人也不宜用{'、'.join(notes)}") if notes else finding

    def _named_in(self, advice: str) -> tuple[str, ...]:
        offers = (offer for offer in _OFFERED.findall(advice) if not re.search("[非不无其]", offer))
        drugs = (drug for offer in offers for drug in self._read(offer).drugs)
        return tuple(dict.fromkeys(drug.name for drug in drugs if not (drug.uncertain or drug.route_text)))

    def _risks_of(self, name: str) -> tuple[frozenset[str], list[Rule]]:
        """The names that can make it unfit, and its rules about thresholds."""
        about = self._graph.rules_about(name).items()
        rules = [
            rule for rule, side in about if side == "a" and rule.kind in _OF_THE_PATIENT and rule.severity in _SERIOUS
        ]
        names = self._graph.tags(name).union(*(rule.b.names for rule in rules))
        return names, [rule for rule in rules if rule.b.ranges]

    def _may_be_unfit(self, name: str, patient: list[Entity], tags: frozenset[str]) -> bool:
        """A quick look, since most substitutes have nothing to do with the rest of the chart."""
        names, by_threshold = self._risks(name)
        return not names.isdisjoint(tags) or any(self._reaches(rule, patient) for rule in by_threshold)

    def _reaches(self, rule: Rule, patient: list[Entity]) -> bool:
        concepts = self._graph.knowledge.concepts
        names = (name for each in patient for name in (self._graph.shown_by(each.value) if each.value else [each.name]))
        spans = [
            *(each.value for each in patient if each.value),
            *(s for n in names if n in concepts for s in concepts[n].implies),
        ]
        return any(span.measure == limit.measure and span.overlaps(limit) for span in spans for limit in rule.b.ranges)

    def _why(self, name: str, patient: list[Entity]) -> list[str]:
        """The patient's facts that speak against it, as typed."""
        drug = Entity(f"{name}？", name, "drug", aside=True)  # no fact of the chart is written so
        alerts = judge(self._graph, Facts([*patient, drug])).alerts
        return [each.subjects[1].text for each in alerts if each.severity in _SERIOUS and not each.provided]
