"""Today: what was not delivered, what was sent, and each feature's panel."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import asyncpg
from aiohttp import web

from bot.console.access import PAGE_ROWS, Pages, Refusal, Viewer
from engine.db import audit
from engine.db.pool import transaction
from engine.definitions.store import load_definitions
from engine.errors import UserError
from engine.people.staff import Caller, find_staff, scopes_from
from engine.queues import outbox, processes
from engine.queues.outbox import FAILURE_NOTICE, FORWARD, REPLY, SECRET, File, Outgoing, queue

RESENT = "【补发，写于 "
KINDS = {
    REPLY: "回答",
    FORWARD: "转告",
    FAILURE_NOTICE: "故障通知",
    SECRET: "登录链接或绑定码",
    "binding": "绑定通知",
    "reminder": "提醒",
}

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
    engine, me, features = viewer.engine, viewer.caller, viewer.process.features
    labels = KINDS | {kind: label for feature in features for kind, label in feature.message_kinds.items()}
    whose, zone = None if me.is_admin else me.id, engine.clock.zone.key
    failed, paging = viewer.paged(await outbox.failed(engine.db, whose, viewer.offset, PAGE_ROWS + 1))
    retrying = await outbox.retrying(engine.db, whose, PAGE_ROWS)
    sent = await outbox.pushed_today(engine.db, whose, zone, PAGE_ROWS)
    announcements = {FAILURE_NOTICE, *await load_definitions(engine.db)}
    lines = {row["id"]: _line(me, row, announcements, labels) for row in (*retrying, *failed, *sent)}
    read = [line.row for line in lines.values() if line.text and line.row["scopes"]]
    await viewer.saw_text(
        scopes_from(scope for row in read for scope in row["scopes"]),
        "console messages " + ",".join(str(row["id"]) for row in read),
        [row["text"] for row in read],
    )
    return viewer.render(
        "today",
        panels=[panel for feature in features if (panel := await feature.today(engine, me, viewer.request.query))],
        undelivered=[lines[row["id"]] for row in (*retrying, *failed)],
        paging=paging,
        sent=[lines[row["id"]] for row in sent],
        counts=await outbox.counts_today(engine.db, whose, zone),
        has_worker=await processes.worker_alive(engine.db),
    )


def _line(me: Caller, row: asyncpg.Record, announcements: Collection[str], labels: Mapping[str, str]) -> Line:
    """Someone else's answers, forwards and reminders may tell of a patient who is in no study, and stay theirs."""
    open_to_me = row["staff_id"] == me.id or row["scopes"] or row["kind"] in announcements
    readable = open_to_me and row["kind"] != SECRET and me.may_see_all(scopes_from(row["scopes"]))
    return Line(row, labels.get(row["kind"], row["kind"]), row["text"] if readable else None)


@pages.post(r"/messages/{id:[0-9]{1,18}}/{action:resend|dismiss}")
async def settle(viewer: Viewer) -> web.Response:
    me, resend = viewer.caller, viewer.path("action") == "resend"
    async with transaction(viewer.engine.db) as db:
        why = "未送达，已重发" if resend else "未送达，已另行处理"
        row = await outbox.dismiss(db, None if me.is_admin else me.id, int(viewer.path("id")), why)
        if row is None:
            raise Refusal(404, "这条消息已经有人重发或处理过了，或者不是发给你的。")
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
    first_written, text = f"{row['created_at'].astimezone(viewer.now.tzinfo):%F %R}", row["text"]
    if before := re.match(rf"{RESENT}([-\d :]+).*\n", text):
        first_written, text = before[1], text[before.end() :]
    return Outgoing(
        recipient.id,
        f"{RESENT}{first_written}，{viewer.now:%T} 重发】\n{text}",
        row["kind"],
        scopes=scopes,
        urgent=row["urgent"],
        file=File(row["file_name"], row["file"]) if row["file"] is not None else None,
        turn_id=row["turn_id"],
    )
