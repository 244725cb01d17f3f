"""Guards every page: who is asking, whether they may, and whether a form came from a page of ours."""

import asyncio
import contextlib
import hmac
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import TypeVar
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.accounts import keys
from bot.accounts.tokens import digest
from bot.console.render import render
from bot.runtime.process import Process
from engine.db import audit
from engine.errors import UserError
from engine.people.staff import Caller, Role, Scope
from engine.queues.outbox import File
from engine.turn.engine import Engine

PROCESS = web.AppKey("console_process", Process)
IS_DEMO = web.AppKey("is_demo", bool)
COOKIE = "xinglin_session"
FRAGMENT = "X-Fragment"  # the page's script wants the answer without the menu around it
MAX_FORM_BYTES = 2**20
MAX_UPLOAD_BYTES = 50 * 2**20
PAGE_ROWS = 30
DONE = {"saved": "已保存。", "removed": "已移除。", "resent": "已重新排队发送。", "imported": "已导入。"}
DONE |= {"undone": "已撤销。", "forgotten": "记忆已清除。", "unbound": "已解绑。"}
DONE |= {"stopped": "已停用，可以在下面重新启用。", "resumed": "已启用。"}

Row = TypeVar("Row")
Rule = Callable[[Caller], bool]


class Refusal(Exception):
    """Its text is shown to the person."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


def not_found() -> Refusal:
    """Also for what exists but is not theirs to see."""
    return Refusal(404, "没有这项内容，或你无权查看。")


def anyone(_: Caller) -> bool:
    return True


def admins(person: Caller) -> bool:
    return person.is_admin


def reviewers(person: Caller) -> bool:
    """An answer about participants is closed to a mere admin, so the study's PI reviews it."""
    return any(grant.role in (Role.ADMIN, Role.PI) for grant in person.grants)


@dataclass(frozen=True)
class Paging:
    number: int
    has_more: bool


@dataclass(frozen=True)
class Viewer:
    """One request of a signed-in person."""

    request: web.Request
    process: Process
    caller: Caller
    now: datetime
    form: Mapping[str, object]

    @property
    def engine(self) -> Engine:
        return self.process.engine

    @property
    def in_demo(self) -> bool:
        return bool(self.request.config_dict.get(IS_DEMO))

    def path(self, name: str) -> str:
        return _storable(self.request.match_info[name])

    def field(self, name: str) -> str:
        """From the form or, failing that, the address."""
        return field_of(self.form if name in self.form else self.request.query, name)

    @property
    def page_number(self) -> int:
        written = self.field("page")
        return max(int(written), 1) if written.isdecimal() and len(written) < 7 else 1

    @property
    def offset(self) -> int:
        return (self.page_number - 1) * PAGE_ROWS

    def paged(self, rest: Sequence[Row]) -> tuple[Sequence[Row], Paging]:
        """`rest` starts at `offset`, and has a row beyond the page if there is one."""
        return rest[:PAGE_ROWS], Paging(self.page_number, len(rest) > PAGE_ROWS)

    @contextlib.asynccontextmanager
    async def upload(self) -> AsyncIterator[Path]:
        """The form's file, under its own name in a folder that is removed afterwards."""
        sent = self.form.get("file")
        if not isinstance(sent, web.FileField):
            raise UserError("请先选择文件。")
        name = PureWindowsPath(_storable(sent.filename)).name.lstrip(".")[-60:] or "file"
        folder = await asyncio.to_thread(tempfile.TemporaryDirectory)
        try:
            path = Path(folder.name, name)
            await asyncio.to_thread(lambda: path.write_bytes(sent.file.read()))
            yield path
        finally:
            await asyncio.to_thread(folder.cleanup)

    async def saw(self, study: str, subjects: Iterable[str], where: str) -> None:
        if seen := set(subjects):
            await audit.record(self.engine.db, self.caller.id, "view", study=study, subjects=seen, detail=where)

    async def saw_text(self, scopes: Iterable[Scope], where: str, texts: Iterable[str] = ()) -> None:
        """For stored texts, which record their studies and sites. The participants are found by their codes."""
        engine, text = self.engine, "\n".join(texts)
        for study in sorted({scope.study for scope in scopes}):
            named = [code for each in self.process.features for code in await each.subjects_in(engine, study, text)]
            await audit.record(engine.db, self.caller.id, "view", study=study, subjects=named, detail=where)

    def render(self, template: str, **values: object) -> web.Response:
        return render(
            template,
            me=self.caller,
            menu=[entry for feature in self.process.features for entry in feature.menu(self.caller)],
            may_review=reviewers(self.caller),
            now=self.now,
            url=self.request.rel_url,
            csrf=_form_token(self.request),
            in_demo=self.in_demo,
            done=DONE.get(self.request.query.get("done", "")),
            **values,  # type: ignore[arg-type]
        )

    def go_to(self, *segments: str, done: str = "") -> web.Response:
        path = "/".join(quote(segment, safe="") for segment in segments)
        return see_other(f"{keys.PREFIX}/{path}" + (f"?done={done}" if done else ""))


