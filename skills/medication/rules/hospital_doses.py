"""The dose limits in the hospital's table. A row changes the cells that it fills, or adds a regimen."""

import math
from collections.abc import Iterable, Iterator

from engine.text.folding import narrow
from skills.medication.concepts import ROUTE_NAMES, Knowledge
from skills.medication.limits import Limit
from skills.medication.orders import Amount
from skills.medication.rules import dose_rows, loader
from skills.medication.rules.dose_table import DoseTable, Line
from skills.medication.rules.loader import BadRow, Row

# The first heading of each column is the one that the export writes.
COLUMNS = {
    "drug": ("药品", "药物"),
    "form": ("剂型",),
    "route": ("给药途径", "途径"),
    "use": ("用途",),
    "stated": ("须写明用途",),
    "who": ("人群",),
    "usual": ("常用单次量", "常用量"),
    "max_single": ("单次上限", "单次最大量"),
    "max_daily": ("每日上限", "每日最大量"),
    "most_often": ("最高频次",),
    "least_often": ("最低频次",),
    "max_days": ("最长天数", "疗程上限"),
    "harm": ("过量危害",),
    "note": ("备注",),
}
_IDENTITY = ("drug", "form", "route", "use", "who")
_WORDS = {"route": ROUTE_NAMES, "stated": {"yes": "是"}, "harm": {"high": "严重", "lethal": "致命"}}
_HARMS = ("", "high", "lethal")


def is_dose(row: Row) -> bool:
    return "drug" in row


def change(builtin: DoseTable, knowledge: Knowledge, row: Row) -> Row | None:
    """The row as it is stored, with only the cells that differ from the built-in row's; None if there are none."""
    cells = {column: _ours(column, row.get(column, "")) for column in COLUMNS}
    cells["drug"] = loader.resolve(knowledge, cells["drug"], ("ingredient", "product"))
    rows = [line.row for line in builtin.lines.get(cells["drug"], ()) if line.table == "doses"]
    alike = [each for each in rows if all(each[column] == cells[column] for column in ("form", "use", "who"))]
    old = next((each for each in alike if each["route"] == cells["route"]), {})
    routes = set(loader.items(cells["route"]))
    if not old and (near := next((each for each in alike if routes & set(loader.items(each["route"]))), None)):
        raise BadRow(f"要改{cells['drug']}的这一行，给药途径请照内置的写：{_theirs('route', near['route'])}")
    changed = {column: cell for column, cell in cells.items() if cell and cell != old.get(column)}
    if old and not changed:
        return None
    dose_rows.parse_limit({**cells, **old, **changed}, "hospital")
    return {"where": row["where"]} | {column: cells[column] for column in _IDENTITY} | changed


def lines(rows: Iterable[Row]) -> list[Line]:
    """What stored rows lay over the dose table."""
    stored = (row for row in rows if is_dose(row))
    return [Line("doses", row["where"], {c: row.get(c, "") for c in COLUMNS}, "hospital") for row in stored]


def sheet(table: DoseTable) -> list[list[str]]:
    regimens = (line for each in table.lines.values() for line in each if line.table == "doses")
    rows = [
        [
            *(_theirs(column, line.row[column]) for column in COLUMNS),
            "本院规则" if line.layer == "hospital" else "模型编写",
        ]
        for line in regimens
    ]
    return [[*(headings[0] for headings in COLUMNS.values()), "来源"], *rows]


def loosened(knowledge: Knowledge, before: list[Line], after: list[Line]) -> Iterator[str]:
    """Each limit that goes or is raised, and each new regimen that an order could fit in place of a stricter one."""
    old, new = (DoseTable(knowledge, overlay=overlay) for overlay in (before, after))
    for drug in dict.fromkeys(line.row["drug"] for line in (*before, *after)):
        was, now = ({e.key: e.row for e in table.lines.get(drug, ()) if e.table == "doses"} for table in (old, new))
        for key, row in (was | now).items():
            title = "剂量：" + "，".join(filter(None, (_theirs(column, row[column]) for column in _IDENTITY)))
            limit = dose_rows.parse_limit(row, "hospital")
            if key not in now:
                yield f"{title}：这一行被删去"
            elif key in was:
                for column in _looser(dose_rows.parse_limit(was[key], "hospital"), limit):
                    cells = (_theirs(column, each[column]) or "不限" for each in (was[key], row))
                    yield f"{title}：{COLUMNS[column][0]} {' → '.join(cells)}"
            elif was and (limit.uses or limit.form or limit.for_children or not limit.who):
                yield f"{title}：新增的用法，符合它的医嘱不再按其他行报警"


def _looser(old: Limit, new: Limit) -> list[str]:
    def top(value: float | None) -> float:
        return math.inf if value is None else value

    raised = {
        "max_single": not _caps(new.max_single, old.max_single),
        "max_daily": not _caps(new.max_daily, old.max_daily),
        "most_often": top(new.most_often) > top(old.most_often) or old.per_cycle > new.per_cycle,
        "least_often": (new.least_often or 0) < (old.least_often or 0),
        "max_days": top(new.max_days) > top(old.max_days),
        "harm": _HARMS.index(new.harm) < _HARMS.index(old.harm),
        "stated": old.stated > new.stated,
    }
    return [column for column, is_raised in raised.items() if is_raised]


def _caps(new: tuple[Amount, ...], old: tuple[Amount, ...]) -> bool:
    return all(any((a.dimension, a.per) == (b.dimension, b.per) and a.base <= b.base for a in new) for b in old)


def _ours(column: str, cell: str) -> str:
    if column in ("drug", "note"):
        return cell
    meanings = {word: name for name, word in _WORDS.get(column, {}).items()}
    cell = "".join(loader.listed(narrow(cell)).split())
    return "|".join(meanings.get(item, item) for item in loader.items(cell))


def _theirs(column: str, cell: str) -> str:
    return "|".join(_WORDS.get(column, {}).get(item, item) for item in cell.split("|"))
