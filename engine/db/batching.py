"""The statements that every message runs. Those that come while one is under way share a round trip and a commit."""

import asyncio
from contextlib import suppress

import asyncpg

from engine.db.pool import Pool

Row = asyncpg.Record | None
# Its row in a list of one, or an empty list if the statement has to run alone.
Waiter = asyncio.Future[list[Row]]

# A batch that is held up by a lock delays the next one no longer than this.
GATHER_SECONDS = 0.02


class Batching:
    """For statements that may be run twice, and that return either no row or always one."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._forming: dict[str, dict[Waiter, tuple[object, ...]]] = {}
        self._latest: dict[str, asyncio.Task[None]] = {}

    async def fetchrow(self, sql: str, *arguments: object) -> Row:
        if sql not in self._forming:
            self._forming[sql] = {}
            self._latest[sql] = asyncio.create_task(self._run(sql, self._latest.get(sql)))
        waiter: Waiter = asyncio.get_running_loop().create_future()
        self._forming[sql][waiter] = arguments
        # A batch fails as a whole. Each then runs alone, so that only the one at fault gets the error.
        return rows[0] if (rows := await waiter) else await self._pool.fetchrow(sql, *arguments)

    async def _run(self, sql: str, previous: asyncio.Task[None] | None) -> None:
        if previous and not previous.done():
            await asyncio.wait([previous], timeout=GATHER_SECONDS)
        batch = self._forming.pop(sql)
        rows: list[Row] = []
        with suppress(Exception):
            rows = [*await self._pool.fetchmany(sql, batch.values())] or [None] * len(batch)
        for place, waiter in enumerate(batch):
            if not waiter.cancelled():
                waiter.set_result(rows[place : place + 1])
