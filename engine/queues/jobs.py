"""Work for later. Owns the table `job`, which is the truth; arq carries only its id."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import asyncpg

from engine.clock import Clock
from engine.db.pool import Executor, Pool, is_outage, transaction
from engine.queues.outbox import tell_admins
from engine.queues.pump import FREE

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 8
JOB_SECONDS = 600
KEYS_KEPT = timedelta(days=366)  # past retention; a yearly slot is caught up for half of that
GAUGES = {
    "jobs_due": ("Jobs that are due and not done", "SELECT count(*) FROM job WHERE done_at IS NULL AND due_at <= $1"),
    "jobs_late_seconds": (
        "How late the longest-waiting job is",
        "SELECT extract(epoch FROM $1 - min(due_at)) FROM job WHERE done_at IS NULL AND due_at <= $1",
    ),
}


@dataclass(frozen=True)
class Job:
    """A handler may be run again after a crash, so it keys its messages and makes its writes repeatable."""

    id: int
    key: str
    staff_id: str | None
    payload: Mapping[str, Any]
    due_at: datetime


Run = tuple[str, str | None, Mapping[str, Any]]  # a job's key, staff id and payload
Handlers = Mapping[str, Callable[[Job], Awaitable[None]]]


class Later(Exception):
    """Raised by a handler whose job cannot be done yet. It does not count as a failure."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


async def schedule(
    db: Executor,
    kind: str,
    key: str,
    due_at: datetime,
    payload: Mapping[str, Any] | None = None,
    *,
    staff_id: str | None = None,
    immediate: bool = False,
) -> None:
    """Does nothing if this kind and key were ever scheduled. An `immediate` job needs no worker: servers run it."""
    await schedule_each(db, kind, [(key, staff_id, payload or {})], due_at, immediate=immediate)


async def schedule_each(db: Executor, kind: str, runs: Iterable[Run], due_at: datetime, *, immediate: bool) -> None:
    sql = """INSERT INTO job (kind, key, staff_id, payload, due_at, immediate)
             SELECT $1, run ->> 0, run ->> 1, run -> 2, $3, $4 FROM jsonb_array_elements($2) run
             ON CONFLICT DO NOTHING"""
    if listed := list(runs):
        await db.execute(sql, kind, listed, due_at, immediate)


async def pending(db: Executor, kind: str, staff_id: str) -> list[asyncpg.Record]:
    sql = "SELECT id, due_at, payload FROM job WHERE kind = $1 AND staff_id = $2 AND done_at IS NULL"
    return await db.fetch(f"{sql} ORDER BY due_at, id", kind, staff_id)


async def first_due(db: Executor, kind: str, payload: Mapping[str, Any]) -> datetime | None:
    """When the earliest unfinished job with this in its payload is due."""
    sql = "SELECT min(due_at) FROM job WHERE kind = $1 AND done_at IS NULL AND payload @> $2"
    due_at: datetime | None = await db.fetchval(sql, kind, payload)
    return due_at


async def pull_back(db: Executor, kind: str, later_than: datetime, to: datetime) -> bool:
    """Brings forward the jobs of a kind that are due too far ahead. Returns whether there were any."""
    sql = "UPDATE job SET due_at = $3 WHERE kind = $1 AND done_at IS NULL AND due_at > $2 RETURNING id"
    return bool(await db.fetch(sql, kind, later_than, to))


async def reopen_early(db: Executor, kind: str, now: datetime) -> None:
    """Puts back the jobs that were run before they were due. Each gets a new id, by which its messages are keyed."""
    sql = """UPDATE job SET id = DEFAULT, done_at = NULL, owner = NULL, attempts = 0
             WHERE kind = $1 AND due_at > $2 AND done_at IS NOT NULL AND attempts > 0"""
    await db.execute(sql, kind, now)


async def retry_now(db: Executor, now: datetime) -> None:
    """Ends the pause of each job that failed."""
    await db.execute("UPDATE job SET due_at = $1 WHERE done_at IS NULL AND error IS NOT NULL AND due_at > $1", now)


