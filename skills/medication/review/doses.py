"""Judging a sentence of a model's as a prescription."""

import re
from dataclasses import dataclass, replace

from engine.text.clauses import clauses, map_clauses
from engine.text.folding import fold
from skills.medication.check.verdict import Finding, Verdict
from skills.medication.checker import Checker
from skills.medication.facts import Entity, Facts
from skills.medication.orders import VOLUME
from skills.medication.reading.regimen_tokens import tokens

WARNS_OF_IT = re.compile(
    r"不[要能可宜得应是与](?!超过|高于|大于)|切?勿|别[自吃用]|禁|避[免开]|(?<![酚磷])中毒|过量|[误错]|[写看打]成|致[命死]|(?<![不别])超过"
    r"|\b(?:never|not|avoid|toxic|overdose)"
)
_LIMIT = re.compile(
    "[≤≦]|不[得要能可宜应]?超过|(?:最[大多高]|上限|极量)(?:剂?量|可用)?[为是到]?|max(?:imum)?|up to", re.IGNORECASE
)
_PERIOD = re.compile("[次日天周]|小时|/|day|dose")
_AND = re.compile(" (?:and|but) (?=do not|don't|never|avoid)")
_ENGLISH = re.compile("[A-Za-z]+")


@dataclass(frozen=True)
class DoseJudge:
    checker: Checker
    patient: Facts  # whom a dose is for, unless its sentence says
    context: str  # folded words that may name the use: the person's, and those of the sentence's line

    def judge(self, sentence: str, named: list[Entity], others: list[Entity]) -> tuple[Verdict, list[Finding]]:
        """The sentence as orders, and the limits that it breaks. A maximum that it gives is judged as a dose too."""
        ordered, broken = self._judge(sentence, named, others)
        for clause in clauses(sentence) if len(named) < 2 else ():
            if _LIMIT.search(clause) and not WARNS_OF_IT.search(fold(clause)):
                whom = sentence.partition(clause)[0].rpartition("：")[0]
                # With no word for how often, the mildest reading is a day's total.
                period = "" if _PERIOD.search(clause) else " 每日"
                broken += self._judge(f"{whom} {_LIMIT.sub(period, clause)}", [], named or others)[1]
        return ordered, broken

    def _judge(self, sentence: str, named: list[Entity], others: list[Entity]) -> tuple[Verdict, list[Finding]]:
        """Prose seldom repeats its subject, so a sentence with one drug or none may be about any of `others`. It breaks
        the table only if it does so on every reading, and is confirmed only on the likeliest.
        """
        advised = map_clauses(
            _AND.sub(",", sentence), lambda clause: "" if WARNS_OF_IT.search(fold(clause)) else clause
        )
        if len(named) > 1:
            readings = [self._reading(advised, guessed=False)]
        else:
            bare = _from_the_regimen(advised.replace(named[0].text, " ") if named else advised)
            subjects = {drug.text: drug in named for drug in reversed([*named, *others])}
            readings = [self._reading(f"{name} {bare}", guessed=not own) for name, own in reversed(subjects.items())]
        if not readings:
            return Verdict(Facts()), []
        broken = [each for each in readings[0].alerts if not each.provided]
        excused = any(reading.orders and reading.orders[0].checked and not reading.alerts for reading in readings)
        return readings[0], [] if excused and len(named) < 2 else broken

    def _reading(self, text: str, *, guessed: bool) -> Verdict:
        facts = self.checker.read(text)
        orders = [self._as_order(drug, fold(text)) for drug in drugs_in(facts) if drug.regimen]
        if not orders:
            return Verdict(Facts())
        own = [entity for entity in facts.entities if entity.kind != "drug"]
        says_whom = any(entity.value or self._is_a_population(entity) for entity in own)
        others = [] if says_whom else [entity for entity in self.patient.entities if entity.kind != "drug"]
        chart = Facts([*others, *(replace(entity, status="present") for entity in own)])
        reviews = [(order, self.checker.judge_order(order, chart)) for order in orders]
        findings = [f for order, review in reviews for f in review.findings if _counts(f, order, guessed=guessed)]
        return Verdict(chart, findings, orders=[order for _, review in reviews for order in review.orders])

    def _as_order(self, drug: Entity, folded: str) -> Entity:
        known = self.checker.graph.doses.of(drug.name).uses
        uses = [use for use in sorted(known) if fold(use) in self.context or fold(use) in folded]
        stated = [use for each in self.patient.drugs for use in each.uses]
        return replace(drug, status="present", uses=(*uses, *stated))

    def _is_a_population(self, entity: Entity) -> bool:
        concept = self.checker.knowledge.concepts.get(entity.name)
        return concept is not None and concept.kind == "population"


def _from_the_regimen(text: str) -> str:
    """Without the English words before it, which would read as a drug's name: Start with 20 mg."""
    start = next((token.start for token in tokens(fold(text))), 0)
    return _ENGLISH.sub("", text[:start]) + text[start:] if text.isascii() else text


def _counts(finding: Finding, order: Entity, *, guessed: bool) -> bool:
    """Prose speaks of routes, times and fluids for many reasons, so without an amount only a grave finding counts."""
    steps = order.regimen.steps if order.regimen else ()
    amounts = [amount for step in steps if (amount := step.dose or step.daily or (step.rate and step.rate.amount))]
    if guessed and amounts and all(amount.dimension == VOLUME for amount in amounts):
        return False
    if guessed and finding.kind == "route":
        return finding.forbids and (bool(amounts) or steps[0].route in ("intrathecal", "iv_push"))
    return finding.forbids or bool(amounts)


def drugs_in(facts: Facts) -> list[Entity]:
    """Whatever the words say of a drug, unless that someone is allergic to it."""
    return [each for each in facts.entities if each.kind == "drug" and each.status not in ("allergy", "unlisted")]
