"""Judging a sentence of a model's as a prescription.

The table holds ordinary regimens, and a right answer may be about another. So only a sure break costs a sentence.
"""

import re
from dataclasses import dataclass, field, replace

from engine.text.clauses import clauses, map_clauses
from engine.text.folding import fold
from engine.text.numerals import NUMERALS
from skills.medication.check import ceilings, dosing
from skills.medication.check.body import Body
from skills.medication.check.regimens import Step
from skills.medication.check.verdict import Finding
from skills.medication.checker import Checker
from skills.medication.facts import Entity, Facts
from skills.medication.limits import Limit
from skills.medication.orders import MASS, PIECE, VOLUME
from skills.medication.reading.regimen_tokens import tokens
from skills.medication.review.figures import only_monitors, size_of

WARNS_OF_IT = re.compile(
    r"不[要能可宜得应是与](?!超|高于|大于|少于|低于|忘)|切?勿|别[自吃用一]|禁|避[免开]|(?<![酚磷])中毒|过量|[误错]|[写看打]成|致[命死]"
    r"|(?<![不别])(?<!不[要能可宜得应])超过|远超|\b(?:never|not(?! exceed| more)|avoid|toxic|overdose)"
)
# So many times a limit is a sure break: in an ordinary use, and in any.
_TIMES_ORDINARY, _TIMES_ANY = 3, 20
_TIMES_TO_DOUBT = 1.5  # a smaller excess is only left unverified
_TIMES_THE_USUAL = 2  # and so is a dose past this, under its ceiling
_SPECIAL_USE = re.compile(
    "超说明书|负荷|冲击|[大高]剂量|解[救毒]|拮抗|预处理|off.label|loading|high.dose|rescue|antidote"
)
_LIMIT = re.compile(
    "[≤≦]|不[得要能可宜应]?超过?|(?:最[大多高]|上限|极量)(?:剂?量|可用)?[为是到]?"
    "|max(?:imum)?|up to|(?:do )?not (?:exceed|more than)",
    re.IGNORECASE,
)
_OF_A_COURSE = re.compile("(?<![日天时])总剂?量|累[计积]|cumulative")
_PERIOD = re.compile("[次日天周]|小时|/|day|dose")
# Prose counts these for many reasons, and of drugs that it does not name: 每年用3支, give 3 vials.
_CONTAINERS = re.compile(rf"[\d{NUMERALS}] ?(?:[支针瓶]|(?:vial|ampoule|inhaler)s?\b)")
_AND = re.compile(" (?:and|but) (?=do not|don't|never|avoid)")
_A_DAY = re.compile("(?<=g) (?:a|per) day")
_ASIDE = re.compile("[（(][^（()）]{1,40}[)）]")
_GOES = re.compile("(?:停[用掉服]?|替[代换]|代替|换掉)$")  # before the name of the drug that another takes over from
_ENGLISH = re.compile("[A-Za-z]+")


@dataclass
class Judged:
    """What the table says of some words."""

    broken: list[Finding] = field(default_factory=list)  # the limits that they surely break
    doubted: list[Finding] = field(default_factory=list)  # those that they exceed, and that may not apply
    allowed: list[str] = field(default_factory=list)  # the drugs whose doses it allows
    vouched: list[object] = field(default_factory=list)  # the meanings of the figures in those doses

    def __add__(self, other: "Judged") -> "Judged":
        return Judged(**{name: own + getattr(other, name) for name, own in vars(self).items()})


