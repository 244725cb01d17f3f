"""The queue of answers that someone called 不准确, each with the trace of its turn."""

import asyncpg
from aiohttp import web

from bot.console.access import PAGE_ROWS, Pages, Viewer, not_found, reviewers
from engine.db import audit
from engine.db.pool import transaction
from engine.people import ratings
from engine.people.staff import Caller, Role, scopes_from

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
    await viewer.saw_text(set().union(*readable.values()), "console turns " + ",".join(map(str, readable)))
    return viewer.render("ratings", ratings=rows, readable=readable, paging=paging, reviewed=reviewed)


async def _ratings_of_turn(viewer: Viewer) -> list[asyncpg.Record]:
    rows = await ratings.complaints_about(viewer.engine.db, _studies_led(viewer.caller), int(viewer.path("id")))
    if not (rows and viewer.caller.may_see_all(scopes_from(rows[0]["scopes"]))):
        raise not_found()
    return rows


@pages.get(r"/ratings/{id:[0-9]{1,18}}", reviewers)
async def trace(viewer: Viewer) -> web.Response:
    rows = await _ratings_of_turn(viewer)
    turn, where = rows[0], f"console turn {viewer.path('id')}"
    if turn["scopes"]:
        await viewer.saw_text(scopes_from(turn["scopes"]), where)
    else:
        await audit.record(viewer.engine.db, viewer.caller.id, "view", detail=where)
    return viewer.render("trace", turn=turn, ratings=rows, words=WORDS)


@pages.post(r"/ratings/{id:[0-9]{1,18}}", reviewers)
async def mark_reviewed(viewer: Viewer) -> web.Response:
    turn_id = (await _ratings_of_turn(viewer))[0]["turn_id"]
    async with transaction(viewer.engine.db) as db:
        await ratings.mark_reviewed(db, turn_id, viewer.caller.id)
        await audit.record(db, viewer.caller.id, "rating.review", detail=f"turn {turn_id}")
    return viewer.go_to("ratings", done="saved")
