"""Calling a Tencent API: one owner for the access token, and each error code named for what to do next."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, TypeVar

import aiohttp
import orjson
from yarl import URL

from bot.channels.base import UNREADABLE, Host, TryAgain, Undeliverable
from bot.channels.downloads import TOO_LARGE, download, error_code
from engine.db.pool import transaction
from engine.errors import UserError
from engine.queues.outbox import File

TIMEOUT = aiohttp.ClientTimeout(total=10)
UPLOAD_TIMEOUT = aiohttp.ClientTimeout(total=60)
REFRESH_EARLY = timedelta(minutes=5)
# Repeated wrong secrets get the caller's address banned for an hour.
PAUSE_AFTER_REFUSAL = timedelta(minutes=5)
JSON = {"Content-Type": "application/json; charset=utf-8"}

TOKEN_REJECTED = frozenset({40001, 40014, 42001})
FILE_TOO_LARGE = 830002
RETRY_AFTER = {-1: 1, 45009: 60, 45033: 1}
ADVICE = {
    40001: "secret 不对，或应用已停用",
    40013: "corp_id 或 app_id 不对",
    40056: "agent_id 不对",
    301002: "secret 属于另一个应用",
    48002: "应用没有此接口的权限",
    60020: "请把本机的出口 IP 加入“企业可信IP”",
    40003: "账号无效",
    60111: "通讯录里没有此账号",
    60011: "此成员不在应用的可见范围内",
    81013: "此成员不在应用的可见范围内，或账号不存在",
    40125: "secret 不对",
    40164: "请把本机的出口 IP 加入公众号的“IP 白名单”",
    43004: "此人没有关注公众号",
    45015: "此人已超过 48 小时没有发消息",
    48001: "公众号没有客服消息接口的权限，需先通过微信认证",
    95002: "此人已超过 48 小时没有发消息",
    95013: "会话已结束",
    95018: "会话正在排队或由人工接待",
    853000: "bot_id 或 secret 不对",
}

Reply = dict[str, Any]
Result = TypeVar("Result")


class Refused(Undeliverable):
    def __init__(self, code: int) -> None:
        super().__init__(f"错误码 {code}{'：' + ADVICE[code] if code in ADVICE else ''}")
        self.code = code


@contextlib.contextmanager
def diagnosing(table: str) -> Iterator[None]:
    """Words a failed call for whoever edits that table of the settings."""
    try:
        yield
    except TryAgain as error:
        raise UserError(f"{table}: {error}。请检查网络和接口地址") from error
    except Undeliverable as error:
        raise UserError(f"{table}: {error}") from error


async def request(host: Host, method: str, url: str, **options: Any) -> Reply:
    """Raises unless `errcode` is 0."""
    try:
        async with host.http.request(method, url, allow_redirects=False, **{"timeout": TIMEOUT, **options}) as response:
            if response.status != 200:
                raise TryAgain(f"HTTP {response.status}")
            # Not orjson, for which half an emoji in one person's message would spoil a page of everyone's.
            reply = json.loads(await response.text("utf-8", "replace"))
            code = int(reply.get("errcode", 0))
    except (aiohttp.ClientError, TimeoutError, *UNREADABLE) as error:
        # Not chained: aiohttp's text holds the URL, and the URL holds the secret.
        raise TryAgain(f"连接失败或结果未知（{type(error).__name__}）") from None
    _raise_for(code)
    return dict(reply)


def _raise_for(code: int) -> None:
    if code in RETRY_AFTER:
        raise TryAgain(f"错误码 {code}：平台繁忙或限流", RETRY_AFTER[code])
    if code:
        raise Refused(code)


class Api:
    """The token lives in PostgreSQL and is fetched under a lock, so processes do not invalidate each other's."""

    def __init__(self, host: Host, app: str, base: str, fetch_token: Callable[[], Awaitable[Reply]]) -> None:
        self._host = host
        self._app = app
        self._base = base.rstrip("/")
        self._fetch_token = fetch_token
        self._lock = asyncio.Lock()
        self._token = ""
        self._expires_at = host.clock.now()
        self._refusal: tuple[datetime, Refused] | None = None

    async def get(self, path: str, **query: str) -> Reply:
        return await self._call("GET", path, query, dict)

    async def post(self, path: str, body: Mapping[str, Any]) -> Reply:
        return await self._call("POST", path, {}, lambda: {"data": orjson.dumps(body), "headers": JSON})

    async def upload(self, kind: str, name: str, content: bytes) -> str:
        """Returns the media id."""

        def form() -> dict[str, Any]:
            data = aiohttp.FormData(quote_fields=False)
            data.add_field("media", content, filename=name)
            return {"data": data, "timeout": UPLOAD_TIMEOUT}

        return str((await self._call("POST", "media/upload", {"type": kind}, form))["media_id"])

    async def media(self, media_id: str) -> File:
        async def fetch(token: str) -> File:
            file = await download(
                self._host, URL(f"{self._base}/media/get").with_query(access_token=token, media_id=media_id)
            )
            if (code := error_code(file)) == FILE_TOO_LARGE:
                raise UserError(TOO_LARGE)
            _raise_for(code)
            return file

        return await self._with_token(fetch)

    async def token(self, rejected: str = "") -> str:
        if not self._usable(self._token, self._expires_at, rejected):
            async with self._lock:
                if not self._usable(self._token, self._expires_at, rejected):
                    self._token, self._expires_at = await self._shared_token(rejected)
        return self._token

    async def check_secret(self) -> None:
        """A stored token would hide a wrong secret for two hours."""
        await self.token(rejected=await self.token())

    async def _call(
        self, method: str, path: str, query: dict[str, str], options: Callable[[], dict[str, Any]]
    ) -> Reply:
        url = f"{self._base}/{path}"
        return await self._with_token(
            lambda token: request(self._host, method, url, params={"access_token": token, **query}, **options())
        )

    async def _with_token(self, call: Callable[[str], Awaitable[Result]]) -> Result:
        token = ""
        for _ in range(2):
            token = await self.token(rejected=token)
            try:
                return await call(token)
            except Refused as error:
                if error.code not in TOKEN_REJECTED:
                    raise
        raise TryAgain("新取的 access_token 也被拒绝", 5)

    def _usable(self, token: str, expires_at: datetime, rejected: str) -> bool:
        return token not in ("", rejected) and self._host.clock.now() < expires_at

    async def _shared_token(self, rejected: str) -> tuple[str, datetime]:
        now = self._host.clock.now()
        if self._refusal and now - self._refusal[0] < PAUSE_AFTER_REFUSAL:
            raise Refused(self._refusal[1].code)
        async with transaction(self._host.db) as db:
            await db.execute("SELECT pg_advisory_xact_lock(hashtext($1))", self._app)
            row = await db.fetchrow("SELECT token, expires_at FROM access_token WHERE app = $1", self._app)
            if row and self._usable(row["token"], row["expires_at"], rejected):
                return row["token"], row["expires_at"]
            try:
                reply = await self._fetch_token()
            except Refused as error:
                self._refusal = (now, error)
                raise
            if not (token := str(reply.get("access_token", ""))):
                raise TryAgain("平台没有返回 access_token")
            lifetime = timedelta(seconds=reply.get("expires_in", 7200))
            expires_at = now + max(lifetime - REFRESH_EARLY, lifetime / 2)
            sql = """INSERT INTO access_token (app, token, expires_at) VALUES ($1, $2, $3)
                     ON CONFLICT (app) DO UPDATE SET token = $2, expires_at = $3"""
            await db.execute(sql, self._app, token, expires_at)
            return token, expires_at