@dataclass(frozen=True)
class DoseJudge:
    checker: Checker
    patient: Facts  # whom a dose is for, unless its sentence says
    context: str  # folded words that may name the use: the person's, and those of the sentence's line
    rescue: bool = False  # a poisoning is treated, with doses that no ordinary limit binds
    in_a_field: bool = False  # the words stand under one drug's name

    def judge(self, sentence: str, named: list[Entity], others: list[Entity]) -> Judged:
        """`others` are the drugs that it may be about without naming them, the likeliest first."""
        sentence = _A_DAY.sub("/day", _AND.sub(",", sentence))
        advised = map_clauses(sentence, lambda clause: clause if _may_order(clause) else "")
        if _has_a_mass(_ASIDE.sub("", advised)):  # an aside with another amount is no part of the order
            advised = _ASIDE.sub(lambda aside: "" if _has_an_amount(fold(aside[0])) else aside[0], advised)
        if len(named) > 1:
            return self._reading(advised)
        if named and self.in_a_field and _GOES.search(advised.partition(named[0].text)[0]):
            advised, named = advised.replace(named[0].text, " "), []
        elif named and self._is_beside_the_point(named[0], advised):
            others = self._other_subjects(named[0], advised, others)
            advised, named = "，".join(each for each in clauses(advised) if named[0].text not in each), []
        elif named:  # perhaps in the form that the person named
            others = [drug for drug in others if drug.name == named[0].name]
        if named and _has_a_mass(advised.partition(named[0].text)[2]):
            advised = _without_premise(advised, named[0].text)
        maxima = [clause for clause in clauses(advised) if _LIMIT.search(clause)]
        judged = self._of_one(map_clauses(advised, lambda clause: "" if clause in maxima else clause), named, others)
        # A maximum holds for any weight. With no word for how often, its mildest reading is a day's total.
        anyone = replace(self, patient=Facts([e for e in self.patient.entities if e.name != "weight"]))
        for clause in (each for each in maxima if not _OF_A_COURSE.search(each)):
            whom, period = advised.partition(clause)[0].rpartition("：")[0], "" if _PERIOD.search(clause) else " 每日"
            judged += anyone._of_one(f"{whom} {_LIMIT.sub(period, clause)}", named, others)
        return judged

    def _is_beside_the_point(self, drug: Entity, text: str) -> bool:
        """Whether the regimen is another drug's, as in 静滴10小时，同时用阿司匹林, or this one was only warned of."""
        before, found, after = text.partition(drug.text)
        own = clauses(f"{before} ")[-1] + clauses(f" {after}")[0]
        follows = any(any(tokens(fold(each))) for each in clauses(f"{before} ")[:-1])
        return not found or ((follows or self.in_a_field) and not _has_an_amount(fold(own)))

    def _other_subjects(self, drug: Entity, text: str, others: list[Entity]) -> list[Entity]:
        """In a field, an amount that comes after another drug's name may still be that drug's."""
        if self.in_a_field:
            return [*others, *[drug] * _has_an_amount(fold(text.partition(drug.text)[2]))]
        return [drug, *others] * (drug.text not in text)

    def _of_one(self, text: str, named: list[Entity], others: list[Entity]) -> Judged:
        """Prose seldom repeats its subject. Where that may be one of several drugs, the table says nothing."""
        bare = _from_the_regimen(text.replace(named[0].text, " ") if named else text)
        subjects = {drug.text: drug for drug in (*named, *others)}
        if len({drug.name for drug in subjects.values()}) != 1 or (not named and _CONTAINERS.search(fold(text))):
            return Judged()
        readings = [self._reading(f"{name} {bare}", guessed=not named) for name in subjects]
        first = readings[0]
        if not named and "：" in text:  # 白蛋白：20g names its own subject, which we may not know
            first = replace(first, broken=[], doubted=[*first.broken, *first.doubted])
        return replace(first, broken=[], doubted=[]) if any(each.allowed for each in readings) else first

    def _reading(self, text: str, *, guessed: bool = False) -> Judged:
        facts = self.checker.read(text)
        own = [entity for entity in facts.entities if entity.kind != "drug"]
        says_whom = any(entity.value or self._is_a_population(entity) for entity in own)
        others = [] if says_whom else [entity for entity in self.patient.entities if entity.kind != "drug"]
        chart = Facts([*others, *(replace(entity, status="present") for entity in own)])
        orders = [self._as_order(drug, fold(text)) for drug in drugs_in(facts) if drug.regimen]
        return sum((self._order(order, chart, guessed=guessed) for order in orders), Judged())

    def _order(self, order: Entity, chart: Facts, *, guessed: bool) -> Judged:
        graph = self.checker.graph
        review, steps = self.checker.judge_order(order, chart), dosing.steps_of(graph, Body(graph, chart), order)
        alerts = [finding for finding in review.findings if finding.severity != "minor"]
        outcomes = [ceilings.judge(step) for step in steps]
        if not alerts:
            checked = any(each.checked for each in review.orders)
            fits = [s for s, outcome in zip(steps, outcomes, strict=True) if checked and _is_usual(s, outcome)]
            return Judged(allowed=[order.name] * checked, vouched=[each for step in fits for each in _figures(step)])
        judged = Judged()
        for finding in (each for each in alerts if not each.provided and _counts(each, order, guessed=guessed)):
            times = max((e.times for each in outcomes for e in each.excesses if e.kind == finding.kind), default=1)
            if self._is_sure(finding, times, steps[0]):
                judged.broken.append(finding)
            elif not (self._is_special or (finding.kind == "dose" and 1 < times < _TIMES_TO_DOUBT)):
                judged.doubted.append(finding)
        return judged

    @property
    def _is_special(self) -> bool:
        """Whether no ordinary limit binds. To cite one there would invite too small a dose."""
        return self.rescue or bool(_SPECIAL_USE.search(self.context))

    def _is_sure(self, finding: Finding, times: float, step: Step) -> bool:
        if finding.kind == "route":
            one_form = "或" not in step.drug.order
            return finding.forbids and one_form and (step.regimen.has_amount or step.route == "intrathecal")
        if self._is_special:
            return times >= _TIMES_ANY
        if finding.kind == "dose" and times > 1 and _may_be_another_regimen(step):
            return False
        return finding.forbids or times >= _TIMES_ORDINARY

    def _as_order(self, drug: Entity, folded: str) -> Entity:
        known = self.checker.graph.doses.of(drug.name).uses
        uses = [use for use in sorted(known) if fold(use) in self.context or fold(use) in folded]
        stated = [use for each in self.patient.drugs for use in each.uses]
        return replace(drug, status="present", uses=(*uses, *stated))

    def _is_a_population(self, entity: Entity) -> bool:
        concept = self.checker.knowledge.concepts.get(entity.name)
        return concept is not None and concept.kind == "population"


