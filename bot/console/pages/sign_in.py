"""Signing in and out. Fetching a link changes nothing, since WeChat fetches it first; pressing the button uses it."""

from aiohttp import web

from bot.accounts import keys
from bot.console.access import COOKIE, PROCESS, Pages, Refusal, Viewer, field_of, keep_session, read_form, see_other
from bot.console.render import render

SPENT = "这个链接已过期，或已经用过。"


async def offer(request: web.Request) -> web.Response:
    engine, key = request.config_dict[PROCESS].engine, field_of(request.query, "key")
    if not (person := await keys.holder_of(engine.db, "link", key, engine.clock.now())):
        raise Refusal(401, SPENT)
    return render("sign_in", person=person, key=key)


async def sign_in(request: web.Request) -> web.Response:
    engine, key = request.config_dict[PROCESS].engine, field_of(await read_form(request), "key")
    if not (session := await keys.redeem_link(engine.db, key, engine.clock.now())):
        raise Refusal(401, SPENT)
    return keep_session(request, see_other(f"{keys.PREFIX}/"), session)


pages = Pages([web.get("/sign-in", offer), web.post("/sign-in", sign_in)])


@pages.post("/sign-out")
async def sign_out(viewer: Viewer) -> web.Response:
    await keys.close_session(viewer.engine.db, viewer.request.cookies[COOKIE])
    response = viewer.go_to()
    response.del_cookie(COOKIE)
    return response
