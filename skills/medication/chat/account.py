"""The account of a chart: what is in it, what was checked, and what was not."""

from collections.abc import Iterator

from skills.medication.chat.naming import in_chart
from skills.medication.check.verdict import Verdict
from skills.medication.concepts import REGIMEN_KINDS
from skills.medication.evidence import grounds
from skills.medication.facts import Entity, Facts

UNREAD = 5
UNREVIEWED = "内置规则由模型编写，未经药师审核。"
CHECKED = "已核对："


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


def footer(verdict: Verdict, *, in_full: bool, workings: bool) -> Iterator[str]:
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
    faulted = {finding.subjects[0].text for finding in verdict.alerts if finding.kind in REGIMEN_KINDS}
    passed = (order for order in verdict.orders if order.checked and order.drug not in faulted)
    checked = [f"{each.drug}（{each.note}）" if each.note else each.drug for each in passed]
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


def facts_in(quote: str) -> str:
    """What a reply of ours said about its patient, without its advice; "" if the quote is no verdict of ours."""
    checked = [line.removeprefix(CHECKED) for line in quote.splitlines() if line.startswith(CHECKED)]
    return "\n".join(checked)
