"""Finds a table's columns by their headings, and gathers the cells of each of its records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from engine.files.ocr_page import Cell
from skills.medication import words

Row = Sequence[Cell]

_HEADINGS = {
    "name": "药品名称 药品名 药物名称 药名 品名 药品 药物 通用名 名称 医嘱 医嘱内容 医嘱名称 "
    "项目 项目名称 检验项目 检测项目 中文名称",
    "strength": "规格",
    "dose": "剂量 用量 单量 次量 每次量 单次量",
    "unit": "单位 剂量单位",
    "frequency": "频次 频率 频度 次数",
    "usage": "用法 途径 方式 用法用量",
    "remark": "备注 嘱托 说明 滴速",
    "days": "天数 疗程",
    "supply": "数量 总量 总剂量 总用量 药品数量",
    "daily": "日剂量 日用量",
    "result": "结果 测定值 检测值",
    "stop": "停止 停止时间 停止日期 停嘱 停嘱时间",
    "other": "序号 组 编号 代号 缩写 英文名称 日期 时间 医师 医生 护士 签名 姓名 人 者 单价 金额 "
    "参考 提示 方法 类型 状态 厂家 处方 医嘱类型 医嘱状态",
}
_ROLES = {word: role for role, listed in _HEADINGS.items() for word in listed.split()}
_HEADING = re.compile(words.any_of(_ROLES))
_MAKES_A_RECORD = {"dose", "daily", "frequency", "supply", "result"}


@dataclass(eq=False)
class Column:
    role: str  # a key of _HEADINGS; "" under a heading that is not known
    left: float
    right: float
    widest: float = 0

    def overlap(self, cell: Cell) -> float:
        return min(self.right, cell.right) - max(self.left, cell.left)


@dataclass
class Record:
    level: float
    cells: dict[Column, list[Cell]] = field(default_factory=dict)

    @property
    def placed(self) -> list[tuple[Column, Cell]]:
        return [(column, cell) for column, cells in self.cells.items() for cell in cells]

    def add(self, column: Column, cell: Cell) -> None:
        own = self.cells.setdefault(column, [])
        own.insert(0 if own and cell.middle < own[0].middle - 0.4 * cell.height else len(own), cell)

    def distance(self, column: Column, cell: Cell) -> float:
        """How many lines away a stray cell is, if it can be part of this record."""
        own = self.cells.get(column)
        if not own:
            return abs(self.level - cell.middle) / cell.height
        upper, lower = (own[-1], cell) if cell.middle > own[-1].middle else (cell, own[0])
        wraps = upper.right - upper.left > column.widest - 1.5 * upper.height
        return abs(lower.middle - upper.middle) / cell.height if wraps else float("inf")


def columns_of(row: Row) -> list[Column]:
    """The columns, if this row holds the headings of a table of orders or results."""
    if any(re.search(r"[\d:：]", cell.text) for cell in row):
        return []
    columns = [column for cell in row for column in _columns_under(cell)]
    roles = [column.role for column in columns]
    return columns if len(row) > 1 and "name" in roles and len(set(roles) - {""}) > 1 else []


def _columns_under(cell: Cell) -> Iterator[Column]:
    found = list(_HEADING.finditer(cell.text))
    if len(found) < 2 or re.search("[及与和/(（]", cell.text):  # 名称及规格 is one column
        yield Column(_ROLES[found[0][0]] if found else "", cell.left, cell.right)
    elif len(cell.text) <= 4:  # 药品规格 is a 规格
        yield Column(_ROLES[found[-1][0]], cell.left, cell.right)
    else:  # headings that were read as one
        for match in found:
            part = cell.part(*match.span())
            yield Column(_ROLES[match[0]], part.left, part.right)


def records(columns: list[Column], rows: Sequence[Row]) -> list[Record]:
    """One for each order or result. Text that wraps in its cell is put together again."""
    _widen(columns, [cell for row in rows for cell in row])
    found: list[Record] = []
    strays = []
    for row in rows:
        placed = [(max(columns, key=lambda column: column.overlap(cell)), cell) for cell in row]
        for column, cell in placed:
            column.widest = max(column.widest, cell.right - cell.left)
        levels = [cell.middle for column, cell in placed if column.role in _MAKES_A_RECORD]
        if levels := levels or [cell.middle for _, cell in placed if len(dict(placed)) > 2]:
            level = median(levels)
            # A cell of two lines can pull a record apart into rows that are half a line from each other.
            upper = found.pop().placed if found and abs(level - found[-1].level) < 0.7 * row[0].height else []
            found.append(_record(level, upper + placed))
        else:
            strays.append(placed)
    for reach in (0.7, 0.9, 1.1, 1.1, 1.3):  # the nearest first, so that a third line finds the second in place
        strays = [[pair for pair in placed if not _joins(found, *pair, reach)] for placed in strays]
    found += [_record(median(cell.middle for _, cell in placed), placed) for placed in strays if placed]
    return found


def _widen(columns: list[Column], cells: list[Cell]) -> None:
    """A heading may be centred over a wide column, so the cells under it show where the column lies."""
    under = [(cell, [column for column in columns if column.overlap(cell) > 0]) for cell in cells]
    for cell, own in under:
        if len(own) == 1:
            own[0].left, own[0].right = min(own[0].left, cell.left), max(own[0].right, cell.right)


def _record(level: float, placed: list[tuple[Column, Cell]]) -> Record:
    record = Record(level)
    for column, cell in placed:
        record.add(column, cell)
    return record


def _joins(found: list[Record], column: Column, cell: Cell, reach: float) -> bool:
    nearest = min(found, key=lambda record: record.distance(column, cell), default=None)
    if nearest is None or nearest.distance(column, cell) > reach:
        return False
    nearest.add(column, cell)
    return True
