"""Holding a model's words against the dose table and the chart. The words never enter the chart."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from engine.text.clauses import clauses
from engine.text.folding import fold
from engine.text.language import Phrase
from engine.text.numerals import DECIMAL
from engine.turn.drafts import SOFTENS, Draft, reassures
from skills.medication.check import urgency
from skills.medication.check.verdict import Finding, Verdict
from skills.medication.checker import Checker
from skills.medication.concepts import REGIMEN_KINDS
from skills.medication.facts import Entity, Facts
from skills.medication.reading.reader import Message
from skills.medication.review.arithmetic import has_a_wrong_sum
from skills.medication.review.doses import DoseJudge, Judged, drugs_in
from skills.medication.review.figures import Figure, meanings, only_monitors, unsupported
from skills.medication.review.mentions import Mentions
from skills.medication.review.stance import Sentence, doses

BREAKS_THE_TABLE = Phrase("用法用量与剂量表不符", "a dose breaks the dose table")
CONTRADICTS = Phrase("数字与程序的结果不符", "a figure contradicts what code found")
GIVES_AN_ALLERGEN = Phrase("建议了病人过敏的药", "it advises a drug that the patient is allergic to")
CLEARS_A_BAN = Phrase("把禁忌说成可以用", "it permits what is contraindicated")
MOST_SUBJECTS = 3
TOLERANCE = 0.15

_INSIDE_A_WORD = re.compile(r"(?<=[一-鿿])[·•・_~|*\u200b-\u200f]+(?=[一-鿿])|(?<=\b[一-鿿]) (?=[一-鿿]\b)")
_INTERVAL = re.compile(rf"(?:间隔|停[药用]后?|洗脱期?)[^\d,。;]{{0,4}}({DECIMAL}) ?(小时|天|周)")
_NOT_THE_DRUG = re.compile(" ?(?:特异性?)?(?:抗体|免疫|immune|fab)")  # its antidote
_CALCULATED = {"egfr": ("egfr", "crcl"), "qtc": ("qtc", "qtc_bazett")}  # by measure
_HOURS = {"小时": 1, "天": 24, "周": 168}


@dataclass
class Review:
    """What code found in a draft, beyond the sentences that it marked as at fault."""

    # By sentence: the limits that its doses exceed, and the rules that forbid a drug which it advises.
    doubts: dict[int, list[Finding]] = field(default_factory=dict)
    conflicts: list[Finding] = field(default_factory=list)  # of the drugs that it may advise, with the chart
    avoided: list[Finding] = field(default_factory=list)  # the same, where the text needs no line of code's
    limits: list[Finding] = field(default_factory=list)  # those that its doses broke
    confirmed: list[str] = field(default_factory=list)  # the drugs whose doses the table allows
    unverified: list[Figure] = field(default_factory=list)  # figures that nothing supports


@dataclass(frozen=True)
class Reviewer:
    checker: Checker
    verdict: Verdict  # of the chart
    suggested: Facts
    sources: str  # all that the person, code and documents have said in the open
    question: Message = field(default_factory=lambda: Message(Facts(), ""))
    said: str = ""  # the question's words
    cards: str = ""  # what only the model was told
    about_the_patient: bool = True  # whether the draft's doses are meant for the chart's patient
    recommended: Collection[str] = ()  # drugs that were checked one by one already
    replaced: Collection[str] = ()  # the chart's drugs that the person wants a substitute for

    def review(self, draft: Draft) -> Review:
        review, about = Review(), drugs_in(self.checker.read(draft.about))
        read = {n: self._read(text) for n, text in draft.kept}
        sentences = {n: sentence for n, (sentence, _) in read.items()}
        topic = drugs_in(self.question.facts) or self.verdict.facts.drugs
        last, line, unconfirmed = list[Entity](), "", set[str]()
        for n, (sentence, facts) in read.items():
            line += sentence.folded
            judged = self._judge(sentence, about or self._subjects(last, topic), line, in_a_field=bool(about))
            if self._contradicts(sentence.folded, facts) or has_a_wrong_sum(sentence.folded):
                draft.remove(n, CONTRADICTS)
            elif judged.broken:
                draft.remove(n, BREAKS_THE_TABLE)
                review.limits += judged.broken
            elif (bans := self._bans_within(sentence, facts)) and reassures(sentence.text):
                draft.remove(n, CLEARS_A_BAN)
            else:
                unverified = self._unverified(sentence, judged)
                review.doubts[n] = [*judged.doubted[:1], *bans[:1]]
                review.unverified += unverified
                review.confirmed += judged.allowed if judged.vouched else []
                unconfirmed.update(judged.allowed if any(figure.doses for figure in unverified) else ())
            unconfirmed.update(finding.subjects[0].name for finding in (*judged.broken, *judged.doubted))
            last = [drug for drug in sentence.drugs if drug.name not in sentence.warned_against] or last
            line = "" if "\n" in sentence.text else line
        self._check_drugs(draft, sentences, about, review)
        bans = [*review.conflicts, *(each for each in self.verdict.alerts if each.kind not in REGIMEN_KINDS)]
        unconfirmed.update(each.name for finding in bans if finding.forbids for each in finding.subjects)
        names = [name for name in review.confirmed if name not in unconfirmed]
        review.confirmed = [self.checker.in_english(name) if draft.english else name for name in names]
        return review

    def _read(self, text: str) -> tuple[Sentence, Facts]:
        text = _INSIDE_A_WORD.sub("", text)
        facts = self.checker.read(text) if self.checker.reader.may_be_medical(text) else Facts()
        drugs = [each for each in drugs_in(facts) if not _NOT_THE_DRUG.match(fold(text.rpartition(each.text)[2]))]
        measured = [clause for clause in clauses(text) if only_monitors(fold(clause))]  # 查雌二醇 names no drug
        drugs = [each for each in drugs if doses(each) or not any(each.text in clause for clause in measured)]
        return Sentence(text, drugs), facts

    @cached_property
    def _overdosed(self) -> set[str]:
        """The amounts beside these drugs tell what was taken, and advise nothing."""
        taken = drugs_in(self.question.facts)[:1] if urgency.is_overdose(self.question) else []
        return {drug.name for drug in taken}

    def _subjects(self, last: list[Entity], topic: list[Entity]) -> list[Entity]:
        """What a dose that names no drug may be of, the likeliest first."""
        topic = topic if len(topic) <= MOST_SUBJECTS and not self._overdosed else []
        likely = [*last[::-1][:MOST_SUBJECTS], *topic]
        unsure = self.question.facts.unknown and not last
        return [] if unsure else [drug for drug in likely if drug.name not in self._overdosed]

    def _judge(self, sentence: Sentence, others: list[Entity], line: str, *, in_a_field: bool) -> Judged:
        patient = self.verdict.facts if self.about_the_patient else self.question.facts
        context = f"{fold(self.said)}{''.join(f' {name}中毒' for name in self._overdosed)} {line}"
        judge = DoseJudge(self.checker, patient, context, urgency.is_overdose(self.question), in_a_field)
        judged = judge.judge(sentence.text, sentence.drugs, others)
        # A sentence that explains what is wrong with the person's own order has to repeat it.
        told = {finding.rule for finding in self.verdict.alerts if sentence.cautions and not sentence.permits}
        for findings in (judged.broken, judged.doubted):
            findings[:] = [f for f in findings if f.rule not in told and f.subjects[0].name not in self._overdosed]
        return judged

    @cached_property
    def _given(self) -> set[object]:
        """A card's doses may be of another use, so only the table itself vouches for those."""
        return meanings(self.sources) | meanings(self.cards, doses=False)

    def _unverified(self, sentence: Sentence, judged: Judged) -> list[Figure]:
        """A sentence that is doubted gets its own mark, and one that only repeats a source needs none."""
        has_figures = any(unsupported(sentence.text, ()))
        if judged.doubted or not has_figures or sentence.text.strip(" \n。；;.") in self.sources:
            return []
        return list(unsupported(sentence.text, self._given | {*judged.vouched}))

    def _bans_within(self, sentence: Sentence, facts: Facts) -> list[Finding]:
        """What forbids the one drug that it permits, in the patient whom it describes itself."""
        if not sentence.permits or len(sentence.drugs) != 1 or sentence.warned_against:
            return []
        return [each for each in self.checker.judge(facts).alerts if each.forbids and each.kind not in REGIMEN_KINDS]

    def _contradicts(self, folded: str, facts: Facts) -> bool:
        """Whether it gives another value than code calculated, or a shorter interval than a finding demands."""
        for entity in facts.entities:
            calculated = [each.value for each in self.verdict.derived if each.name in _CALCULATED.get(entity.name, ())]
            if entity.value and entity.value.low == entity.value.high and calculated:
                known = [*calculated, *map(float, re.findall(DECIMAL, f"{self.sources} {self.cards}"))]
                if not any(abs(entity.value.low - each) <= TOLERANCE * each for each in calculated):
                    return entity.value.low not in known
        demanded = _intervals(" ".join(f"{each.mechanism},{each.advice}" for each in self.verdict.alerts))
        return bool(demanded) and any(hours < min(demanded) for hours in _intervals(folded))

    def _check_drugs(self, draft: Draft, sentences: dict[int, Sentence], about: list[Entity], review: Review) -> None:
        """A rule knows nothing of rescue or of what comes later, so an order that it forbids is marked and stays."""
        checked = [*self.recommended, *(drug.name for drug in about)]
        mentions = Mentions(
            self.checker, self.verdict, self.suggested, sentences, checked, self.replaced, draft.english
        )
        for conflict in mentions.conflicts:
            (review.conflicts if conflict.worth_a_line else review.avoided).append(conflict.finding)
            if conflict.sure:
                draft.remove(conflict.sentence, GIVES_AN_ALLERGEN)
            elif conflict.ordered:
                review.doubts.setdefault(conflict.sentence, []).append(conflict.finding)
        draft.of_substitutes.update(mentions.of_substitutes())
        for n, sentence in sentences.items():
            if sentence.permits and mentions.forbids(sentence.drugs or about, review.confirmed):
                draft.remove(n, SOFTENS)


def _intervals(folded: str) -> list[float]:
    return [float(number) * _HOURS[unit] for number, unit in _INTERVAL.findall(folded)]
