"""A tracker row's planned, booked and actual dates, read into a participant's visits."""

from datetime import date

from engine.text.folding import label_key
from skills.trial.sources import words
from skills.trial.sources.builder import Builder, Cell
from skills.trial.sources.dates import Unreadable
from skills.trial.sources.entries import read_entry
from skills.trial.sources.tracker.headings import Kind
from skills.trial.sources.tracker.layout import Line, visit_called, visit_ids
from skills.trial.study.config import Study
from skills.trial.study.records import Participant, Visit
from skills.trial.study.visits import expected_date

A_YEAR_OR_SO = range(335, 396)


class VisitCells:
    def __init__(self, study: Study, builder: Builder) -> None:
        self.study, self.builder = study, builder
        self.visit_ids = visit_ids(study)
        self.order = {visit: place for place, visit in enumerate(study.plans)}

    def read(self, person: Participant, line: Line) -> str:
        """Returns the visit that the row names, where each row is one."""
        layout = line.layout
        named = self._named(person, line)
        filled = [column for column in layout.visits if column.kind != "unclear" and line.text(column.place)]
        # In the protocol's order, since a visit's anchor gives the year of a date that was typed without one.
        for column in sorted(filled, key=lambda column: (self.order.get(column.visit, 0), column.kind != "planned")):
            if visit := column.visit if column.label else named:
                self._read_cell(person, visit, column.kind, line.cell(column.place))
        for place, scan in layout.responses.items():
            if (scan or named) and (response := self.builder.response(person, line.cell(place))):
                person.visits.setdefault(scan or named, Visit()).response = response
        return named

    def _named(self, person: Participant, line: Line) -> str:
        place = line.layout.roles.get("visit_name")
        if place is None or not (text := line.text(place)):
            return ""
        visit = visit_called(self.visit_ids, text)
        if not visit and "计划外" not in text:
            self.builder.unread(person.id, line.cell(place), "研究中没有这个访视")
        return visit

    def _read_cell(self, person: Participant, visit_id: str, kind: Kind, cell: Cell) -> None:
        visit, near = person.visits.setdefault(visit_id, Visit()), expected_date(self.study, person, visit_id)
        try:
            entry = read_entry(cell.text, self.builder.order, near)
            if kind == "planned":
                visit.planned, visit.booked = entry.actual or visit.planned, entry.booked or visit.booked
            else:
                _check_year(entry.actual or entry.booked, near)
                self._take(person, visit, entry, kind, cell)
        except Unreadable as error:
            is_needed = kind != "planned" or not self.study.plans[visit_id].is_timed
            if is_needed and not _says_nothing(cell.text, person):
                self.builder.unread(person.id, cell, str(error))
                visit.mark = "unread" if kind == "actual" or not (visit.actual or visit.mark) else visit.mark

    def _take(self, person: Participant, visit: Visit, entry: Visit, kind: Kind, cell: Cell) -> None:
        if kind == "booked":
            visit.booked = entry.actual or entry.booked or visit.booked
            if entry.mark not in ("delayed", "on_hold") or visit.mark:
                return
        elif entry.actual and visit.actual not in (None, entry.actual):
            self.builder.unread(person.id, cell, "同一访视有两个不同的实际日期，以前一个为准")
            return
        elif entry.actual:
            visit.actual, visit.mark = entry.actual, "delayed" if visit.mark in ("delayed", "on_hold") else ""
        else:
            visit.booked = entry.booked or visit.booked
        if entry.mark:
            visit.mark, visit.reason = entry.mark, entry.reason and self.builder.text(cell)
        if entry.mark == "unread":
            self.builder.unread(person.id, cell, "写着延迟，日期却不晚于目标日；按这天已做读取，请核对")


def _check_year(day: date | None, near: date | None) -> None:
    """Excel gives a date typed without a year the year of the day it was typed."""
    if day and near and abs((day - near).days) in A_YEAR_OR_SO:
        raise Unreadable(f"比应访日期 {near} 差了约一年，请核对年份")


def _says_nothing(text: str, person: Participant) -> bool:
    """Also true of 脱落 written across the visits that someone who left will not have."""
    has_stopped = person.exited or person.status == "off_treatment"
    return label_key(text) in words.NOTHING or (has_stopped and words.status_of(text) is not None)
