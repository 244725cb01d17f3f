"""The servers and workers that are alive, and so may hold rows of the queues. Owns the table `process`."""

from engine.db.pool import Executor

_WORKERS = "SELECT count(*) FROM live_process WHERE role IN ('worker', 'all')"
GAUGES = {
    "servers": ("Servers alive", "SELECT count(*) FROM live_process WHERE role IN ('server', 'all')"),
    "workers": ("Workers alive", _WORKERS),
}


async def register(db: Executor, role: str) -> int:
    await db.execute("DELETE FROM process WHERE seen_at < now() - interval '1 day'")
    return int(await db.fetchval("INSERT INTO process (role) VALUES ($1) RETURNING id", role))


async def beat(db: Executor, process: int, role: str) -> None:
    sql = """INSERT INTO process (id, role) OVERRIDING SYSTEM VALUE VALUES ($1, $2)
             ON CONFLICT (id) DO UPDATE SET seen_at = now()"""
    await db.execute(sql, process, role)


async def leave(db: Executor, process: int) -> None:
    await db.execute("DELETE FROM process WHERE id = $1", process)


async def worker_alive(db: Executor) -> bool:
    return bool(await db.fetchval(_WORKERS))


async def try_a_write(db: Executor) -> None:
    await leave(db, await register(db, "probe"))
