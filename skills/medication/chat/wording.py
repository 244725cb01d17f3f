"""A verdict in Chinese, short enough for a phone. The fixed lines of a conversation are here too."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from skills.medication.chat.account import footer
from skills.medication.chat.naming import Group, in_chart, local, merged, pairs, title_of
from skills.medication.check.verdict import BUILTIN, Action, Finding, Verdict
from skills.medication.concepts import REGIMEN_KINDS, SEVERITY_NAMES
from skills.medication.evidence import grounds
from skills.medication.facts import Entity
from skills.medication.review.candidates import Candidate

MESSAGE_BYTES = 2000  # WeCom splits a longer one
IN_FULL = 2  # with more findings than this, each gets one line
A_LIST = 5  # drugs
ACTIONS = NOTES = 3

MARKS = {"BLOCK": "⛔ ", "CLARIFY": "❓ ", "WARN": "⚠️ ", "PASS": ""}
GRAVITY = ("PASS", "WARN", "CLARIFY", "BLOCK")
HEADINGS = {
    "BLOCK": "存在禁忌，不应这样用",
    "CLARIFY": "还需确认，暂不能下结论",
    "WARN": "有用药风险，需要处理",
    "PASS": "未查到已收录的冲突（不等于安全）",
}
EXPOSED = "⚠️ 这是已经发生的用药，有下列风险：{}请在下一剂之前评估，有症状立即就医"
NOT_AGAIN = "不应再这样用，"
ALSO_EXPOSED = "⚠️ 这是已经发生的用药，另有风险"  # under the line on urgency, which it must not dilute
BY_MEMBER, WORSE_BY_MEMBER = "⚠️ 要看具体是哪一种", "⚠️ 有用药风险，轻重要看具体是哪一种"
PARTLY = "规则只读懂了一部分，不能据此下结论。读懂的部分未查到已收录的冲突"
BESIDE = "附：规则只核对了下列各项，其中未查到已收录的冲突（不等于安全）"
IF_ANOTHER = "若是另一位："
DOUBTED = "❓ 规则没有报警，但模型提出了疑问，请核实"
IN_AN_EMERGENCY = "急症用药：规则没有报警，这不能代替现场判断"
URGENT = "🚨 可能是急症：先评估生命体征，立即联系急诊或抢救团队，不要等我的回答。"
OVERDOSE = "🚨 可能是过量或中毒：按急症处理，立即联系急诊。没有症状也不能放心。"
ACT_NOW, CONCERN = "🚨 立即处理", "⚠️ 提醒"  # before a model's concern
STILL_URGENT = "🚨 按急症处理"
STILL_EXPOSED = "⚠️ 已经用过，{}请在下一剂之前评估"
NO_CHART = "我这里没有那位病人的记录（对话 30 分钟后清空）。请再发一次病史、过敏史和在用的药。"
ANOTHER = "已换为新病人，上一位的信息不再使用。"
CLEARED = "好，已清空上一位患者的信息。请发用药和病史。"
NOBODY = "现在没有在讨论的病人。发来病史和用药即可开始。"
SAME_ONE, ANOTHER_ONE = "同一位", "另一位"
_ABOUT_THE_PATIENT = ("drug_condition", "population", "allergy")
MORE = "回复“详细”看全部原因和建议。"
CANDIDATES = {"usable": "○ 可选", "caution": "⚠️ 慎用", "excluded": "⛔ 排除", "unknown": "❓ 不认识，未核对"}


@dataclass(frozen=True)
class Framing:
    """How a verdict stands in its conversation. The default suits a check that stands alone."""

    asked: Collection[str] = ()  # the drugs that the heading is about, as typed; none means all
    fresh: Collection[str] = ()  # the words of this message, whose findings also count as asked about
    shown: Collection[str] = ()  # the keys of findings that the person has seen
    changes: Sequence[str] = ()  # lines on what this message did to the chart
    instead_of_pass: str = ""  # a heading for when PASS would mislead
    exposed: bool = False  # the drug has been taken already
    overdose: bool = False  # so the rules' advice, which is about prescribing, does not apply
    members: Sequence[str] = ()  # a heading and lines for each member of a class, in place of asking for it
    beside: bool = False  # code answers the question itself, with a calculation
    whole: bool = False  # every finding in full, however long
    brief: bool = False  # without minor notes


def render(verdict: Verdict, framing: Framing = Framing()) -> str:
    """The most detailed wording that fits one message. No contraindication or serious finding is ever left out."""
    if framing.whole or len(merged(verdict.alerts)) <= IN_FULL:
        return _render(verdict, framing, in_full=True)
    text = _render(verdict, framing)
    for lesser in ("names", "count"):
        if len(text.encode()) > MESSAGE_BYTES:
            text = _render(verdict, replace(framing, brief=True), lesser=lesser)
    return text


def _render(verdict: Verdict, framing: Framing, *, in_full: bool = False, lesser: str = "lines") -> str:
    """`lesser` is how much is said of moderate findings: "lines", "names" or "count"."""
    asked, seen, unseen = list[Finding](), list[Finding](), list[Finding]()
    for finding in verdict.alerts:
        is_asked = not framing.asked or finding.names([*framing.asked, *framing.fresh])
        (asked if is_asked else seen if finding.key in framing.shown else unseen).append(finding)
    action = Verdict(verdict.facts, asked, verdict.questions).action
    heading = _heading(verdict, action, asked, framing)
    other = f"{MARKS[worst(unseen)]}另外，{_about(verdict, unseen)}：{HEADINGS[worst(unseen)]}" if unseen else ""
    if action == "PASS" and framing.instead_of_pass and verdict.alerts:
        asked, seen, unseen, other = verdict.alerts, [], [], ""
        heading = _heading_of(verdict, asked)
    elif unseen and GRAVITY.index(worst(unseen)) > GRAVITY.index(action):  # the first line is never the milder one
        heading, other, asked, unseen = _heading_of(verdict, unseen), heading, unseen, asked
    if seen and GRAVITY.index(worst(seen)) > GRAVITY.index(worst(asked) if asked else action):
        heading += f"；原有用药仍{HEADINGS[worst(seen)].partition('，')[0]}"
    if len(merged(asked)) > IN_FULL:  # a follow-up on a long list says only what has changed
        seen = [finding for finding in verdict.alerts if finding.key in framing.shown]
        asked = [finding for finding in asked if finding.key not in framing.shown]
    new = [finding for finding in (*asked, *unseen) if finding.key not in framing.shown]
    listed = _Listing(verdict, framing, in_full=in_full, lesser=lesser)
    paragraphs = [
        [OVERDOSE if verdict.urgent == "overdose" else URGENT] if verdict.urgent else [],
        [heading, *framing.members[1:], *framing.changes],
        [] if in_full or framing.overdose else _actions(merged(f for f in new if _is_advised(verdict, f))),
        *listed.paragraphs(asked),
        [other] if other else [],
        *listed.paragraphs(unseen),
        [f"仍未解决：{in_a_line(seen)}"] if seen else [],
        [*questions(verdict), *(f"注意：{precaution}" for precaution in verdict.precautions)],
        [] if framing.brief else _notes(verdict, framing),
        [*footer(verdict, in_full=in_full, workings=not framing.shown or bool(new)), *([] if in_full else [MORE])],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


@dataclass(frozen=True)
class _Listing:
    """Words findings at one level of detail."""

    verdict: Verdict
    framing: Framing
    in_full: bool
    lesser: str

    def paragraphs(self, findings: list[Finding]) -> list[list[str]]:
        if self.in_full:
            return [self._in_full(group) for group in merged(findings)]
        shortened = () if self.lesser == "lines" else ("moderate",)
        moderate = [finding for finding in findings if finding.severity in shortened]
        lines = [*self._by_order([finding for finding in findings if finding.severity not in shortened])]
        if moderate and self.lesser == "names":
            lines.append(f"【注意】{pairs(moderate)}")
        elif moderate:
            lines.append(f"另有 {len(merged(moderate))} 条需注意")
        return [lines]

    def _in_full(self, group: Group) -> list[str]:
        first, title = group[0], title_of(group, exposed=self.framing.exposed)
        if all(finding.key in self.framing.shown for finding in group):
            return [f"{title}：{first.mechanism}"]
        advised = (self.framing.whole or not self.framing.overdose) and _is_advised(self.verdict, first)
        return [title, f"原因：{first.mechanism}", *([f"建议：{first.advice}"] if advised else []), *_sources(group)]

    def _by_order(self, findings: list[Finding]) -> Iterator[str]:
        """A line for each finding, worst first; or for a long list, in the order of its lines."""
        drugs = self.verdict.facts.drugs
        place = {drug.text: at for at, drug in enumerate(drugs)} if len(drugs) >= A_LIST else {}
        for group in sorted(merged(findings), key=lambda group: place.get(group[0].subjects[0].text, 0)):
            yield f"{title_of(group, exposed=self.framing.exposed)}：{group[0].mechanism}"


def _heading(verdict: Verdict, action: Action, asked: list[Finding], framing: Framing) -> str:
    if framing.members and not framing.exposed:
        return framing.members[0]
    if framing.exposed and asked:
        return ALSO_EXPOSED if framing.overdose else EXPOSED.format(NOT_AGAIN * (action == "BLOCK"))
    if action == "PASS" and framing.instead_of_pass:
        return framing.instead_of_pass
    is_one_of_several = 0 < len(framing.asked) < len(verdict.facts.drugs)
    only_theirs = all(finding.names(framing.asked) for finding in asked)
    about = f"{'、'.join(framing.asked)}：" if is_one_of_several and only_theirs else ""
    return f"{MARKS[action]}{about}{HEADINGS[action]}"


def _heading_of(verdict: Verdict, findings: list[Finding]) -> str:
    return f"{MARKS[worst(findings)]}{_about(verdict, findings)}：{HEADINGS[worst(findings)]}"


def _about(verdict: Verdict, findings: list[Finding]) -> str:
    """The drugs of the gravest findings."""
    gravest = [finding for finding in findings if finding.forbids] or findings
    texts = {subject.text for finding in gravest for subject in finding.subjects}
    drugs = list(dict.fromkeys(e.text for e in verdict.facts.entities if e.kind == "drug" and e.text in texts))
    return "、".join(drugs[:ACTIONS]) + "等" * len(drugs[ACTIONS:][:1]) or "现有用药"


def _is_advised(verdict: Verdict, finding: Finding) -> bool:
    """A drug that this patient must not have gets no advice on a smaller dose or on monitoring."""
    banned = [each.subjects[0].text for each in verdict.findings if each.forbids and each.kind in _ABOUT_THE_PATIENT]
    if finding.kind in (*_ABOUT_THE_PATIENT, *REGIMEN_KINDS):
        return finding.forbids or not finding.names(banned)
    return not all(subject.text in banned for subject in finding.subjects)  # or it would say to keep one of the two


def worst(findings: Sequence[Finding]) -> Action:
    return "BLOCK" if any(finding.forbids for finding in findings) else "WARN"


def _actions(groups: list[Group]) -> list[str]:
    """One for each drug or pair, since the advice of its lesser findings may say otherwise."""
    advice: dict[str, str] = {}
    for group in groups:
        advice.setdefault(_drugs_of(group), group[0].advice)
        if len(advice) == ACTIONS:
            break
    return [f"{number}. {drugs}：{words}" for number, (drugs, words) in enumerate(advice.items(), 1)]


def _drugs_of(group: Group) -> str:
    first = group[0]
    both = first.kind in ("drug_drug", "duplicate", "herbal") and len(group) == 1
    subjects = first.subjects if both else (finding.subjects[0] for finding in group)
    return ("+" if both else "、").join(dict.fromkeys(subject.name for subject in subjects))


def _notes(verdict: Verdict, framing: Framing) -> list[str]:
    groups = merged(f for f in verdict.findings if f.severity == "minor" and f.key not in framing.shown)
    most = len(groups) if framing.whole else NOTES
    lines = [f"提示：{pairs(group)}，{group[0].advice}" for group in groups[:most]]
    return [*lines, f"另有{len(groups) - most}条轻微提示"] if groups[most:] else lines


def _sources(group: Group) -> list[str]:
    origin, *agreeing = dict.fromkeys(source for finding in group for source in finding.sources)
    support = f"，与 {'、'.join(agreeing)} 大体一致" if agreeing else ""
    if origin == BUILTIN and not (support or group[0].quotes):
        support = "，暂无外部资料佐证"
    return [f"来源：{origin}{support}", *grounds.evidence_lines(group)]


def questions(verdict: Verdict) -> list[str]:
    return [f"请问：{question.text}" for question in verdict.questions]


def in_a_line(findings: Sequence[Finding]) -> str:
    """The gravest of them by name, and how many more there are."""
    gravest = [finding for finding in findings if finding.severity == findings[0].severity][:4]
    others = merged(finding for finding in findings if finding not in gravest)
    more = f"，另有 {len(others)} 条" if others else ""
    return f"{MARKS[worst(gravest)]}{pairs(gravest)}（{SEVERITY_NAMES[gravest[0].severity]}）{more}"


def standing(verdict: Verdict) -> str:
    """A verdict that is no PASS, restated in a line, with its question."""
    sure = [finding for finding in verdict.alerts if not finding.provided]
    if not sure:
        maybe = [title_of(group) for group in merged(verdict.alerts)[:IN_FULL]]
        return "\n".join([MARKS["CLARIFY"] + HEADINGS["CLARIFY"], *maybe, *questions(verdict)])
    action = worst(sure)
    named = in_a_line(sure).removeprefix(MARKS[action])
    return "\n".join([f"{MARKS[action]}仍{HEADINGS[action].partition('，')[0]}：{named}", *questions(verdict)])


def still_exposed(verdict: Verdict, *, urgent: bool) -> str:
    line = ALSO_EXPOSED if urgent else STILL_EXPOSED.format(NOT_AGAIN * (verdict.action == "BLOCK"))
    return "\n".join([f"{line}：{pairs(verdict.alerts[:ACTIONS])}", *questions(verdict)])


def if_the_same(carried: Sequence[Entity], findings: Sequence[Finding]) -> str:
    """What would also hold if the earlier talk was about this patient."""
    who = "、".join(dict.fromkeys(map(in_chart, carried)))
    groups = merged(findings)
    shown = [group for at, group in enumerate(groups) if at < ACTIONS or group[0].severity == "contraindicated"]
    lines = [f"{title_of(group)}：{group[0].mechanism}" for group in shown]
    lines += [f"建议：{groups[0][0].advice}"] if len(groups) == 1 else []
    more = [f"另有 {len(groups) - len(shown)} 条"] if len(groups) > len(shown) else []
    action = worst(findings)
    heading = f"若仍是上一位（{who}）：{MARKS[action]}{HEADINGS[action]}"
    return "\n".join([heading, *lines, *more, f"请回复“{SAME_ONE}”或“{ANOTHER_ONE}”。"])


def candidate(found: Candidate) -> str:
    reasons = [f"{_other_side(finding, found.name)}：{finding.mechanism}" for finding in found.findings[:2]]
    reasons += [f"仅当{value}" for value in found.provided] + [question.text for question in found.questions[:1]]
    why = "；".join(reasons) or ("未查到冲突" if found.name else "")
    return (
        f"{CANDIDATES[found.standing]} {found.name}{found.form}".strip()
        + local(found.route)
        + (f"（{why}）" if why else "")
    )


def _other_side(finding: Finding, name: str) -> str:
    other = next((each for each in finding.subjects if each.text not in name), finding.subjects[1])
    return other.text + ("过敏" if finding.kind == "allergy" and "过敏" not in other.text else "")
