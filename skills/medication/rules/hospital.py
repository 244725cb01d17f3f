"""The hospital's own table, which holds names, rules, reviews and dose limits. A row changes only what it names."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from engine.errors import UserError
from engine.files import tables
from engine.text.folding import key
from skills.medication.concepts import (
    CONDITION_KINDS,
    DRUG_KINDS,
    KIND_NAMES,
    ROUTE_NAMES,
    SEVERITY_NAMES,
    Concept,
    Knowledge,
    Meaning,
    Rule,
)
from skills.medication.rules import hospital_doses, loader
from skills.medication.rules.dose_table import DoseTable, Line
from skills.medication.rules.loader import BadRow, Row

MAX_ROWS = 100_000
# The first heading of each column is the one that the export writes.
RULE_COLUMNS = {
    "id": ("编号", "规则编号"),
    "kind": ("类型", "规则类型"),
    "a": ("药品", "药品A", "药物", "药物A", "药品1"),
    "b": ("冲突对象", "药品B", "药物B", "药品2", "对象"),
    "severity": ("级别", "等级", "严重程度", "严重度"),
    "when": ("限定", "限定条件"),
    "mechanism": ("机制", "原因"),
    "advice": ("建议", "处理建议", "处理"),
    "reviewer": ("审核人", "审核药师"),
}
NAME_COLUMNS = {"name": ("名称", "商品名", "院内名称"), "means": ("对应成分", "通用名", "成分")}

_SILENCED = "off"
_GRADES = {name: severity for severity, name in SEVERITY_NAMES.items()}
_GRADES |= {"禁用": "contraindicated", "避免": "major", "慎用": "moderate", "中度": "moderate", "轻微": "minor"}
_GRADES |= dict.fromkeys(("关闭", "屏蔽"), _SILENCED)
_NO_REVIEWER = ("否", "无", "未", "未审", "未审核", "待审", "待审核", "不通过", "未通过", "-", "/")
_KINDS = {name: kind for kind, name in KIND_NAMES.items()}
_KIND_BY_OBJECT = {"population": "population", "food": "food", "allergen": "allergy"}

log = logging.getLogger(__name__)


class _Lapsed(BadRow):
    """Refused in an import. In an installed table, which an earlier version accepted, the row is passed over."""


def read(source: Path) -> list[dict[str, str]]:
    """The rows of a file, or of a folder's files."""
    files = [source]
    if source.is_dir():
        files = sorted(path for path in source.iterdir() if path.is_file() and not path.name.startswith((".", "~$")))
    rows = [{"where": record.where, **record.cells} for path in files for record in _records(path)]
    if len(rows) > MAX_ROWS:
        raise UserError(f"{source.name}: 超过 {MAX_ROWS} 行")
    if not rows:
        raise UserError(f"{source.name}: 表里没有规则或名称")
    return rows


def apply(knowledge: Knowledge, data: bytes | None) -> list[Line]:
    """Applies an installed table's names and rules, and returns what it lays over the dose table."""
    rows = json.loads(data or b"[]")
    apply_rows(knowledge, [row for row in rows if not hospital_doses.is_dose(row)], installed=True)
    return hospital_doses.lines(rows)


def apply_rows(knowledge: Knowledge, rows: list[dict[str, str]], *, installed: bool = False) -> list[Row]:
    """Returns the rows that change something, as they are stored. Names go first, since rules may use them."""
    rules = {rule.id: rule for rule in knowledge.rules}
    changes, seen, doses = [], set(), DoseTable(knowledge)
    for number, row in enumerate(sorted(rows, key=lambda row: "means" not in row), 1):
        try:
            if row.get("id", "").lower() in seen:
                raise BadRow(f"编号 {row['id']} 出现了两次")
            seen.add(row.get("id", "").lower() or f"#{number}")
            if "means" in row:
                changes.append(_add_name(knowledge, row, installed))
            elif hospital_doses.is_dose(row):
                changes.append(hospital_doses.change(doses, knowledge, row))
            else:
                changes.append(_change_rule(knowledge, rules, row, number))
        except BadRow as problem:
            if not (installed and isinstance(problem, _Lapsed)):
                raise UserError(f"{row['where']}: {problem}") from problem
            log.warning("本院规则表有一行没有生效：%s: %s", row["where"], problem)
    knowledge.rules = list(rules.values())
    return list(filter(None, changes))


