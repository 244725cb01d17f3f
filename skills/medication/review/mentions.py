"""Holding the drugs that a model's text names against the chart and its verdict."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from skills.medication.check.verdict import Finding, Verdict
from skills.medication.checker import Checker
from skills.medication.concepts import REGIMEN_KINDS
from skills.medication.facts import Entity, Facts
from skills.medication.review.candidates import Assessor
from skills.medication.review.stance import Sentence, doses

MOST_DRUGS = 40
_DESENSITISES = re.compile("脱敏|desensiti")


class Conflict(NamedTuple):
    sentence: int
    finding: Finding
    ordered: bool  # the sentence orders a drug that the finding forbids
    worth_a_line: bool
    sure: bool  # no rescue and no later time could make the order right


@dataclass(frozen=True)
class Mentions:
    checker: Checker
    verdict: Verdict  # of the chart
    suggested: Facts
    sentences: dict[int, Sentence]
    checked: Collection[str]  # drugs that were recommended, and so checked one by one already
    replaced: Collection[str]  # the chart's drugs that the person wants a substitute for
    english: bool

    @cached_property
    def conflicts(self) -> list[Conflict]:
        """Each drug alone against the chart."""
        if not (self.verdict.facts or self.suggested) or not self._new:
            return []
        assessor = Assessor(self.checker, self.verdict.facts, self.suggested)
        found = {}
        for drug in self._new[:MOST_DRUGS]:
            alone = Entity(drug.text if self.english else drug.name, drug.name, "drug", route=drug.route, aside=True)
            found[drug.name] = [each for each in assessor.assess_drugs([alone]).findings if not each.provided]
        return [
            self._conflict(n, drug, finding)
            for n, sentence in self.sentences.items()
            for drug in sentence.drugs
            for finding in found.get(drug.name, ())
        ]

    def of_substitutes(self) -> Iterator[int]:
        """The sentences that name a drug with no conflict, and beside it only drugs that may stay."""
        charted = {drug.name for drug in self.verdict.facts.drugs}
        staying = {name for name in charted if not self._against(name, self.verdict.alerts)}
        for n, sentence in self.sentences.items() if self.verdict.alerts else ():
            names = {drug.name for drug in sentence.drugs}
            if names & self._substitutes and names <= self._substitutes | staying:
                yield n

    def forbids(self, drugs: list[Entity], allowed: Collection[str]) -> bool:
        """Whether the verdict stands against using these drugs or, with none, against going ahead.

        `allowed` names the drugs that the text gives at a dose which the table allows.
        """
        forbidding = [finding for finding in self.verdict.findings if finding.severity == "contraindicated"]
        if not drugs:
            return bool((forbidding or self.verdict.questions) and self.verdict.facts.drugs)
        if len(drugs) > 1:
            return False  # 不能用布洛芬，可以用对乙酰氨基酚 is for the second model call
        corrected = doses(drugs[0]) and drugs[0].name in allowed
        return any(not (corrected and _is_of_a_regimen(each)) for each in self._against(drugs[0].name, forbidding))

    def _against(self, name: str, findings: Iterable[Finding]) -> list[Finding]:
        """Those about the drug. It may stay if the text stops its partner, or finds a substitute for a proposed one."""
        parts, drugs = self._parts([name]), [*self.verdict.facts.drugs, *self.suggested.drugs]
        proposed = self._parts([*self.replaced, *(drug.name for drug in drugs if drug.asked_about or drug.risk_only)])
        gone = self._stopped | (proposed if self._substitutes and not parts & proposed else set())
        typed = [drug.text for drug in drugs if drug.name == name]
        about_it = (each for each in findings if each.names(typed) or parts & _names([each]))
        return [each for each in about_it if each.kind != "drug_drug" or not (gone - parts) & _names([each])]

    def _conflict(self, n: int, drug: Entity, finding: Finding) -> Conflict:
        """The graver the finding, the plainer the sentence's own warning has to be to stand in for code's."""
        sentence = self.sentences[n]
        # A drug that goes may still linger, so a ban on the pair is noted all the same.
        in_turn = finding.kind == "drug_drug" and bool((self._gone - {drug.name}) & _names([finding]))
        if not finding.forbids:
            urged = doses(drug) or (finding.severity == "major" and sentence.urges(drug) and not sentence.cautions)
            return Conflict(n, finding, False, urged and not in_turn, False)
        ordered = sentence.orders(drug) and not in_turn and not (finding.kind == "allergy" and self._desensitises)
        warns = drug.name in sentence.warned_against or (sentence.cautions and not sentence.urges(drug))
        return Conflict(n, finding, ordered, not warns, ordered and self._is_the_allergen(drug, finding))

    def _is_the_allergen(self, drug: Entity, finding: Finding) -> bool:
        """Or of its family. Whether another family cross-reacts is a matter of judgement."""
        concepts, allergen = self.checker.knowledge.concepts, finding.subjects[1].name
        if finding.kind != "allergy" or allergen not in concepts or drug.name not in concepts:
            return False
        family = {allergen, *(concepts[allergen].parents[:1] if concepts[allergen].kind != "class" else ())}
        return bool(family & self.checker.kinds(drug.name))

    @cached_property
    def _desensitises(self) -> bool:
        return any(_DESENSITISES.search(each.folded) for each in self.sentences.values())

    @cached_property
    def _new(self) -> list[Entity]:
        """The named drugs that no verdict or recommendation covers."""
        known = [*self.checked, *(drug.name for drug in (*self.verdict.facts.drugs, *self.suggested.drugs))]
        concepts = self.checker.knowledge.concepts
        covered = {*known, *(kind for name in known if name in concepts for kind in self.checker.kinds(name))}
        named = {drug.name: drug for sentence in self.sentences.values() for drug in sentence.drugs}
        return [drug for drug in named.values() if drug.name not in covered]

    @cached_property
    def _stopped(self) -> set[str]:
        return self._parts(name for sentence in self.sentences.values() for name in sentence.warned_against)

    @cached_property
    def _gone(self) -> set[str]:
        return self._stopped | self._parts(self.replaced)

    @cached_property
    def _substitutes(self) -> set[str]:
        unfit = _names([*self.verdict.alerts, *(each.finding for each in self.conflicts)]) | self._gone
        offered = {*(drug.name for drug in self._new), *self.checked}
        return {name for name in offered if not self._parts([name]) & unfit}

    def _parts(self, names: Iterable[str]) -> set[str]:
        """The drugs with their ingredients, which are what findings name."""
        concepts = self.checker.knowledge.concepts
        return {each for name in names for each in (name, *(concepts[name].ingredients if name in concepts else ()))}


def _is_of_a_regimen(finding: Finding) -> bool:
    return finding.subjects[1].name in REGIMEN_KINDS.values()


def _names(findings: Iterable[Finding]) -> set[str]:
    return {subject.name for finding in findings for subject in finding.subjects}
