"""Puts the console together. Only sign-in and the static files are open to someone without a session."""

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.accounts import keys
from bot.console.access import FRAGMENT, PROCESS, Refusal, not_found, see_other
from bot.console.pages import chat, logs, ratings, sign_in, skills, staff, today
from bot.console.render import STATIC, render
from bot.runtime.process import Process
from engine.errors import UserError

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "strict-origin",  # a sign-in page's address holds its key
}


def add_console(app: web.Application, process: Process) -> None:
    console = web.Application(middlewares=[as_page])
    for module in (sign_in, today, chat, skills, staff, ratings, logs):
        console.add_routes(module.pages)
    for feature in process.features:
        console.add_routes(feature.pages())
    console.router.add_static("/static", STATIC)
    app[PROCESS] = process
    app.add_subapp(keys.PREFIX, console)


async def to_console(_: web.Request) -> web.Response:
    return see_other(f"{keys.PREFIX}/")


@web.middleware
async def as_page(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Words every refusal, and sets the headers that all pages share."""
    try:
        response = await handler(request)
    except web.HTTPNotFound:
        response = _explain(request, not_found())
    except Refusal as refusal:
        response = _explain(request, refusal)
    except UserError as error:
        response = _explain(request, Refusal(400, str(error)))
    response.headers.update(HEADERS)
    response.headers["Cache-Control"] = "max-age=86400" if isinstance(response, web.FileResponse) else "no-store"
    return response


def _explain(request: web.Request, refusal: Refusal) -> web.Response:
    template = "notice" if FRAGMENT in request.headers else "refusal"
    return render(template, status=refusal.status, text=str(refusal), tone="bad", stranger=refusal.status == 401)
