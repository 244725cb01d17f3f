"""What a server watches for: scheduled work that no worker serves, which it then does itself, and a filling disk."""

import asyncio
import logging
import time
from datetime import datetime

from bot.messaging import repeats
from engine.db.pool import Outage
from engine.files.paths import LOW_BYTES, free_bytes
from engine.queues import planning
from engine.queues.outbox import tell_admins
from engine.turn.engine import Engine

log = logging.getLogger(__name__)

LOOK_SECONDS = 5
PATIENCE_SECONDS = 60  # longer than a worker takes to restart
NO_WORKER = "⚠️ 后台进程（worker）或 Redis 停了，晨报、同步等定时任务暂由服务器代办。请运行 xinglin doctor 查看。"
LOW_DISK = "⚠️ 杏林所在的磁盘只剩 {megabytes} MB。写满后将无法收发消息，请尽快清理。"


class Watch:
    def __init__(self, engine: Engine) -> None:
        self.standing_in = False
        self._engine = engine
        self._tick: datetime | None = None
        self._ticked_at = time.monotonic()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                await self._stand_in_if_needed()
                await self._mind_the_disk()
                await repeats.expire(self._engine.db)
            except* Outage:
                self._ticked_at = time.monotonic()  # the workers could not tick either
            except* Exception:  # a bug here must not stop the server, nor the next look
                log.exception("the watch failed")

    async def _stand_in_if_needed(self) -> None:
        if (tick := await planning.worker_tick(self._engine.db)) != self._tick:
            self._tick, self._ticked_at, self.standing_in = tick, time.monotonic(), False
        elif self.standing_in or time.monotonic() - self._ticked_at > PATIENCE_SECONDS:
            self.standing_in = True
            await self._engine.plan(by_worker=False)
            await self._tell("no-worker", NO_WORKER)

    async def _mind_the_disk(self) -> None:
        if (free := await asyncio.to_thread(free_bytes)) < LOW_BYTES:
            await self._tell("low-disk", LOW_DISK.format(megabytes=free // 2**20))

    async def _tell(self, what: str, text: str) -> None:
        await tell_admins(self._engine.db, text, f"{what}:{self._engine.clock.now():%F}")
