"""A REDCap project in memory: its dictionary, events and rows, the same from files as from the API."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from engine.errors import UserError

EVENT = "redcap_event_name"
INSTRUMENT = "redcap_repeat_instrument"
INSTANCE = "redcap_repeat_instance"
SITE = "redcap_data_access_group"
VALIDATION = "text_validation_type_or_show_slider_number"
FIXED_CHOICES = {"yesno": {"1": "Yes", "0": "No"}, "truefalse": {"1": "True", "0": "False"}}
KINDS = {
    "text",
    "notes",
    "radio",
    "dropdown",
    "checkbox",
    "calc",
    "file",
    "slider",
    "descriptive",
    "sql",
    *FIXED_CHOICES,
}

Row = dict[str, str]  # only the cells that are filled


@dataclass(slots=True)
class Variable:
    name: str
    form: str
    kind: str
    label: str
    choices: dict[str, str]
    validation: str
    low: str
    high: str
    identifier: bool
    branching: str
    required: bool
    annotation: str

    @classmethod
    def parse(cls, row: Mapping[str, str]) -> "Variable":
        """From a row of the dictionary, under the API's column names."""

        def cell(name: str) -> str:
            return str(row.get(name) or "").strip()

        kind = cell("field_type").lower()
        listed = cell("select_choices_or_calculations") if kind in ("radio", "dropdown", "checkbox") else ""
        return cls(
            cell("field_name").lower(),
            cell("form_name").lower(),
            kind,
            plain(cell("field_label")),
            FIXED_CHOICES.get(kind) or parse_choices(listed),
            cell(VALIDATION).lower() if kind == "text" else "",
            cell("text_validation_min"),
            cell("text_validation_max"),
            cell("identifier").lower() in ("y", "yes"),
            cell("branching_logic"),
            cell("required_field").lower() in ("y", "yes"),
            cell("field_annotation"),
        )

    @property
    def is_date(self) -> bool:
        return self.validation.startswith("date")

    @property
    def is_computed(self) -> bool:
        return self.kind == "calc" or "@CALCTEXT" in self.annotation or "@CALCDATE" in self.annotation

    @property
    def columns(self) -> list[str]:
        if self.kind == "checkbox":
            return [checkbox_column(self.name, code) for code in self.choices]
        return [] if self.kind == "descriptive" else [self.name]


