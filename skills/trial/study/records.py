"""What every source is read into. It has no place for a name or a phone number, nor for allocation when blinded."""

import calendar
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal

from pydantic import TypeAdapter

ENROLLED = "enrolled"  # the anchor date of randomisation or enrolment
LAST_DOSE, PROGRESSION = "last_dose", "progression"

Status = Literal[
    "screening", "active", "on_hold", "off_treatment", "screen_failed", "completed", "withdrawn", "lost", "died"
]
EXITS: frozenset[Status] = frozenset({"screen_failed", "completed", "withdrawn", "lost", "died"})
Criterion = Literal["death", "life_threatening", "hospitalisation", "disability", "birth_defect", "other"]
Mark = Literal["", "held", "not_done", "not_applicable", "unread", "delayed", "on_hold"]
PartialDate = str  # "2013", "2013-06", "2013-06-03", or "" when blank or unreadable


def span(partial: PartialDate) -> tuple[date, date] | None:
    """The first and last day that a partial date may mean."""
    if not partial:
        return None
    year, *rest = map(int, partial[:10].split("-"))
    if not rest:
        return date(year, 1, 1), date(year, 12, 31)
    days = rest[1:] * 2 or [1, calendar.monthrange(year, rest[0])[1]]
    return date(year, rest[0], days[0]), date(year, rest[0], days[1])


@dataclass(slots=True)
class Visit:
    """What the source says of one planned visit. The target is computed, never stored."""

    planned: date | None = None
    booked: date | None = None
    actual: date | None = None
    mark: Mark = ""  # said instead of a date: "held" is held on an unknown day
    reason: str = ""  # for a delay, a hold or leaving it out
    response: str = ""  # of a scan
    reported: date | None = None  # held, by a coordinator's word; no source sets it

    def booking(self, today: date) -> date | None:
        """An actual date that was typed ahead of time is only an intention."""
        return self.actual if self.actual and self.actual > today else self.booked


@dataclass(slots=True)
class OpenForm:
    """A form of a held visit that is not marked complete."""

    form: str
    visit: str = ""
    since: date | None = None


@dataclass(slots=True)
class AdverseEvent:
    key: str  # the same from one read to the next, and unique within the participant
    term: str
    start: PartialDate = ""
    end: PartialDate = ""
    severity: str = ""
    outcome: str = ""
    serious: bool | None = None  # the flag as entered
    criteria: list[Criterion] = field(default_factory=list)
    aware: str = ""  # "2027-01-03" or "2027-01-03 21:10", in the clinic's time
    reported: str = ""
    grade: str = ""  # CTCAE, where the source has it apart from the severity
    causality: str = ""

    @property
    def possibly_serious(self) -> bool:
        return bool(self.serious or self.criteria)

    @property
    def unflagged(self) -> bool:
        return bool(self.criteria) and not self.serious


@dataclass(slots=True, frozen=True)
class Medication:
    name: str  # as entered, often a brand
    ingredient: str = ""
    start: PartialDate = ""
    end: PartialDate = ""  # blank is ongoing
    route: str = ""
    dose: str = ""


@dataclass(slots=True)
class Lab:
    name: str
    value: str
    unit: str = ""
    low: float | None = None
    high: float | None = None
    on: date | None = None
    visit: str = ""


