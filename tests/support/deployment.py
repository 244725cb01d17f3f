"""The whole product in the test's own event loop, between a fake WeCom and a fake model."""

import asyncio
import contextlib
import inspect
import time
from datetime import datetime, timedelta

import aiohttp

from bot import wiring
from bot.feature import Feature
from bot.runtime.process import open_process
from bot.runtime.worker import working
from bot.server import build_app, serving
from bot.settings import Settings
from engine.clock import Clock
from engine.people.roster import save_staff
from engine.people.staff import Caller, Grant, Role
from tests.support.fakes import wecom


def person(staff_id, name, role="doctor", study="", sites=()):
    return Caller(staff_id, name, (Grant(Role(role), study, tuple(sites)),))


STAFF = [person("doc", "陈立"), person("doc2", "周宁"), person("admin", "何平", "admin")]


async def eventually(condition, seconds=20):
    """Returns the first true value of `condition`, which may be a coroutine function."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.01)


class Extra(Feature):
    """A skill of a test's own."""

    def __init__(self, skill):
        self._skill = skill

    def services(self, settings):
        return [self._skill()]


class ShiftedClock(Clock):
    """Runs on from wherever it is set."""

    shift = timedelta()

    def now(self):
        return super().now() + self.shift

    def set(self, local_time):
        self.shift += datetime.fromisoformat(local_time).replace(tzinfo=self.zone) - self.now()

    def advance(self, **duration):
        self.shift += timedelta(**duration)


@contextlib.asynccontextmanager
async def in_own_task(manager):
    """Task groups belong to the task that enters them, and pytest tears a fixture down in another."""
    entered, leave = asyncio.get_running_loop().create_future(), asyncio.Event()

    async def hold():
        async with manager as value:
            entered.set_result(value)
            await leave.wait()

    task = asyncio.create_task(hold())
    await asyncio.wait([entered, task], return_when=asyncio.FIRST_COMPLETED)
    try:
        yield entered.result() if entered.done() else task.result()
    finally:
        leave.set()
        await task


class Deployment:
    def __init__(self, settings, clock, fake_wecom, fake_model, worker):
        self.settings = Settings(**settings)
        self.clock = clock
        self.wecom = fake_wecom
        self.model = fake_model
        self._worker = worker
        self._stack = contextlib.AsyncExitStack()

    async def start(self, staff=()):
        self.http = await self._stack.enter_async_context(aiohttp.ClientSession())
        await self._stack.enter_async_context(in_own_task(self._running(staff)))
        return self

    async def stop(self):
        await self._stack.aclose()

    async def restart(self):
        await self.stop()
        await self.start()

    @contextlib.asynccontextmanager
    async def _running(self, staff):
        async with open_process(self.settings, wiring.features(), "all", self.clock) as process:
            self.process, self.engine, self.db = process, process.engine, process.engine.db
            if staff:
                await self.add_staff(*staff)
            async with (
                serving(process, build_app(process)) as port,
                working(process) if self._worker else contextlib.nullcontext(),
            ):
                self.url = f"http://127.0.0.1:{port}"
                yield

    async def add_staff(self, *people):
        await save_staff(self.db, people, "test")

    async def post(self, callback, path="/wecom/app"):
        async with self.http.post(self.url + path, **callback) as response:
            return response.status

    async def say(self, user, text):
        """Returns once the message is acknowledged."""
        assert await self.post(wecom.text_callback(user, text)) == 200

    async def ask(self, user, text):
        """Everything that the person is sent in answer."""
        before = len(self.wecom.texts(user))
        await self.say(user, text)
        await self.settle()
        return "\n".join(self.wecom.texts(user)[before:])

    async def settle(self):
        """Waits until every message is answered, and nothing is left to send but what is held back on purpose."""
        await eventually(
            lambda: self.db.fetchval(
                """SELECT NOT EXISTS (SELECT FROM inbox WHERE answered_at IS NULL) AND NOT EXISTS (
                       SELECT FROM (SELECT DISTINCT ON (lane) due_at FROM outbox
                                    WHERE state = 'pending' ORDER BY lane, id) head
                       WHERE due_at < now() + interval '10 seconds')"""
            )
        )

    async def work(self):
        """Does now what a worker would do by this time on the clock, and waits for it to be sent."""
        while True:
            for service in self.engine.services:
                await service.plan(self.engine)
            due = await self.engine.jobs.due(0, [], immediate=False)
            for row in await self.engine.jobs.claim(0, [], due):
                await self.engine.jobs.run(row)
            self.engine.wake()
            waiting = "SELECT count(*) FROM job WHERE done_at IS NULL AND due_at <= $1"
            if not await self.db.fetchval(waiting, self.clock.now()):
                return await self.settle()
            await asyncio.sleep(0.02)
