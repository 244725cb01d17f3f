"""A tracker's headings give its visits, and often their times and windows."""

import re
from collections import Counter
from contextlib import suppress
from datetime import date
from pathlib import Path

from skills.trial.drafting.draft import Draft, Table, timing_in
from skills.trial.sources.dates import Unreadable, read_date
from skills.trial.sources.tracker import headings
from skills.trial.sources.tracker.layout import Layout, VisitColumn
from skills.trial.sources.tracker.reader import Line, Reader
from skills.trial.study.config import Study, Tracker

ANCHORS = {"术后": "surgery", "出院": "discharge", "停药后": "last_dose"}


def draft_tracker(path: Path) -> Draft:
    source = Tracker(kind="tracker", path=path)
    reader = Reader(Study(id="draft", name="draft", source=source), source)
    people = reader.people()
    draft = Draft({"kind": "tracker", "path": str(path)}, path.stem)
    visits: dict[str, Table] = {}
    for layout in reader.layouts:
        lines = [line for own in people.values() for line in own if line.layout is layout]
        for role, place in layout.roles.items():
            if role.startswith("dates."):
                draft.fields.setdefault("dates", {}).setdefault(role.removeprefix("dates."), layout.headings[place])
        for column in layout.visits:
            if column.label:
                visit = _visit(visits, column.label, layout.headings[column.place], layout)
                _add_column(draft, reader, visit, column, layout, lines)
        if "visit_name" in layout.roles:
            for name in filter(None, (line.text(layout.roles["visit_name"]) for line in lines)):
                if "计划外" not in name:
                    _visit(visits, headings.split_visit(name)[0], name, layout)["held"] = True
    for visit in visits.values():
        if visit.pop("held", False):
            draft.visits.append(visit)
        else:
            draft.doubts.append(f"{visit['id']} 只有计划日期，没有实际日期列，未列入访视。")
    sites = {
        line.text(line.layout.roles["site"]) if "site" in line.layout.roles else line.layout.site
        for own in people.values()
        for line in own
    }
    draft.sites = sorted(sites - {""})
    if people and all(re.fullmatch(r"[1-9]\d{3}", subject) and f"0{subject[0]}" in sites for subject in people):
        draft.fields["id_digits"] = 5
        draft.doubts.append("id_digits = 5：编号像是被 Excel 去掉了开头的 0（1001 读作 01001）；不是的话请删去。")
    return draft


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
    draft: Draft, reader: Reader, visit: Table, column: VisitColumn, layout: Layout, lines: list[Line]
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


def _looks_planned(reader: Reader, column: VisitColumn, layout: Layout, lines: list[Line]) -> bool:
    """Plans lie in the future, or all at the same distance from enrolment."""
    distances: Counter[int] = Counter()
    for line in lines:
        with suppress(Unreadable, KeyError):
            day: date = read_date(line.text(column.place), reader.builder.order)
            if day > reader.builder.today:
                return True
            distances[(day - read_date(line.text(layout.roles["dates.enrolled"]), reader.builder.order)).days] += 1
    return len(distances) == 1 and distances.total() > 2