async def forget_ahead(db: Executor, kind: str, having: str, now: datetime) -> None:
    """Deletes later jobs whose payload has this field, so that their keys can be used when their time comes."""
    await db.execute("DELETE FROM job WHERE kind = $1 AND payload ? $2 AND due_at > $3", kind, having, now)


async def follows_a_running_twin(db: Executor, kind: str, job: Job) -> bool:
    """Whether an earlier job of the same kind and payload is running."""
    sql = """SELECT 1 FROM job WHERE kind = $1 AND done_at IS NULL AND payload = $2 AND id < $3
             AND owner IN (SELECT id FROM live_process)"""
    return bool(await db.fetchval(sql, kind, job.payload, job.id))


async def expire(db: Executor, before: datetime) -> None:
    """Empties older jobs. Their keys stay a while, which stops them from being scheduled a second time."""
    await db.execute("DELETE FROM job WHERE done_at < $1", before - KEYS_KEPT)
    await db.execute("UPDATE job SET payload = '{}' WHERE done_at < $1 AND payload <> '{}'", before)


class JobRunner:
    def __init__(self, db: Pool, clock: Clock, handlers: Handlers, on_done: Callable[[], None]) -> None:
        self._db = db
        self._clock = clock
        self._handlers = handlers
        self._on_done = on_done

    async def due(self, process: int, running: list[int], *, immediate: bool) -> list[int]:
        """The ids of the jobs that could be claimed now."""
        rows = await self._db.fetch(
            f"""SELECT id FROM job WHERE done_at IS NULL AND due_at <= $3 AND immediate = $4 AND {FREE}
                ORDER BY due_at LIMIT 2000""",
            process,
            running,
            self._clock.now(),
            immediate,
        )
        return [row["id"] for row in rows]

    async def claim(
        self, process: int, running: list[int], ids: list[int], *, also_immediate: bool = True
    ) -> list[asyncpg.Record]:
        return await self._db.fetch(
            f"""UPDATE job SET owner = $1, attempts = attempts + 1
                WHERE id = ANY($3) AND done_at IS NULL AND due_at <= $4 AND ($5 OR NOT immediate) AND {FREE}
                RETURNING *""",
            process,
            running,
            ids,
            self._clock.now(),
            also_immediate,
        )

    async def run(self, row: asyncpg.Record) -> None:
        """Runs a claimed job and records how it ended."""
        job = Job(row["id"], row["key"], row["staff_id"], row["payload"], row["due_at"])
        if row["attempts"] > MAX_ATTEMPTS:
            return await self._give_up(row)
        try:
            async with asyncio.timeout(JOB_SECONDS):
                await self._handlers[row["kind"]](job)
        except Later as later:
            await self._postpone(job, later.seconds, None)
        except Exception as error:
            log.exception("a job failed", extra={"job": job.id, "kind": row["kind"]})
            await self._postpone(job, 1 if is_outage(error) else 2 ** row["attempts"], type(error).__name__)
        else:
            await finish(self._db, job.id)
            self._on_done()

    async def _postpone(self, job: Job, seconds: float, error: str | None) -> None:
        await self._db.execute(
            """UPDATE job SET owner = NULL, due_at = $2, error = $3, attempts = attempts - ($3::text IS NULL)::int
               WHERE id = $1""",
            job.id,
            self._clock.now() + timedelta(seconds=seconds),
            error,
        )

    async def _give_up(self, row: asyncpg.Record) -> None:
        async with transaction(self._db) as connection:
            await finish(connection, row["id"], row["error"] or "crashed")
            text = f"后台任务 {row['kind']}（编号 {row['id']}）多次失败，已放弃。请查看日志。"
            await tell_admins(connection, text, key=f"job:{row['kind']}:{self._clock.now():%F %H}")


async def finish(db: Executor, job_id: int, error: str | None = None) -> None:
    await db.execute("UPDATE job SET done_at = now(), error = $2 WHERE id = $1", job_id, error)
