"""The queue of answers that someone called 不准确, each with the trace of its turn."""

import contextlib

import asyncpg
import orjson
from aiohttp import web

from bot.console.access import PAGE_ROWS, Pages, Viewer, not_found, reviewers
from bot.console.render import indented
from engine.db import audit
from engine.db.pool import transaction
from engine.errors import UserError
from engine.people import ratings
from engine.people.staff import Caller, Role, scopes_from
from engine.turn.store import turns_before

MAX_NOTE_CHARS = 1000
EXCERPT_CHARS = 90
# The steps of a trace, and their facts.
WORDS = {"read": "代码先读", "model": "模型", "tool": "工具", "model_unavailable": "模型不可用", "failed": "出错"}
WORDS |= {"skill": "技能", "name": "名称", "arguments": "参数", "observation": "结果", "text": "文字", "why": "原因"}
WORDS |= {"ms": "毫秒", "tokens": "累计 token", "complete": "无需模型", "prose": "模型的话"}

pages = Pages()


def _studies_led(me: Caller) -> list[str] | None:
    return None if me.is_admin else [grant.study.lower() for grant in me.grants if grant.role is Role.PI]


@pages.get("/ratings", reviewers)
async def waiting(viewer: Viewer) -> web.Response:
    me, reviewed = viewer.caller, viewer.field("show") == "reviewed"
    rows, paging = viewer.paged(
        await ratings.for_review(viewer.engine.db, _studies_led(me), viewer.offset, PAGE_ROWS + 1, done=reviewed)
    )
    readable = {row["turn_id"]: held for row in rows if me.may_see_all(held := scopes_from(row["scopes"]))}
    shown = [
        text
        for row in rows
        if row["turn_id"] in readable
        for text in (row["text"][:EXCERPT_CHARS], row["reply"][:EXCERPT_CHARS], row["review_note"])
    ]
    await viewer.saw_text(set().union(*readable.values()), "console turns " + ",".join(map(str, readable)), shown)
    return viewer.render(
        "ratings", ratings=rows, readable=readable, paging=paging, reviewed=reviewed, excerpt=EXCERPT_CHARS
    )


async def _ratings_of_turn(viewer: Viewer) -> list[asyncpg.Record]:
    rows = await ratings.complaints_about(viewer.engine.db, _studies_led(viewer.caller), int(viewer.path("id")))
    if not (rows and viewer.caller.may_see_all(scopes_from(rows[0]["scopes"]))):
        raise not_found()
    return rows


@pages.get(r"/ratings/{id:[0-9]{1,18}}", reviewers)
async def trace(viewer: Viewer) -> web.Response:
    rows = await _ratings_of_turn(viewer)
    turn, where = rows[0], f"console turn {viewer.path('id')}"
    earlier = await turns_before(viewer.engine.db, turn["turn_id"])
    earlier = [each for each in earlier if viewer.caller.may_see_all(scopes_from(each["scopes"]))]
    if scopes := scopes_from(scope for each in (turn, *earlier) for scope in each["scopes"]):
        said = [text for each in earlier for text in (each["masked_text"], each["masked_reply"])]
        await viewer.saw_text(scopes, where, [turn["text"], turn["reply"], indented(turn["trace"]), *said])
    else:
        await audit.record(viewer.engine.db, viewer.caller.id, "view", detail=where)
    steps = [{name: _unpacked(value) for name, value in step.items()} for step in turn["trace"]]
    return viewer.render("trace", turn=turn, earlier=earlier, steps=steps, ratings=rows, words=WORDS)


def _unpacked(value: object) -> object:
    """A tool's arguments and result may be JSON inside a string."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with contextlib.suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


@pages.post(r"/ratings/{id:[0-9]{1,18}}", reviewers)
async def mark_reviewed(viewer: Viewer) -> web.Response:
    turn_id, note = (await _ratings_of_turn(viewer))[0]["turn_id"], viewer.field("note")
    if len(note) > MAX_NOTE_CHARS:
        raise UserError(f"意见有 {len(note)} 字，最多 {MAX_NOTE_CHARS} 字。")
    async with transaction(viewer.engine.db) as db:
        await ratings.mark_reviewed(db, turn_id, viewer.caller.id, note)
        await audit.record(db, viewer.caller.id, "rating.review", detail=f"turn {turn_id}")
    return viewer.go_to("ratings", done="saved")
