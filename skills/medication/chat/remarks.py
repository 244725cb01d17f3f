"""What code says of a model's words, once it has checked them. Each line is true whatever the words meant."""

from collections.abc import Sequence

from engine.text.language import Phrase
from engine.turn.answer import Footnote, Remark
from engine.turn.drafts import Draft
from skills.medication.chat import naming
from skills.medication.check.verdict import Finding
from skills.medication.concepts import REGIMEN_KINDS
from skills.medication.review.candidates import Candidate
from skills.medication.review.figures import Figure
from skills.medication.review.prose import Review

MOST_FIGURES = 8  # beyond the doses and schedules, which are all named

ONLY_IF = Phrase("前提是{}", "only if: {}")
COMMA = Phrase("，", "; ")
_LIST = Phrase("、", ", ")
# Without the working, which would be a false claim wherever the prose was misread.
_OFF_THE_TABLE = Phrase(
    "⚠️ {0}的这个用法不是剂量表里的常规用法，请核实", "⚠️ Not a usual regimen of {1} in the dose table: verify"
)
_FORBIDDEN = Phrase(
    "⚠️ 除非为了救治，或情况已经改变，通常禁用：{0}，{1}",
    "⚠️ Normally contraindicated, unless as rescue or once things have changed: {0}",
)
_NOT_TOGETHER = Phrase("⚠️ 不能同时用：{0}，{1}", "⚠️ Not together: {0}")
_NOTED = Phrase(
    "（规则提示，不针对救治、换药或情况改变之后：{}）",
    "(Rules that hold apart from rescue, a switch or a later time: {})",
)
_BANNED = Phrase(" 通常禁用", " is normally contraindicated")
_REMOVED = Phrase("模型给的{0}用法已删去：{1}", "The model's regimen for {2} broke the dose table and was removed.")
_CONFIRMED = Phrase(
    "（{}的剂量在剂量表范围内，是否适合这位病人请自行判断）", "(Within the dose table, which may not fit this case: {})"
)
_UNVERIFIED = Phrase("（模型的这些数字未经程序核实：{}{}）", "(Not verified by code: {}{})")
_MORE = Phrase("等", " and others")
_STANDINGS = {
    "usable": "○ No conflict found",
    "caution": "⚠️ With caution",
    "excluded": "⛔ Excluded",
    "unknown": "❓ Unknown, not checked",
}


def mark(draft: Draft, review: Review) -> list[Finding]:
    """Puts each doubt into the first kept sentence that raises it, and returns those findings."""
    marked: list[Finding] = []
    for n, _ in draft.kept:
        findings = [finding for finding in dict.fromkeys(review.doubts.get(n, ())) if finding not in marked]
        for group in naming.merged(findings):
            first, drug = group[0], group[0].subjects[0]
            if first.subjects[1].name in REGIMEN_KINDS.values():
                draft.mark(n, _OFF_THE_TABLE.say(draft.english, drug.name, drug.text))
            else:
                phrase = _NOT_TOGETHER if first.kind == "drug_drug" else _FORBIDDEN
                draft.mark(n, phrase.say(draft.english, naming.pairs(group), first.mechanism))
        marked += findings
    return marked


def mentioned(findings: Sequence[Finding]) -> str:
    """The conflicts of the drugs that a case's text names."""
    groups = naming.merged(sorted(findings, key=Finding.order))
    lines = (f"{naming.title_of(group)}：{group[0].mechanism}" for group in groups)
    return "\n".join(["下文提到的药，如果现在给这位病人用（不针对救治或情况改变之后）：", *lines])


def noted(findings: Sequence[Finding], english: bool = False) -> Footnote:
    groups = naming.merged(sorted(findings, key=Finding.order))
    lines = (
        naming.pairs(group) + _BANNED.say(english) * group[0].forbids + ("" if english else f"，{group[0].mechanism}")
        for group in groups
    )
    return Footnote(_NOTED.say(english, ("; " if english else "。").join(lines)))


def limits(findings: Sequence[Finding], english: bool = False) -> Remark:
    lines = (_REMOVED.say(english, each.subjects[0].name, each.advice, each.subjects[0].text) for each in findings)
    return Remark("\n".join(dict.fromkeys(lines)))


def confirmed(drugs: Sequence[str], english: bool = False) -> Footnote:
    return Footnote(_CONFIRMED.say(english, _LIST.say(english).join(drugs)))


def unverified(figures: Sequence[Figure], english: bool = False) -> Footnote:
    doses = list(dict.fromkeys(figure.text for figure in figures if figure.doses))
    others = list(dict.fromkeys(figure.text for figure in figures if not figure.doses))
    named = _LIST.say(english).join(doses + others[:MOST_FIGURES])
    return Footnote(_UNVERIFIED.say(english, named, _MORE.say(english) if others[MOST_FIGURES:] else ""))


def candidate_in_english(found: Candidate, name: str) -> str:
    reasons = [naming.pairs(found.findings)] if found.findings else []
    reasons += [f"only if {value}" for value in found.provided] + [question.text for question in found.questions[:1]]
    return f"{_STANDINGS[found.standing]}: {name}".strip(": ") + (f" ({'; '.join(reasons)})" if reasons else "")
