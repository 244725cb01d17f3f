"""From a page's rows to lines with one order, or one result, each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from engine.files.ocr_page import Cell, Page
from engine.text.folding import fold
from skills.medication import words
from skills.medication.checker import Checker
from skills.medication.photos.spelling import mended
from skills.medication.photos.tables import Column, Record, Row, columns_of, records
from skills.medication.reading.regimen_tokens import tokens

# How a cell is written so that it means what its heading did. Cells of other roles are left out.
_WRITTEN = {"name": "{}", "strength": "规格{}", "dose": "每次{}", "daily": "每日{}", "frequency": "{}", "usage": "{}"}
_WRITTEN |= {"remark": "{}", "days": "{}", "result": "{}", "unit": "{}", "": "{}"}
_BARE_NUMBER = {"days": "{}天", "dose": "每次{}", "result": "{}"}
_IN_COLUMNS = {"dose", "frequency", "usage", "result"}  # a table with one of these has no usage on the line below
_NUMBER = re.compile(r"[\d.,]+")
_UNIT = re.compile(rf"{words.any_of(words.headings('units'))}|[片粒袋包支瓶丸枚贴喷揿吸滴颗]")
_GOES_ON = re.compile(r"\W*(?:用法|用量|服法|剂量|每次|单次|频[次率]|规格|数量|总量|sig|s[.:])")
_LABELLED = re.compile(r"\D{2,8}[:：]")
_VALUE_AFTER_NAME = re.compile(r"(?<=[一-鿿]) ?(?=\d+(?:\.\d+)?[↑↓]?$)")


@dataclass
class Line:
    level: float
    text: str
    cells: list[Cell]  # those that the text came from
    roles: set[str] = field(default_factory=set)  # of the columns that it has something in
    blank: set[str] = field(default_factory=set)  # and of the others


def lines_of(checker: Checker, page: Page) -> list[Line]:
    lines: list[Line] = []
    for columns, rows in _sections(page):
        roles = {column.role for column in columns}
        in_table = [row for row in rows if columns and not _stands_apart(checker, row, roles)]
        lines += [_plain(row) for row in rows if row not in in_table]
        if "result" in roles:
            in_table = [[part for cell in row for part in _name_and_value(cell)] for row in in_table]
        if in_table:
            lines += [line for record in records(columns, in_table) for line in _written(checker, columns, record)]
    return _with_usage_joined(checker, sorted(lines, key=lambda line: line.level))


def _sections(page: Page) -> list[tuple[list[Column], list[Row]]]:
    sections: list[tuple[list[Column], list[Row]]] = [([], [])]
    for row in page.rows:
        if columns := columns_of(row):
            sections.append((columns, []))
        else:
            sections[-1][1].append(row)
    return sections


def _stands_apart(checker: Checker, row: Row, roles: set[str]) -> bool:
    """Whether a row under a table's headings does not keep to them: 过敏史：…, or a usage below its drug."""
    if _LABELLED.match(row[0].text) or _GOES_ON.match(fold(row[0].text)):
        return True
    return not roles & _IN_COLUMNS and _is_usage(checker, _plain(row).text, wholly=True)


def _is_usage(checker: Checker, text: str, *, wholly: bool = False) -> bool:
    """Whether the words say how something is given, and not what."""
    folded = fold(mended(text)[0])
    found = list(tokens(folded))
    if _GOES_ON.match(folded):
        return not checker.read(text).drugs or bool(re.match(r"\W*(?:用法|sig)", folded))
    if wholly and not any(token.kind in ("frequency", "route", "at_a_time", "each") for token in found):
        return False
    return bool(found) and not folded[: found[0].start].strip(" (x×*") and not checker.read(text).drugs


def _plain(row: Row) -> Line:
    return Line(median(cell.middle for cell in row), " ".join(cell.text for cell in row), list(row))


def _name_and_value(cell: Cell) -> list[Cell]:
    """A long name runs up to its value, and is read as one with it."""
    gap = _VALUE_AFTER_NAME.search(cell.text)
    return [cell.part(0, gap.start()), cell.part(gap.end(), len(cell.text))] if gap else [cell]


def _written(checker: Checker, columns: list[Column], record: Record) -> Iterator[Line]:
    """A line for the record; two where the page has two tables side by side."""
    names = [at for at, column in enumerate(columns) if column.role == "name"]
    cuts = [at for before, at in pairwise(names) if at - before > 2]
    for start, end in zip([0, *cuts], [*cuts, len(columns)], strict=True):
        own = [column for column in columns[start:end] if column in record.cells]
        beside = [column for column in own if not column.role and columns.index(column) < names[0]]
        yield from (_plain(record.cells[column]) for column in beside)  # a screen's side panel, perhaps
        filled = [(column.role, record.cells[column]) for column in own if column not in beside]
        kept = sorted(_phrases(checker, filled), key=lambda phrase: phrase[0] != "name")
        roles = {role for role, _ in filled}
        if kept:
            text, cells = " ".join(text for _, text, _ in kept), [cell for _, _, cells in kept for cell in cells]
            yield Line(record.level, text, cells, roles, {column.role for column in columns} - roles)


def _phrases(checker: Checker, filled: list[tuple[str, list[Cell]]]) -> Iterator[tuple[str, str, list[Cell]]]:
    pieces: list[tuple[str, str, list[Cell]]] = []
    for role, cells in filled:
        text = _joined(cells)
        if pieces and _NUMBER.fullmatch(pieces[-1][1]) and _UNIT.fullmatch(fold(text)):
            role, count, before = pieces.pop()
            text, cells = count + text, before + cells
        pieces.append((role, text, cells))
    results = any(role == "result" for role, _ in filled)
    for role, text, cells in pieces:
        if role not in _WRITTEN and not results and checker.read(text).drugs:
            yield "name", text, cells  # whatever column it was taken for, no drug is left out
        elif _NUMBER.fullmatch(text):
            if role in _BARE_NUMBER:
                yield role, _BARE_NUMBER[role].format(text), cells
        elif role in _WRITTEN:
            yield role, _WRITTEN[role].format(text) if text[0].isdigit() and "/" not in text[-2:] else text, cells


def _joined(cells: Sequence[Cell]) -> str:
    """Pieces that stand side by side get a space between them, and the lines of a cell none."""
    text = cells[0].text
    for before, cell in pairwise(cells):
        text += (" " if cell.left >= before.right else "") + cell.text
    return text


def _with_usage_joined(checker: Checker, lines: list[Line]) -> list[Line]:
    joined: list[Line] = []
    for line in lines:
        if joined and not line.roles & _IN_COLUMNS and _is_usage(checker, line.text):
            above = joined.pop()
            for own, usage in _pairs(above, line):
                joined.append(Line(line.level, f"{own.text} {usage.text}", own.cells + usage.cells, own.roles))
        else:
            joined.append(line)
    return joined


def _pairs(above: Line, line: Line) -> list[tuple[Line, Line]]:
    """Where orders stand side by side, each usage goes with what is over it."""
    label = _GOES_ON.match(fold(line.cells[0].text))
    starts = [cell for cell in line.cells[1:] if label and fold(cell.text).startswith(label[0])]
    if len(starts) == 1:
        edge = starts[0].left - 3 * starts[0].height
        halves = [
            [cell for cell in each.cells if (cell.left > edge) == right]
            for right in (False, True)
            for each in (above, line)
        ]
        if all(halves):
            return [(_plain(halves[0]), _plain(halves[1])), (_plain(halves[2]), _plain(halves[3]))]
    return [(above, line)]