def summary(changes: list[Row]) -> str:
    names = sum("means" in row for row in changes)
    doses = sum(map(hospital_doses.is_dose, changes))
    return f"{len(changes) - names - doses} 条规则，{names} 个名称" + (f"，{doses} 条剂量" if doses else "")


def workbook(knowledge: Knowledge, table: bytes | None) -> bytes:
    """The built-in rules and the hospital's table, for a pharmacy to review. Edited, it can be added back."""
    own: list[dict[str, str]] = json.loads(table) if table else []
    rules = {rule.id: cells_of(rule) | {"source": _support(knowledge, rule)} for rule in knowledge.rules}
    for row in own:
        if "means" not in row and not hospital_doses.is_dose(row):
            identity = row.get("id", "").lower() or row["where"]
            cells = _edited(rules.get(identity), row)
            builtin = rules.get(identity, {})
            only_reviewed = all(cells[column] == builtin.get(column) for column in cells.keys() - {"reviewer"})
            rules[identity] = cells | {"source": builtin["source"] if only_reviewed else "本院规则"}
    rule_rows = [[rule.get(column, "") for column in (*RULE_COLUMNS, "source")] for rule in rules.values()]
    name_rows = [[row["name"], row["means"]] for row in own if "means" in row]
    spellings: dict[str, list[str]] = {}
    for spelling, meanings in knowledge.names.items():
        for meaning in meanings:
            spellings.setdefault(meaning.concept, []).append(spelling)
    concepts = [
        [each.name, each.kind, "|".join(each.parents), "|".join(each.ingredients), "|".join(spellings[each.name][1:])]
        for each in knowledge.concepts.values()
    ]
    return tables.write_workbook(
        {
            "规则": [[*(headings[0] for headings in RULE_COLUMNS.values()), "来源与佐证"], *rule_rows],
            "剂量": hospital_doses.sheet(DoseTable(knowledge, overlay=hospital_doses.lines(own))),
            "本院名称": [[headings[0] for headings in NAME_COLUMNS.values()], *name_rows],
            "词表（仅供查阅）": [["词条", "种类", "所属", "所含", "其他写法"], *concepts],
        }
    )


def _support(knowledge: Knowledge, rule: Rule) -> str:
    return "、".join(["模型编写", *knowledge.support.get(rule.id, ())])


def cells_of(rule: Rule) -> dict[str, str]:
    routes = [f"{name}:{route}" for name, side in (("a", rule.a), ("b", rule.b)) for route in sorted(side.routes)]
    when = [*sorted(rule.when), *routes, *([f"washout={rule.washout_days}"] if rule.washout_days else [])]
    when += [f"unless={name}" for name in sorted(rule.unless)]
    cells = rule.id, KIND_NAMES[rule.kind], rule.a.text, rule.b.text, SEVERITY_NAMES[rule.severity], "|".join(when)
    return dict(zip(RULE_COLUMNS, (*cells, rule.mechanism, rule.advice, rule.reviewer), strict=True))


def _records(path: Path) -> Iterator[tables.Record]:
    """A file holds rules, names and doses, each on sheets of their own."""
    kinds = (NAME_COLUMNS, [*NAME_COLUMNS]), (RULE_COLUMNS, ["severity"]), (hospital_doses.COLUMNS, ["drug", "route"])
    found, complaint = False, None
    for columns, required in kinds:
        try:
            yield from tables.read_records(path, columns, required)
            found = True
        except UserError as error:
            if "表头缺少" not in str(error):
                raise
            complaint = error
    if not found:
        headings = "“药品、冲突对象、级别、机制、建议”，或“名称、对应成分”，或“药品、给药途径、每日上限”"
        raise UserError(f"{path.name}: 表头应有{headings}") from complaint


