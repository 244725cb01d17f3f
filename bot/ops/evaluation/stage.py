"""Playing scenarios. Each gets a fresh copy of a throwaway database, and the only channel is a list in memory."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bot.channels.base import Abilities, Channel, Message, Parcel
from bot.demo.sample import write_sample_study
from bot.feature import Feature
from bot.ops.evaluation.scenarios import Scenario
from bot.runtime.process import Process, database_url, open_process
from bot.settings import Address, Settings
from engine.clock import Clock
from engine.db import pool as db
from engine.people.roster import save_staff
from engine.people.staff import Caller, Grant, Role
from skills.trial.settings import TrialSettings
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import sync

ACTOR = "(eval)"
TEMPLATE = "sample"
DOCTORS_PER_COPY = 25
_QUIET = """SELECT NOT EXISTS (SELECT FROM inbox WHERE answered_at IS NULL)
               AND NOT EXISTS (SELECT FROM outbox WHERE state = 'pending' AND due_at <= now() AND lane NOT IN (
                       SELECT lane FROM outbox WHERE state = 'pending' AND due_at > now()))
               AND NOT EXISTS (SELECT FROM job WHERE done_at IS NULL AND due_at <= $1)"""


@dataclass(frozen=True)
class Seen:
    """What one message brought about."""

    reply: str
    files: list[str]
    to_others: list[tuple[str, str]]
    trace: list[dict[str, Any]]
    seconds: float

    def steps(self, kind: str) -> list[dict[str, Any]]:
        return [step for step in self.trace if step["step"] == kind]


def isolated(given: Settings, folder: Path) -> Settings:
    """Built without reading the environment, so that no real database, channel or study can come in."""
    return Settings.model_construct(
        embedded=given.embedded,
        model=given.model,
        limits=given.limits.model_copy(update={"throttle": False}),
        trial=TrialSettings(studies=[folder / "study" / "study.toml"]),
    )


class Theatre:
    """`settings` are `isolated`, and point at embedded servers that nothing else uses."""

    def __init__(
        self, settings: Settings, features: Sequence[Feature], pool: db.Pool, now: datetime, at_once: int
    ) -> None:
        self._settings = settings
        self._features = features
        self._pool = pool
        self._now = now
        self._room = asyncio.Semaphore(at_once)
        self._copies = itertools.count()

    async def prepare(self) -> None:
        for statement in ("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()", f"CREATE DATABASE {TEMPLATE}"):
            await self._pool.execute(statement)
        _, staff = await asyncio.to_thread(write_sample_study, self._settings.trial.studies[0].parent, self._now.date())
        async with self._stage(TEMPLATE, with_model=False) as stage:
            engine = stage.process.engine
            await save_staff(engine.db, staff, ACTOR)
            for study in engine.service(Studies).studies.values():
                await sync(engine, study)
            await stage.settle()

    async def play(
        self, scenarios: Sequence[Scenario], advance: Callable[[int], None], *, with_model: bool
    ) -> list[list[Seen]]:
        """For each scenario, what each of its messages brought about."""
        seen: dict[int, list[Seen]] = {}

        async def play_on_one_copy(numbers: Sequence[int]) -> None:
            name = f"copy_{next(self._copies)}"
            async with self._room:
                await self._pool.execute(f"CREATE DATABASE {name} TEMPLATE {TEMPLATE}")
                async with self._stage(name, with_model=with_model) as stage:
                    for number in numbers:
                        who = scenarios[number].who or await stage.new_doctor(number)
                        seen[number] = [await stage.say(who, step.say) for step in scenarios[number].turns]
                        advance(1)
                await self._pool.execute(f"DROP DATABASE {name} WITH (FORCE)")

        # Doctors who are strangers to each other can share a copy.
        sharing = [number for number, scenario in enumerate(scenarios) if not scenario.who]
        batches = [sharing[first : first + DOCTORS_PER_COPY] for first in range(0, len(sharing), DOCTORS_PER_COPY)]
        batches += [[number] for number, scenario in enumerate(scenarios) if scenario.who]
        async with asyncio.TaskGroup() as tasks:
            for batch in batches:
                tasks.create_task(play_on_one_copy(batch))
        return [seen[number] for number in range(len(scenarios))]

    @contextlib.asynccontextmanager
    async def _stage(self, database: str, *, with_model: bool) -> AsyncIterator["_Stage"]:
        url = urlsplit(database_url(self._settings))._replace(path=f"/{database}").geturl()
        changes = {"database": Address(url=url), "model": self._settings.model if with_model else None}
        async with (
            open_process(
                self._settings.model_copy(update=changes), self._features, "all", _SetClock(self._now)
            ) as process,
            asyncio.TaskGroup() as tasks,
        ):
            await process.engine.start()
            stage = _Stage(process)
            tasks.create_task(process.inbox.pump.run())
            yield stage
            process.inbox.pump.stop()


class _SetClock(Clock):
    def __init__(self, start: datetime) -> None:
        super().__init__()
        self._shift = start.replace(tzinfo=self.zone) - super().now()

    def now(self) -> datetime:
        return super().now() + self._shift


class _Stage(Channel):
    name = "eval"
    abilities = Abilities(text_bytes=2**24, files=True, push=True)

    def __init__(self, process: Process) -> None:
        self.process = process
        self._engine = process.engine
        self._sent: list[Parcel] = []
        self._keys = itertools.count()
        process.channels.clear()
        process.channels[self.name] = self

    async def send(self, parcel: Parcel) -> None:
        self._sent.append(parcel)

    async def new_doctor(self, number: int) -> str:
        doctor = Caller(f"doctor{number}", "周宁", (Grant(Role.DOCTOR),))
        await save_staff(self._engine.db, [doctor], ACTOR)
        return doctor.id

    async def say(self, who: str, text: str) -> Seen:
        self._sent.clear()
        started = time.monotonic()
        [turn_id] = await self.process.inbox.receive(Message(self.name, str(next(self._keys)), who, text))
        await self.settle()
        seconds, own = time.monotonic() - started, [parcel for parcel in self._sent if parcel.to.address == who]
        return Seen(
            "\n".join(parcel.text for parcel in own if parcel.text),
            [parcel.file.name for parcel in own if parcel.file],
            [(parcel.to.address, parcel.text) for parcel in self._sent if parcel.to.address != who],
            await self._engine.db.fetchval("SELECT trace FROM turn WHERE id = $1", turn_id) or [],
            seconds,
        )

    async def settle(self) -> None:
        """Also does a worker's part, for the jobs that are due."""
        engine, process = self._engine, self.process.id
        while not await engine.db.fetchval(_QUIET, engine.clock.now()):
            for immediate in (True, False):
                due = await engine.jobs.due(process, [], immediate=immediate)
                for row in await engine.jobs.claim(process, [], due) if due else ():
                    await engine.jobs.run(row)
            await asyncio.sleep(0.01)
