"""Checks records against the dictionary: missing, out of range and wrong type, as events and logic show the fields."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial

from skills.trial.sources.redcap.branching import Logic, Reference, Unsupported, parse
from skills.trial.sources.redcap.functions import moment, number
from skills.trial.sources.redcap.project import (
    EVENT,
    INSTANCE,
    Project,
    Row,
    Variable,
    checkbox_column,
)
from skills.trial.sources.redcap.record import LogicScope
from skills.trial.study.records import Finding, Unchecked

Fault = tuple[str, str]  # a finding's kind and message
Scale = Callable[[str], float | datetime | str | None]  # a value made comparable, or None when it is of the wrong type

PATTERNS = {
    "email": r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)+",
    "alpha_only": r"[A-Za-z]+",
    "zipcode": r"\d{5}(-\d{4})?",
    "phone": r"\(?[2-9]\d\d\)?[ .-]*\d{3}[ .-]*\d{4}( *(#|x\.?|ext\.?|extension) *\d+)?",
    "mrn_10d": r"\d{10}",
    "ssn": r"\d{3}-\d\d-\d{4}",
    "time": r"([01]?\d|2[0-3]):[0-5]\d",
    "time_hh_mm_ss": r"([01]?\d|2[0-3]):[0-5]\d:[0-5]\d",
    "time_mm_ss": r"[0-5]\d:[0-5]\d",
}
HIDDEN = re.compile(r"@HIDDEN(?![-\w])")


@dataclass(slots=True)
class _Check:
    variable: Variable
    logic: Logic | None
    expected: bool  # whether a blank may be called missing
    boxes: list[str]
    judge: Callable[[str], Fault | None] | None


class Checker:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._unchecked: dict[Unchecked, None] = {}
        self._checks = {
            form: [check for variable in variables if (check := self._prepare(variable))]
            for form, variables in project.forms.items()
        }
        if project.longitudinal and project.form_events is None:
            self._skip("", "没有表单与事件的对应表，各事件有哪些表单是从导出数据推断的")
        placed = {form for forms in project.base_forms.values() for form in forms} | {f for _, f in project.repeating}
        for form in project.forms:
            if form not in placed and project.records:
                self._skip(form, "这张表单没有任何数据行")

    @property
    def unchecked(self) -> list[Unchecked]:
        return list(self._unchecked)

    def check_form(self, record: LogicScope, row: Row, form: str, event: str) -> Iterator[Finding]:
        """`event` is the name to report the row under."""
        for check in self._checks.get(form, ()):
            variable = check.variable
            value = row.get(variable.name, "")
            filled = bool(value) or any(row.get(box) == "1" for box in check.boxes)
            fault = None
            shown = check.logic is None or self._shown(check.logic, variable, record, row)
            if not filled:
                fault = ("missing", "未填写") if shown and check.expected else None
            elif shown is False and not variable.is_computed:
                fault = "hidden_value", "按分支逻辑不应填写，却有值"
            if value in self.project.missing_codes and value not in variable.choices:
                fault = "missing_code", f"缺失代码 {value}"
            elif value and check.judge:
                fault = check.judge(value) or fault
            if fault:
                instance = row.get(INSTANCE, "")
                yield Finding(
                    record.subject, event, variable.name, *fault, variable.required, form, instance, variable.label
                )

    def _shown(self, logic: Logic, variable: Variable, record: LogicScope, row: Row) -> bool | None:
        try:
            return logic.holds(partial(record.lookup, row))
        except Unsupported as error:
            self._skip(variable.name, str(error))
            return None

    def _skip(self, field: str, reason: str) -> None:
        self._unchecked[Unchecked(field, reason)] = None

    def _prepare(self, variable: Variable) -> _Check | None:
        project = self.project
        if not variable.columns or variable.name == project.id_field:
            return None
        if not project.columns.issuperset(variable.columns):
            self._skip(variable.name, "导出的数据中没有这一列")
            return None
        expected = not (variable.is_computed or HIDDEN.search(variable.annotation))
        if HIDDEN.search(variable.annotation) and "@IF" in variable.annotation:
            self._skip(variable.name, "是否显示取决于 @IF，未检查是否漏填")
        try:
            logic = parse(variable.branching)
            for reference in logic.references if logic else ():
                self._verify(reference)
        except Unsupported as error:
            self._skip(variable.name, str(error))
            logic, expected = None, False
        codes = [*variable.choices, *project.missing_codes] if variable.kind == "checkbox" else []
        boxes = [column for code in codes if (column := checkbox_column(variable.name, code)) in project.columns]
        return _Check(variable, logic, expected, boxes, self._judge(variable))

    def _verify(self, reference: Reference) -> None:
        column = checkbox_column(reference.name, reference.choice) if reference.choice else reference.name
        if "-" not in reference.name and column not in self.project.columns:
            raise Unsupported(f"分支逻辑用到的 {column} 不在导出的数据中")

    def _judge(self, variable: Variable) -> Callable[[str], Fault | None] | None:
        if variable.choices:
            return lambda value: None if value in variable.choices else ("invalid_choice", "不在选项之中")
        scale = _scale(variable)
        if scale is None:
            if variable.validation:
                self._skip(variable.name, f"不认识格式 {variable.validation}，未检查格式")
            return None
        written = (
            (variable.low or "0", variable.high or "100")
            if variable.kind == "slider"
            else (variable.low, variable.high)
        )
        low, high = (_limit(variable, scale, limit) for limit in written)
        if [low is None, high is None] != [not limit for limit in written]:
            self._skip(variable.name, "上限或下限不是固定的值，或分不清年月日顺序，未按它检查")
        allowed = f"{written[0]}～{written[1]}"

        @lru_cache(maxsize=4096)
        def judge(value: str) -> Fault | None:
            found = scale(value)
            if found is None:
                return "wrong_type", f"不符合格式 {variable.validation or variable.kind}"
            if (low is not None and found < low) or (high is not None and found > high):  # type: ignore[operator]
                return "out_of_range", f"{'' if variable.identifier else value} 超出范围 {allowed}".strip()
            return None

        return judge


def check_project(project: Project) -> tuple[list[Finding], list[Unchecked]]:
    checker, findings = Checker(project), list[Finding]()
    for subject, rows in project.records.items():
        record = LogicScope(project, subject, subject)
        for row in rows:
            for form in project.forms_of(row):
                findings += checker.check_form(record, row, form, row.get(EVENT, ""))
    return findings, checker.unchecked


def _scale(variable: Variable) -> Scale | None:
    validation = variable.validation
    if validation in ("integer", "int") or variable.kind == "slider":
        return lambda value: number(value) if re.fullmatch(r"[+-]?[0-9]+", value) else None
    if validation.startswith(("number", "float")):
        return (lambda value: number(value.replace(",", "."))) if "comma" in validation else number
    if variable.is_date:
        time = r" \d\d:\d\d(:\d\d)?" if validation.startswith("datetime") else ""
        return partial(_date, re.compile(rf"\d{{4}}-\d\d-\d\d{time}"))
    if pattern := PATTERNS.get(validation):
        return lambda value: (
            value.zfill(8 if validation == "time_hh_mm_ss" else 5) if re.fullmatch(pattern, value) else None
        )
    return None


def _date(shape: re.Pattern[str], value: str) -> datetime | None:
    try:
        return moment(value) if shape.fullmatch(value) else None
    except ValueError:
        return None


def _limit(variable: Variable, scale: Scale, written: str) -> float | datetime | str | None:
    if not (variable.is_date and written in ("today", "now")):
        return scale(written) if written else None
    # A lower limit of today held on the day of entry, which an export does not tell.
    return moment("now") if written == variable.high else None
