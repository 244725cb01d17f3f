"""The arq worker. It finds due work in PostgreSQL and passes only ids through Redis, so losing Redis loses nothing."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from typing import Any

import orjson
from arq import ArqRedis, Worker, cron, func
from redis.asyncio import ConnectionPool
from redis.exceptions import RedisError

from bot.runtime.process import Process
from engine.db.pool import Outage
from engine.errors import UserError
from engine.queues import jobs

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
PLAN_SECONDS = 2
# A job that is still unclaimed after this long is queued again: arq holds a killed worker's job for its whole timeout.
REQUEUE_SECONDS = 5
JOBS_AT_ONCE = 50
TASK = "run_job"


def connect_redis(url: str) -> ArqRedis:
    try:
        pool = ConnectionPool.from_url(url, socket_timeout=5, socket_connect_timeout=2)
    except ValueError as error:
        raise UserError(f"redis.url: {error}") from error
    return ArqRedis(pool, job_serializer=orjson.dumps, job_deserializer=orjson.loads)


@contextlib.asynccontextmanager
async def working(process: Process) -> AsyncIterator[None]:
    if not process.settings.redis:
        raise UserError("redis.url: must be set for a worker")
    await process.engine.start()
    worker = _Worker(process, connect_redis(process.settings.redis.url.get_secret_value()))
    try:
        async with asyncio.TaskGroup() as tasks:
            loops = [tasks.create_task(loop) for loop in (worker.enqueue(), worker.consume())]
            log.info("working")
            yield
            # On Python 3.11 the Redis client can swallow a cancellation, so it is repeated.
            while [loop for loop in loops if loop.cancel()]:
                await asyncio.wait(loops, timeout=1)
    finally:
        await worker.redis.connection_pool.disconnect()


class _Worker:
    def __init__(self, process: Process, redis: ArqRedis) -> None:
        self.redis = redis
        self._engine = process.engine
        self._process = process.id
        self._running: set[int] = set()
        # A server in the same process has the same id, so each would take the other's job for one that it had dropped.
        self._alone = process.role == "worker"

    async def _plan(self, ctx: dict[Any, Any], *args: Any, **kwargs: Any) -> None:
        """arq's cron calls it, in one worker at a time. The servers take its ticks as proof that jobs are served."""
        with contextlib.suppress(Outage):
            await self._engine.plan(by_worker=True)

    async def enqueue(self) -> None:
        queued_at: dict[int, float] = {}
        while True:
            now = time.time()
            queued_at = {job_id: at for job_id, at in queued_at.items() if now - at < REQUEUE_SECONDS}
            with contextlib.suppress(Outage, RedisError):  # `consume` reports a lost Redis
                for immediate in (True, False) if self._alone else (False,):
                    for job_id in await self._engine.jobs.due(self._process, list(self._running), immediate=immediate):
                        if job_id not in queued_at:
                            await self.redis.enqueue_job(TASK, job_id, _job_id=f"{job_id}:{now // REQUEUE_SECONDS:.0f}")
                            queued_at[job_id] = now
            await asyncio.sleep(TICK_SECONDS)

    async def consume(self) -> None:
        planning = cron(self._plan, name="plan", second=set(range(0, 60, PLAN_SECONDS)), run_at_startup=True)
        worker = Worker(
            [func(self._run_job, name=TASK, max_tries=1, keep_result=0)],
            cron_jobs=[planning],
            redis_pool=self.redis,
            job_serializer=orjson.dumps,
            job_deserializer=orjson.loads,
            handle_signals=False,
            max_jobs=JOBS_AT_ONCE,
            job_timeout=jobs.JOB_SECONDS + 30,
            poll_delay=0.1,
        )
        try:
            while True:
                try:
                    await worker.main()
                except (RedisError, OSError) as error:
                    log.warning("Redis is unreachable; a server will run the jobs", extra={"why": type(error).__name__})
                    planning.next_run = None  # or arq would make up for every tick that it missed
                    await asyncio.sleep(PLAN_SECONDS)
        finally:
            for task in worker.tasks.values():
                task.cancel()
            await asyncio.gather(*worker.tasks.values(), return_exceptions=True)

    async def _run_job(self, ctx: dict[Any, Any], *args: Any, **kwargs: Any) -> None:
        """Claims and runs the job whose id is the one argument. The signature is arq's."""
        (job_id,) = args
        if job_id in self._running:
            return
        self._running.add(job_id)
        try:
            with contextlib.suppress(Outage):  # the row is still due, and is queued again
                for row in await self._engine.jobs.claim(self._process, [], [job_id], also_immediate=self._alone):
                    await self._engine.jobs.run(row)
        finally:
            self._running.discard(job_id)
