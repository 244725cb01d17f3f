"""Today: open SAE clocks, what was not delivered, what was sent, and the age of each source."""

from collections.abc import Collection
from dataclasses import dataclass

import asyncpg
from aiohttp import web

from bot.console.access import PAGE_ROWS, Pages, Viewer, not_found
from bot.messaging.delivery import SECRET
from engine.db import audit
from engine.db.pool import transaction
from engine.definitions.store import load_definitions
from engine.errors import UserError
from engine.people.staff import Caller, find_staff, scopes_from
from engine.queues.outbox import FAILURE_NOTICE, FORWARD, REPLY, File, Outgoing, queue
from skills.trial.reports.overview import sources_for
from skills.trial.safety.clocks import open_clocks
from skills.trial.store.view import open_views

KINDS = {
    REPLY: "回答",
    FORWARD: "转告",
    FAILURE_NOTICE: "故障通知",
    SECRET: "登录链接或绑定码",
    "binding": "绑定通知",
    "reminder": "提醒",
    "morning-alert": "晨报",
    "weekly-report": "周报",
    "data-check": "数据核查",
    **dict.fromkeys(("sae", "sae-watch"), "安全提醒"),
}

# $1 is null for an admin, who sees that a message went to anyone.
_MESSAGES = """SELECT outbox.id, kind, staff_id, coalesce(staff.name, staff_id, '名单外的人') AS name, text, scopes,
                      created_at, state, error
               FROM outbox LEFT JOIN staff ON staff.id = staff_id WHERE ($1::text IS NULL OR staff_id = $1)"""
_TODAY = "created_at >= date_trunc('day', now(), $2)"
_PUSH = f"kind <> '{REPLY}' AND kind <> '{SECRET}'"
_COUNTS = f"""SELECT count(*) FILTER (WHERE NOT ({_PUSH})) AS replies, count(*) FILTER (WHERE {_PUSH}) AS pushes
              FROM outbox WHERE ($1::text IS NULL OR staff_id = $1) AND {_TODAY} AND state = 'sent'"""

pages = Pages()


@dataclass(frozen=True)
class Line:
    row: asyncpg.Record
    kind: str
    text: str | None  # none when it is not the viewer's to read


@pages.get("")
async def without_slash(viewer: Viewer) -> web.Response:
    return viewer.go_to()


@pages.get("/")
async def today(viewer: Viewer) -> web.Response:
    engine, me = viewer.engine, viewer.caller
    whose, zone = None if me.is_admin else me.id, engine.clock.zone.key
    failed, paging = viewer.paged(
        await engine.db.fetch(
            f"{_MESSAGES} AND state = 'failed' ORDER BY id DESC OFFSET $2 LIMIT {PAGE_ROWS + 1}", whose, viewer.offset
        )
    )
    retrying = await engine.db.fetch(
        f"{_MESSAGES} AND state = 'pending' AND error IS NOT NULL ORDER BY lane, id LIMIT {PAGE_ROWS}", whose
    )
    sent = await engine.db.fetch(
        f"{_MESSAGES} AND {_PUSH} AND {_TODAY} AND state <> 'failed' ORDER BY created_at DESC LIMIT {PAGE_ROWS}",
        *(whose, zone),
    )
    announcements = {FAILURE_NOTICE, *await load_definitions(engine.db)}
    lines = {row["id"]: _line(me, row, announcements) for row in (*retrying, *failed, *sent)}
    read = [line.row for line in lines.values() if line.text and line.row["scopes"]]
    await viewer.saw_text(
        scopes_from(scope for row in read for scope in row["scopes"]),
        "console messages " + ",".join(str(row["id"]) for row in read),
    )
    clocks = []
    for view in await open_views(engine, me):
        running = await open_clocks(view)
        await viewer.saw(view.study.id, (clock.subject for clock in running), "console today")
        clocks += [(view.study, clock) for clock in running]
    return viewer.render(
        "today",
        clocks=sorted(clocks, key=lambda pair: pair[1].deadline(pair[0])),
        sources=await sources_for(engine, me),
        undelivered=[lines[row["id"]] for row in (*retrying, *failed)],
        paging=paging,
        sent=[lines[row["id"]] for row in sent],
        counts=await engine.db.fetchrow(_COUNTS, whose, zone),
        has_worker=await engine.db.fetchval("SELECT EXISTS (SELECT FROM live_process WHERE role <> 'server')"),
    )


def _line(me: Caller, row: asyncpg.Record, announcements: Collection[str]) -> Line:
    """Someone else's answers, forwards and reminders may tell of a patient who is in no study, and stay theirs."""
    open_to_me = row["staff_id"] == me.id or row["scopes"] or row["kind"] in announcements
    readable = open_to_me and row["kind"] != SECRET and me.may_see_all(scopes_from(row["scopes"]))
    return Line(row, KINDS.get(row["kind"], row["kind"]), row["text"] if readable else None)


@pages.post(r"/messages/{id:[0-9]{1,18}}/{action:resend|dismiss}")
async def settle(viewer: Viewer) -> web.Response:
    me, resend = viewer.caller, viewer.path("action") == "resend"
    async with transaction(viewer.engine.db) as db:
        row = await db.fetchrow(
            """UPDATE outbox SET state = 'cancelled', error = $4
               WHERE id = $1 AND state = 'failed' AND ($2 OR staff_id = $3) RETURNING *""",
            *(int(viewer.path("id")), me.is_admin, me.id, "未送达，已重发" if resend else "未送达，已另行处理"),
        )
        if row is None:
            raise not_found()
        if resend:
            await queue(db, _again(viewer, row, await find_staff(db, row["staff_id"] or "")))
        await audit.record(db, me.id, f"message.{viewer.path('action')}", detail=f"message {row['id']}")
    viewer.engine.wake(jobs=False)
    return viewer.go_to(done="resent" if resend else "saved")


def _again(viewer: Viewer, row: asyncpg.Record, recipient: Caller | None) -> Outgoing:
    """A new message, which no duplicate check drops. It says how old it is, since "today" in it may not be."""
    scopes = scopes_from(row["scopes"])
    if row["kind"] == SECRET:
        raise UserError("登录链接和绑定码不能重发，请本人重新获取。")
    if not (recipient and recipient.may_see_all(scopes)):
        raise UserError("没有重发：收件人已不在名单上，或已无权查看这条消息。")
    written = row["created_at"].astimezone(viewer.now.tzinfo)
    return Outgoing(
        recipient.id,
        f"【补发，写于 {written:%F %R}】\n{row['text']}",
        row["kind"],
        scopes=scopes,
        urgent=row["urgent"],
        file=File(row["file_name"], row["file"]) if row["file"] is not None else None,
        turn_id=row["turn_id"],
    )
