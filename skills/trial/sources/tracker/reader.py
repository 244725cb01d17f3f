"""From a tracker's sheets to participants. Someone may have a row on several sheets."""

import re
from collections import defaultdict
from collections.abc import Iterator

from engine.errors import UserError
from engine.files.child import in_child
from engine.files.tables import as_code, parse_sheets, read_bytes
from engine.text.folding import label_key, narrow
from skills.trial.sources import words
from skills.trial.sources.builder import Builder, Cell
from skills.trial.sources.dates import infer_order
from skills.trial.sources.tracker import headings
from skills.trial.sources.tracker.columns import unread_columns, verify_columns
from skills.trial.sources.tracker.layout import Layout, Line, find_layout, letter
from skills.trial.sources.tracker.looks import marked_rows
from skills.trial.sources.tracker.visit_cells import VisitCells
from skills.trial.study.config import Study, Tracker
from skills.trial.study.fields import PER_ROW
from skills.trial.study.records import Snapshot, Unchecked

ID = re.compile(r"(?=.*[0-9A-Za-z])[\w.\-/#]{1,40}")
FOOTER = re.compile(r"[合总小]\s*计|共\s*\d|共计|注[:：]|备注[:：]|说明|图例|制表|[红黄绿蓝灰橙]色|(?i:total)\b")
FORMULA_ERROR = re.compile(r"#(?:REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)")


class TrackerReader:
    def __init__(self, study: Study, source: Tracker) -> None:
        self.study, self.name = study, source.path.name
        self.data = read_bytes(source.path)
        sheets = [
            s for s in parse_sheets(self.data, self.name) if s.name not in source.skip_sheets and any(map(any, s.rows))
        ]
        found = {sheet.name: find_layout(study, sheet) for sheet in sheets}
        self.layouts = [layout for layout in found.values() if layout and layout.roles.keys() & {"id", "aliases.0"}]
        if not any(layout.roster for layout in self.layouts):
            raise UserError(f"{self.name}: 找不到编号列，请把它改名为“筛选号”，或请管理员在研究文件里填 fields.id")
        self.builder = Builder(study, source.date_order or infer_order(self._dates()), self._arm_names())
        self.visits = VisitCells(study, self.builder)
        for name in found.keys() - {layout.sheet.name for layout in self.layouts}:
            self._note(name, "这张工作表没有编号列，未读取")

    def read(self) -> Snapshot:
        verify_columns(self.study, self.layouts, self.name)
        self.builder.snapshot.unchecked += unread_columns(self.layouts)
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
                    yield as_code(written), line
            elif filled:
                self.builder.unread("", line.cell(line.id_place)._replace(text=""), "这一行没有可用的编号，整行未读取")

    def _read_person(self, subject: str, lines: list[Line]) -> None:
        builder, rows = self.builder, [self._cells(subject, line) for line in lines]
        facts, clashes = self._facts(rows)
        person = builder.start(subject, facts, [text for line in lines for text in self._names(line)])
        for role, cell in clashes:
            builder.unread(subject, cell, f"与同一编号在 {facts[role].where} 的内容不同，以那一格为准")
        if not lines[0].layout.roster:
            builder.unread(subject, lines[0].cell(lines[0].id_place), "登记表中没有这个编号")
        for line, row in zip(lines, rows, strict=True):
            builder.add(person, row, visit=self.visits.read(person, line))
        builder.finish(person)

    def _cells(self, subject: str, line: Line) -> dict[str, Cell]:
        """A row's filled cells by role, with what its sheet says for all its rows."""
        layout, row = line.layout, line.cells()
        for role in [role for role, cell in row.items() if FORMULA_ERROR.fullmatch(cell.text)]:
            if not role.startswith("dates."):  # an anchor is kept, so that it counts as unread and not as blank
                self.builder.unread(subject, row.pop(role), "公式出错")
        if layout.site and not self.study.fields.site_digits:
            row.setdefault("site", Cell(layout.site, layout.sheet.name))
        left = row.get("exit_date")
        is_dated = left and self.study.follows_treatment and any(map(str.isdecimal, left.text))
        if left and is_dated and "出组" in layout.headings[layout.roles["exit_date"]]:
            row.setdefault("status", Cell("出组", left.where))
        return row

    def _facts(self, rows: list[dict[str, Cell]]) -> tuple[dict[str, Cell], list[tuple[str, Cell]]]:
        """What is said once of a participant, and the later cells that say otherwise."""
        facts, clashes = dict[str, Cell](), []
        for role, cell in (pair for row in rows for pair in row.items()):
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
        return facts, clashes

    def _names(self, line: Line) -> Iterator[str]:
        return (
            line.text(place)
            for place, heading in enumerate(line.layout.headings)
            if "姓名" in heading or heading.lower() == "name"
        )

    def _report_marked_rows(self, people: dict[str, list[Line]]) -> None:
        for layout in self.layouts:
            lines = {
                line.number: (subject, line) for subject, own in people.items() for line in own if line.layout is layout
            }
            if lines and layout.roster:
                place = next(iter(lines.values()))[1].id_place
                every_row = {number for number, row in enumerate(layout.sheet.rows) if place < len(row) and row[place]}
                marks = in_child(
                    self.name, marked_rows, self.data, layout.sheet.name, letter(place), every_row - set(layout.header)
                )
                for number in sorted(marks.keys() & lines.keys()):
                    subject, line = lines[number]
                    self.builder.unread(subject, line.cell(place), f"这一行有{marks[number]}，但状态没有写明；仍会提醒")
