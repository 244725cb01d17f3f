"""What every turn and job of one process shares."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from engine.clock import Clock
from engine.db.batching import Batching
from engine.db.pool import Connection, Pool
from engine.llm.model import Model
from engine.queues.jobs import Job, JobRunner
from engine.queues.rate import RateLimit
from engine.settings import Limits
from engine.text import numerals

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

    def service(self, kind: type[AnyService]) -> AnyService:
        return next(service for service in self.services if isinstance(service, kind))

    def wake(self, *, jobs: bool = True) -> None:
        """Sends messages and runs jobs that were just committed, which would otherwise wait for the next sweep."""
        self.on_message_queued()
        if jobs:
            self.on_job_scheduled()

    def unmasked_spans(self, text: str) -> Iterator[tuple[int, int]]:
        for service in self.services:
            yield from service.unmasked_spans(text)
