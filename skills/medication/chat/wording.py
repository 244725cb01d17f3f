"""A verdict in Chinese, short enough for a phone. All of this skill's safety wording is here."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from skills.medication.check.verdict import BUILTIN, Action, Finding, Subject, Verdict
from skills.medication.concepts import LOCAL_ROUTES, REGIMEN_KINDS, ROUTE_NAMES, SEVERITY_NAMES
from skills.medication.evidence import grounds
from skills.medication.facts import Entity, Facts
from skills.medication.review.candidates import Candidate

MESSAGE_BYTES = 2000  # WeCom splits a longer one
IN_FULL = 2  # with more findings than this, each gets one line
A_LIST = 5  # drugs
ACTIONS = NOTES = 3
UNREAD = 5

MARKS = {"BLOCK": "⛔ ", "CLARIFY": "❓ ", "WARN": "⚠️ ", "PASS": ""}
HEADINGS = {
    "BLOCK": "存在禁忌，不应这样用",
    "CLARIFY": "还需确认，暂不能下结论",
    "WARN": "有用药风险，需要处理",
    "PASS": "未查到已收录的冲突（不等于安全）",
}
EXPOSED = "⚠️ 这是已经发生的用药，有下列风险：请评估影响，评估之前不要再用"
DOUBTED = "❓ 规则没有报警，但模型提出了疑问，请核实"
IN_AN_EMERGENCY = "急症用药：规则没有报警，这不能代替现场判断"
URGENT = "🚨 可能是急症：先评估生命体征，立即联系急诊或抢救团队，不要等我的回答。"
OVERDOSE = "🚨 可能是过量或中毒：按急症处理，立即联系急诊。没有症状也不能放心。"
STILL_URGENT = "🚨 按急症处理"
STILL_EXPOSED = "⚠️ 已经用过，评估之前不要再用"
NO_CHART = "我这里没有那位病人的记录（对话 30 分钟后清空）。请再发一次病史、过敏史和在用的药。"
ANOTHER = "已换为新病人，上一位的信息不再使用。"
CLEARED = "好，已清空上一位患者的信息。请发用药和病史。"
NOBODY = "现在没有在讨论的病人。发来病史和用药即可开始。"
SAME_ONE, ANOTHER_ONE = "同一位", "另一位"
MORE = "回复“详细”看全部原因和建议。"
UNREVIEWED = "内置规则由模型编写，未经药师审核。"
CHECKED = "已核对："
LEFT_OUT = {
    "denied": "已否认",
    "stopped": "已停用",
    "relative": "非本人",
    "hypothetical": "未发生",
    "unlisted": "未收录",
}
CANDIDATES = {"usable": "○ 可选", "caution": "⚠️ 慎用", "excluded": "⛔ 排除", "unknown": "❓ 不认识，未核对"}

Group = list[Finding]


@dataclass(frozen=True)
class Framing:
    """How a verdict stands in its conversation. The default suits a check that stands alone."""

    asked: Collection[str] = ()  # the drugs that the heading is about, as typed; none means all
    fresh: Collection[str] = ()  # the words of this message, whose findings also count as asked about
    shown: Collection[str] = ()  # the keys of findings that the person has seen
    changes: Sequence[str] = ()  # lines on what this message did to the chart
    instead_of_pass: str = ""  # a heading for when PASS would mislead
    exposed: bool = False  # the drug has been taken already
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
    heading = _heading(verdict, asked, framing)
    if len(merged(asked)) > IN_FULL:  # a follow-up on a long list says only what has changed
        seen = [finding for finding in verdict.alerts if finding.key in framing.shown]
        asked = [finding for finding in asked if finding.key not in framing.shown]
    new = [finding for finding in (*asked, *unseen) if finding.key not in framing.shown]
    listed = _Listing(verdict, framing, in_full=in_full, lesser=lesser)
    paragraphs = [
        [OVERDOSE if verdict.urgent == "overdose" else URGENT] if verdict.urgent else [],
        [heading, *framing.changes],
        [] if in_full else _actions(merged(new)),
        *listed.paragraphs(asked),
        [f"{MARKS[_worst(unseen)]}另外，现有用药{HEADINGS[_worst(unseen)].partition('，')[0]}："] if unseen else [],
        *listed.paragraphs(unseen),
        [f"仍未解决：{in_a_line(seen)}"] if seen else [],
        [*questions(verdict), *(f"注意：{precaution}" for precaution in verdict.precautions)],
        [] if framing.brief else _notes(verdict, framing),
        [*_footer(verdict, in_full=in_full, workings=not framing.shown or bool(new)), *([] if in_full else [MORE])],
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
        advice = f"{'如仍需治疗原来的病' if self.framing.exposed else '建议'}：{first.advice}"
        return [title, f"原因：{first.mechanism}", advice, *_sources(group)]

    def _by_order(self, findings: list[Finding]) -> Iterator[str]:
        """A line for each finding, worst first; or for a long list, in the order of its lines."""
        drugs = self.verdict.facts.drugs
        place = {drug.text: at for at, drug in enumerate(drugs)} if len(drugs) >= A_LIST else {}
        for group in sorted(merged(findings), key=lambda group: place.get(group[0].subjects[0].text, 0)):
            yield f"{title_of(group, exposed=self.framing.exposed)}：{group[0].mechanism}"


def _heading(verdict: Verdict, asked: list[Finding], framing: Framing) -> str:
    action = Verdict(verdict.facts, asked, verdict.questions).action
    if framing.exposed and asked:
        return EXPOSED
    if action == "PASS" and framing.instead_of_pass:
        return framing.instead_of_pass
    is_one_of_several = 0 < len(framing.asked) < len(verdict.facts.drugs)
    only_theirs = all(finding.names(framing.asked) for finding in asked)
    about = f"{'、'.join(framing.asked)}：" if is_one_of_several and only_theirs else ""
    return f"{MARKS[action]}{about}{HEADINGS[action]}"


def _worst(findings: list[Finding]) -> Action:
    return "BLOCK" if any(finding.forbids for finding in findings) else "WARN"


def _actions(groups: list[Group]) -> list[str]:
    lines: dict[str, None] = {}
    for group in groups:
        lines[f"{_drugs_of(group)}：{group[0].advice}"] = None
        if len(lines) == ACTIONS:
            break
    return [f"{number}. {line}" for number, line in enumerate(lines, 1)]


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


def merged(findings: Iterable[Finding]) -> list[Group]:
    """Findings with the same words, together."""
    groups: dict[object, Group] = {}
    for finding in findings:
        groups.setdefault((finding.severity, finding.mechanism, finding.advice, finding.provided), []).append(finding)
    return list(groups.values())


def title_of(group: Group, *, exposed: bool = False) -> str:
    first = group[0]
    grade = "已暴露" if exposed and first.forbids else SEVERITY_NAMES[first.severity]
    return f"【{grade}】{pairs(group)}" + (f"（{first.provided}）" if first.provided else "")


def _sources(group: Group) -> list[str]:
    origin, *agreeing = dict.fromkeys(source for finding in group for source in finding.sources)
    support = f"，与 {'、'.join(agreeing)} 大体一致" if agreeing else ""
    if origin == BUILTIN and not (support or group[0].quotes):
        support = "，暂无外部资料佐证"
    return [f"来源：{origin}{support}", *grounds.evidence_lines(group)]


def pairs(findings: Iterable[Finding]) -> str:
    partners: dict[str, dict[str, None]] = {}
    for finding in findings:
        a, b = finding.subjects
        unsaid = finding.kind == "allergy" and not any(word in b.text for word in ("过敏", "過敏", "皮试", "哮喘"))
        other = b.text + "过敏" if unsaid else b.text
        if finding.kind in ("drug_drug", "duplicate", "herbal"):
            other = _named(b)
        joint = " " if b.name in REGIMEN_KINDS.values() else " + "
        partners.setdefault(_named(a) + joint, {})[other] = None
    return "；".join(a + "、".join(others) for a, others in partners.items())


def _named(subject: Subject | Entity) -> str:
    text = " ".join(subject.text.split())
    return text if subject.name in text or text in subject.name else f"{text}（{subject.name}）"


def questions(verdict: Verdict) -> list[str]:
    return [f"请问：{question.text}" for question in verdict.questions]


def in_a_line(findings: Sequence[Finding]) -> str:
    """The gravest of them by name, and how many more there are."""
    gravest = [finding for finding in findings if finding.severity == findings[0].severity][:4]
    more = f"，另有 {len(findings) - len(gravest)} 条" if findings[len(gravest) :] else ""
    return f"{MARKS[_worst(gravest)]}{pairs(gravest)}（{SEVERITY_NAMES[gravest[0].severity]}）{more}"


def standing(verdict: Verdict) -> str:
    """A verdict that is no PASS, restated in a line, with its question."""
    sure = [finding for finding in verdict.alerts if not finding.provided]
    if not sure:
        return "\n".join([MARKS["CLARIFY"] + HEADINGS["CLARIFY"], *questions(verdict)])
    action = _worst(sure)
    named = in_a_line(sure).removeprefix(MARKS[action])
    return "\n".join([f"{MARKS[action]}仍{HEADINGS[action].partition('，')[0]}：{named}", *questions(verdict)])


def if_the_same(carried: Sequence[Entity], findings: Sequence[Finding]) -> str:
    """What would also hold if the earlier talk was about this patient."""
    who = "、".join(dict.fromkeys(map(in_chart, carried)))
    groups = merged(findings)
    shown = [group for at, group in enumerate(groups) if at < ACTIONS or group[0].severity == "contraindicated"]
    lines = [f"{title_of(group)}：{group[0].mechanism}" for group in shown]
    more = [f"另有 {len(groups) - len(shown)} 条"] if len(groups) > len(shown) else []
    action = _worst(list(findings))
    heading = f"若仍是上一位（{who}）：{MARKS[action]}{HEADINGS[action]}"
    return "\n".join([heading, *lines, *more, f"请回复“{SAME_ONE}”或“{ANOTHER_ONE}”。"])


def noted(facts: Facts) -> str:
    """The reply to facts that came without a drug."""
    return f"已记下：{'、'.join(dict.fromkeys(map(in_chart, facts.entities)))}。要核对什么药？"


def chart(facts: Facts, suggested: Facts, bed: int | None) -> str:
    sections: dict[str, list[str]] = {"情况": [], "过敏": [], "在用": [], "拟用": [], "未计入": []}
    for entity in facts.entities:
        if entity.status not in ("present", "past", "allergy"):
            sections["未计入"].append(in_chart(entity))
        elif entity.status == "allergy":
            sections["过敏"].append(entity.text)
        elif entity.kind == "drug":
            sections["拟用" if entity.asked_about else "在用"].append(in_chart(entity, with_order=True))
        else:
            sections["情况"].append(in_chart(entity))
    sections["没认出"] = [name.text for name in facts.unknown]
    sections["模型读出"] = [in_chart(entity) for entity in suggested.entities]
    lines = [f"{heading}：{'；'.join(dict.fromkeys(items))}" for heading, items in sections.items() if items]
    title = "当前病人" + ("" if bed is None else f"（{bed}床）")
    return "\n".join([title, *lines, "有误请直接说新的值，或发“删除 名称”；换人请发“换个病人”。"])


def candidate(found: Candidate) -> str:
    reasons = [f"{_other_side(finding, found.name)}：{finding.mechanism}" for finding in found.findings[:2]]
    reasons += [f"仅当{value}" for value in found.provided] + [question.text for question in found.questions[:1]]
    why = "；".join(reasons) or ("未查到冲突" if found.name else "")
    return (
        f"{CANDIDATES[found.standing]} {found.name}{found.form}".strip()
        + _local(found.route)
        + (f"（{why}）" if why else "")
    )


def _other_side(finding: Finding, name: str) -> str:
    other = next((each for each in finding.subjects if each.text not in name), finding.subjects[1])
    return other.text + ("过敏" if finding.kind == "allergy" and "过敏" not in other.text else "")


def _footer(verdict: Verdict, *, in_full: bool, workings: bool) -> Iterator[str]:
    entities = [e for e in verdict.facts.entities if not (e.kind == "sex" and e.text == "她")]
    counts = [e for e in entities if e.status in ("present", "past", "allergy")]
    if checked := [in_chart(entity) for entity in counts if not _guessed(entity) and not _by_model(entity)]:
        yield CHECKED + "、".join(dict.fromkeys(checked))
    if added := [in_chart(entity) for entity in counts if _by_model(entity)]:
        yield f"模型读出，请确认：{'、'.join(dict.fromkeys(added))}"
    counted = {finding.subjects[1].name for finding in verdict.findings}  # a family history may be
    left = (e for e in entities if e not in counts and not (e.status == "relative" and e.name in counted))
    if left_out := [in_chart(entity) for entity in left]:
        yield f"未计入：{'、'.join(dict.fromkeys(left_out))}"
    if unread := verdict.facts.unread:
        yield f"没读懂，未核对：{'、'.join(unread[:UNREAD])}" + (f"等{len(unread)}处" if unread[UNREAD:] else "")
    if carried := list(dict.fromkeys(in_chart(entity) for entity in entities if entity.carried)):
        yield f"{'、'.join(carried[:4])}{'等' if carried[4:] else ''}沿用上文，不是同一位请说“换个病人”"
    yield from (f"计算：{each.working}" for each in verdict.derived if workings)
    yield from _doses(verdict, in_full=in_full)
    if verdict.without_rules:
        yield f"{'、'.join(verdict.without_rules)}：认得药名，但没有收录它的规则"
    if grounds.unreviewed(verdict.findings):
        yield UNREVIEWED


def _doses(verdict: Verdict, *, in_full: bool) -> Iterator[str]:
    checked = [f"{each.drug}（{each.note}）" if each.note else each.drug for each in verdict.orders if each.checked]
    if checked:
        yield "剂量已核对：" + ("、".join(dict.fromkeys(checked)) if in_full else f"{len(checked)} 项")
    unchecked: dict[str, dict[str, None]] = {}
    for order in verdict.orders:
        if not order.checked:
            unchecked.setdefault(order.note, {})[order.drug] = None
    if unchecked:
        yield "剂量未核对：" + "；".join(f"{'、'.join(drugs)}（{why}）" for why, drugs in unchecked.items())


def _guessed(entity: Entity) -> bool:
    return entity.uncertain and (entity.kind == "drug" or entity.aside)


def _by_model(entity: Entity) -> bool:
    return entity.risk_only and not entity.carried


def in_chart(entity: Entity, *, with_order: bool = False) -> str:
    """An item of the chart in a few words."""
    text = " ".join(entity.text.split())
    if entity.status == "allergy":
        return f"{text}过敏"
    if entity.status not in ("present", "past"):
        return f"{entity.name if entity.kind == 'condition' else text}（{LEFT_OUT.get(entity.status, '未用')}）"
    if entity.kind == "drug":
        if with_order and entity.regimen and entity.regimen.understood:
            return entity.order[: entity.regimen.understood[-1][1]]
        return _named(entity) + _local(entity.route)
    if entity.kind == "sex":
        return entity.name
    return text + ("（既往）" if entity.status == "past" else "（未确定）" if entity.uncertain else "")


def _local(route: str) -> str:
    return f"［{ROUTE_NAMES[route]}］" if route in LOCAL_ROUTES else ""


def facts_in(quote: str) -> str:
    """What a reply of ours said about its patient, without its advice; "" if the quote is no verdict of ours."""
    checked = [line.removeprefix(CHECKED) for line in quote.splitlines() if line.startswith(CHECKED)]
    return "\n".join(checked)
