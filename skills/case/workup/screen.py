"""A case's side of the checks on a model's words. No stage shows a string that has not been through here."""

import asyncio
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Generic

from engine.text.clauses import sentences
from engine.text.markdown import plain
from engine.turn.drafts import Draft, remove_softening
from skills.case.workup.patient import as_facts, worded
from skills.case.workup.state import Case, DrugCheck, Risk
from skills.case.workup.work import AnyDraft, Work, map_text
from skills.medication.interface import (
    Entity,
    Facts,
    Finding,
    Framing,
    Review,
    Reviewer,
    Verdict,
    assuming,
    remarks,
    render,
)

_CITES = re.compile(
    r"https?:|www\.|\bdoi\b|pmid|et al|《[^》]*》|\[\d+\]|指南|共识|文献|guideline|uptodate|cochrane|nejm|lancet|jama",
    re.IGNORECASE,
)
_ATTRIBUTION = re.compile(r"^(?:根据|依据|参考|参照|按照?|per |according to )[^，,]*[，,] ?", re.IGNORECASE)
_CODE = re.compile(
    r"[（(]? ?(?:(?:ICD(?:-?\d+)?(?:-CM)?(?:-3)?|(?:MS-|CHS-)?DRGs?|编码)[ :：为是组]*[A-Z]{0,2}\d[\dA-Z.]*"
    r"|(?<![\dA-Z.])(?:[A-Z](?P<number>\d\d\.[\dX]+)[A-Z]?|\d\d\.\d[\dX]{3,}))(?: ?[）)])?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Passed(Generic[AnyDraft]):
    """A stage's draft without the sentences at fault, and what code has to say of the rest."""

    draft: AnyDraft
    mentioned: DrugCheck | None  # the conflicts of the drugs that it names
    notes: list[str]
    removed: list[str]  # why each sentence went


class Screen:
    def __init__(self, case: Case, work: Work, risks: Sequence[Risk]) -> None:
        self._checker = work.checker
        # The graph lets the doctor's 既往胃溃疡 outrank a model's 胃溃疡, but a relapse is what is being treated.
        past = {entity.name for entity in work.facts.entities if entity.status == "past"}
        self._facts = work.facts + as_facts(risk for risk in risks if risk.diagnosed and risk.name in past)
        self._risks = as_facts(risks)
        self._own_words = case.own_words
        self._work = work

    def assuming(self, condition: str) -> tuple["Screen", list[str]]:
        """This screen for the patient once a condition on a value is met, and the condition's words."""
        screen = copy(self)
        entities, screen._risks, provided = assuming(self._checker, self._facts.entities, self._risks, condition)
        screen._facts = Facts(entities, self._facts.unknown)
        return screen, provided

    def judge(self, proposed: Facts) -> Verdict:
        """The patient with these drugs. A route that the model gave can add a finding, and takes none away."""
        names = {drug.name for drug in proposed.drugs}
        # To go on with a drug is not to take it twice.
        others = [e for e in self._facts.entities if not (e.name in names and e in self._facts.drugs)]
        patient = Facts(others, self._facts.unknown)
        unrouted = Facts(list({d.name: replace(d, route="") for d in proposed.drugs}.values()), proposed.unknown)
        verdict = self._checker.judge(patient + unrouted, self._risks)
        routed = [drug for drug in (*self._facts.drugs, *proposed.drugs) if drug.route and drug.name in names]
        if routed:
            rest = [drug for drug in unrouted.drugs if all(drug.name != other.name for other in routed)]
            both = Facts([*rest, *(replace(drug, text=drug.name) for drug in routed)])
            verdict = verdict.keeping(self._checker.judge(patient + both, self._risks))
        return verdict

    def check(self, proposed: Facts) -> DrugCheck | None:
        return worded(self.judge(proposed)) if proposed.names_drugs else None

    async def passed(
        self, draft: AnyDraft, beside: Facts | None = None, about: Mapping[str, str] = {}
    ) -> Passed[AnyDraft]:
        """`beside` holds the drugs that are recommended with this text; `about`, the drug that a dosage is of."""
        drafts: dict[str, Draft] = {}

        def collect(text: str) -> str:
            drafts.setdefault(text, Draft.of(self.tidy(text), about.get(text, "")))
            return text

        map_text(draft, collect)
        verdict, found = await asyncio.to_thread(self._review, drafts.values(), beside or Facts())
        forbidden = [finding for finding in (*found.conflicts, *found.avoided) if finding.forbids]
        if warned := [*verdict.alerts, *forbidden]:
            grounds = render(Verdict(Facts(), sorted(warned, key=Finding.order)), Framing(whole=True))
            await remove_softening(list(drafts.values()), grounds, self._work.judge)
        conflicts = sorted(dict.fromkeys(found.conflicts), key=Finding.order)
        check = worded(Verdict(Facts(), conflicts)).model_copy(update={"message": remarks.mentioned(conflicts)})
        notes = [
            found.limits and remarks.limits(found.limits),
            found.unverified and remarks.unverified(found.unverified),
        ]
        removed = [why for each in drafts.values() for why in each.faults.values()]
        shown = map_text(draft, lambda text: drafts[text].text)
        return Passed(shown, check if conflicts else None, [note.text for note in notes if note], removed)

    def _review(self, drafts: Iterable[Draft], beside: Facts) -> tuple[Verdict, Review]:
        verdict = self.judge(beside)
        verdict = replace(verdict, questions=[])  # a question about the patient is no warning for a summary to obey
        reviewer, found = Reviewer(self._checker, verdict, self._risks, self._own_words), Review()
        for draft in drafts:
            remarks.mark(draft, review := reviewer.review(draft))
            found.conflicts += review.conflicts
            found.avoided += review.avoided
            found.limits += review.limits
            found.unverified += review.unverified
        return verdict, found

    def tidy(self, text: str) -> str:
        """One line, so that it cannot pose as a finding, and without the model's own codes and citations."""
        text = " ".join("".join(char for char in plain(text) if unicodedata.category(char) != "Cf").split())
        if _CITES.search(text):
            unattributed = (_ATTRIBUTION.sub("", sentence) for sentence in sentences(text))
            text = "".join(sentence for sentence in unattributed if not _CITES.search(sentence)).strip()
        # T38.9 is a temperature when the doctor gave that number.
        return _CODE.sub(lambda code: code[0] if code["number"] and code["number"] in self._own_words else "", text)


def proposal(drug: Entity, route: str = "") -> Entity:
    """As a drug to be taken, under the rule base's name for it."""
    return Entity(drug.name, drug.name, "drug", route=drug.route or route)


def about(findings: Iterable[Finding], drugs: Iterable[Entity]) -> list[Finding]:
    names = {drug.name for drug in drugs}
    return [finding for finding in findings if any(subject.text in names for subject in finding.subjects)]


def refusal(findings: Iterable[Finding]) -> DrugCheck | None:
    ordered = sorted(dict.fromkeys(findings), key=Finding.order)
    return worded(Verdict(Facts(), ordered)) if ordered else None


def removals(case: Case, stage: str, reasons: Sequence[str]) -> list[str]:
    """The case's list of what was left out, with this stage's added."""
    return [*case.removed, *(f"{stage}删去 {count} 句：{why}" for why, count in Counter(reasons).items())]
