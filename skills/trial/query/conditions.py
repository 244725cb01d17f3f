"""A condition as a test of one cell: true, false, or None where the cell cannot tell."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache

from engine.errors import UserError
from engine.text.dates import parse_span
from engine.text.folding import label_key
from skills.trial.query import readings
from skills.trial.query.schema import Condition
from skills.trial.query.tables import Column, Value
from skills.trial.study.records import span

Test = Callable[[Value], bool | None]
ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
SIGNS = {">=": "≥", "<=": "≤", "!=": "≠", "期间": "在"}


@dataclass(frozen=True)
class Filter:
    column: Column
    test: Test
    wording: str
    words: tuple[str, ...] = ()  # text that it looks for, which the data may spell another way
    op: str = "="


def as_number(value: Value) -> float | None:
    return readings.number(value) if isinstance(value, str) else None if isinstance(value, date) else value


def build_filter(column: Column, condition: Condition, today: date) -> Filter:
    op, typed, words = condition.op, condition.value.strip(), tuple[str, ...]()
    if op in ("为空", "不为空"):
        return Filter(column, lambda value: (value in (None, "")) == (op == "为空"), column.name + op)
    if not (options := [each.strip() for each in typed.split("|") if each.strip()]):
        raise UserError(f"“{column.name}”要和什么比较？")
    if column.kind == "date":
        test, typed = _of_dates(op, typed, today)
    elif op in ORDERINGS or column.kind == "number":
        test, typed = _of_numbers(column, op, options)
    else:
        words = tuple(options if op == "包含" and not column.choices else map(column.spell, options))
        test, typed = _of_text(column, op, words), "或".join(words)
    known = cache(lambda value: None if value in (None, "") else test(value))
    return Filter(column, known, f"{column.name}{SIGNS.get(op, op)}{typed}", words, op)


def _of_numbers(column: Column, op: str, options: list[str]) -> tuple[Test, str]:
    wanted = [n for each in options if (n := readings.number(each.rstrip("级岁倍天"))) is not None]
    if len(wanted) < len(options) or op in ("包含", "期间") or column.choices:
        raise UserError(f"“{column.name}”不能这样比较。数值请用 =、>、< 和一个数。")

    def test(value: Value) -> bool | None:
        if (number := as_number(value)) is None:
            return None
        return any(ORDERINGS[op](number, n) for n in wanted) if op in ORDERINGS else (number in wanted) == (op == "=")

    return test, "或".join(f"{n:g}" for n in wanted)


def fits(op: str, key: str, value: Value) -> bool:
    return key in label_key(str(value)) if op == "包含" else key == label_key(str(value))


def _of_text(column: Column, op: str, words: tuple[str, ...]) -> Test:
    wanted = [label_key(word) for word in words]

    if op == "期间":
        raise UserError(f"“{column.name}”不是日期。")
    for word, key in zip(words, wanted, strict=True):
        if column.choices and not any(fits(op, key, choice) for choice in column.choices):
            raise UserError(f"{column.name}里没有“{word}”。有：{'、'.join(column.choices)}")
    return lambda value: any(fits(op, key, value) for key in wanted) != (op == "!=")


def _of_dates(op: str, typed: str, today: date) -> tuple[Test, str]:
    """A partial date passes or fails only if every day that it may mean does."""
    period = parse_span(typed, today, past=True)
    if op in ORDERINGS:
        edge = period.last if op in (">", "<=") else period.first
        wording = str(edge)
    else:
        wording = str(period)

    def test(value: Value) -> bool | None:
        first, last = span(str(value)) or period
        if op in ORDERINGS:
            ends = {bool(ORDERINGS[op](day, edge)) for day in (first, last)}
            return ends.pop() if len(ends) == 1 else None
        inside, apart = period.holds(first) and period.holds(last), last < period.first or first > period.last
        return inside != (op == "!=") if inside or apart else None

    return test, wording
