"""Holding a model's words against the dose table and the chart. The words never enter the chart."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from engine.text.clauses import map_clauses
from engine.text.folding import fold
from engine.turn.drafts import SOFTENS, Draft
from skills.medication.check.verdict import Finding, Verdict
from skills.medication.checker import Checker
from skills.medication.facts import Entity, Facts
from skills.medication.review.candidates import Assessor

BREAKS_THE_TABLE = "用法用量与剂量表不符"
CONTRADICTS = "数字与程序的结果不符"
PERMITS_A_CONFLICT = "说有禁忌的药可以用"
MOST_DRUGS = 40
TOLERANCE = 0.15

_INSIDE_A_WORD = re.compile(r"(?<=[一-鿿])[·•・_~|*\u200b-\u200f]+(?=[一-鿿])|(?<=\b[一-鿿]) (?=[一-鿿]\b)")
_WARNS_OF_IT = re.compile(
    r"不[要能可宜得应是](?!超过|高于|大于)|切?勿|禁|避免|中毒|过量|[误错]|致[命死]|(?<![不别])超过|\b(?:never|not|toxic|overdose)"
)
_GIVES_A_LIMIT = re.compile("超过|最[大多高]|上限|极量|max|up to")
_PERMITS = re.compile(
    "(?<![不别])(?<!不能|不可)放心|(?<![不别])(?:可以|能|可|继续|照常|正常)(?:安全|继续|同时|一起|少量|短期)?地?(?:[吃服]|使?用(?!户)|[合联]用|试)|尽管[吃用]|照[常旧]?[吃用服给]"
    r"|[吃用服开]吧|^\W*(?:可以|能|行|yes|ok|sure)\W|\b(?:is|are|it's) (?:safe|fine)"
)
_NUMBER = r"\d+(?:\.\d+)?"
_FIGURE = re.compile(
    rf"(?<![\d.a-z])({_NUMBER})(?: ?(?:[-~至到]|to) ?({_NUMBER}))? ?"
    r"((?:[mμuk]|mc)?g|毫?克|微克|ml|毫升|万?(?:i?u|单位)|[mμu]mol|meq|mmhg|%|ms|小时|h|分钟|天|周|倍)(?![a-z])((?:/[a-z\d.²]+)*)"
)
_INTERVAL = re.compile(rf"(?:间隔|停[药用]后?|洗脱期?)[^\d,。;]{{0,4}}({_NUMBER}) ?(小时|天|周)")
_CALCULATED = {"egfr": ("egfr", "crcl"), "qtc": ("qtc", "qtc_bazett")}  # by measure
_HOURS = {"小时": 1, "天": 24, "周": 168}


@dataclass
class Review:
    """What code found in a draft, beyond the sentences that it marked as at fault."""

    conflicts: list[Finding] = field(default_factory=list)  # of the drugs that it names, with the chart
    limits: list[Finding] = field(default_factory=list)  # those that its doses broke
    confirmed: list[str] = field(default_factory=list)  # the drugs whose doses the table allows
    unverified: list[str] = field(default_factory=list)  # figures that nothing supports


@dataclass(frozen=True)
class Reviewer:
    checker: Checker
    verdict: Verdict  # of the chart
    suggested: Facts
    question: Facts  # what the person's message names
    sources: str  # all that the person and code have said
    about_the_patient: bool  # whether the draft's doses are meant for the chart's patient

    def review(self, draft: Draft) -> Review:
        review, named = Review(), dict[str, Entity]()
        subjects = _drugs(self.checker.read(draft.about)) or _drugs(self.question) or self.verdict.facts.drugs
        by_sentence: dict[int, list[Entity]] = {}
        for n, sentence in draft.kept:
            sentence = _INSIDE_A_WORD.sub("", sentence)
            facts = self.checker.read(sentence) if self.checker.reader.may_be_medical(sentence) else Facts()
            by_sentence[n] = _drugs(facts)
            named |= {drug.name: drug for drug in by_sentence[n]}
            subjects = by_sentence[n] or subjects
            if why := self._check_numbers(sentence, facts, subjects, review):
                draft.faults[n] = why
        recommended = {drug.name for drug in _drugs(self.checker.read(draft.about))}
        review.conflicts = list(self._conflicts([drug for drug in named.values() if drug.name not in recommended]))
        for n, sentence in draft.kept:
            if why := self._permits(sentence, by_sentence[n] or _drugs(self.checker.read(draft.about)), review):
                draft.faults[n] = why
        return review

    def _check_numbers(self, sentence: str, facts: Facts, subjects: list[Entity], review: Review) -> str:
        """Why the sentence must go, or "". Otherwise its unsupported figures join the review."""
        folded = fold(sentence)
        if self._contradicts(folded, facts):
            return CONTRADICTS
        ordered = self._as_orders(sentence, subjects, names_them=bool(_drugs(facts)))
        broken = [finding for finding in ordered.alerts if not finding.provided]
        if broken := [finding for finding in broken if finding.forbids or not _GIVES_A_LIMIT.search(folded)]:
            review.limits += broken
            return BREAKS_THE_TABLE
        confirmed = "" if ordered.alerts else fold(" ".join(order.text for order in ordered.orders if order.checked))
        review.confirmed += [order.name for order in ordered.orders if order.checked and order.dose and confirmed]
        known = {*re.findall(_NUMBER, self.sources), *re.findall(_NUMBER, confirmed)}
        for figure in _FIGURE.finditer(folded):
            if not known.issuperset(filter(None, figure.groups()[:2])):
                review.unverified.append(sentence[slice(*figure.span())])
        return ""

    def _as_orders(self, sentence: str, subjects: list[Entity], *, names_them: bool) -> Verdict:
        """Judges the sentence as a prescription, leaving out the clauses that warn of a dose."""
        advised = map_clauses(sentence, lambda clause: "" if _WARNS_OF_IT.search(fold(clause)) else clause)
        if len(subjects) == 1:
            advised = f"{subjects[0].name} {advised.replace(subjects[0].text, ' ')}"
        elif not names_them:
            return Verdict(Facts())
        facts = self.checker.read(advised)
        uses = [use for drug in (*_drugs(self.question), *self.verdict.facts.drugs) for use in drug.uses]
        orders = [replace(drug, status="present", uses=(*drug.uses, *uses)) for drug in _drugs(facts) if drug.regimen]
        if not orders:
            return Verdict(Facts())
        own = [entity for entity in facts.entities if entity.kind != "drug"]
        patient = self.verdict.facts if self.about_the_patient else self.question
        says_whom = any(entity.value or self._is_a_population(entity) for entity in own)
        others = [] if says_whom else [entity for entity in patient.entities if entity.kind != "drug"]
        chart = Facts([*others, *(replace(entity, status="present") for entity in own)])
        reviews = [self.checker.judge_order(order, chart) for order in orders]
        findings = [finding for review in reviews for finding in review.findings]
        return Verdict(chart, findings, orders=[order for review in reviews for order in review.orders])

    def _is_a_population(self, entity: Entity) -> bool:
        return entity.kind == "condition" and self.checker.knowledge.concepts[entity.name].kind == "population"

    def _contradicts(self, folded: str, facts: Facts) -> bool:
        """Whether it gives another value than code calculated, or a shorter interval than a finding demands."""
        for entity in facts.entities:
            calculated = [each.value for each in self.verdict.derived if each.name in _CALCULATED.get(entity.name, ())]
            if entity.value and entity.value.low == entity.value.high and calculated:
                known = [*calculated, *map(float, re.findall(_NUMBER, self.sources))]
                if not any(abs(entity.value.low - each) <= TOLERANCE * each for each in calculated):
                    return entity.value.low not in known
        demanded = _intervals(" ".join(f"{each.mechanism},{each.advice}" for each in self.verdict.alerts))
        return bool(demanded) and any(hours < min(demanded) for hours in _intervals(folded))

    def _conflicts(self, drugs: Collection[Entity]) -> Iterator[Finding]:
        """Each drug that is not in the chart, alone against it."""
        in_chart = {drug.name for drug in self.verdict.facts.drugs}
        others = [drug for drug in drugs if drug.name not in in_chart][:MOST_DRUGS]
        if others and (self.verdict.facts or self.suggested):
            assessor = Assessor(self.checker, self.verdict.facts, self.suggested)
            for drug in others:
                alone = Entity(drug.name, drug.name, "drug", route=drug.route, aside=True)
                yield from (finding for finding in assessor.assess_drugs([alone]).findings if not finding.provided)

    def _permits(self, sentence: str, drugs: list[Entity], review: Review) -> str:
        """Why a sentence that says that something may be used must go, or ""."""
        if not _PERMITS.search(fold(sentence)):
            return ""
        names = {drug.name for drug in drugs} | {drug.text for drug in drugs}
        forbidding = [finding for finding in self.verdict.findings if finding.severity == "contraindicated"]
        if (forbidding or self.verdict.questions) and self.verdict.facts.drugs and not names:
            return SOFTENS
        if len(drugs) > 1:
            return ""  # 不能用布洛芬，可以用对乙酰氨基酚 is for the second model call
        if any(finding.names(names) for finding in forbidding):
            return SOFTENS
        if drugs and self.checker.check(sentence).action == "BLOCK":
            return PERMITS_A_CONFLICT
        return PERMITS_A_CONFLICT if any(f.forbids and f.names(names) for f in review.conflicts) else ""


def _drugs(facts: Facts) -> list[Entity]:
    """Whatever the words say of a drug, unless that someone is allergic to it."""
    return [
        entity for entity in facts.entities if entity.kind == "drug" and entity.status not in ("allergy", "unlisted")
    ]


def _intervals(folded: str) -> list[float]:
    return [float(number) * _HOURS[unit] for number, unit in _INTERVAL.findall(folded)]
