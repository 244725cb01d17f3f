"""Where a study's [fields] are in a REDCap project, and the cells that may be read there."""

import re
from collections.abc import Iterator

from engine.errors import UserError
from skills.trial.sources.builder import Cell
from skills.trial.sources.redcap.blinding import hidden_variables
from skills.trial.sources.redcap.project import EVENT, INSTANCE, SITE, Project, Row, split_arm
from skills.trial.sources.words import IDENTIFYING
from skills.trial.study.config import Study
from skills.trial.study.records import Unchecked

# Not read where they would identify or unblind. Safety data and the enrolment date always are.
OPTIONAL = re.compile(r"(values|labs|aliases|history)\.|medications\.dose|dates\.(?!enrolled$)|response|visit_remark")
NOT_PUBLIC = ("", frozenset[str]())

Place = tuple[str, str]  # an event, or blank for any, and a field


class FieldMapping:
    def __init__(self, study: Study, project: Project) -> None:
        self.study, self.project = study, project
        self.hidden = hidden_variables(study, project)
        self.identifying = _identifying(study, project)
        self.unchecked: list[Unchecked] = []
        self.roles = dict(self._roles())
        self.public: dict[str, tuple[str, set[str]]] = {}  # from `public_events`, once the visits' events are known

    def place(self, written: str, setting: str) -> Place:
        event, _, name = written.lower().rpartition(".")
        variable = self.project.variables.get(name)
        if variable is None and name not in self.project.columns:
            raise UserError(f"{setting}: REDCap 中没有字段 {name}")
        if variable and not self.project.columns.issuperset(variable.columns):
            raise UserError(f"{setting}: REDCap 没有导出 {name}。导出权限若是 De-identified，日期和文字都会被去掉")
        if event and not self.events(event):
            raise UserError(f"{setting}: REDCap 中没有事件 {event}")
        return event, name

    def events(self, name: str) -> list[str]:
        """An event's name without its arm stands for that event in every arm."""
        return [event for event in self.project.event_names if name.lower() in (event, split_arm(event)[0])]

    def _roles(self) -> Iterator[tuple[str, list[Place]]]:
        if SITE in self.project.columns and not self.study.fields.site_digits:
            yield "site", [("", SITE)]
        for role, names in self.study.fields.roles().items():
            if role == "arm" and self.study.blinded:
                continue
            places = [self.place(name, f"fields.{role}") for name in names]
            secret = [name for _, name in places if name.partition("___")[0] in {*self.hidden, *self.identifying}]
            if secret and OPTIONAL.match(role):
                self.unchecked.append(Unchecked(secret[0], "可能泄露分组或身份，未读取"))
            else:
                yield role, places

    def cell(self, subject: str, row: Row, place: Place) -> Cell | None:
        event, name = place
        here = row.get(EVENT, "")
        if event and event not in (here, split_arm(here)[0]):
            return None
        text = self._text(row, name)
        if not text:
            return None
        visit = self.public.get(here, NOT_PUBLIC)[0]
        return Cell(text, " ".join(filter(None, (subject, visit, name, row.get(INSTANCE)))), row.get(name, ""))

    def may_read(self, role: str, row: Row) -> bool:
        """False for a form that only one arm has."""
        variable = self.project.variables.get(self.roles[role][0][1])
        if not (self.study.blinded and variable and OPTIONAL.match(role)):
            return True
        return variable.form in self.public.get(row.get(EVENT, ""), NOT_PUBLIC)[1]

    def first(self, subject: str, rows: list[Row], places: list[Place]) -> Cell | None:
        for place in places:
            for row in rows:
                if cell := self.cell(subject, row, place):
                    return cell
        return None

    def _text(self, row: Row, name: str) -> str:
        variable, code = self.project.variables.get(name), row.get(name, "")
        if variable and variable.kind == "checkbox":
            ticked = zip(variable.choices.values(), map(row.get, variable.columns), strict=True)
            return "、".join(label for label, value in ticked if value == "1")
        if variable and code in variable.choices:
            return variable.choices[code]
        if code in self.project.missing_codes:
            return "" if code == "NA" else "UNK"
        if variable is None:
            return "" if code == "0" and "___" in name else code  # an unticked box says nothing
        return code.replace(",", ".") if "comma" in variable.validation else code


def _identifying(study: Study, project: Project) -> list[str]:
    """Text fields that say who someone is. An event's or a drug's name is needed whatever its flag says."""
    safety = ("adverse_events.", "medications.")
    needed = {names[0].lower() for role, names in study.fields.roles().items() if role.startswith(safety)}
    return [
        variable.name
        for variable in project.variables.values()
        if variable.kind in ("text", "notes")
        and not variable.is_date
        and variable.name not in {project.id_field, *needed}
        if variable.identifier or IDENTIFYING.search(variable.name) or IDENTIFYING.search(variable.label[:40])
    ]
