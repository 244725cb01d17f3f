"""A verdict in Chinese, short enough for a phone."""

import re
from collections.abc import Iterable, Iterator

from skills.medication.check.dosing import NO_DOSE
from skills.medication.check.matching import route_fits
from skills.medication.check.verdict import BUILTIN, Finding, Subject, Verdict
from skills.medication.concepts import LOCAL_ROUTES, REGIMEN_KINDS, ROUTE_NAMES, SEVERITY_NAMES, Rule, Side
from skills.medication.evidence import grounds
from skills.medication.facts import Entity, Facts
from skills.medication.rules.graph import ConflictGraph

WRITE_THE_DOSE = "写上每次用量和频次，可以核对剂量。"
PROFILE_ITEMS = 10
ALERTS_IN_FULL = 5
ALERTS_IN_SHORT = 40
NOTES = 3

_HEADLINES = {
    "BLOCK": "⛔ 存在禁忌，不应这样用",
    "CLARIFY": "❓ 还需确认，暂不能下结论",
    "WARN": "⚠️ 有用药风险，需要处理",
    "PASS": "未查到已收录的冲突（不等于安全）",
}
_ASKS_A_DOSE = re.compile(
    "剂量|[用药]量|用法|最大量|[吃用服打给]多[少大]|几[片粒次支袋]|多少(?:mg|毫克|片|粒|量)|怎么[吃用服]|加量|减量"
)
_SAYS_ALLERGY = re.compile("过敏|過敏|皮试|哮喘")
_OUR_FACTS = re.compile("^已核对：(.*)", re.MULTILINE)
_LEFT_OUT = {
    "denied": "已否认",
    "stopped": "已停用",
    "relative": "非本人",
    "hypothetical": "未发生",
    "unlisted": "未收录",
}


def render(verdict: Verdict, *, brief: bool = False) -> str:
    """`brief` leaves out minor notes and nothing else."""
    lines = [_HEADLINES[verdict.action]]
    groups = _merged(verdict.alerts)
    for number, group in enumerate(groups[:ALERTS_IN_FULL], 1):
        lines += ["", f"{number}. {_title(group)}" if len(groups) > 1 else _title(group), *_reasons(group)]
    if rest := groups[ALERTS_IN_FULL:]:
        lines += ["", *_in_short(rest)]
    if verdict.questions:
        lines += ["", *_questions(verdict)]
    if verdict.precautions:
        lines += ["", *(f"注意：{precaution}" for precaution in verdict.precautions)]
    notes = [finding for finding in verdict.findings if finding.severity == "minor"]
    if notes and not brief:
        lines += ["", *(f"提示：{_pairs(group)}，{group[0].advice}" for group in _merged(notes)[:NOTES])]
        if more := len(_merged(notes)[NOTES:]):
            lines.append(f"另有{more}条轻微提示")
    if footer := list(_footer(verdict)):
        lines += ["", *footer]
    return "\n".join(lines)


def answer(graph: ConflictGraph, verdict: Verdict, asked: str = "", *, brief: bool = False) -> str:
    """The reply to a message: the verdict or, for a drug that was asked about alone, what to watch for."""
    drugs = verdict.facts.drugs
    alone = len(verdict.facts.entities) == len(drugs) == 1 and not verdict.facts.unknown
    if alone and not verdict.findings and (summary := profile(graph, drugs[0])):
        lines = [summary, "", *_questions(verdict), *_footer(verdict), "发来其他用药和病史，可以逐项核对。"]
    else:
        lines = [render(verdict, brief=brief)]
    no_dose = all(order.note == NO_DOSE for order in verdict.orders)
    return "\n".join([*lines, WRITE_THE_DOSE] if no_dose and _ASKS_A_DOSE.search(asked) else lines)


def noted(facts: Facts) -> str:
    """The reply to facts that came without a drug."""
    names = (_left_out(entity) if entity.status in _LEFT_OUT else _checked(entity) for entity in facts.entities)
    return f"已记下：{'、'.join(dict.fromkeys(names))}。要核对什么药？"


def facts_in(quote: str) -> str:
    """What a quoted message says about a patient. Of our own reply that is what it checked, not what it advised."""
    return "\n".join(_OUR_FACTS.findall(quote)) or quote


def profile(graph: ConflictGraph, drug: Entity) -> str:
    """The main contraindications and interactions of a drug that was asked about alone."""
    route = drug.route or graph.knowledge.concepts[drug.name].route
    sections: dict[str, list[str]] = {"禁用于": [], "禁止合用": [], "避免或慎用于": [], "避免合用": []}
    for rule, side in graph.rules_about(drug.name).items():
        own, other = (rule.a, rule.b) if side == "a" else (rule.b, rule.a)
        if rule.severity in ("contraindicated", "major") and route_fits(rule, own, route):
            if rule.kind == "duplicate" or (rule.kind == "allergy" and side == "b"):
                continue
            together = rule.kind in ("drug_drug", "food", "herbal")
            heading = list(sections)[together + 2 * (rule.severity == "major")]
            sections[heading] += _names(rule, other)
    lines, said = [], set()
    for heading, names in sections.items():
        if names := [name for name in dict.fromkeys(names) if name not in said]:
            lines.append(f"{heading}：{'、'.join(names[:PROFILE_ITEMS])}{'等' if names[PROFILE_ITEMS:] else ''}")
            said.update(names)
    return "\n".join([f"{drug.name}的主要禁忌和相互作用（{BUILTIN}，未经药师审核）", *lines]) if lines else ""


