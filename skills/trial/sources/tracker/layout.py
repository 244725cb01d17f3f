"""Finds a sheet's header, which may have two levels under a title, and gives each column a role."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from engine.errors import UserError
from engine.files.tables import HEADER_SEARCH_ROWS, Sheet
from engine.text.folding import label_key
from skills.trial.sources.builder import Cell
from skills.trial.sources.tracker import headings
from skills.trial.sources.tracker.headings import Kind
from skills.trial.sources.words import ALLOCATING, IDENTIFYING
from skills.trial.study.config import Study
from skills.trial.study.records import Column

KIND_NAMES = {"planned": "计划日期", "booked": "预约日期", "actual": "实际日期", "unclear": "计划还是实际，未定"}
DROPPED_IF_TELLING = ("values.", "labs.", "aliases.", "history.")


@dataclass(frozen=True)
class VisitColumn:
    place: int
    label: str  # blank where each row is a visit, named in another column
    kind: Kind
    visit: str  # the study's visit, or blank when it has no such visit


@dataclass
class Layout:
    sheet: Sheet
    header: range
    headings: list[str]
    title: str  # the sheet's name, unless that would tell its participants' arm
    roles: dict[str, int] = field(default_factory=dict)
    visits: list[VisitColumn] = field(default_factory=list)
    responses: dict[int, str] = field(default_factory=dict)  # the scan whose result a column holds
    configured: set[int] = field(default_factory=set)
    roster: bool = True  # it lists participants, not their events or medications
    site: str = ""

    def where(self, row: int, place: int) -> str:
        return f"{self.title}!{letter(place)}{row + 1}".removeprefix("!")

    def columns(self, study: Study) -> Iterator[Column]:
        meanings = {place: headings.title(role) for role, place in reversed(self.roles.items())}
        for column in self.visits:
            if column.visit or not column.label:
                name = study.plans[column.visit].label if column.visit else "访视"
                meanings[column.place] = f"{name} {KIND_NAMES[column.kind]}"
        meanings |= {place: f"{study.plans[scan].label} 疗效" for place, scan in self.responses.items() if scan}
        for place, heading in enumerate(self.headings):
            if heading:
                yield Column(self.title, letter(place), heading, meanings.get(place, ""), place not in self.configured)


@dataclass(slots=True)
class Line:
    layout: Layout
    number: int
    texts: list[str]

    def text(self, place: int) -> str:
        return self.texts[place] if place < len(self.texts) else ""

    def cell(self, place: int) -> Cell:
        return Cell(self.text(place), self.layout.where(self.number, place))

    def cells(self) -> dict[str, Cell]:
        return {role: self.cell(place) for role, place in self.layout.roles.items() if self.text(place)}

    @property
    def id_place(self) -> int:
        roles = self.layout.roles
        return roles["id"] if "id" in roles else roles["aliases.0"]


def letter(place: int) -> str:
    return (letter(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)


def find_layout(study: Study, sheet: Sheet) -> Layout | None:
    """None when the sheet has no column of participant ids."""
    for top, row in enumerate(sheet.rows[:HEADER_SEARCH_ROWS]):
        ids = [place for place, cell in enumerate(row) if cell and _names_ids(study, cell)]
        # 研究编号 | IIT-2026 above the table is a caption, which has no other known heading beside it.
        if ids and any(_is_known(study, cell) for place, cell in enumerate(row) if cell and place != ids[0]):
            layout = Layout(sheet, *_header(study, sheet.rows, top, ids[0]), _title(study, sheet.name))
            _assign(study, layout)
            layout.site = _site(study, layout)
            return layout
    return None


def visit_ids(study: Study) -> dict[str, str]:
    """The study's visits by the labels that they may have in a tracker."""
    return _by_label(tuple((name, p.id) for p in study.plans.values() for name in (p.name, p.id, *p.source) if name))


