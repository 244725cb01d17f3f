"""What every turn and job of one process shares."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

from engine.clock import Clock
from engine.db.batching import Batching
from engine.db.pool import Connection, Pool, is_outage
from engine.llm.model import Model
from engine.queues import planning
from engine.queues.jobs import Job, JobRunner, retry_now
from engine.queues.outbox import tell_admins
from engine.queues.rate import RateLimit
from engine.settings import Limits
from engine.text import numerals

log = logging.getLogger(__name__)

# A pause in planning this long may have passed over a slot. The clocks of two machines may differ by less than JUMP.
GAP, JUMP = timedelta(minutes=2), timedelta(hours=1)

JobHandler = Callable[["Engine", Job], Awaitable[None]]


class Service:
    """Something that lives as long as the process and may own tables and jobs. A Skill is one that also chats."""

    name: str
    migrations: Path | None = None  # a folder of NNN_name.sql
    jobs: Mapping[str, JobHandler] = {}

    async def start(self, engine: "Engine") -> None:
        """Runs once in each server and worker, before the first turn or job."""

    async def keep_warm(self, engine: "Engine") -> None:
        """Runs beside each server and worker until it stops, to load what turns would otherwise wait for."""

    async def plan(self, engine: "Engine") -> None:
        """Schedules the jobs that have fallen due. A worker calls it every few seconds, so keep it cheap."""

    async def after_gap(self, engine: "Engine", since: datetime) -> None:
        """Runs before `plan` when nothing was planned since then: all was down, or the time jumped ahead."""

    async def after_rewind(self, engine: "Engine") -> None:
        """Runs before `plan` when the time has been put back, so that jobs were run before they were due."""

    async def expire(self, db: Connection, before: datetime) -> None:
        """Deletes finished work that is older, where retention is on. A study's records are not subject to it."""

    def unmasked_spans(self, text: str) -> Iterable[tuple[int, int]]:
        """The spans of words that masking must leave."""
        return ()


AnyService = TypeVar("AnyService", bound=Service)


class Engine:
    def __init__(
        self, db: Pool, clock: Clock, model: Model | None, services: Sequence[Service], limits: Limits
    ) -> None:
        self.db = db
        self.batched = Batching(db)
        self.clock = clock
        self.model = model
        self.services = services
        self._by_kind: dict[type, Service] = {}
        self.limits = limits
        handlers = {kind: partial(handler, self) for each in services for kind, handler in each.jobs.items()}
        self.jobs = JobRunner(db, clock, handlers, self.wake)
        self.model_turns = RateLimit(limits.model_turns_per_minute, enabled=limits.throttle)
        self.started = asyncio.Event()
        self.on_message_queued: Callable[[], None] = lambda: None
        self.on_job_scheduled: Callable[[], None] = lambda: None

    async def start(self) -> None:
        """Starts the services, unless that is done. No turn or job may run before it."""
        if not self.started.is_set():
            await asyncio.to_thread(numerals.converter)  # it reads a file
            for service in self.services:
                await service.start(self)
            self.started.set()

    async def plan(self, *, by_worker: bool) -> None:
        """Lets each service write the jobs that have fallen due."""
        last, now = await planning.planned_at(self.db), self.clock.now()
        last = last.astimezone(now.tzinfo) if last else now
        for service in self.services:
            try:
                if now - last > GAP:
                    await service.after_gap(self, last)
                elif last - now > JUMP:
                    await service.after_rewind(self)
                await service.plan(self)
            except Exception as error:  # one skill's fault must not stop the others' reminders
                if is_outage(error):
                    raise
                log.exception("planning failed", extra={"skill": service.name})
                text = f"⚠️ 定时任务（{service.name}）安排不了，它的提醒可能发不出。请查看日志。"
                await tell_admins(self.db, text, f"planning:{service.name}:{now:%F}")
        if last - now > JUMP:
            await retry_now(self.db, now)
            text = f"⚠️ 服务器的时间从 {last:%F %R} 跳回了 {now:%F %R}。提前发出的提醒到时会再发。请检查对时（NTP）。"
            await tell_admins(self.db, text, f"time-jump:{now:%F}")
        await planning.mark_planned(self.db, now, by_worker=by_worker)

    def service(self, kind: type[AnyService]) -> AnyService:
        if kind not in self._by_kind:
            self._by_kind[kind] = next(service for service in self.services if isinstance(service, kind))
        return cast(AnyService, self._by_kind[kind])

    def wake(self, *, jobs: bool = True) -> None:
        """Sends messages and runs jobs that were just committed, which would otherwise wait for the next sweep."""
        self.on_message_queued()
        if jobs:
            self.on_job_scheduled()

    def unmasked_spans(self, text: str) -> Iterator[tuple[int, int]]:
        for service in self.services:
            yield from service.unmasked_spans(text)
