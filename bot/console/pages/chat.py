"""The chat page. It writes to the inbox and reads the outbox, so any server can serve any request of it."""

import asyncio
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

import asyncpg
from aiohttp import web

from bot.channels.base import Attachment, Message
from bot.channels.downloads import MAX_BYTES
from bot.channels.web import NAME, attached
from bot.console.access import Pages, Refusal, Viewer, download, fingerprint, not_found
from bot.messaging import inbox
from engine.errors import UserError
from engine.people.staff import scopes_from
from engine.queues import outbox
from engine.queues.outbox import REPLY, File
from engine.turn.skill import Skills
from engine.turn.store import asker_of
from engine.turn.think import MAX_MESSAGE_CHARS
from engine.turn.turn import Rating

SHOWN = 60
MAX_SHOWN = 3000
MAX_WAITING = 20

pages = Pages()


@dataclass
class Entry:
    """A message to the person, with the question that it is the first to answer."""

    row: asyncpg.Record
    question: str
    readable: bool


@dataclass
class Thread:
    entries: list[Entry] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    progress: str = ""  # of the answer that is being written
    more: int = 0  # how many entries to ask for, if there may be earlier ones

    @property
    def version(self) -> str:
        shown = [(entry.row["id"], entry.row["helpful"], entry.readable) for entry in self.entries]
        return fingerprint(shown, self.waiting, self.progress)


async def read_thread(viewer: Viewer) -> Thread:
    me, db, asked = viewer.caller, viewer.engine.db, viewer.field("shown")
    shown = min(int(asked[:6]), MAX_SHOWN) if asked.isdecimal() else SHOWN
    # In this order, a message that is answered in between is seen twice and not missed.
    waiting, rows = await _waiting(viewer), await outbox.web_thread(db, me.id, shown)
    thread, answered = Thread(more=shown + SHOWN if len(rows) == shown < MAX_SHOWN else 0), set()
    for row in rows:
        readable = me.may_see_all(scopes_from(row["scopes"]))
        opens = row["kind"] == REPLY and row["turn_id"] not in answered
        thread.entries.append(Entry(row, row["question"] or "" if opens and readable else "", readable))
        if opens:
            answered.add(row["turn_id"])
    waiting = [row for row in waiting if row["id"] not in answered]
    thread.waiting, thread.progress = (
        [row["text"] for row in waiting],
        "".join(row["progress"] or "" for row in waiting),
    )
    return thread


async def _waiting(viewer: Viewer) -> list[asyncpg.Record]:
    return await inbox.unanswered(viewer.engine.db, NAME, viewer.caller.id)


@pages.get("/chat")
async def chat(viewer: Viewer) -> web.Response:
    hints = viewer.engine.service(Skills).help_lines(viewer.caller)
    return viewer.render("chat", thread=await read_thread(viewer), hints=hints)


@pages.get("/chat/thread")
async def news(viewer: Viewer) -> web.Response:
    if viewer.field("person") not in ("", viewer.caller.id):  # a browser's tabs share one session
        raise Refusal(409, "这个浏览器已换了身份，请刷新。")
    thread = await read_thread(viewer)
    unchanged = thread.version == viewer.field("version")
    return web.Response(status=204) if unchanged else viewer.render("thread", thread=thread)


@pages.post("/chat")
async def say(viewer: Viewer) -> web.Response:
    if not (text := viewer.field("text")):
        raise UserError("请先输入内容。")
    if len(text) > MAX_MESSAGE_CHARS:
        raise UserError(f"消息超过 {MAX_MESSAGE_CHARS} 字，请分几条发。")
    return await _receive(viewer, text)


@pages.post("/chat/attach", max_bytes=MAX_BYTES)
async def attach(viewer: Viewer) -> web.Response:
    async with viewer.upload() as sent:
        attachment = await asyncio.to_thread(lambda: attached(sent.name, sent.read_bytes()))
    return await _receive(viewer, viewer.field("text"), attachments=[attachment])


@pages.post(r"/chat/turns/{id:[0-9]{1,18}}/rating")
async def rate(viewer: Viewer) -> web.Response:
    turn_id = int(viewer.path("id"))
    if await asker_of(viewer.engine.db, turn_id) != viewer.caller.id:
        raise not_found()
    return await _receive(viewer, rating=Rating(turn_id, {"up": True, "down": False}.get(viewer.field("thumb"))))


async def _receive(
    viewer: Viewer, text: str = "", rating: Rating | None = None, attachments: Sequence[Attachment] = ()
) -> web.Response:
    """The page sends the same key again when it did not hear back, so that a message is answered once."""
    me = viewer.caller
    if len(await _waiting(viewer)) >= MAX_WAITING:
        raise UserError("前面的消息还在处理，请稍后再发。")
    key = f"{me.id}:{viewer.field('key')[:40] or uuid.uuid4()}"
    await viewer.process.inbox.receive(Message(NAME, key, me.id, text, rating=rating, attachments=attachments))
    return web.Response(status=204)


@pages.get(r"/chat/files/{id:[0-9]{1,18}}")
async def file(viewer: Viewer) -> web.Response:
    row = await outbox.find_file(viewer.engine.db, int(viewer.path("id")), viewer.caller.id)
    if row is None or not viewer.caller.may_see_all(scopes := scopes_from(row["scopes"])):
        raise not_found()
    await viewer.saw_text(scopes, f"console file {row['id']}")
    return download(File(row["file_name"], row["file"]))
