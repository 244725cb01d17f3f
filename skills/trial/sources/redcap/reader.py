"""From a REDCap project to participants, through the study's field mapping."""

from collections.abc import Collection

from engine.errors import UserError
from skills.trial.sources.builder import Builder, Cell
from skills.trial.sources.redcap.blinding import public_events
from skills.trial.sources.redcap.checks import Checker
from skills.trial.sources.redcap.mapping import NOT_PUBLIC, FieldMapping
from skills.trial.sources.redcap.project import EVENT, INSTANCE, Project, Row, split_arm
from skills.trial.sources.redcap.record import LogicScope
from skills.trial.sources.redcap.visit_rows import VisitRows
from skills.trial.sources.words import ARM_FIELDS
from skills.trial.study.config import Study
from skills.trial.study.fields import PER_ROW
from skills.trial.study.records import Participant, Snapshot, Unchecked
from skills.trial.study.rules import variables

PER_VISIT = ("visit_name", "visit_date", "visit_done", "booking_date", "visit_remark", "response")
LATEST_WINS = ("status", "exit_date", "exit_reason", "values.", "dates.last_dose")
MAX_LABEL = 40


class RedcapReader:
    def __init__(self, study: Study, project: Project) -> None:
        self.study, self.project = study, project
        self.mapping = mapping = FieldMapping(study, project)
        self.hidden = mapping.hidden
        self.builder = Builder(study, None, self._arm_names())
        self.builder.snapshot.unchecked += mapping.unchecked
        self.checker = Checker(project)
        self.order = {event: place for place, event in enumerate(project.event_names)}
        self.once = {role: at for role, at in mapping.roles.items() if not role.startswith(PER_ROW + PER_VISIT)}
        self.per_row = {role: at for role, at in mapping.roles.items() if role.startswith((*PER_ROW, "values."))}
        self.visits = VisitRows(mapping, self.builder)
        self.public = mapping.public = public_events(study, project, self.visits.names())
        ruled = {name for rule in study.rules for name in variables(rule.logic)}
        self.ruled = (ruled & project.columns) - self.hidden - {*mapping.identifying}

    def read(self) -> Snapshot:
        snapshot = self.builder.snapshot
        for record_id in self.project.records:
            self._read_record(record_id)
        snapshot.unchecked += (item for item in self.checker.unchecked if item.field not in self.hidden)
        snapshot.fields = [
            (variable.name, variable.label[:MAX_LABEL], variable.form)
            for variable in self.project.variables.values()
            if variable.columns and variable.name not in self.hidden and self._in_every_arm(variable.form)
        ]
        if self.hidden:
            snapshot.unchecked.append(Unchecked("", f"{len(self.hidden)} 个字段可能泄露分组，未读取也未检查"))
        if len({person.id for person in snapshot.participants}) < len(snapshot.participants):
            raise UserError(f"fields.id: 有两条记录的 {self.study.fields.id} 相同")
        return snapshot

    def _in_every_arm(self, form: str) -> bool:
        return not self.study.blinded or any(form in forms for _, forms in self.public.values())

    def _is_arm(self, name: str) -> bool:
        if self.study.fields.arm:
            return name == self.study.fields.arm.rpartition(".")[2].lower()
        return name in ARM_FIELDS

    def _arm_names(self) -> list[str]:
        arms = (variable for variable in self.project.variables.values() if self._is_arm(variable.name))
        return [*self.project.arms, *(label for variable in arms for label in variable.choices.values())]

    def _read_record(self, record_id: str) -> None:
        project, builder = self.project, self.builder
        rows = sorted(
            project.records[record_id], key=lambda row: (self.order[row.get(EVENT, "")], int(row.get(INSTANCE, 0)))
        )
        code = self.mapping.first(record_id, rows, self.mapping.roles.get("id", []))
        subject = code.text if code else record_id
        subject = subject.zfill(self.study.fields.id_digits) if subject.isdecimal() else subject
        names = [row[name] for row in rows for name in self.mapping.identifying if name in row]
        person = builder.start(subject, self._facts(subject, rows), names)
        instances = self.visits.read(person, rows)
        scope = LogicScope(project, record_id, subject)
        for row in rows:
            event, forms = self.public.get(row.get(EVENT, ""), NOT_PUBLIC)
            self._add_row(person, row, event, instances.get(id(row), event))
            self._check_forms(scope, row, event, forms)
        ruled = {name: row[name] for row in rows for name in self.ruled if name in row}
        builder.finish(person, {name: value for name, value in ruled.items() if value not in project.missing_codes})

    def _facts(self, subject: str, rows: list[Row]) -> dict[str, Cell]:
        facts = {}
        for role, places in self.once.items():
            direction = -1 if role.startswith(LATEST_WINS) else 1
            usable = [row for row in rows[::direction] if self.mapping.may_read(role, row)]
            if cell := self.mapping.first(subject, usable, places[::direction]):
                facts[role] = cell
        if "arm" not in self.once and (arm := split_arm(rows[-1].get(EVENT, ""))[1]):
            facts["arm"] = Cell(arm, subject)
        return facts

    def _check_forms(self, scope: LogicScope, row: Row, event: str, speakable: Collection[str]) -> None:
        for form in self.project.forms_of(row):
            # A form that nobody has begun is one open form, not a finding for each of its fields.
            if form in speakable and self.project.entered(row, form, self.visits.bookings):
                findings = self.checker.check_form(scope, row, form, event)
                self.builder.snapshot.findings += (
                    finding
                    for finding in findings
                    if finding.field not in self.hidden and finding.kind != "missing_code"
                )

    def _add_row(self, person: Participant, row: Row, event: str, visit: str) -> None:
        cells = {}
        for role, places in self.per_row.items():
            if (cell := self.mapping.cell(person.id, row, places[0])) and self.mapping.may_read(role, row):
                cells[role] = cell
        if cells:
            self.builder.add(person, cells, f"{event}#{row.get(INSTANCE, '1')}", visit)
