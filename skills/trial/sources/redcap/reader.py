"""From a REDCap project to participants, through the study's field mapping."""

import re
from collections.abc import Iterator

from engine.errors import UserError
from engine.text.folding import label_key
from skills.trial.sources.builder import Builder, Cell
from skills.trial.sources.redcap.blinding import hidden_variables, public_events
from skills.trial.sources.redcap.checks import Checker
from skills.trial.sources.redcap.project import EVENT, INSTANCE, INSTRUMENT, SITE, Project, Row, split_arm
from skills.trial.sources.redcap.record import Record
from skills.trial.sources.words import ARM_FIELDS, FLAGS, IDENTIFYING
from skills.trial.study.config import Study, VisitPlan
from skills.trial.study.fields import PER_ROW
from skills.trial.study.records import OpenForm, Participant, Snapshot, Unchecked, Visit
from skills.trial.study.rules import variables

PER_VISIT = ("visit_name", "visit_date", "visit_done", "booking_date")
# Not read where they would identify or unblind. Safety data and the enrolment date always are.
OPTIONAL = re.compile(r"(values|labs|aliases|history)\.|medications\.dose|dates\.(?!enrolled$)")
LATEST_WINS = ("status", "exit_date", "exit_reason", "values.", "dates.last_dose")
MAX_LABEL = 40
NOT_PUBLIC = ("", frozenset[str]())

Place = tuple[str, str]  # an event, or blank for any, and a field