@dataclass(slots=True)
class Participant:
    id: str
    site: str = ""
    aliases: list[str] = field(default_factory=list)  # such as the randomisation number
    status: Status = "screening"
    status_known: bool = False  # the source says so, where "screening" might otherwise be a date left blank
    status_date: date | None = None  # of the exit, or of stopping treatment
    reason: str = ""
    arm: str = ""
    age: int | None = None
    sex: Literal["", "male", "female"] = ""
    dates: dict[str, date] = field(default_factory=dict)  # enrolled, consent, first_dose, ...
    unread_dates: list[str] = field(default_factory=list)  # anchors that are filled in but unreadable
    visits: dict[str, Visit] = field(default_factory=dict)
    unscheduled: list[date] = field(default_factory=list)
    open_forms: list[OpenForm] = field(default_factory=list)
    adverse_events: list[AdverseEvent] = field(default_factory=list)
    medications: list[Medication] = field(default_factory=list)
    history: list[str] = field(default_factory=list)
    labs: list[Lab] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    measures: list[Lab] = field(default_factory=list)  # the numbers among `values`, such as weight, at each visit

    @property
    def results(self) -> list[Lab]:
        return self.labs + self.measures

    @property
    def exited(self) -> bool:
        return self.status in EXITS

    @property
    def enrolled(self) -> bool:
        if self.status == "screen_failed":
            return False
        dated = ENROLLED in self.dates or ENROLLED in self.unread_dates
        return dated or self.status in ("active", "on_hold", "off_treatment", "completed")

    @property
    def first_seen(self) -> date | None:
        held = (visit.actual for visit in self.visits.values() if visit.actual)
        return min([*self.dates.values(), *held], default=None)

    def before(self, day: date) -> "Participant":
        """The status, anchors and visits as they stood on the morning of `day`."""
        dates = {name: on for name, on in self.dates.items() if on < day}
        visits = {
            name: replace(visit, actual=None) if visit.actual and visit.actual >= day else visit
            for name, visit in self.visits.items()
        }
        then = replace(self, dates=dates, visits=visits, unscheduled=[on for on in self.unscheduled if on < day])
        since = self.status_date or (self.dates.get(LAST_DOSE) if self.status == "off_treatment" else None)
        if since and since >= day:
            then.status, then.status_date, then.reason = "active" if ENROLLED in dates else "screening", None, ""
            if self.exited and LAST_DOSE in dates:
                then.status = "off_treatment"
        if self.dates.get(ENROLLED, date.min) >= day:
            then.status = "screening"
        then.status_known |= then.status != self.status
        return then

    def facts(self) -> dict[str, Any]:
        """What hard rules see. Dates are ISO text, numbers are numbers, and blanks are absent."""
        measured = {lab.name: lab.value for lab in sorted(self.labs, key=lambda lab: lab.on or date.min)}
        own = {"id": self.id, "site": self.site, "status": self.status, "age": self.age, "sex": self.sex}
        return {
            **{name: _number_or_text(value) for name, value in (measured | self.values).items()},
            **{name: value for name, value in own.items() if value not in (None, "")},
            "dates": {name: on.isoformat() for name, on in self.dates.items()},
            "visits": {name: visit.actual.isoformat() for name, visit in self.visits.items() if visit.actual},
        }

    def to_json(self) -> bytes:
        return _PARTICIPANT.dump_json(self, exclude_defaults=True)

    @staticmethod
    def from_json(text: str | bytes) -> "Participant":
        return _PARTICIPANT.validate_json(text)


@dataclass(slots=True, frozen=True)
class Finding:
    """Something wrong in the data. It never quotes free text."""

    subject: str
    event: str
    field: str
    kind: str  # missing, out_of_range, wrong_type, invalid_choice, hidden_value, rule
    message: str = ""
    required: bool = False
    form: str = ""
    instance: str = ""
    label: str = ""  # the field's, on its form

    @property
    def key(self) -> str:
        """The same for as long as the fault stands."""
        rule = self.message if self.kind == "rule" else ""
        return "|".join((self.subject, self.event, self.instance, self.field, self.kind, rule))


@dataclass(slots=True, frozen=True)
class Unchecked:
    """A check that could not be made. It names a subject only when it concerns that one alone."""

    field: str
    reason: str
    subject: str = ""


@dataclass(slots=True, frozen=True)
class Unread:
    """A cell that holds something that could not be understood."""

    where: str  # 01中心!H7, or a record and field
    text: str
    reason: str
    subject: str = ""


@dataclass(slots=True, frozen=True)
class Column:
    """How one column of a tracker was understood."""

    sheet: str
    letter: str
    heading: str
    meaning: str  # in Chinese; blank when the column is not read
    guessed: bool = True


@dataclass(slots=True)
class Snapshot:
    """One complete read of a source."""

    participants: list[Participant]
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    fields: list[tuple[str, str, str]] = field(default_factory=list)  # each REDCap field's name, label and form


def _number_or_text(value: str) -> float | str:
    return float(value) if value.removeprefix("-").replace(".", "", 1).isdecimal() else value


_PARTICIPANT = TypeAdapter(Participant)