@lru_cache(maxsize=8)
def _by_label(names: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {label: visit for name, visit in names if (label := headings.split_visit(name)[0])}


def visit_called(visits: dict[str, str], text: str) -> str:
    """The id of the visit that a heading or cell names, or blank. `visits` is from `visit_ids`."""
    label = headings.split_visit(text)[0]
    return visits.get(label) or visits.get(headings.visit_code(label), "")


def _title(study: Study, name: str) -> str:
    named = any(label_key(word) in label_key(name) for word in study.blinding.words)
    telling = named or ALLOCATING.search(name) or re.search("(?<![入在出])组", name)
    return "" if study.blinded and telling else name


def _names_ids(study: Study, heading: str) -> bool:
    role = headings.role_of(heading, headings.EVERY_SHEET)
    return label_key(heading) == label_key(study.fields.id) or (role is not None and role[0] in ("id", "aliases.0"))


def _is_known(study: Study, heading: str) -> bool:
    mapped = {label_key(name) for names in study.fields.roles().values() for name in names}
    every = (headings.EVERY_SHEET, headings.ROSTER, headings.ADVERSE_EVENTS, headings.MEDICATIONS)
    known = any(role[0] not in ("id", "site") for roles in every if (role := headings.role_of(heading, roles)))
    return known or label_key(heading) in mapped or _is_visit(study, heading) or _is_kind(heading)


def _is_visit(study: Study, heading: str) -> bool:
    label = headings.split_visit(heading)[0]
    return headings.looks_like_visit(label) or label in visit_ids(study)


def _is_kind(heading: str) -> bool:
    label, kind = headings.split_visit(heading)
    return not label and kind != "unclear"


def _header(study: Study, rows: list[list[str]], top: int, id_place: int) -> tuple[range, list[str]]:
    width = max(map(len, rows[max(top - 1, 0) : top + 2]))
    above, here, below = (_tidied(rows, number, width) for number in (top - 1, top, top + 1))
    if below[id_place] in ("", here[id_place]) and any(_is_kind(text) or _is_visit(study, text) for text in below):
        return range(top, top + 2), _joined(study, here, below, spans=True)
    if any(map(_is_kind, here)) and any(_is_visit(study, text) for text in above):
        return range(top - 1, top + 1), _joined(study, above, here, spans=False)
    return range(top, top + 1), here[: len(rows[top])]


def _tidied(rows: list[list[str]], number: int, width: int) -> list[str]:
    row = rows[number] if 0 <= number < len(rows) else []
    return [" ".join(cell.split()) for cell in row] + [""] * (width - len(row))


def _joined(study: Study, uppers: list[str], lowers: list[str], *, spans: bool) -> list[str]:
    """Two levels as one. With `spans`, a visit's heading covers whatever stands below it, up to the next heading."""
    joined, group = [], ""
    for upper, lower in zip(uppers, lowers, strict=True):
        group = upper or (group if lower else "")  # a merged heading is stored in its first column only
        qualifies = _is_kind(lower) or (_is_visit(study, group) and (spans or bool(upper)))
        both = lower and lower != group and (qualifies or _is_kind(group))
        joined.append(f"{group} {lower}".strip() if both else lower or upper)
    return joined


def _assign(study: Study, layout: Layout) -> None:
    places = {label_key(heading): place for place, heading in enumerate(layout.headings) if heading}
    configured = {
        role: places[label_key(name)]
        for role, names in study.fields.roles().items()
        for name in names
        if label_key(name) in places
    }
    layout.visits = list(_visit_columns(study, layout))
    guessed = _guess_by_kind_of_sheet(layout, configured)
    layout.configured |= set(configured.values())
    roles = {role: place for role, place in guessed.items() if place not in layout.configured} | configured
    if "dates.first_dose" in roles:
        roles.setdefault("dates.enrolled", roles["dates.first_dose"])
    _assign_visits(study, layout, roles)
    layout.roles = {role: place for role, place in roles.items() if not _tells(study, role, layout.headings[place])}


def _assign_visits(study: Study, layout: Layout, roles: dict[str, int]) -> None:
    """Takes the roles that belong to a visit out of `roles`."""
    if "visit_name" in roles and "visit_date" in roles:
        layout.visits.append(VisitColumn(roles.pop("visit_date"), "", "actual", ""))
    layout.visits = [column for column in layout.visits if column.label or "visit_name" in roles]
    roles.pop("response", None)
    if not (word := label_key(study.fields.response)):
        return
    visits = visit_ids(study)
    for place, heading in enumerate(layout.headings):
        if (spelt := label_key(heading)).endswith(word):
            scan = visit_called(visits, spelt.removesuffix(word))
            if scan or (spelt == word and "visit_name" in roles):
                layout.responses[place] = scan
                layout.configured.add(place)


def _guess_by_kind_of_sheet(layout: Layout, configured: dict[str, int]) -> dict[str, int]:
    """A sheet with no visit and no anchor date may list events or medications, and is then no roster."""
    guessed = _guess(layout, headings.EVERY_SHEET | headings.ROSTER)
    if layout.visits or any(role.startswith("dates.") for role in guessed):
        return guessed
    for table, name in ((headings.ADVERSE_EVENTS, "adverse_events.term"), (headings.MEDICATIONS, "medications.name")):
        own = _guess(layout, headings.EVERY_SHEET | table)
        if name in own or name in configured:
            layout.roster = False
            return own
    return guessed


def _guess(layout: Layout, table: dict[str, str]) -> dict[str, int]:
    best: dict[str, tuple[int, int]] = {}
    for place, heading in enumerate(layout.headings):
        if found := heading and headings.role_of(heading, table):
            role, rank = found
            if role in best and best[role][0] == rank:
                raise UserError(f"{layout.where(layout.header[0], place)}: 「{heading}」列出现了两次")
            best[role] = min(best.get(role, (rank, place)), (rank, place))
    return {role: place for role, (_, place) in best.items()}


def _tells(study: Study, role: str, heading: str) -> bool:
    """Whether reading the column would reveal who someone is or, in a blinded study, their treatment."""
    optional = role.startswith(DROPPED_IF_TELLING)
    listed = label_key(heading) in map(label_key, study.blinding.hide)
    hidden = role == "arm" or listed or (optional and ALLOCATING.search(heading))
    return bool((study.blinded and hidden) or (optional and IDENTIFYING.search(heading)))


def _visit_columns(study: Study, layout: Layout) -> Iterator[VisitColumn]:
    visits, seen = visit_ids(study), set()
    stated: dict[str, tuple[str, Kind]] = {}
    for plan in study.plans.values():
        stated |= {label_key(plan.date_field): (plan.id, "actual"), label_key(plan.planned_field): (plan.id, "planned")}
    for place, heading in enumerate(layout.headings):
        label, kind = headings.split_visit(heading)
        visit = visit_called(visits, heading)
        if heading and label_key(heading) in stated:
            visit, kind = stated[label_key(heading)]
            label = label or visit
            layout.configured.add(place)
        elif not (visit or headings.looks_like_visit(label) or _is_kind(heading)):
            continue
        if visit and (visit, kind) in seen:
            raise UserError(f"{layout.where(layout.header[0], place)}: {visit} 的{KIND_NAMES[kind]}列出现了两次")
        seen.add((visit, kind))
        yield VisitColumn(place, label, kind, visit)


def _site(study: Study, layout: Layout) -> str:
    """From a caption such as 中心：01, or from the sheet's name."""
    caption = " ".join(cell for row in layout.sheet.rows[: layout.header[0]] for cell in row if cell)
    if match := re.search(
        r"(?:中心(?:编号|号|名称)?|site)\s*[:：]\s*([^\s:：,，;；]+)(?![^\s,，;；])", caption, re.IGNORECASE
    ):
        return match[1]
    name = layout.sheet.name.strip()
    if any(study.site_id(name) == site.id for site in study.sites):
        return name
    match = re.search(r"(\d+)\s*号?中心|(?:中心|site)\s*(\d+)", name, re.IGNORECASE)
    return match[1] or match[2] if match else ""
