"""Puts back the dates and numbers that a spreadsheet or script respelt when it saved an export.

It respells all of them. One stray value was typed so, and is left for the checks to find.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from engine.errors import UserError
from engine.text.folding import narrow
from skills.trial.sources.dates import Ambiguous, Unreadable, infer_order, read_date, split_time
from skills.trial.sources.redcap.project import INSTANCE, Row, Variable
from skills.trial.study.config import DateOrder

RAW_DATE = re.compile(r"\d{4}-\d\d-\d\d")
RAW_DATETIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?")
WITH_POINT = re.compile(r"-?(\d{1,3}(,\d{3})+|\d{1,3}( \d{3})+|\d*)\.\d+")
WITH_COMMA = re.compile(r"-?(\d{1,3}(\.\d{3})+|\d{1,3}( \d{3})+|\d*),\d+")
MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")

Variables = Mapping[str, Variable]


def restore_dates(rows: list[Row], variables: Variables, order: DateOrder | None, file: str) -> None:
    dates = _cells(rows, (name for name, variable in variables.items() if variable.is_date))
    shapes = {name: RAW_DATETIME if "time" in variable.validation else RAW_DATE for name, variable in variables.items()}
    respelt = [(row, name) for row, name in dates if not shapes[name].fullmatch(row[name])]
    if len(respelt) * 2 <= len(dates):
        return
    order = order or infer_order(row[name] for row, name in respelt)
    for row, name in respelt:
        try:
            row[name] = _raw_date(row[name], variables[name], order)
        except Ambiguous as error:
            raise UserError(f"{file}: 分不清 {name} 列的年月日顺序，请用导出的原文件，或设置 date_order") from error
        except Unreadable:
            continue


def restore_numbers(rows: list[Row], variables: Variables) -> None:
    _restore_whole_numbers(rows, variables)
    _restore_decimals(rows, variables)


def _restore_whole_numbers(rows: list[Row], variables: Variables) -> None:
    whole = [INSTANCE, *(f"{variable.form}_complete" for variable in variables.values())]
    for variable in variables.values():
        coded = variable.choices and not any("." in code for code in variable.choices)
        if coded or variable.validation == "integer" or variable.kind == "slider":
            whole += variable.columns
    for row, name in _cells(rows, whole):
        if not row[name].isascii() or "." in row[name]:
            row[name] = re.sub(r"^(-?\d+)\.0+$", r"\1", narrow(row[name]))


def _restore_decimals(rows: list[Row], variables: Variables) -> None:
    decimals = _cells(rows, (name for name, variable in variables.items() if _is_decimal(variable)))
    for row, name in decimals:
        row[name] = narrow(row[name])
    texts = {row[name] for row, name in decimals}
    commas = [text for text in texts if WITH_COMMA.fullmatch(text) and not MAY_BE_THOUSANDS.fullmatch(text)]
    if len(commas) > 1 and not any(map(WITH_POINT.fullmatch, texts)):
        restored = {text: re.sub("[. ]", "", text).replace(",", ".") for text in texts if WITH_COMMA.fullmatch(text)}
    else:
        restored = {text: re.sub("[, ]", "", text) for text in texts if WITH_POINT.fullmatch(text)}
    for row, name in decimals:
        row[name] = restored.get(row[name], row[name])


def restore_limits(variables: Variables, order: DateOrder | None) -> None:
    """A limit that stays unreadable is reported as unchecked."""
    dates = [variable for variable in variables.values() if variable.is_date]
    order = order or infer_order(limit for variable in dates for limit in (variable.low, variable.high))
    for variable in dates:
        with suppress(Unreadable):
            variable.low = _raw_date(variable.low, variable, order)
        with suppress(Unreadable):
            variable.high = _raw_date(variable.high, variable, order)


def _is_decimal(variable: Variable) -> bool:
    return variable.kind == "calc" or (variable.validation.startswith("number") and "comma" not in variable.validation)


def _cells(rows: list[Row], names: Iterable[str]) -> list[tuple[Row, str]]:
    wanted = set(names)
    return [(row, name) for row in rows for name in row if name in wanted]


def _raw_date(text: str, variable: Variable, order: DateOrder | None) -> str:
    day = read_date(text, order)
    return f"{day} {split_time(text)[1] or '00:00'}" if "time" in variable.validation else day.isoformat()
