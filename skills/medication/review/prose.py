"""Holding a model's words against the dose table and the chart. The words never enter the chart."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from engine.text.clauses import clauses
from engine.text.folding import fold
from engine.turn.drafts import SOFTENS, Draft
from skills.medication.check import urgency
from skills.medication.check.verdict import Finding, Verdict
from skills.medication.checker import Checker
from skills.medication.facts import Entity, Facts
from skills.medication.reading.reader import Message
from skills.medication.review.arithmetic import has_a_wrong_sum
from skills.medication.review.candidates import Assessor
from skills.medication.review.doses import WARNS_OF_IT, DoseJudge, drugs_in

BREAKS_THE_TABLE = "用法用量与剂量表不符"
CONTRADICTS = "数字与程序的结果不符"
PERMITS_A_CONFLICT = "说有禁忌的药可以用"
MOST_DRUGS = 40
TOLERANCE = 0.15

_INSIDE_A_WORD = re.compile(r"(?<=[一-鿿])[·•・_~|*\u200b-\u200f]+(?=[一-鿿])|(?<=\b[一-鿿]) (?=[一-鿿]\b)")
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
    avoided: list[Finding] = field(default_factory=list)  # the same, of drugs that it seems only to warn against
    limits: list[Finding] = field(default_factory=list)  # those that its doses broke
    confirmed: list[str] = field(default_factory=list)  # the drugs whose doses the table allows
    unverified: list[str] = field(default_factory=list)  # figures that nothing supports


@dataclass(frozen=True)
class Reviewer:
    checker: Checker
    verdict: Verdict  # of the chart
    suggested: Facts
    sources: str  # all that the person and code have said
    said: str = ""  # the person's message
    about_the_patient: bool = True  # whether the draft's doses are meant for the chart's patient
    recommended: Collection[str] = ()  # drugs that were checked one by one already

    @cached_property
    def _question(self) -> Message:
        return self.checker.message(self.said)

    @cached_property
    def _overdosed(self) -> set[str]:
        """The amounts beside these drugs tell what was taken, and advise nothing."""
        taken = drugs_in(self._question.facts)[:1] if urgency.is_overdose(self._question) else []
        return {drug.name for drug in taken}

    def review(self, draft: Draft) -> Review:
        review, advised = Review(), set[str]()
        about = drugs_in(self.checker.read(draft.about))
        topic = about or drugs_in(self._question.facts) or self.verdict.facts.drugs
        by_sentence: dict[int, list[Entity]] = {}
        last, line = list[Entity](), ""
        for n, sentence in draft.kept:
            sentence = _INSIDE_A_WORD.sub("", sentence)
            facts = self.checker.read(sentence) if self.checker.reader.may_be_medical(sentence) else Facts()
            drugs = by_sentence[n] = drugs_in(facts)
            unwarned = "".join(clause for clause in clauses(sentence) if not _warns(fold(clause)))
            advised |= {drug.name for drug in drugs if drug.text in unwarned}
            others = about if drugs else [each for some in (about, last, topic) if len(some) == 1 for each in some]
            line += fold(sentence)
            if why := self._check_numbers(sentence, facts, others, line, review):
                draft.faults[n] = why
            last, line = drugs or last, "" if "\n" in sentence else line
        self._check_drugs(draft, by_sentence, advised, review)
        return review

    def _check_drugs(
        self, draft: Draft, by_sentence: dict[int, list[Entity]], advised: set[str], review: Review
    ) -> None:
        """`advised` names the drugs that stand in a clause which does not warn."""
        named = {drug.name: drug for drugs in by_sentence.values() for drug in drugs}
        about = drugs_in(self.checker.read(draft.about))
        known = [*self.recommended, *(drug.name for drug in (*about, *self.verdict.facts.drugs, *self.suggested.drugs))]
        covered = {
            kind for name in known if name in self.checker.knowledge.concepts for kind in self.checker.kinds(name)
        }
        review.conflicts = list(self._conflicts(d for d in named.values() if d.name not in {*known, *covered}))
        for n, sentence in draft.kept:
            if why := self._permits(sentence, by_sentence[n] or about, review):
                draft.faults[n] = why
        sides = {subject.text for each in review.conflicts if each.forbids for subject in each.subjects}
        forbidden = sides - {*known, *covered}
        for n, _ in draft.kept:  # a dose is advice, whatever words go with it
            if any(d.name in forbidden & advised and d.regimen and d.regimen.has_amount for d in by_sentence[n]):
                draft.faults[n] = PERMITS_A_CONFLICT
        review.confirmed = [name for name in review.confirmed if name not in forbidden]
        review.avoided = [finding for finding in review.conflicts if not finding.names(advised)]
        review.conflicts = [finding for finding in review.conflicts if finding.names(advised)]

    def _check_numbers(self, sentence: str, facts: Facts, others: list[Entity], line: str, review: Review) -> str:
        """Why the sentence must go, or "". Otherwise its unsupported figures join the review."""
        folded = fold(sentence)
        if self._contradicts(folded, facts) or has_a_wrong_sum(folded):
            return CONTRADICTS
        patient = self.verdict.facts if self.about_the_patient else self._question.facts
        poisons = "".join(f" {name}中毒" for name in self._overdosed)
        judge = DoseJudge(self.checker, patient, f"{fold(self.said)}{poisons} {line}")
        ordered, broken = judge.judge(sentence, drugs_in(facts), [d for d in others if d.name not in self._overdosed])
        if broken := [finding for finding in broken if not finding.names(self._overdosed)]:
            review.limits += broken
            return BREAKS_THE_TABLE
        confirmed = "" if ordered.alerts else fold(" ".join(order.text for order in ordered.orders if order.checked))
        review.confirmed += [order.name for order in ordered.orders if order.checked and order.dose and confirmed]
        given = set(re.findall(_NUMBER, self.sources))
        for figure in _FIGURE.finditer(folded):
            # The table vouches for an amount, and not for the volume that is said to hold it.
            known = given if figure[3] in ("ml", "毫升") else given.union(re.findall(_NUMBER, confirmed))
            if not known.issuperset(filter(None, figure.groups()[:2])):
                review.unverified.append(sentence[slice(*figure.span())])
        return ""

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

    def _conflicts(self, drugs: Iterable[Entity]) -> Iterator[Finding]:
        """Each drug alone against the chart."""
        others = list(drugs)[:MOST_DRUGS]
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


def _warns(folded: str) -> bool:
    return bool(WARNS_OF_IT.search(folded)) or folded.lstrip("0123456789. ").startswith(("停", "暂停", "立即停"))


def _intervals(folded: str) -> list[float]:
    return [float(number) * _HOURS[unit] for number, unit in _INTERVAL.findall(folded)]
