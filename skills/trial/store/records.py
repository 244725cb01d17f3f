"""Contacts, protocol deviations and data queries, and who may write them. Owns the table `trial_record`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from engine.db import audit
from engine.db.pool import Connection
from engine.errors import UserError
from engine.people.colleagues import find_colleague
from engine.people.staff import ALL_SITES, Caller, Role, Scope, all_staff
from engine.queues.outbox import FORWARD, Outgoing, queue
from engine.text.dates import spell
from skills.trial.store.view import View
from skills.trial.study.records import Participant

Kind = Literal["contact", "deviation", "query"]
Step = Literal["answered", "closed", "reopened"]

MAX_CHARS = 500
NAMES = {
    "contact": "联系",
    "deviation": "方案偏离",
    "query": "质疑",
    "answered": "答复质疑",
    "closed": "关闭质疑",
    "reopened": "重开质疑",
}
STATES = {"reopened": "待答复", "answered": "已答复", "closed": "已关闭", "": "待答复"}
_SELECT = """SELECT id, subject, kind, text, staff_id, at, day, query, handled_by, undone_at IS NOT NULL, coalesce((
                 SELECT kind FROM trial_record step WHERE step.query = record.id AND undone_at IS NULL
                 ORDER BY id DESC LIMIT 1), '')
             FROM trial_record record WHERE study = $1 AND ($2::text[] IS NULL OR subject = ANY($2))"""


@dataclass(frozen=True)
class Record:
    id: int
    subject: str
    kind: Kind | Step
    text: str
    author: str
    at: datetime
    day: date | None = None
    query: int | None = None  # that a step belongs to
    owner: str | None = None
    undone: bool = False
    last_step: Step | Literal[""] = ""

    @property
    def name(self) -> str:
        return f"{NAMES[self.kind]} #{self.query or self.id}"


def in_reach(view: View) -> list[str] | None:
    """The participants whose records the view shows. None is all, also those whom the source has lost."""
    return None if view.shows(ALL_SITES) else [person.id for person in view.people]


async def load_records(
    view: View, subjects: list[str] | None, kinds: Iterable[str] = NAMES, limit: int | None = None
) -> list[Record]:
    """Newest first."""
    sql = f"{_SELECT} AND kind = ANY($3) ORDER BY id DESC LIMIT $4"
    return [Record(*row) for row in await view.engine.db.fetch(sql, view.study.id, subjects, list(kinds), limit)]


async def find_record(view: View, number: int) -> Record | None:
    row = await view.engine.db.fetchrow(f"{_SELECT} AND id = $3", view.study.id, in_reach(view), number)
    return Record(*row) if row else None


async def last_record(view: View, subject: str | None) -> Record | None:
    """The newest that the view's person made and has not taken back."""
    sql = f"{_SELECT} AND staff_id = $3 AND undone_at IS NULL ORDER BY id DESC LIMIT 1"
    row = await view.engine.db.fetchrow(sql, view.study.id, [subject] if subject else in_reach(view), view.caller.id)
    return Record(*row) if row else None


async def draft_record(view: View, person: Participant, kind: Kind, text: str, day: date | None, owner: str) -> Record:
    """A record that may be saved, with its number. A monitor may raise a query, and write nothing else."""
    scope = Scope(view.study.id, person.site)
    if kind != "query" and not view.caller.may_record(scope):
        raise UserError("没有记录：你对这位受试者只有查看权限，可以发质疑。")
    if day and day > view.today:
        raise UserError(f"没有记录：{spell(day)} 还没到。")
    owner_id = (await _owner(view, scope, owner)).id if kind == "query" else None
    return Record(await _number(view), person.id, kind, _checked(text), view.caller.id, view.now, day, owner=owner_id)


async def draft_step(view: View, query: Record, step: Step, text: str) -> Record:
    """The site answers. Whoever asked, a monitor or a PI closes or reopens."""
    me, scope = view.caller, scope_of(view, query)
    reviews = me.id == query.author or any(g.role in (Role.CRA, Role.PI) and g.covers(scope) for g in me.grants)
    if query.kind != "query" or query.undone:
        raise UserError(f"#{query.id} 不是有效的质疑。")
    if not (me.may_record(scope) if step == "answered" else reviews):
        raise UserError("没有记录：质疑由中心答复，由提出的人、CRA 或 PI 关闭或重开。")
    if step != "reopened" and query.last_step == "closed":
        raise UserError(f"质疑 #{query.id} 已经关闭。")
    text = text if step == "closed" and not text else _checked(text)
    return Record(await _number(view), query.subject, step, text, me.id, view.now, query=query.id)


async def save_record(db: Connection, view: View, record: Record) -> None:
    sql = """INSERT INTO trial_record (study, id, subject, kind, text, staff_id, at, day, query, handled_by)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"""
    facts = record.id, record.subject, record.kind, record.text, record.author, record.at
    await db.execute(sql, view.study.id, *facts, record.day, record.query, record.owner)
    await audit.record(db, record.author, f"trial.{record.kind}", study=view.study.id, subjects=[record.subject])
    how = f"\n处理后请发“答复质疑 {record.query or record.id} 内容”。" * (record.kind in ("query", "reopened"))
    await _tell(db, view, record, f"{record.name}：{record.text or '无备注'}{how}")


async def undo_record(db: Connection, view: View, record: Record) -> None:
    """Only its author's. The row stays, as a record of what was said."""
    sql = "UPDATE trial_record SET undone_at = $3 WHERE id = $1 AND staff_id = $2 AND undone_at IS NULL RETURNING 1"
    if await db.fetchval(sql, record.id, view.caller.id, view.now):
        await audit.record(db, view.caller.id, "trial.undone", study=view.study.id, subjects=[record.subject])
        await _tell(db, view, record, f"撤销了{record.name}")


def scope_of(view: View, record: Record) -> Scope:
    return Scope(view.study.id, person.site if (person := view.data.people.get(record.subject)) else ALL_SITES)


async def _tell(db: Connection, view: View, record: Record, news: str) -> None:
    """Tells the other side of a query."""
    sql = """SELECT staff.id FROM trial_record record JOIN staff ON staff.id IN (staff_id, handled_by)
             WHERE record.id = $1 AND kind = 'query' AND staff.id <> $2"""
    text = f"【{view.study.name}】{record.subject}，{view.caller.name} {news}"
    for (reader,) in await db.fetch(sql, record.query or record.id, view.caller.id):
        await queue(db, Outgoing(reader, text, FORWARD, scopes={scope_of(view, record)}))


async def _owner(view: View, scope: Scope, called: str) -> Caller:
    """The one named, or else the site's coordinator with the fewest other sites, or else a PI."""
    db = view.engine.db
    people = [await find_colleague(db, view.caller, called)] if called else await all_staff(db)
    if not (able := [person for person in people if person.may_record(scope)]):
        raise UserError("没有发出质疑：负责人须是这个中心的 CRC 或 PI。")

    def reach(person: Caller) -> tuple[bool, int]:
        sites = [ALL_SITES, *view.data.by_site]
        return Role.PI in person.roles_in(scope.study), sum(person.may_record(Scope(scope.study, s)) for s in sites)

    return min(able, key=reach)


async def _number(view: View) -> int:
    number: int = await view.engine.db.fetchval("SELECT nextval('trial_record_id')")
    return number


def _checked(text: str) -> str:
    if not 0 < len(text.strip()) <= MAX_CHARS:
        raise UserError(f"没有记录：请写明内容，最多 {MAX_CHARS} 字。")
    return text.strip()