def _names(rule: Rule, side: Side) -> list[str]:
    suffix = {"allergy": "过敏", "route": "给药"}.get(rule.kind, "")
    return [*(name + suffix for name in side.names), *map(str, side.ranges)]


def _merged(findings: Iterable[Finding]) -> list[list[Finding]]:
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.severity, finding.mechanism, finding.advice, finding.provided), []).append(finding)
    return list(groups.values())


def _in_short(groups: list[list[Finding]]) -> Iterator[str]:
    """A line each. However many there are, no contraindication is left out."""
    shown = [g for at, g in enumerate(groups) if at < ALERTS_IN_SHORT or g[0].severity == "contraindicated"]
    for number, group in enumerate(shown, ALERTS_IN_FULL + 1):
        yield f"{number}. {_title(group)}：{group[0].mechanism}。{group[0].advice}"
    if more := len(groups) - len(shown):
        yield f"另有{more}条风险没有列出，请分批核对"


def _title(group: list[Finding]) -> str:
    first = group[0]
    return f"【{SEVERITY_NAMES[first.severity]}】{_pairs(group)}" + (f"（{first.provided}）" if first.provided else "")


def _reasons(group: list[Finding]) -> Iterator[str]:
    first = group[0]
    yield f"原因：{first.mechanism}"
    yield f"建议：{first.advice}"
    origin, *agreeing = dict.fromkeys(source for finding in group for source in finding.sources)
    if agreeing:
        yield f"来源：{origin}，与 {'、'.join(agreeing)} 大体一致"
    else:
        yield f"来源：{origin}" + ("，暂无外部资料佐证" if origin == BUILTIN and not first.quotes else "")
    yield from grounds.evidence_lines(group)


def _pairs(group: list[Finding]) -> str:
    partners: dict[str, dict[str, None]] = {}
    for finding in group:
        a, b = finding.subjects
        other = b.text + "过敏" if finding.kind == "allergy" and not _SAYS_ALLERGY.search(b.text) else b.text
        if finding.kind in ("drug_drug", "duplicate", "herbal"):
            other = _named(b)
        partners.setdefault(_named(a), {})[other] = None
    joint = " " if group[0].subjects[1].name in REGIMEN_KINDS.values() else " + "
    return "；".join(f"{a}{joint}{'、'.join(others)}" for a, others in partners.items())


def _named(subject: Subject | Entity) -> str:
    return (
        subject.text
        if subject.name in subject.text or subject.text in subject.name
        else f"{subject.text}（{subject.name}）"
    )


def _questions(verdict: Verdict) -> list[str]:
    return [f"请问：{question.text}" for question in verdict.questions]


def _footer(verdict: Verdict) -> Iterator[str]:
    entities = verdict.facts.entities
    if checked := [_checked(entity) for entity in entities if entity.status not in _LEFT_OUT and not _guessed(entity)]:
        yield f"已核对：{'、'.join(dict.fromkeys(checked))}"
    yield from _doses(verdict)
    counted = {finding.subjects[1].name for finding in verdict.findings}  # a family history may be
    left = (e for e in entities if e.status in _LEFT_OUT and not (e.status == "relative" and e.name in counted))
    if left_out := [_left_out(entity) for entity in left]:
        yield f"未计入：{'、'.join(dict.fromkeys(left_out))}"
    if carried := [_left_out(e) if e.status in _LEFT_OUT else _checked(e) for e in entities if e.carried]:
        yield f"{'、'.join(dict.fromkeys(carried))}沿用上文，不是同一位请说“换个病人”"
    if verdict.without_rules:
        yield f"{'、'.join(verdict.without_rules)}：认得药名，但没有收录它的规则"
    if grounds.unreviewed(verdict.findings):
        yield "内置规则由模型编写，未经药师审核。"


def _doses(verdict: Verdict) -> Iterator[str]:
    yield from (f"计算：{each.working}" for each in verdict.derived)
    if checked := [
        f"{each.drug}（{each.note}）" if each.note else each.drug for each in verdict.orders if each.checked
    ]:
        yield f"剂量已核对：{'、'.join(dict.fromkeys(checked))}"
    unchecked: dict[str, dict[str, None]] = {}
    for order in verdict.orders:
        if not order.checked:
            unchecked.setdefault(order.note, {})[order.drug] = None
    if unchecked:
        yield "剂量未核对：" + "；".join(f"{'、'.join(drugs)}（{why}）" for why, drugs in unchecked.items())


def _guessed(entity: Entity) -> bool:
    return entity.uncertain and (entity.kind == "drug" or entity.aside)


def _checked(entity: Entity) -> str:
    if entity.status == "allergy":
        return f"{entity.text}过敏"
    if entity.kind == "drug":
        return _named(entity) + (f"［{ROUTE_NAMES[entity.route]}］" if entity.route in LOCAL_ROUTES else "")
    return entity.text + ("（既往）" if entity.status == "past" else "（未确定）" if entity.uncertain else "")


def _left_out(entity: Entity) -> str:
    return f"{entity.name if entity.kind == 'condition' else entity.text}（{_LEFT_OUT[entity.status]}）"
