"""How far scheduled work has been planned, and whether a worker does it. Owns the table `planning`."""

from datetime import datetime

from engine.db.pool import Executor


async def planned_at(db: Executor) -> datetime | None:
    at: datetime | None = await db.fetchval("SELECT planned_at FROM planning")
    return at


async def mark_planned(db: Executor, now: datetime, *, by_worker: bool) -> None:
    sql = """INSERT INTO planning (planned_at, worker_at) VALUES ($1, CASE WHEN $2 THEN now() END)
             ON CONFLICT (only_row) DO UPDATE
             SET planned_at = $1, worker_at = coalesce(excluded.worker_at, planning.worker_at)"""
    await db.execute(sql, now, by_worker)


async def worker_tick(db: Executor) -> datetime | None:
    """When a worker last planned. It stands still while the workers or Redis are gone."""
    at: datetime | None = await db.fetchval("SELECT worker_at FROM planning")
    return at


async def is_stalled(db: Executor) -> bool:
    """Whether the workers have stopped ticking, as they do without Redis though they are alive."""
    return bool(await db.fetchval("SELECT worker_at < now() - interval '1 minute' FROM planning"))