def _without_premise(text: str, name: str) -> str:
    """混悬液200mg每日2次：伊布替尼140mg每日1次 opens with another drug's regimen."""
    premise, colon, _ = text.partition(name)[0].rpartition("：")
    return text[len(premise + colon) :] if _has_a_mass(premise) else text


def _may_order(clause: str) -> bool:
    folded = fold(clause)
    return not (WARNS_OF_IT.search(folded) or (only_monitors(folded) and not _has_an_amount(folded)))


def _has_an_amount(folded: str) -> bool:
    return any(token.kind in ("amount", "each", "total", "rate") for token in tokens(folded))


def _has_a_mass(text: str) -> bool:
    return any(token.kind in ("amount", "each") and token.value.dimension == MASS for token in tokens(fold(text)))


def _may_be_another_regimen(step: Step) -> bool:
    """Whether the amount is reckoned as no row of the table is, or suits a row for a use or a route that is unsaid."""
    rows, by = step.dosing.limits, {each.per for each in (step.regimen.dose, step.regimen.daily) if each} - {""}
    if by - {each.per for row in rows for each in row.usual}:
        return True
    rows = [row for row in rows if not row.who and (step.route in row.routes or not step.route)]
    stated = any(step.states(row.uses) for row in rows)
    rows = [row for row in rows if (row.uses and not stated) or not (step.route or "oral" in row.routes)]
    return any(_suits(step, row) for row in rows if step.doses)


def _suits(step: Step, row: Limit) -> bool:
    dose = step.doses[0]
    pairs = [(dose, most) for most in row.max_single or row.usual[1:]]
    pairs += [(dose.times(max(step.regimen.per_day or 1, 1)), most) for most in row.max_daily or row.max_single]
    found = [each for given, most in pairs if (each := ceilings.compare(given, most, step.body.sizes))]
    return bool(found) and not any(each.over for each in found)


def _is_usual(step: Step, outcome: ceilings.Outcome) -> bool:
    """Whether it is an ordinary dose for the use in question, and not only one under some ceiling."""
    if not outcome.choice:
        return True
    tops = [row.usual[1] for row in outcome.choice.limits if row.usual and step.doses]
    compared = [each for top in tops if (each := ceilings.compare(step.doses[0], top, step.body.sizes))]
    is_its_use = not outcome.choice.uses or step.states(outcome.choice.uses)
    return is_its_use and not any(each.times > _TIMES_THE_USUAL for each in compared)


def _figures(step: Step) -> list[object]:
    """The table vouches for an amount, and not for the volume or the tablets that are said to hold it."""
    regimen = step.regimen
    amounts = [each for each in (regimen.dose, regimen.daily) if each and each.dimension not in (VOLUME, PIECE)]
    often = [regimen.per_day, 1.0 if regimen.daily else None] if amounts else []
    return [*map(size_of, amounts), *filter(None, [*often, regimen.rate])]


def _from_the_regimen(text: str) -> str:
    """Without the English words before it, which would read as a drug's name: Start with 20 mg."""
    start = next((token.start for token in tokens(fold(text))), 0)
    return _ENGLISH.sub("", text[:start]) + text[start:] if text.isascii() else text


def _counts(finding: Finding, order: Entity, *, guessed: bool) -> bool:
    """Prose speaks of routes, times and fluids for many reasons, so without an amount few findings count."""
    steps = order.regimen.steps if order.regimen else ()
    amounts = [amount for step in steps if (amount := step.dose or step.daily or (step.rate and step.rate.amount))]
    if guessed and amounts and all(amount.dimension == VOLUME for amount in amounts):
        return False
    if finding.kind == "route":
        return finding.forbids and (bool(amounts) or steps[0].drip or steps[0].route in ("intrathecal", "iv_push"))
    return finding.forbids or bool(amounts) or (finding.kind == "frequency" and bool(steps[0].route))


def drugs_in(facts: Facts) -> list[Entity]:
    """Whatever the words say of a drug, unless that someone is allergic to it."""
    return [each for each in facts.entities if each.kind == "drug" and each.status not in ("allergy", "unlisted")]
