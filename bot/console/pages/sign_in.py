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
    return render("sign_in", person=person, key=key, nonce=keys.new_key())


async def sign_in(request: web.Request) -> web.Response:
    engine, form = request.config_dict[PROCESS].engine, await read_form(request)
    key, nonce = field_of(form, "key"), field_of(form, "nonce")
    if not (session := await keys.redeem_link(engine.db, key, nonce, engine.clock.now())):
        raise Refusal(401, SPENT)
    return keep_session(request, see_other(f"{keys.PREFIX}/"), session)


async def signed_out(_: web.Request) -> web.Response:
    return render("refusal", text="你已退出登录。", stranger=True, heading="已退出")


pages = Pages([web.get("/sign-in", offer), web.post("/sign-in", sign_in), web.get("/signed-out", signed_out)])


@pages.post("/sign-out")
async def sign_out(viewer: Viewer) -> web.Response:
    await keys.close_session(viewer.engine.db, viewer.request.cookies[COOKIE])
    response = viewer.go_to("signed-out")
    response.del_cookie(COOKIE)
    return response
