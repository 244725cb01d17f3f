"""Deciding each criterion for one patient, and wording the result."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from engine.text.folding import key
from skills.documents.screening.criteria import Criterion
from skills.documents.screening.values import compare
from skills.medication.interface import Checker

SHOWN_CHARS = 60
CLOSING = "这只是预筛。能否入组，由研究者按方案原文判定。"


class Opinion(BaseModel):
    label: str
    passes: bool
    evidence: str


class Opinions(BaseModel):
    criteria: list[Opinion]


class Outcome(NamedTuple):
    criterion: Criterion
    passes: bool | None  # for an exclusion criterion, that the patient is clear of it
    words: str
    open_to: tuple[bool, ...] = ()  # the results that a model's reading of the description may give it


def by_numbers(checker: Checker, criterion: Criterion, patient: str) -> Outcome:
    if not criterion.limits:
        return Outcome(criterion, None, "", (True, False))
    found = [compare(checker, limit, patient) for limit in criterion.limits]
    decisive = criterion.join == "any"  # one limit with this result settles them all
    results = {each.holds for each in found}
    holds = decisive if decisive in results else None if None in results else not decisive
    words = "；".join(dict.fromkeys(each.words for each in found if each.holds is holds))
    passes = None if holds is None else holds != criterion.excludes
    if criterion.rest == "exception" and passes is False:
        return Outcome(criterion, None, f"{words}，超出界限，要看是否属于原文的例外")
    if criterion.rest == "more" and holds is None:
        return Outcome(criterion, None, words, (decisive != criterion.excludes,))
    if criterion.rest == "more" and holds != decisive:
        return Outcome(criterion, None, f"{words}，还要核对其余条件", (True, False))
    return Outcome(criterion, passes, words)


def with_opinions(outcomes: Sequence[Outcome], opinions: Sequence[Opinion], patient: str) -> list[Outcome]:
    """An opinion counts only where numbers left room for it, and only if it rests on the user's own words."""
    grounded = {each.label: each for each in opinions if key(each.evidence) and key(each.evidence) in key(patient)}
    return [
        Outcome(each.criterion, opinion.passes, f"模型据“{opinion.evidence}”判断")
        if (opinion := grounded.get(each.criterion.label)) and opinion.passes in each.open_to
        else each
        for each in outcomes
    ]


def report(heading: str, outcomes: Sequence[Outcome]) -> str:
    paragraphs = [heading]
    for passes, title in ((False, "✗ 不满足"), (None, "？ 还不知道，接下来要查"), (True, "✓ 满足")):
        if lines := [_line(each) for each in outcomes if each.passes is passes]:
            paragraphs.append("\n".join([f"{title}（{len(lines)} 条）", *lines]))
    return "\n\n".join([*paragraphs, CLOSING])


def shortened(criterion: Criterion, chinese_chars: int = SHOWN_CHARS) -> str:
    text, most = " ".join(criterion.text.split()).rstrip("。；;."), chinese_chars * (1 + criterion.text[:20].isascii())
    page = f"（第 {criterion.page} 页）" if criterion.page else ""
    return f"{criterion.label} {text[:most]}{'…' * (len(text) > most)}{page}"


def _line(outcome: Outcome) -> str:
    state = {True: "未触及", False: "触及", None: ""}[outcome.passes] if outcome.criterion.excludes else ""
    reason = "，".join(filter(None, [state, outcome.words]))
    return shortened(outcome.criterion) + (f" → {reason}" if reason else "")
