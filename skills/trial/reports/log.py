"""All that the team has recorded, in one list: bookings, held visits, contacts, deviations and queries."""

import asyncio
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from engine.files.tables import write_workbook
from engine.people.staff import all_staff
from engine.queues.outbox import File
from skills.trial.store import records
from skills.trial.store.note_table import StoredNote, history
from skills.trial.store.records import Record
from skills.trial.store.view import View
from skills.trial.study.notes import NOTE_NAMES, SCHEDULING

Topic = Literal["", "访视", "联系", "方案偏离", "质疑"]
# The kinds of note and of record under each topic.
TOPICS: dict[Topic, tuple[str, ...]] = {
    "": (*NOTE_NAMES, *records.NAMES),
    "访视": (*SCHEDULING, "paused", "resumed"),
    "联系": ("no_answer", "reached", "contact"),
    "方案偏离": ("deviation",),
    "质疑": ("query", "answered", "closed", "reopened"),
}
UNDONE = "已撤销"
HEADER = ("受试者", "类别", "访视", "日期", "内容", "状态", "负责人", "记录人", "记录时间")


@dataclass(frozen=True)
class Line:
    source: Record | StoredNote
    name: str
    visit: str
    day: date | None
    text: str
    state: str
    owner: str
    author_id: str
    author: str
    at: datetime


async def load_log(view: View, topic: Topic, subject: str = "", limit: int | None = None) -> list[Line]:
    """Newest first. `subject` must be in the view's reach."""
    subjects, zone = [subject] if subject else records.in_reach(view), view.now.tzinfo
    names = {person.id: person.name for person in await all_staff(view.engine.db)}

    def of_note(stored: StoredNote, by: str, undone: bool) -> Line:
        note, plan = stored.note, view.study.plans.get(stored.note.visit)
        name = NOTE_NAMES[note.kind] + f"{note.times}次" * (note.times > 1)
        facts = plan.label if plan else note.visit, note.day, note.text, UNDONE * undone
        return Line(stored, name, *facts, "", by, names.get(by, by), stored.at.astimezone(zone))

    def of_record(record: Record) -> Line:
        state = UNDONE if record.undone else records.STATES[record.last_step] * (record.kind == "query")
        owner, by = record.owner or "", record.author
        people = names.get(owner, owner), by, names.get(by, by)
        return Line(record, record.name, "", record.day, record.text, state, *people, record.at.astimezone(zone))

    lines = [of_note(*each) for each in await history(view.engine.db, view.study.id, subjects, TOPICS[topic], limit)]
    lines += map(of_record, await records.load_records(view, subjects, TOPICS[topic], limit))
    return sorted(lines, key=lambda line: line.at, reverse=True)[:limit]


async def log_file(view: View, topic: Topic, lines: list[Line]) -> File:
    rows = [
        (e.source.subject, e.name, e.visit, e.day, e.text, e.state, e.owner, e.author, f"{e.at:%F %R}") for e in lines
    ]
    content = await asyncio.to_thread(write_workbook, {"记录": [HEADER, *rows]})
    return File(f"{view.study.id}-{topic}记录-{view.today}.xlsx", content)