@dataclass
class Project:
    variables: dict[str, Variable]
    columns: set[str]  # those that were exported
    records: dict[str, list[Row]]
    form_events: dict[str, set[str]] | None = None
    events: list[Row] = field(default_factory=list)
    arms: list[str] = field(default_factory=list)
    missing_codes: set[str] = field(default_factory=set)
    id: str = ""
    title: str = ""

    @property
    def id_field(self) -> str:
        return next(iter(self.variables))

    @property
    def longitudinal(self) -> bool:
        return EVENT in self.columns

    @cached_property
    def forms(self) -> dict[str, list[Variable]]:
        forms = defaultdict(list)
        for variable in self.variables.values():
            forms[variable.form].append(variable)
        return dict(forms)

    @cached_property
    def event_names(self) -> list[str]:
        """In the project's order where it is known, or else as first met."""
        listed = [event["unique_event_name"] for event in self.events]
        return list(dict.fromkeys([*listed, *(self.form_events or ()), *self._filled]))

    @cached_property
    def repeating(self) -> set[tuple[str, str]]:
        rows = (row for rows in self.records.values() for row in rows)
        return {(row.get(EVENT, ""), row[INSTRUMENT]) for row in rows if INSTRUMENT in row}

    @cached_property
    def base_forms(self) -> dict[str, list[str]]:
        """For each event, the forms that its non-repeating row holds."""
        return {event: [form for form in self.forms if self._belongs(event, form)] for event in self.event_names}

    def forms_of(self, row: Row) -> list[str]:
        return [row[INSTRUMENT]] if INSTRUMENT in row else self.base_forms[row.get(EVENT, "")]

    def entered(self, row: Row, form: str, ignoring: Iterable[str] = ()) -> bool:
        """Whether someone filled anything in. Status and checkboxes export as 0 even for a form never opened."""
        if row.get(f"{form}_complete", "0") != "0" and not ignoring:
            return True
        typed, boxes = self._inputs[form]
        return not row.keys().isdisjoint(typed.difference(ignoring)) or any(row.get(box) == "1" for box in boxes)

    @cached_property
    def _inputs(self) -> dict[str, tuple[set[str], list[str]]]:
        inputs = {}
        for form, variables in self.forms.items():
            typed = {v.name for v in variables if v.kind != "checkbox" and not v.is_computed} - {self.id_field}
            inputs[form] = typed, [column for v in variables if v.kind == "checkbox" for column in v.columns]
        return inputs

    @cached_property
    def _base_rows(self) -> dict[str, list[Row]]:
        """For each event, its rows other than those of repeating forms."""
        found: dict[str, list[Row]] = defaultdict(list)
        for rows in self.records.values():
            for row in rows:
                found[row.get(EVENT, "")] += () if INSTRUMENT in row else (row,)
        return dict(found)

    @cached_property
    def _filled(self) -> dict[str, set[str]]:
        return {event: set[str]().union(*rows) for event, rows in self._base_rows.items()}

    def _belongs(self, event: str, form: str) -> bool:
        if (event, form) in self.repeating:
            return False
        mapped = self.form_events is not None and self.longitudinal
        if mapped and form not in (self.form_events or {}).get(event, ()):
            return False
        # An export leaves a form's status blank where the form repeats or is not part of the event.
        status, filled = f"{form}_complete", self._filled.get(event)
        may_repeat = filled is not None and INSTRUMENT in self.columns and status in self.columns
        if (mapped or not self.longitudinal) and not may_repeat:
            return True
        if filled and filled & self._inputs[form][0]:
            return True
        if mapped or not self.longitudinal:
            return bool(filled and status in filled)
        # Unopened forms export as 0 in all of their event's rows. A 0 in only some is left from an earlier design.
        statuses = {row.get(status) for row in self._base_rows.get(event, ())}
        return statuses == {"0"} or not statuses <= {"0", None}


def parse_dictionary(rows: Iterable[Mapping[str, str]]) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    for variable in map(Variable.parse, rows):
        if variable.name in variables:
            raise UserError(f"数据字典中 {variable.name} 出现了两次")
        if variable.name and variable.form:
            if variable.kind not in KINDS or not re.fullmatch(r"\w+", variable.name, re.ASCII):
                raise UserError(f"数据字典中 {variable.name[:40]!r} 的变量名或字段类型不是 REDCap 的写法")
            variables[variable.name] = variable
    if not variables:
        raise UserError("数据字典是空的")
    return variables


def parse_choices(text: str) -> dict[str, str]:
    """A list without codes has each label as its own code. In one with codes, a piece without belongs to a label."""
    pieces = [piece.partition(",") for piece in re.split(r"\||\n", text) if piece.strip()]
    if not (pieces and pieces[0][1]):
        return {code.strip(): plain(label if comma else code) for code, comma, label in pieces}
    labels: dict[str, str] = {}
    for code, comma, label in pieces:
        if comma:
            labels[code.strip()] = label
        else:
            labels[next(reversed(labels))] += f"|{code}"
    return {code: plain(label) for code, label in labels.items()}


def parse_form_events(rows: Iterable[Mapping[str, str]]) -> dict[str, set[str]]:
    forms = defaultdict(set)
    for row in rows:
        forms[row["unique_event_name"].lower()].add(row["form"].lower())
    return dict(forms)


def checkbox_column(name: str, code: str) -> str:
    return f"{name}___{re.sub(r'[^a-z0-9_]', '_', code.lower())}"


def split_arm(event: str) -> tuple[str, str]:
    """week_4_arm_2 is week_4 in arm 2. REDCap adds a letter where two events' names would be the same."""
    match = re.fullmatch(r"(.*)_arm_(\d+)([a-z]*)", event)
    return (f"{match[1]}_{match[3]}".rstrip("_"), match[2]) if match else (event, "")


def plain(label: str) -> str:
    return " ".join(html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", " ", label[:2000])).split())
