import asyncio

import asyncpg

from engine.db.batching import Batching
from engine.db.pool import connect


async def test_each_caller_gets_its_own_row_and_only_the_one_at_fault_an_error(database_url):
    async with connect(database_url) as db:
        await db.execute("CREATE TABLE t (n int CHECK (n <> 13))")
        batched, sql = Batching(db), "INSERT INTO t VALUES ($1) RETURNING n, txid_current() AS commit"
        rows = await asyncio.gather(*(batched.fetchrow(sql, n) for n in range(10)))
        assert [row["n"] for row in rows] == list(range(10)) and len({row["commit"] for row in rows}) == 1
        before, fault, after = await asyncio.gather(
            *(batched.fetchrow(sql, n) for n in (12, 13, 14)), return_exceptions=True
        )
        assert (before["n"], type(fault), after["n"]) == (12, asyncpg.CheckViolationError, 14)
        assert await db.fetchval("SELECT count(*) FROM t") == 12
