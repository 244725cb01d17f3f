"""The statements that every message runs. Those of one loop iteration share a round trip and a commit."""

import asyncio
from contextlib import suppress

import asyncpg

from engine.db.pool import Pool

Row = asyncpg.Record | None


class Batching:
    """For statements that may be run twice, and that return either no row or always one."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._forming: dict[str, tuple[list[tuple[object, ...]], asyncio.Future[list[Row] | None]]] = {}

    async def fetchrow(self, sql: str, *arguments: object) -> Row:
        if sql in self._forming:
            batch, result = self._forming[sql]
            place = len(batch)
            batch.append(arguments)
            rows = await asyncio.shield(result)
        else:
            place, rows = 0, await self._lead(sql, arguments)
        # A batch fails as a whole. Each then runs alone, so that only the one at fault gets the error.
        return rows[place] if rows else await self._pool.fetchrow(sql, *arguments)

    async def _lead(self, sql: str, arguments: tuple[object, ...]) -> list[Row] | None:
        batch, result = self._forming[sql] = [arguments], asyncio.get_running_loop().create_future()
        rows: list[Row] | None = None
        try:
            try:
                await asyncio.sleep(0)
            finally:
                del self._forming[sql]
            if len(batch) > 1:
                with suppress(Exception):
                    rows = [*await self._pool.fetchmany(sql, batch)] or [None] * len(batch)
            return rows
        finally:
            result.set_result(rows)
