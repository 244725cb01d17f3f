"""The dose table: its files are read at once, and a drug's rows are parsed when it is first asked for."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from sys import intern
from typing import NamedTuple

from engine.errors import UserError
from skills.medication.concepts import Knowledge, Layer
from skills.medication.limits import Dosing
from skills.medication.rules import dose_rows
from skills.medication.rules.loader import BUILTIN, BadRow, Row, csv_rows, references

COLUMNS = {
    "doses": "drug,form,route,use,stated,who,usual,max_single,max_daily,most_often,least_often,max_days,harm,note",
    "forms": "drug,form,routes,strengths,whole",
    "infusions": "drug,form,route,use,not_diluents,diluents,max_concentration,max_rate,min_minutes,not_with,harm,note",
}
SUPPORT = "dose_support.csv"
_KEY = ("form", "route", "use", "who")


class Line(NamedTuple):
    """A row of one of the three tables, with where it stands."""

    table: str
    where: str
    row: Row
    layer: Layer = "builtin"

    @property
    def key(self) -> tuple[str, ...]:
        return self.table, *(self.row.get(column, "") for column in _KEY)


class DoseTable:
    def __init__(self, knowledge: Knowledge, folder: Path = BUILTIN, overlay: Iterable[Line] = ()) -> None:
        """A line of `overlay` changes the cells that it fills in the row of the same drug, form, route, use and who.

        With no such row, it is added.
        """
        self._knowledge, self._folder = knowledge, folder
        self._misshapen: list[str] = []
        self._cells, self._support = self._read(), self._read_support()
        self._overlay: dict[str, list[Line]] = {}
        for line in overlay:
            self._overlay.setdefault(line.row["drug"], []).append(line)
        self.of = cache(self._of)

    def _read(self) -> dict[str, list[tuple[str, ...]]]:
        """Each drug's rows as their table, place and cells, which takes a third of the room of a Line."""
        cells = defaultdict(list)
        for table, columns in COLUMNS.items():
            for where, row in csv_rows(self._folder, table, columns, self._misshapen):
                cells[intern(row["drug"])].append((table, where, *map(intern, row.values())))
        return dict(cells)

    @cached_property
    def lines(self) -> dict[str, list[Line]]:
        """Each drug's rows, unparsed."""
        return {drug: self._lines_of(drug) for drug in self._cells | self._overlay}

    def _lines_of(self, drug: str) -> list[Line]:
        own = [
            Line(table, where, dict(zip(COLUMNS[table].split(","), cells, strict=True)))
            for table, where, *cells in self._cells.get(drug, ())
        ]
        for line in self._overlay.get(drug, ()):
            filled = {column: cell for column, cell in line.row.items() if cell}
            at = next((at for at, other in enumerate(own) if other.key == line.key), len(own))
            under = own[at].row if own[at:] else dict.fromkeys(COLUMNS[line.table].split(","), "")
            own[at : at + 1] = [line._replace(row={**under, **filled})]
        return own

    def problems(self) -> Iterator[str]:
        """Each bad row, with its file and line."""
        for drug, lines in self.lines.items():
            concept = self._knowledge.concepts.get(drug)
            for line in lines:
                try:
                    if not concept or concept.kind not in ("ingredient", "product"):
                        raise BadRow(f"“{drug}”不是已定义的成分或产品名")
                    self._add(Dosing(), line)
                except BadRow as problem:
                    yield f"{line.where}: {problem}"
        yield from self._misshapen

    def _of(self, drug: str) -> Dosing:
        dosing = Dosing(support=self._support.get(drug, {}))
        for line in self._lines_of(drug):
            try:
                self._add(dosing, line)
            except BadRow as problem:
                raise UserError(f"剂量表有错误：{line.where}: {problem}") from None
        if self._misshapen:  # it may be this drug's
            raise UserError(f"剂量表有错误：{self._misshapen[0]}")
        return dosing

    def _add(self, dosing: Dosing, line: Line) -> None:
        if line.table == "doses":
            dosing.limits.append(dose_rows.parse_limit(line.row, line.layer))
        elif line.table == "forms":
            dosing.forms.append(dose_rows.parse_form(line.row, self._knowledge))
        else:
            dosing.infusions.append(dose_rows.parse_infusion(line.row, self._knowledge, line.layer))

    def _read_support(self) -> dict[str, dict[str, list[str]]]:
        support: dict[str, dict[str, list[str]]] = defaultdict(dict)
        if (path := self._folder / SUPPORT).exists():
            with path.open(encoding="utf-8", newline="") as file:
                for row in csv.DictReader(file):
                    support[row["drug"]][row["route"]] = references(row)
        return support
