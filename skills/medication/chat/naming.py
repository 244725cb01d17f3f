"""How a finding or an item of the chart is named, in a few words."""

from collections.abc import Iterable

from skills.medication.check.verdict import Finding, Subject
from skills.medication.concepts import LOCAL_ROUTES, REGIMEN_KINDS, ROUTE_NAMES, SEVERITY_NAMES
from skills.medication.facts import Entity

LEFT_OUT = {
    "denied": "已否认",
    "stopped": "已停用",
    "relative": "非本人",
    "hypothetical": "未发生",
    "unlisted": "未收录",
}
Group = list[Finding]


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
        return _named(entity) + local(entity.route)
    if entity.kind == "sex":
        return entity.name
    if entity.name == "age" and text.isdigit():
        return f"{text}岁"
    return text + ("（既往）" if entity.status == "past" else "（未确定）" if entity.uncertain else "")


def local(route: str) -> str:
    return f"［{ROUTE_NAMES[route]}］" if route in LOCAL_ROUTES else ""
