"""Running a query over one person's view of one study."""

import asyncio
from dataclasses import dataclass
from typing import Any

from engine.errors import UserError
from engine.text.folding import label_key
from skills.trial.query.conditions import Filter, as_number, build_filter, fits
from skills.trial.query.schema import Query
from skills.trial.query.tables import Column, Table, find_column, open_table
from skills.trial.store.view import View
from skills.trial.study.counts import may_have_enrolled
from skills.trial.study.records import Participant

Row = tuple[Participant, Any]
VALUES_OFFERED = 12


@dataclass(frozen=True)
class Result:
    query: Query
    filters: list[Filter]
    groups: list[Column]
    measures: list[Column]
    shown: list[Column]
    population: int
    rows: list[Row]
    undecided: list[Row]  # no condition fails, but one cannot be told
    warnings: list[str]

    @property
    def subjects(self) -> list[str]:
        return ids_of(self.rows)


def ids_of(rows: list[Row]) -> list[str]:
    return sorted({person.id for person, _ in rows})


async def run_query(view: View, query: Query) -> Result:
    """Raises UserError if the study lacks what the query names."""
    return await asyncio.to_thread(_run, view, await open_table(view, query.table), query)


def _run(view: View, table: Table, query: Query) -> Result:
    def columns(names: list[str]) -> list[Column]:
        return [find_column(view, table, name) for name in dict.fromkeys(names)]

    filters = [build_filter(find_column(view, table, each.field), each, view.today) for each in query.where]
    groups, measures = columns(query.group_by), columns(query.summarise)
    if wrong := [column.name for column in measures if column.kind == "date" or column.choices]:
        raise UserError(f"“{wrong[0]}”不是数值，不能求均值；可以按它分组计数。")
    people = [person for person in view.people if person.enrolled or not query.enrolled_only]
    rows, undecided = _select(table, people, filters)
    if query.table == "检查" and measures and len({lab.name for _, lab in rows}) > 1:
        groups = columns(["项目", *query.group_by])  # a mean across different tests means nothing
    order = columns([query.sort_by.removeprefix("-")] if query.sort_by else [])
    rows = _sorted(rows, order[0], descending=query.sort_by.startswith("-")) if order else rows
    named = [*table.shown, *(each.column.name for each in filters), *(c.name for c in (*groups, *measures, *order))]
    shown = [column for column in columns([*named, *(c.name for c in columns(query.show))]) if column.name != "编号"]
    warnings = [line for each in filters for line in _never_seen(table, people, each)]
    if query.enrolled_only and (unsure := sum(map(may_have_enrolled, view.people))):
        warnings.append(f"⚠️{unsure} 位已退出的看不出是否入过组，没有计入。")
    return Result(query, filters, groups, measures, shown, len(people), rows, undecided, warnings)


def _select(table: Table, people: list[Participant], filters: list[Filter]) -> tuple[list[Row], list[Row]]:
    """Conditions on a participant are tested once for all their items."""
    own = [(each.test, each.column.read) for each in filters if each.column in table.own]
    personal = [(each.test, each.column.read) for each in filters if each.column not in table.own]
    rows, undecided = list[Row](), list[Row]()
    for person in people:
        verdicts = [test(read(person, None)) for test, read in personal]
        if False in verdicts:
            continue
        kept = undecided if None in verdicts else rows
        for item in table.items(person):
            into = kept
            for test, read in own:
                if (verdict := test(read(person, item))) is False:
                    break
                into = into if verdict else undecided
            else:
                into.append((person, item))
    return rows, undecided


def _sorted(rows: list[Row], column: Column, *, descending: bool) -> list[Row]:
    """Blank cells come last either way, and so does text among numbers."""
    cells = [column.read(*row) for row in rows]
    numbers = [as_number(cell) for cell in cells]
    is_numeric = column.kind != "date" and any(number is not None for number in numbers)
    keys: list[Any] = numbers if is_numeric else [str(cell) if cell else None for cell in cells]
    known = sorted((n for n, key in enumerate(keys) if key is not None), key=keys.__getitem__, reverse=descending)
    return [rows[n] for n in known] + [row for row, key in zip(rows, keys, strict=True) if key is None]


def _never_seen(table: Table, people: list[Participant], each: Filter) -> list[str]:
    """A word that no cell has may be spelt another way, so that a count of nothing would mislead."""
    if not each.words or each.column.choices:
        return []
    seen, missing = dict[str, None](), {label_key(word): word for word in each.words}
    for person in people:
        for item in table.items(person) if each.column in table.own else (None,):
            if (value := each.column.read(person, item)) and (text := str(value)) not in seen:
                seen[text] = None
                missing = {key: word for key, word in missing.items() if not fits(each.op, key, text)}
        if not missing:
            return []
    some = "、".join(text[:20] for text in [*seen][:VALUES_OFFERED]) + " 等" * (len(seen) > VALUES_OFFERED)
    return [
        f"数据里的{each.column.name}没有“{'、'.join(missing.values())}”，" + (f"有：{some}" if seen else "都是空的")
    ]
