"""Writing a table's rows so that each can be read alone: an X says under which visit it stands."""

import re
from collections.abc import Sequence
from itertools import groupby, takewhile

Row = Sequence[str]  # a merged cell's text stands in each place that it covers

MAX_HEADER_ROWS = 5
MAX_HEADER_CHARS = 60
_MARK = re.compile(r"[(（]?[xX×Ｘ√✓✔●○•▲△■◆☆★][)）]? ?[a-z\d⁰¹²³⁴⁵⁶⁷⁸⁹*#,， ]{0,6}")


def row_texts(rows: Sequence[Row]) -> list[str]:
    """A line for each row. With three columns or more, a cell follows its column's heading."""
    header = _header(rows)
    marked = [at for row in rows[len(header) :] for at, cell in enumerate(row) if at and _MARK.fullmatch(cell)]
    first = min(marked, default=1)
    headings = {at: _heading(header, at, first) for at in range(first, max(map(len, rows), default=0))}
    return [_line(row, {} if number < len(header) else headings) for number, row in enumerate(rows)]


def joined(earlier: Sequence[Row], later: Sequence[Row]) -> list[Row] | None:
    """The rows that a new page adds to a table, or None if they are a table with headings of their own."""
    if len(earlier[0]) != len(later[0]):
        return None
    repeated = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(earlier, later, strict=False))))
    rest = list(later[repeated:])
    if any(map(_has_mark, earlier)):
        return None if rest and _is_heading(rest[0]) else rest
    return rest if repeated or later[0][0] != earlier[0][0] else None


def _has_mark(row: Row) -> bool:
    return any(map(_MARK.fullmatch, row[1:]))


def _is_heading(row: Row) -> bool:
    return not _has_mark(row) and len(set(row[1:]) - {"", row[0]}) > 0 and max(map(len, row)) <= MAX_HEADER_CHARS


def _header(rows: Sequence[Row]) -> Sequence[Row]:
    titles = len(list(takewhile(lambda row: len(set(row)) == 1, rows)))
    headings = list(takewhile(_is_heading, rows[titles : titles + MAX_HEADER_ROWS]))
    if not headings or len(headings[0]) < 3:
        return []
    if any(map(_has_mark, rows)):
        return rows[: titles + len(headings)]
    has_second_row = len(headings) > 1 and headings[0][0] == headings[1][0]
    return rows[: titles + 1 + has_second_row]


def _heading(header: Sequence[Row], at: int, first: int) -> str:
    """A bare number takes its row's name with it: 访视 4, 周 2."""
    words = []
    for row in header:
        if at < len(row) and row[at] and len(set(row)) > 1:
            name = next(filter(None, reversed(row[:first])), "")
            words.append(row[at] if any(map(str.isalpha, row[at])) else f"{name} {row[at]}".strip())
    return " / ".join(dict.fromkeys(words)).replace("\n", " ")


def _line(row: Row, headings: dict[int, str]) -> str:
    if len(set(row)) == 1:
        return row[0]
    if not any(headings.values()):
        return " | ".join(cell for cell, _ in groupby(row) if cell)
    cells = (f"{headings[at]}：{cell}" if headings.get(at) else cell for at, cell in enumerate(row) if cell)
    return " | ".join(dict.fromkeys(cells))
