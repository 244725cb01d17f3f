"""From a tracker's sheets to participants. Someone may have a row on several sheets."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from engine.errors import UserError
from engine.files.tables import parse_sheets, read_bytes
from engine.text.folding import label_key, narrow
from skills.trial.sources import words
from skills.trial.sources.builder import Builder, Cell
from skills.trial.sources.dates import Unreadable, infer_order, read_date
from skills.trial.sources.tracker import headings
from skills.trial.sources.tracker.layout import Layout, VisitColumn, find_layout, letter, visit_ids
from skills.trial.sources.tracker.looks import marked_rows
from skills.trial.study.config import Study, Tracker
from skills.trial.study.fields import PER_ROW
from skills.trial.study.records import Mark, Participant, Snapshot, Unchecked, Visit
from skills.trial.study.visits import target_date

ID = re.compile(r"(?=.*[0-9A-Za-z])[\w.\-/#]{1,40}")
FOOTER = re.compile(r"[合总小]\s*计|共\s*\d|共计|注[:：]|备注[:：]|说明|图例|制表|[红黄绿蓝灰橙]色|(?i:total)\b")
_MARKS: dict[Mark, str] = {
    "held": "√|✓|✔|已来|已到|已访|已随访|完成|已完成|是|done",
    "not_done": "ND|未做|未查|漏访|缺访|拒访|失访|not done|missed",
    "not_applicable": "不适用|无需",
    "": "未到|未来|未访|未到期|待访|待随访|待定|待约|未约|无|否|×|0|00:00:00",
}
MARKS = words.by_word(_MARKS)
REMARKED = re.compile(
    r"(已?[改预]?约[到至在]?)?\s*(.*?)[\s,(]*(?:上午|下午)?(已来|已到|已?完成|电话随访|电话|未到|未来|√)?\)?"
)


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


class Reader:
    def __init__(self, study: Study, source: Tracker) -> None:
        self.study, self.name = study, source.path.name
        self.data = read_bytes(source.path)
        sheets = [
            s for s in parse_sheets(self.data, self.name) if s.name not in source.skip_sheets and any(map(any, s.rows))
        ]
        found = {sheet.name: find_layout(study, sheet) for sheet in sheets}
        self.layouts = [layout for layout in found.values() if layout and layout.roles.keys() & {"id", "aliases.0"}]
        if not any(layout.roster for layout in self.layouts):
            raise UserError(f"{self.name}: 找不到有筛选号或受试者编号的表头，请在 fields.id 中写明列名")
        self.builder = Builder(study, source.date_order or infer_order(self._dates()), self._arm_names())
        self.visit_ids = visit_ids(study)
        for name in found.keys() - {layout.sheet.name for layout in self.layouts}:
            self._note(name, "这张工作表没有编号列，未读取")

    def read(self) -> Snapshot:
        self._verify_columns()
        people = self.people()
        for subject, lines in people.items():
            self._read_person(subject, lines)
        snapshot = self.builder.snapshot
        snapshot.columns = [column for layout in self.layouts for column in layout.columns(self.study)]
        self._report_marked_rows({p.id: people[p.id] for p in snapshot.participants if not p.exited})
        return snapshot

    def people(self) -> dict[str, list[Line]]:
        lines = [(written, line) for layout in self.layouts for written, line in self._lines(layout)]
        # Excel makes 1001 of 01001, except where someone typed it as text.
        widths = {len(written) for written, _ in lines if written.isdecimal() and written.startswith("0")}
        width = self.study.fields.id_digits or (widths.pop() if len(widths) == 1 else 0)
        people, spellings, owners = defaultdict(list), dict[str, str](), dict[str, str]()
        for written, line in sorted(
            lines, key=lambda pair: ("id" not in pair[1].layout.roles, not pair[1].layout.roster)
        ):
            roles = line.layout.roles
            subject = spellings.setdefault(written.upper(), written.zfill(width) if written.isdecimal() else written)
            if "id" not in roles:
                subject = owners.get(written, subject)
            elif "aliases.0" in roles:
                owners[line.text(roles["aliases.0"])] = subject
            people[subject].append(line)
        return people

    def _dates(self) -> Iterator[str]:
        for layout in self.layouts:
            places = [column.place for column in layout.visits]
            places += [place for role, place in layout.roles.items() if re.search("date|start|end", role)]
            yield from (row[place] for row in layout.sheet.rows for place in places if place < len(row))

    def _arm_names(self) -> Iterator[str]:
        for layout in self.layouts:
            for place, heading in enumerate(layout.headings):
                if headings.role_of(heading, {"arm": f"{headings.ROSTER['arm']}|{self.study.fields.arm or 'arm'}"}):
                    yield from (row[place] for row in layout.sheet.rows[layout.header.stop :] if place < len(row))

    def _note(self, field: str, reason: str) -> None:
        self.builder.snapshot.unchecked.append(Unchecked(field, reason))

    def _verify_columns(self) -> None:
        """Without its column, every participant's visit would look overdue, or none would."""
        present = {label_key(heading) for layout in self.layouts for heading in layout.headings}
        for role, names in self.study.fields.roles().items():
            if names and present.isdisjoint(map(label_key, names)):
                raise UserError(f"{self.name}: 没有 fields.{role} 所写的「{names[0]}」列")
        roles = {role for layout in self.layouts for role in layout.roles}
        columns = [column for layout in self.layouts for column in layout.visits]
        for plan in self.study.plans.values():
            if not any(c.kind == "actual" and (c.visit == plan.id or not c.label) for c in columns):
                raise UserError(f"{self.name}: 找不到访视 {plan.id} 的实际日期列，请在它的 date_field 中写明列名")
            if plan.is_timed and plan.anchor not in self.study.plans and f"dates.{plan.anchor}" not in roles:
                raise UserError(
                    f"{self.name}: 找不到{headings.title(f'dates.{plan.anchor}')}列，请在 fields.dates 中写明列名"
                )
        for layout in self.layouts:
            for column in layout.visits:
                if column.label and (not column.visit or column.kind == "unclear"):
                    reason = "分不清是计划还是实际日期" if column.visit else "像是访视，但研究中没有这个访视"
                    self._note(
                        layout.where(layout.header[0], column.place),
                        f"「{layout.headings[column.place]}」{reason}，未读取",
                    )

    def _lines(self, layout: Layout) -> Iterator[tuple[str, Line]]:
        rows = layout.sheet.rows
        header = [rows[number] for number in layout.header]
        telling = [place for role, place in layout.roles.items() if role not in ("id", "site")]
        telling += [column.place for column in layout.visits if column.kind != "planned"]
        named = [place for place, heading in enumerate(layout.headings) if words.IDENTIFYING.search(heading)]
        for number in range(layout.header.stop, len(rows)):
            line = Line(layout, number, rows[number])
            if line.texts in header or FOOTER.match(next(filter(None, line.texts), "合计")):
                continue
            if not layout.sheet.name and any(line.texts[len(layout.headings) :]):
                raise UserError(f"{self.name} 第{number + 1}行: 单元格比表头多，含分隔符的内容请加引号")
            written = narrow(line.text(line.id_place)).replace(" ", "").lstrip("'")
            filled = any(map(line.text, telling))
            if ID.fullmatch(written) and label_key(written) not in words.NOTHING:
                if filled or any(map(line.text, named)):  # else a number printed ahead, for nobody yet
                    yield re.sub(r"^(\d+)\.0$", r"\1", written), line
            elif filled:
                self.builder.unread("", line.cell(line.id_place)._replace(text=""), "这一行没有可用的编号，整行未读取")

    def _read_person(self, subject: str, lines: list[Line]) -> None:
        builder, facts, rows = self.builder, dict[str, Cell](), [line.cells() for line in lines]
        clashes = []
        for line, row in zip(lines, rows, strict=True):
            if line.layout.site and not self.study.fields.site_digits:
                row.setdefault("site", Cell(line.layout.site, line.layout.sheet.name))
            for role, cell in row.items():
                if (
                    role in ("id", "visit_name")
                    or role.startswith(PER_ROW)
                    or facts.setdefault(role, cell).text == cell.text
                ):
                    continue
                if role != "site":
                    clashes.append((role, cell))
                elif self.study.site_id(cell.text) != self.study.site_id(facts[role].text):
                    raise UserError(f"{self.name}: {facts[role].where} 与 {cell.where} 的编号相同，中心却不同")
        names = [text for line in lines for text in self._names(line)]
        person = builder.start(subject, facts, names)
        for role, cell in clashes:
            builder.unread(subject, cell, f"与同一编号在 {facts[role].where} 的内容不同，以那一格为准")
        if not lines[0].layout.roster:
            builder.unread(subject, lines[0].cell(lines[0].id_place), "登记表中没有这个编号")
        for line, row in zip(lines, rows, strict=True):
            named = self._visit_named(person, row.get("visit_name"))
            for column in sorted(line.layout.visits, key=lambda column: column.kind != "planned"):
                if (visit := column.visit if column.label else named) and line.text(column.place):
                    self._read_visit(person, visit, column, line)
            builder.add(person, row, visit=named)
        builder.finish(person)

    def _names(self, line: Line) -> Iterator[str]:
        return (
            line.text(place)
            for place, heading in enumerate(line.layout.headings)
            if "姓名" in heading or heading.lower() == "name"
        )

    def _visit_named(self, person: Participant, cell: Cell | None) -> str:
        if cell is None:
            return ""
        label = headings.split_visit(cell.text)[0]
        visit = self.visit_ids.get(label) or self.visit_ids.get(headings.visit_code(label), "")
        if not visit and "计划外" not in cell.text:
            self.builder.unread(person.id, cell, "研究中没有这个访视")
        return visit

    def _read_visit(self, person: Participant, visit_id: str, column: VisitColumn, line: Line) -> None:
        if column.kind == "unclear":
            return
        visit, text = person.visits.setdefault(visit_id, Visit()), line.text(column.place)
        plan = self.study.plans[visit_id]
        anchor = person.dates.get(plan.anchor) or person.visits.get(plan.anchor, Visit()).actual
        near = visit.planned or (target_date(plan, anchor, self.study.first_day) if anchor else None)
        try:
            kind, day = self._entry(text, column.kind, near)
        except Unreadable as error:
            if column.kind == "actual" and label_key(text) in MARKS:
                visit.mark = MARKS[label_key(text)]
            elif not _says_nothing(text, person) and not (column.kind == "planned" and plan.is_timed):
                self.builder.unread(person.id, line.cell(column.place), str(error))
                visit.mark = "unread" if column.kind == "actual" else visit.mark
            return
        if kind == "actual" and visit.actual not in (None, day):
            self.builder.unread(person.id, line.cell(column.place), "同一访视有两个不同的实际日期，以前一个为准")
        elif kind:
            setattr(visit, kind, day)

    def _entry(self, text: str, kind: str, near: date | None) -> tuple[str, date]:
        """A date, and which of a visit's dates it is: a remark such as 改约 outranks the column."""
        try:
            day = read_date(text, self.builder.order, near)
        except Unreadable:
            match = REMARKED.fullmatch(" ".join(narrow(text[:60]).split()))
            if not match:
                raise
            day = read_date(match[2], self.builder.order, near)
            kind = "booked" if match[1] else "" if match[3] in ("未到", "未来") else kind
        # Excel gives a date typed without a year the year of the day it was typed.
        if near and kind != "planned" and 335 <= abs((day - near).days) <= 395:
            raise Unreadable(f"比应访日期 {near} 差了约一年，请核对年份")
        return kind, day

    def _report_marked_rows(self, people: dict[str, list[Line]]) -> None:
        for layout in self.layouts:
            lines = {
                line.number: (subject, line) for subject, own in people.items() for line in own if line.layout is layout
            }
            if lines and layout.roster:
                place = next(iter(lines.values()))[1].id_place
                every_row = {number for number, row in enumerate(layout.sheet.rows) if place < len(row) and row[place]}
                marks = marked_rows(self.data, layout.sheet.name, letter(place), every_row - set(layout.header))
                for number in sorted(marks.keys() & lines.keys()):
                    subject, line = lines[number]
                    self.builder.unread(subject, line.cell(place), f"这一行有{marks[number]}，但状态没有写明；仍会提醒")


def _says_nothing(text: str, person: Participant) -> bool:
    """Also true of 脱落 written across the visits that someone who left will not have."""
    return (
        label_key(text) in words.NOTHING
        or MARKS.get(label_key(text)) == ""
        or (person.exited and words.status_of(text) is not None)
    )