class Reader:
    def __init__(self, study: Study, project: Project) -> None:
        self.study, self.project = study, project
        self.hidden = hidden_variables(study, project)
        self.identifying = _identifying(study, project)
        choices = (v.choices.values() for v in project.variables.values() if self._is_arm(v.name))
        self.builder = Builder(study, None, [*project.arms, *(label for labels in choices for label in labels)])
        self.checker = Checker(project)
        self.order = {event: place for place, event in enumerate(project.event_names)}
        self.roles = dict(self._roles())
        self.once = {role: at for role, at in self.roles.items() if not role.startswith(PER_ROW + PER_VISIT)}
        self.per_row = {role: at for role, at in self.roles.items() if role.startswith(PER_ROW)}
        self.bookings = [name for _, name in self.roles.get("booking_date", [])]
        self.plans = list(self._plans())
        self.visits = {event: plan.id for plan, events, _ in self.plans for event in events if event}
        self.public = public_events(study, project, self.visits)
        self.expected = {
            form
            for form, fields in project.forms.items()
            if f"{form}_complete" in project.columns and any(v.columns and v.name not in self.hidden for v in fields)
        }
        ruled = {name for rule in study.rules for name in variables(rule.logic)}
        self.ruled = (ruled & project.columns) - self.hidden - {*self.identifying}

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

    def _place(self, written: str, setting: str) -> Place:
        event, _, name = written.lower().rpartition(".")
        variable = self.project.variables.get(name)
        if variable is None and name not in self.project.columns:
            raise UserError(f"{setting}: REDCap 中没有字段 {name}")
        if variable and not self.project.columns.issuperset(variable.columns):
            raise UserError(f"{setting}: REDCap 没有导出 {name}。导出权限若是 De-identified，日期和文字都会被去掉")
        if event and not self._events(event):
            raise UserError(f"{setting}: REDCap 中没有事件 {event}")
        return event, name

    def _events(self, name: str) -> list[str]:
        """An event's name without its arm stands for that event in every arm."""
        return [event for event in self.project.event_names if name.lower() in (event, split_arm(event)[0])]

    def _roles(self) -> Iterator[tuple[str, list[Place]]]:
        if SITE in self.project.columns and not self.study.fields.site_digits:
            yield "site", [("", SITE)]
        for role, names in self.study.fields.roles().items():
            if role == "arm" and self.study.blinded:
                continue
            places = [self._place(name, f"fields.{role}") for name in names]
            secret = [name for _, name in places if name.partition("___")[0] in {*self.hidden, *self.identifying}]
            if secret and OPTIONAL.match(role):
                self.builder.snapshot.unchecked.append(Unchecked(secret[0], "可能泄露分组或身份，未读取"))
            else:
                yield role, places

    def _plans(self) -> Iterator[tuple[VisitPlan, list[str], list[Place]]]:
        """Each visit with its events and date fields."""
        project = self.project
        for plan in self.study.plans.values():
            if plan.is_timed and plan.anchor not in self.study.plans and f"dates.{plan.anchor}" not in self.roles:
                raise UserError(
                    f"访视 {plan.id}: 请在 fields.dates.{plan.anchor} 中写明起点日期的字段（盲法研究须各组都有）"
                )
            dates = self.roles.get("visit_date", [])
            if plan.date_field:
                dates = [self._place(plan.date_field, f"访视 {plan.id}")]
            if self.hidden.intersection(name for _, name in dates):
                raise UserError(f"访视 {plan.id}: 它的日期字段是否显示可能取决于分组，盲法研究不能读取")
            if not project.longitudinal or "visit_name" in self.roles:
                if not plan.date_field and "visit_name" not in self.roles:
                    raise UserError(f"访视 {plan.id}: 项目没有事件，请写 date_field 或 fields.visit_name")
                yield plan, [""], dates
                continue
            found = {name: self._events(name) for name in plan.source or [plan.id]}
            for name in (name for name in found if not found[name]):
                if project.form_events or project.events:
                    raise UserError(f"访视 {plan.id}: REDCap 中没有事件 {name}，请在 source 中写明")
                # Without the project's list of events, a misspelt one looks like one that nobody has reached.
                self.builder.snapshot.unchecked.append(Unchecked(plan.id, "导出的数据中还没有这个访视的事件"))
            yield plan, [event for events in found.values() for event in events], dates

    def _cell(self, subject: str, row: Row, place: Place) -> Cell | None:
        event, name = place
        here = row.get(EVENT, "")
        if event and event not in (here, split_arm(here)[0]):
            return None
        variable, code = self.project.variables.get(name), row.get(name, "")
        if variable and variable.kind == "checkbox":
            ticked = zip(variable.choices.values(), map(row.get, variable.columns), strict=True)
            text = "、".join(label for label, value in ticked if value == "1")
        elif variable and variable.choices and code in variable.choices:
            text = variable.choices[code]
        elif code in self.project.missing_codes:
            text = "" if code == "NA" else "UNK"
        else:
            text = "" if variable is None and code == "0" and "___" in name else code  # an unticked box says nothing
            text = text.replace(",", ".") if variable and "comma" in variable.validation else text
        if not text:
            return None
        visit = self.public.get(here, NOT_PUBLIC)[0]
        return Cell(text, " ".join(filter(None, (subject, visit, name, row.get(INSTANCE)))), code)

    def _may_read(self, role: str, row: Row) -> bool:
        """False for a form that only one arm has."""
        variable = self.project.variables.get(self.roles[role][0][1])
        if not (self.study.blinded and variable and OPTIONAL.match(role)):
            return True
        return variable.form in self.public.get(row.get(EVENT, ""), NOT_PUBLIC)[1]

    def _first(self, subject: str, rows: list[Row], places: list[Place]) -> Cell | None:
        for place in places:
            for row in rows:
                if cell := self._cell(subject, row, place):
                    return cell
        return None

    def _read_record(self, record_id: str) -> None:
        project, builder = self.project, self.builder
        rows = sorted(
            project.records[record_id], key=lambda row: (self.order[row.get(EVENT, "")], int(row.get(INSTANCE, 0)))
        )
        code = self._first(record_id, rows, self.roles.get("id", []))
        subject = code.text if code else record_id
        subject = subject.zfill(self.study.fields.id_digits) if subject.isdecimal() else subject
        facts = {}
        for role, places in self.once.items():
            direction = -1 if role.startswith(LATEST_WINS) else 1
            usable = (row for row in rows[::direction] if self._may_read(role, row))
            if cell := self._first(subject, list(usable), places[::direction]):
                facts[role] = cell
        if "arm" not in self.once and (arm := split_arm(rows[-1].get(EVENT, ""))[1]):
            facts["arm"] = Cell(arm, subject)
        names = [row[name] for row in rows for name in self.identifying if name in row]
        person = builder.start(subject, facts, names)
        self._add_visits(person, rows)
        record = Record(project, record_id, subject)
        for row in rows:
            visit, forms = self.public.get(row.get(EVENT, ""), NOT_PUBLIC)
            self._add_row(person, row, visit)
            for form in project.forms_of(row):
                # A form that nobody has begun is one open form, not a finding for each of its fields.
                if form in forms and project.entered(row, form, self.bookings):
                    findings = self.checker.check_form(record, row, form, visit)
                    builder.snapshot.findings += (
                        finding
                        for finding in findings
                        if finding.field not in self.hidden and finding.kind != "missing_code"
                    )
        ruled = {name: row[name] for row in rows for name in self.ruled if name in row}
        builder.finish(person, {name: value for name, value in ruled.items() if value not in project.missing_codes})

    def _add_row(self, person: Participant, row: Row, visit: str) -> None:
        cells = {}
        for role, places in self.per_row.items():
            if (cell := self._cell(person.id, row, places[0])) and self._may_read(role, row):
                cells[role] = cell
        if cells:
            self.builder.add(person, cells, f"{visit}#{row.get(INSTANCE, '1')}", visit)

    def _add_visits(self, person: Participant, rows: list[Row]) -> None:
        by_event: dict[str, list[Row]] = {}
        for row in rows:
            name = self._first(person.id, [row], self.roles.get("visit_name", []))
            for key in {label_key(name.text), label_key(name.code)} if name else [row.get(EVENT, "")]:
                by_event.setdefault(key, []).append(row)
        used = set[int]()
        for plan, events, dates in self.plans:
            keys = map(label_key, plan.source or {plan.id, plan.label}) if "visit_name" in self.roles else events
            if own := [row for key in keys for row in by_event.get(key, [])]:
                used.update(map(id, own))
                self._add_visit(person, plan, own, dates)
        for row in rows:
            if id(row) not in used and row.get(EVENT, "") in self.public:
                cell = self._first(person.id, [row], self.roles.get("visit_date", []))
                person.unscheduled += filter(None, [self.builder.date(person, cell)])

    def _add_visit(self, person: Participant, plan: VisitPlan, rows: list[Row], dates: list[Place]) -> None:
        project, builder = self.project, self.builder
        shared_row = not project.longitudinal and INSTRUMENT not in rows[0]
        cell = self._first(person.id, rows, dates)
        booking = None if shared_row else self._first(person.id, rows, self.roles.get("booking_date", []))
        visit = Visit(booked=builder.date(person, booking), actual=builder.date(person, cell))
        forms = [(row, form) for row in rows for form in project.forms_of(row)]
        dated = {project.variables[name].form for _, name in dates if name in project.variables}
        done = None if shared_row else self._first(person.id, rows, self.roles.get("visit_done", []))
        if done and FLAGS.get(label_key(done.text)) is False:
            visit.actual, visit.mark = None, "not_done"
        elif cell and not visit.actual:
            visit.mark = "unread"
        elif not cell and not shared_row and dated.isdisjoint(form for _, form in forms):
            # The visit has no date field, so its data are the only sign that it took place.
            visit.mark = "held" if any(project.entered(row, form, self.bookings) for row, form in forms) else ""
        if visit.actual or visit.booked or visit.mark:
            person.visits[plan.id] = visit
        if visit.actual or visit.mark == "held":
            speakable = self.public.get(rows[0].get(EVENT, ""), NOT_PUBLIC)[1]
            unfinished = (form for row, form in forms if row.get(f"{form}_complete") != "2" and form in speakable)
            for form in dict.fromkeys(unfinished):
                if (form in dated or not shared_row) and form in self.expected:
                    person.open_forms.append(OpenForm(form, plan.id, visit.actual))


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
