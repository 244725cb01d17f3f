"""Which of a REDCap record's rows are which visit, and what they say of it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from engine.errors import UserError
from engine.text.folding import label_key
from skills.trial.sources.builder import Builder, Cell
from skills.trial.sources.entries import read_remark
from skills.trial.sources.redcap.mapping import NOT_PUBLIC, FieldMapping, Place
from skills.trial.sources.redcap.project import EVENT, INSTANCE, INSTRUMENT, Row, split_arm
from skills.trial.sources.words import FLAGS
from skills.trial.study.plans import Occurrence
from skills.trial.study.records import OpenForm, Participant, Unchecked, Visit


@dataclass
class VisitSource:
    plan: Occurrence
    events: list[str]  # one that is blank in a project without events
    dates: list[Place]
    forms: set[str]  # of those date fields
    instance: int = 0  # of a repeating event or form; 0 for all of the event's rows


class VisitRows:
    def __init__(self, mapping: FieldMapping, builder: Builder) -> None:
        self.mapping, self.builder = mapping, builder
        self.study, self.project = mapping.study, mapping.project
        self.bookings = [name for _, name in mapping.roles.get("booking_date", [])]
        self.is_named = "visit_name" in mapping.roles
        self.sources = [source for plan in self.study.plans.values() if (source := self._source(plan))]
        self._number_instances()
        self.by_key: defaultdict[tuple[str, int], list[VisitSource]] = defaultdict(list)
        for source in self.sources:
            names = source.plan.source or [source.plan.id, source.plan.label]
            for key in {*map(label_key, names)} if self.is_named else source.events:
                self.by_key[key, source.instance].append(source)
        self.expected = {
            form
            for form, fields in self.project.forms.items()
            if f"{form}_complete" in self.project.columns
            and any(v.columns and v.name not in mapping.hidden for v in fields)
        }

    def names(self) -> dict[str, str]:
        """What each visit's event is called. One that repeats has no one visit's name."""
        return {
            event: split_arm(source.events[0])[0] if source.instance and source.plan.number else source.plan.id
            for source in self.sources
            for event in filter(None, source.events)
        }

    def read(self, person: Participant, rows: list[Row]) -> dict[int, str]:
        """Adds the visits. Returns the visit of each row that is one instance of many, by the row's `id`."""
        own: dict[str, tuple[VisitSource, list[Row]]] = {}
        for row in rows:
            sources = self._sources_of(person, row)
            for source in sources:
                own.setdefault(source.plan.id, (source, []))[1].append(row)
            if not sources and row.get(EVENT, "") in self.mapping.public:
                person.unscheduled += filter(None, [self.builder.date(person, self._cell(person, [row], "visit_date"))])
        for source, its_rows in own.values():
            self._add(person, source, its_rows)
        return {id(row): visit for visit, (source, its_rows) in own.items() if source.instance for row in its_rows}

    def _source(self, plan: Occurrence) -> VisitSource | None:
        """None for a later occurrence that the project has no field for."""
        mapping, project = self.mapping, self.project
        if (
            plan.is_timed
            and plan.anchor not in self.study.plans
            and not self.study.has_date(plan.anchor, mapping.roles)
        ):
            raise UserError(
                f"访视 {plan.id}: 请在 fields.dates.{plan.anchor} 中写明起点日期的字段（盲法研究须各组都有）"
            )
        dates = mapping.roles.get("visit_date", [])
        if plan.date_field:
            if plan.number > 1 and plan.date_field.lower().rpartition(".")[2] not in project.variables:
                return None
            dates = [mapping.place(plan.date_field, f"访视 {plan.id}")]
        if mapping.hidden.intersection(name for _, name in dates):
            raise UserError(f"访视 {plan.id}: 它的日期字段是否显示可能取决于分组，盲法研究不能读取")
        forms = {project.variables[name].form for _, name in dates if name in project.variables}
        return VisitSource(plan, self._events(plan), dates, forms)

    def _events(self, plan: Occurrence) -> list[str]:
        if self.is_named or not self.project.longitudinal:
            if not (plan.date_field or self.is_named):
                raise UserError(f"访视 {plan.id}: 项目没有事件，请写 date_field 或 fields.visit_name")
            return [""]
        found = {name: self.mapping.events(name) for name in plan.source or [plan.id]}
        for name in (name for name in found if not found[name] and plan.number <= 1):
            if self.project.form_events or self.project.events:
                raise UserError(f"访视 {plan.id}: REDCap 中没有事件 {name}，请在 source 中写明")
            # Without the project's list of events, a misspelt one looks like one that nobody has reached.
            self.builder.snapshot.unchecked.append(Unchecked(plan.id, "导出的数据中还没有这个访视的事件"))
        return [event for events in found.values() for event in events]

    def _number_instances(self) -> None:
        """Visits that share their events and date field are its instances, in the protocol's order."""
        if self.is_named:
            return
        rows = (row for rows in self.project.records.values() for row in rows)
        repeating = {(row.get(EVENT, ""), row.get(INSTRUMENT, "")) for row in rows if INSTANCE in row}
        keys = [(*source.events, *source.dates, *source.plan.arms) for source in self.sources]
        sharing, seen = Counter(keys), Counter[object]()
        for key, source in zip(keys, self.sources, strict=True):
            seen[key] += 1
            repeats = any((event, form) in repeating for event in source.events for form in ("", *source.forms))
            if sharing[key] > 1 and (repeats or source.plan.number):
                source.instance = seen[key]

    def _sources_of(self, person: Participant, row: Row) -> list[VisitSource]:
        event = row.get(EVENT, "")
        if self.is_named:
            name = self._cell(person, [row], "visit_name")
            keys = {label_key(name.text), label_key(name.code)} if name else ()
            return list({s.plan.id: s for key in keys for s in self.by_key.get((key, 0), ())}.values())
        numbered = self.by_key.get((event, int(row.get(INSTANCE, 1))), ())
        return [*self.by_key.get((event, 0), ()), *(source for source in numbered if self._is_instance(source, row))]

    def _is_instance(self, source: VisitSource, row: Row) -> bool:
        """The second entry of a log in the same event is not the second visit."""
        if INSTRUMENT in row:
            return row[INSTRUMENT] in source.forms
        return not any((row.get(EVENT, ""), form) in self.project.repeating for form in source.forms)

    def _cell(self, person: Participant, rows: list[Row], role: str) -> Cell | None:
        if role not in self.mapping.roles:
            return None
        readable = [row for row in rows if self.mapping.may_read(role, row)]
        return self.mapping.first(person.id, readable, self.mapping.roles[role])

    def _add(self, person: Participant, source: VisitSource, rows: list[Row]) -> None:
        shares_row = not self.project.longitudinal and INSTRUMENT not in rows[0]
        cell = self.mapping.first(person.id, rows, source.dates)
        visit = Visit(actual=self.builder.date(person, cell))
        if cell and not visit.actual:
            visit.mark = "unread"
        if not shares_row:  # else these fields are no one visit's
            if not cell and self._has_data_only(source, rows):
                visit.mark = "held"
            self._add_details(person, visit, rows)
        if visit.actual or visit.booked or visit.mark or visit.response:
            person.visits[source.plan.id] = visit
        if visit.actual or visit.mark == "held":
            forms = (form for form in self._unfinished(rows) if form in source.forms or not shares_row)
            person.open_forms += (OpenForm(form, source.plan.id, visit.actual) for form in forms)

    def _has_data_only(self, source: VisitSource, rows: list[Row]) -> bool:
        """Where a visit has no date field, its data are the only sign that it took place."""
        forms = [(row, form) for row in rows for form in self.project.forms_of(row)]
        is_undated = source.forms.isdisjoint(form for _, form in forms)
        return is_undated and any(self.project.entered(row, form, self.bookings) for row, form in forms)

    def _add_details(self, person: Participant, visit: Visit, rows: list[Row]) -> None:
        visit.booked = self.builder.date(person, self._cell(person, rows, "booking_date"))
        visit.response = self.builder.response(person, self._cell(person, rows, "response"))
        done, remark = self._cell(person, rows, "visit_done"), self._cell(person, rows, "visit_remark")
        if done and FLAGS.get(label_key(done.text)) is False:
            visit.actual, visit.mark = None, "not_done"
        if not remark or visit.mark == "unread":
            return
        said = (read_remark(remark.text) or Visit()).mark
        if said in ("delayed", "on_hold"):
            visit.mark = "delayed" if visit.actual else said
        elif said == "not_done" and not visit.actual:
            visit.mark = said
        if visit.mark in ("delayed", "on_hold", "not_done"):
            visit.reason = self.builder.text(remark)

    def _unfinished(self, rows: list[Row]) -> list[str]:
        speakable = self.mapping.public.get(rows[0].get(EVENT, ""), NOT_PUBLIC)[1]
        forms = (form for row in rows for form in self.project.forms_of(row) if row.get(f"{form}_complete") != "2")
        return [form for form in dict.fromkeys(forms) if form in speakable and form in self.expected]