def _add_name(knowledge: Knowledge, row: Row, installed: bool) -> Row | None:
    name, spelling = row.get("name", ""), key(row.get("name", ""))
    meant = [
        loader.resolve(knowledge, each, DRUG_KINDS + CONDITION_KINDS)
        for each in loader.items(loader.listed(row["means"]))
    ]
    if len(spelling) < 2 or not meant:
        raise BadRow("名称至少两个字，并要写出对应成分")
    concepts = [knowledge.concepts[each] for each in meant]
    known = [meaning.concept for meaning in knowledge.names.get(spelling, [])]
    if len(known) == 1:
        ours = knowledge.concepts[known[0]]
        if set(meant) in ({ours.name}, set(ours.ingredients)):
            return None
        if not installed:
            raise BadRow(f"“{name}”已经是{ours.name}的名字")
        # The rule base has learnt the name since. What either says of it holds.
        concepts += [ours, *(knowledge.concepts[parent] for parent in ours.parents)]
    if (len(concepts) == 1 and concepts[0].kind != "class") or (len(meant) == 1 and not concepts[0].is_drug):
        knowledge.names[spelling] = [Meaning(meant[0])]
        return row
    if not all(concept.is_drug for concept in concepts):
        raise BadRow("多个对应成分都应是药品")
    ingredients = [name for c in concepts if c.kind != "class" for name in c.ingredients or [c.name]]
    classes = [c.name for c in concepts if c.kind == "class"]
    knowledge.concepts[name] = Concept(name, "product", classes, list(dict.fromkeys(ingredients)))
    knowledge.names[spelling] = [Meaning(name)]
    return row


def _edited(builtin: Row | None, row: Row) -> dict[str, str]:
    """A rule's cells under a row. A blank cell keeps what the rule says.

    A stored row has in `was` the built-in rule as it was at the import. Cells that were left alone follow an upgrade,
    and a review lapses when the rule is no longer the one that was reviewed.
    """
    was = json.loads(row.get("was", "{}"))
    changed = {column: row[column] for column in RULE_COLUMNS if row.get(column, "") not in ("", was.get(column))}
    cells = {column: (builtin or was).get(column, "") for column in RULE_COLUMNS} | changed
    if cells["reviewer"] in _NO_REVIEWER or (was and cells != was | changed):
        cells["reviewer"] = ""
    return cells


def _change_rule(knowledge: Knowledge, rules: dict[str, Rule], row: Row, number: int) -> Row | None:
    existing = rules.get(row.get("id", "").lower())
    old = cells_of(existing) if existing else {}
    cells = _edited(old, row)
    cells["id"] = existing.id if existing else cells["id"]
    if cells == old:
        return None
    edited = cells | {"reviewer": ""} != old
    if not (cells["a"] and cells["b"]):
        raise _Lapsed(f"没有编号为 {cells['id']} 的规则" if cells["id"] else "缺少药品或冲突对象")
    severity = _severity(cells["severity"])
    cells |= {column: loader.listed(cells[column]) for column in ("a", "b", "when")}
    cells["id"] = cells["id"] or f"hospital-{number}"
    cells["severity"] = "ok" if severity == _SILENCED else severity
    cells["kind"] = _KINDS.get(cells["kind"], cells["kind"].lower()) or _kind_of(knowledge, cells["b"])
    # A row with no number speaks for a pair, and one with a built-in rule's number only for that rule.
    rule = loader.parse_rule(knowledge, cells, "builtin" if existing or "was" in row else "hospital")
    closed = severity == _SILENCED or (severity == "ok" and existing is not None and existing.severity != "ok")
    when = rule.when - {"ask"} if rule.severity == "ok" else rule.when
    rules[rule.id] = replace(rule, when=when, edited=edited, closed=closed, reviewer=cells["reviewer"])
    return {**row, "was": json.dumps(old)} if existing else row


def _severity(cell: str) -> str:
    if cell == "停用":
        raise _Lapsed("级别“停用”有歧义：这种药不能用请写“禁忌”，不要这条规则请写“关闭”")
    severity = _GRADES.get(cell, cell.lower())
    if severity not in (*SEVERITY_NAMES, _SILENCED):
        raise BadRow(f"级别“{cell}”应是 {'、'.join(SEVERITY_NAMES.values())} 或 关闭")
    return severity


def _kind_of(knowledge: Knowledge, cell: str) -> str:
    first = loader.items(cell)[0]
    if first in ROUTE_NAMES.values():
        return "route"
    if loader.COMPARISON.search(first):
        return "population" if loader.parse_range(first).measure in ("age", "gestation") else "drug_condition"
    concept = knowledge.concepts[loader.resolve(knowledge, first, DRUG_KINDS + CONDITION_KINDS)]
    return "drug_drug" if concept.is_drug else _KIND_BY_OBJECT.get(concept.kind, "drug_condition")
