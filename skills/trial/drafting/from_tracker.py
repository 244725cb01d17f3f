"""A tracker's headings give its visits, and often their times and windows."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path

from engine.text.folding import label_key
from skills.trial.drafting.draft import Draft, Table, timing_in
from skills.trial.drafting.oncology import draft_oncology
from skills.trial.sources.dates import Unreadable, read_date
from skills.trial.sources.tracker import headings
from skills.trial.sources.tracker.layout import Layout, Line, VisitColumn
from skills.trial.sources.tracker.reader import TrackerReader
from skills.trial.study.config import Study, Tracker

ANCHORS = {"术后": "surgery", "出院": "discharge", "停药后": "last_dose"}


def draft_tracker(path: Path) -> Draft:
    source = Tracker(kind="tracker", path=path)
    reader = TrackerReader(Study(id="draft", name="draft", source=source), source)
    people = reader.people()
    lines = [line for own in people.values() for line in own]
    draft = Draft({"kind": "tracker", "path": str(path)}, path.stem)
    visits: dict[str, Table] = {}
    for layout in reader.layouts:
        _add_fields(draft, layout)
        _add_visits(draft, reader, visits, layout, [line for line in lines if line.layout is layout])
    for visit in visits.values():
        if visit.pop("held", False):
            draft.visits.append(visit)
        else:
            draft.doubts.append(f"{visit['id']} 只有计划日期，没有实际日期列，未列入访视。")
    draft_oncology(draft, _held_dates(reader, people), _actual_heading(reader, draft, "c1d1"))
    _add_sites(draft, people.keys(), lines)
    return draft


def _add_fields(draft: Draft, layout: Layout) -> None:
    for role, place in layout.roles.items():
        if role.startswith("dates."):
            draft.fields.setdefault("dates", {}).setdefault(role.removeprefix("dates."), layout.headings[place])
    if "death_date" in layout.roles:
        draft.fields["death_date"] = layout.headings[layout.roles["death_date"]]
    for heading in map(label_key, layout.headings):
        for word in headings.RESPONSES:
            if heading.endswith(word) and headings.looks_like_visit(
                headings.split_visit(heading.removesuffix(word))[0]
            ):
                draft.fields["response"] = word


def _add_visits(
    draft: Draft, reader: TrackerReader, visits: dict[str, Table], layout: Layout, lines: list[Line]
) -> None:
    for column in layout.visits:
        if column.label:
            visit = _visit(visits, column.label, layout.headings[column.place], layout)
            _add_column(draft, reader, visit, column, layout, lines)
    if "visit_name" in layout.roles:
        for name in filter(None, (line.text(layout.roles["visit_name"]) for line in lines)):
            if "计划外" not in name:
                _visit(visits, headings.split_visit(name)[0], name, layout)["held"] = True


def _add_sites(draft: Draft, subjects: Collection[str], lines: list[Line]) -> None:
    sites = {
        line.text(line.layout.roles["site"]) if "site" in line.layout.roles else line.layout.site for line in lines
    }
    draft.sites = sorted(sites - {""})
    if subjects and all(re.fullmatch(r"[1-9]\d{3}", subject) and f"0{subject[0]}" in sites for subject in subjects):
        draft.fields["id_digits"] = 5
        draft.doubts.append("id_digits = 5：编号像是被 Excel 去掉了开头的 0（1001 读作 01001）；不是的话请删去。")


def _held_dates(reader: TrackerReader, people: dict[str, list[Line]]) -> list[dict[str, date]]:
    """Each participant's plainly written actual dates, by the visit's id in the draft."""
    held = []
    for lines in people.values():
        dates = {}
        for line, column in ((own, each) for own in lines for each in own.layout.visits):
            with suppress(Unreadable):
                if column.kind == "actual":
                    dates[column.label.upper()] = read_date(line.text(column.place), reader.builder.order)
        held.append(dates)
    return held


def _actual_heading(reader: TrackerReader, draft: Draft, label: str) -> str:
    stated = [visit.get("date_field", "") for visit in draft.visits if visit["id"] == label.upper()]
    columns = ((layout, column) for layout in reader.layouts for column in layout.visits)
    plain = [layout.headings[c.place] for layout, c in columns if c.label == label and c.kind == "actual"]
    return next(filter(None, [*stated, *plain]), "")


def _visit(visits: dict[str, Table], label: str, heading: str, layout: Layout) -> Table:
    code = headings.visit_code(label)
    visit = visits.setdefault(code, {"id": code.upper()})
    for word, anchor in ANCHORS.items():
        if word in heading and f"dates.{anchor}" in layout.roles:
            visit["anchor"] = anchor
    if not visit.keys() & {"day", "days_after", "week", "month"}:
        visit |= timing_in(heading)
    return visit


def _add_column(
    draft: Draft, reader: TrackerReader, visit: Table, column: VisitColumn, layout: Layout, lines: list[Line]
) -> None:
    kind, heading = column.kind, layout.headings[column.place]
    if kind == "unclear":
        code = headings.visit_code(column.label)
        siblings = {other.kind for other in layout.visits if headings.visit_code(other.label) == code}
        planned = "actual" in siblings or ("planned" not in siblings and _looks_planned(reader, column, layout, lines))
        kind = "planned" if planned else "actual"
        visit["planned_field" if planned else "date_field"] = heading
        draft.doubts.append(f"「{heading}」没有写明是计划还是实际日期，暂作{'计划' if planned else '实际'}日期。")
    if kind == "actual":
        visit["held"] = True


def _looks_planned(reader: TrackerReader, column: VisitColumn, layout: Layout, lines: list[Line]) -> bool:
    """Plans lie in the future, or all at the same distance from enrolment."""
    distances: Counter[int] = Counter()
    for line in lines:
        with suppress(Unreadable, KeyError):
            day: date = read_date(line.text(column.place), reader.builder.order)
            if day > reader.builder.today:
                return True
            distances[(day - read_date(line.text(layout.roles["dates.enrolled"]), reader.builder.order)).days] += 1
    return len(distances) == 1 and distances.total() > 2