Page = Callable[[Viewer], Awaitable[web.Response]]


class Pages(list[web.RouteDef]):
    """Routes that need a session."""

    def get(self, path: str, allowed: Rule = anyone) -> Callable[[Page], Page]:
        return self._route("GET", path, allowed, 0)

    def post(self, path: str, allowed: Rule = anyone, max_bytes: int = MAX_FORM_BYTES) -> Callable[[Page], Page]:
        return self._route("POST", path, allowed, max_bytes)

    def _route(self, method: str, path: str, allowed: Rule, max_bytes: int) -> Callable[[Page], Page]:
        def add(page: Page) -> Page:
            self.append(web.route(method, path, _guarded(page, allowed, max_bytes)))
            return page

        return add


async def signed_in(request: web.Request) -> Viewer | None:
    process: Process = request.config_dict[PROCESS]
    session, now = request.cookies.get(COOKIE), process.engine.clock.now()
    caller = await keys.holder_of(process.engine.db, "session", session, now) if session else None
    return Viewer(request, process, caller, now, {}) if caller else None


def _guarded(page: Page, allowed: Rule, max_bytes: int) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        if not (viewer := await signed_in(request)):
            raise Refusal(401, "还没有登录，或登录已过期。")
        if not allowed(viewer.caller):
            raise Refusal(403, "你的角色不能使用这一页。")
        if request.method != "POST":
            return await page(viewer)
        form = await read_form(request, max_bytes)
        if not hmac.compare_digest(field_of(form, "csrf").encode(), _form_token(request).encode()):
            raise Refusal(403, "页面已过期，请刷新后重试。")
        return await page(Viewer(request, viewer.process, viewer.caller, viewer.now, form))

    return handle


async def read_form(request: web.Request, max_bytes: int = MAX_FORM_BYTES) -> Mapping[str, object]:
    """Refuses one that another site posted, or that is too large."""
    public_url = request.config_dict[PROCESS].settings.server.public_url
    origin = request.headers.get("Origin")
    if origin is not None and origin != public_url and origin.partition("://")[2] != request.host:
        raise Refusal(403, "请求来自别的网站，已拒绝。若经过代理，请检查 public_url。")
    too_large = Refusal(413, f"内容超过 {max_bytes // 2**20} MB，没有处理。")
    if (request.content_length or 0) > max_bytes:
        raise too_large
    try:
        return await request.clone(client_max_size=max_bytes).post()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (ValueError, LookupError) as error:
        raise UserError("表单无法读取，请刷新后重试。") from error


def field_of(form: Mapping[str, object], name: str) -> str:
    value = form.get(name)
    return _storable(value).replace("\r\n", "\n").strip() if isinstance(value, str) else ""


def fingerprint(*shown: object) -> str:
    """Goes into a page and comes back, to tell whether what the page showed is still so."""
    return digest(repr(shown)).hex()[:16]


def see_other(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})


def keep_session(request: web.Request, response: web.Response, session: str) -> web.Response:
    # Behind a proxy every request looks like plain HTTP, so the public address decides.
    secure = (request.config_dict[PROCESS].settings.server.public_url or "").startswith("https:")
    seconds = int(keys.LIFETIMES["session"].total_seconds())
    response.set_cookie(COOKIE, session, max_age=seconds, httponly=True, samesite="Lax", secure=secure or None)
    return response


def download(file: File) -> web.Response:
    disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
    return web.Response(body=file.content, headers={"Content-Disposition": disposition})


def _form_token(request: web.Request) -> str:
    return digest(f"form:{request.cookies.get(COOKIE)}").hex()


def _storable(text: str) -> str:
    """PostgreSQL holds neither a NUL nor half of a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()
