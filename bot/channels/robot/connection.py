"""Keeping the robot's one connection: a lease in PostgreSQL says which process may hold it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

import aiohttp
from pydantic import SecretStr, WebsocketUrl

from bot.channels.api import PAUSE_AFTER_REFUSAL, Refused, diagnosing
from bot.channels.base import Host, TryAgain
from bot.channels.robot.link import Evicted, Frame, Link
from engine.db.pool import Outage
from engine.errors import UserError
from engine.queues.outbox import tell_admins
from engine.settings import Section

log = logging.getLogger(__name__)

LEASE_SECONDS = 1
CONNECT_SECONDS = 10
FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 0.1, 8
TELL_ADMINS_AFTER_SECONDS = 300
# Evicted by something that does not share our database. After these pauses, it is left in peace for good.
PAUSES_AFTER_EVICTION = (2, 30)
EVICTIONS_COUNT_FOR_SECONDS = 3600
RIVAL = "另一个程序在用同一个 bot_id，连接被它顶掉了。请停掉它，再重启杏林"

_TAKE_LEASE = """
WITH taken AS (
    INSERT INTO robot_lease (bot_id, process, problem) SELECT $1, $2, '正在连接' WHERE NOT EXISTS (
        SELECT FROM robot_lease JOIN live_process ON id = process WHERE bot_id = $1)
    ON CONFLICT (bot_id) DO UPDATE SET process = $2, problem = excluded.problem
    WHERE robot_lease.process NOT IN (SELECT id FROM live_process UNION SELECT $2) RETURNING process)
SELECT coalesce((SELECT process FROM taken), (SELECT process FROM robot_lease WHERE bot_id = $1)) = $2
"""


class RobotSettings(Section):
    bot_id: str
    secret: SecretStr
    url: WebsocketUrl = WebsocketUrl("wss://openws.work.weixin.qq.com")
    name: str = "杏林"  # as it is mentioned in groups


class Connection:
    def __init__(self, settings: RobotSettings, host: Host, on_callback: Callable[[str, Frame], None]) -> None:
        self._settings = settings
        self._host = host
        self._on_callback = on_callback
        self._live: tuple[Link, asyncio.TaskGroup] | None = None
        self._up_at = time.monotonic()
        self._evictions: list[float] = []

    @property
    def ready(self) -> bool:
        return self._live is not None and self._live[0].subscribed and not self._live[0].broken.is_set()

    @property
    def link(self) -> Link:
        if not (self._live and self.ready):
            raise TryAgain("机器人未连接")
        return self._live[0]

    def spawn(self, work: Callable[[Link], Coroutine[Any, Any, None]]) -> asyncio.Task[None] | None:
        """Runs `work` for as long as the present link lasts. None if there is no link."""
        if not (self._live and self.ready):
            return None
        link, tasks = self._live
        return tasks.create_task(work(link))

    async def run(self) -> None:
        backoff = FIRST_BACKOFF_SECONDS
        while True:
            if not await self._has_lease(in_outage=False):
                self._up_at = time.monotonic()
                await asyncio.sleep(LEASE_SECONDS)
                continue
            began = time.monotonic()
            pause = await self._hold_once()
            lasted = time.monotonic() - began > CONNECT_SECONDS
            backoff = FIRST_BACKOFF_SECONDS if lasted else min(2 * backoff, LONGEST_BACKOFF_SECONDS)
            await asyncio.sleep(max(pause, backoff))

    async def diagnose(self) -> None:
        """Only subscribing proves the secret, and that evicts whoever is connected, so this asks the holder."""
        holder = await self._host.db.fetchrow(
            "SELECT problem FROM robot_lease JOIN live_process ON id = process WHERE bot_id = $1", self._settings.bot_id
        )
        if holder is None:
            with diagnosing("wecom.robot"):
                await (await self._dial()).close()
        elif holder["problem"]:
            raise UserError(f"wecom.robot: {holder['problem']}")

    async def _hold_once(self) -> float:
        """Connects, and returns the seconds to wait once the link has ended."""
        pause = 0.0
        try:
            async with await self._dial() as socket, asyncio.TaskGroup() as tasks:
                await self._serve(Link(socket), tasks)
        except* TryAgain as failures:
            lasting = time.monotonic() - self._up_at > TELL_ADMINS_AFTER_SECONDS
            pause = max((each.seconds for each in failures.exceptions if isinstance(each, TryAgain)), default=0)
            await self._report(f"{failures.exceptions[0]}{'' if pause else '。请检查网络和 url'}", tell=lasting)
        except* Refused as refusals:
            await self._report(str(refusals.exceptions[0]), tell=True)
            pause = PAUSE_AFTER_REFUSAL.total_seconds()
        except* Evicted:
            pause = await self._pause_after_eviction()
        except* Exception:  # a bug of ours costs this link, and not the server with its other channels
            log.exception("the robot's link failed")
        return pause

    async def _dial(self) -> aiohttp.ClientWebSocketResponse:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                closing = aiohttp.ClientWSTimeout(ws_close=1)
                # As https://, or aiohttp would look for WSS_PROXY and pass over HTTPS_PROXY.
                url = str(self._settings.url).replace("ws", "http", 1)
                return await self._host.http.ws_connect(url, timeout=closing)
        except (OSError, aiohttp.ClientError) as error:
            raise TryAgain(f"连接失败（{type(error).__name__}）") from error

    async def _serve(self, link: Link, tasks: asyncio.TaskGroup) -> NoReturn:
        for loop in (link.read(self._on_callback), link.ping(), self._watch_lease(link)):
            tasks.create_task(loop)
        self._live = (link, tasks)
        try:
            await link.subscribe(self._settings.bot_id, self._settings.secret.get_secret_value())
            self._host.wake()
            await self._report(None)
            log.info("the robot is connected")
            await link.broken.wait()
        finally:
            self._live = None
            if link.subscribed:
                self._up_at = time.monotonic()
        raise TryAgain("连接中断")

    async def _watch_lease(self, link: Link) -> None:
        """A process that stalled for long enough to be replaced lets go."""
        while await self._has_lease(in_outage=True):  # noqa: ASYNC110 (the lease is in the database)
            await asyncio.sleep(LEASE_SECONDS)
        link.broken.set()

    async def _has_lease(self, *, in_outage: bool) -> bool:
        try:
            return bool(await self._host.db.fetchval(_TAKE_LEASE, self._settings.bot_id, self._host.process))
        except Outage:
            return in_outage

    async def _pause_after_eviction(self) -> float:
        """The lease is kept meanwhile, or our next process would carry on the fight."""
        if not await self._has_lease(in_outage=False):
            return 0
        now = time.monotonic()
        self._evictions = [at for at in self._evictions if now - at < EVICTIONS_COUNT_FOR_SECONDS] + [now]
        gives_up = len(self._evictions) > len(PAUSES_AFTER_EVICTION)
        await self._report(RIVAL, tell=gives_up)
        return float("inf") if gives_up else PAUSES_AFTER_EVICTION[len(self._evictions) - 1]

    async def _report(self, problem: str | None, *, tell: bool = False) -> None:
        if problem:
            log.warning("the robot is not connected", extra={"why": problem})
        db, holder = self._host.db, (self._settings.bot_id, self._host.process)
        with contextlib.suppress(Outage):
            await db.execute("UPDATE robot_lease SET problem = $3 WHERE bot_id = $1 AND process = $2", *holder, problem)
            if tell:
                await tell_admins(
                    db, f"智能机器人已离线：{problem}。", key=f"robot:{self._host.clock.now():%F}:{problem}"
                )
