"""Trying each thing that a deployment depends on, and saying how to fix what fails. It messages nobody."""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn

import asyncpg
from redis.exceptions import AuthenticationError, RedisError

from bot.channels import web
from bot.channels.base import Channel, Host
from bot.feature import CHECK_SECONDS, Feature, Note, services_of
from bot.ops import model_checks
from bot.runtime.channels import build_channels
from bot.runtime.process import open_engine
from bot.runtime.worker import connect_redis
from bot.settings import Settings
from bot.terminal.progress import progress
from engine.db.pool import Outage
from engine.errors import UserError
from engine.files.paths import FULL_BYTES, LOW_BYTES, free_bytes, state_dir
from engine.http import http_client
from engine.llm.model import Model
from engine.people.staff import all_staff
from engine.queues import processes
from engine.turn.engine import Engine
from engine.turn.skill import Skills

MAX_CLOCK_GAP_SECONDS = 60
DATABASE_ADVICE = (
    "Check that PostgreSQL runs, that the host, port, database, user and password are right, "
    "and that its pg_hba.conf admits this machine."
)
WRITE_ADVICE = "Check that it is the primary, and that its disk has room."


@dataclass(frozen=True)
class Result:
    name: str
    status: Literal["ok", "note", "FAIL"]
    text: str


class Doctor:
    def __init__(self, settings: Settings, features: Sequence[Feature], report: Callable[[Result], None]) -> None:
        self._settings = settings
        self._report = report
        self._features = features

    async def check_what_needs_no_database(self) -> None:
        await self._check("disk", asyncio.to_thread(_disk))
        for feature in self._features:
            for check in feature.checks(self._settings):
                await self._check(check.name, check.result, check.seconds)
        if not self._settings.model:
            return self._report(Result("model", "note", "None is set. Drug checks, commands and alerts work without."))
        model = Model(self._settings.model)
        seconds = model_checks.MOST_CALLS * model.settings.timeout_seconds + CHECK_SECONDS
        try:
            if await self._check("model", model_checks.answers(model), seconds):
                await self._check("model: tools", model_checks.calls_tools(model), seconds)
                await self._check("model: JSON", model_checks.writes_json(model), seconds)
                await self._check("model: window", self._long_chat(model), seconds)
        finally:
            await model.close()

    async def check_what_needs_the_database(self, ready: Settings) -> None:
        """`ready` points at the embedded servers, where the settings name none."""
        await self._check("redis", _redis(ready))
        async with _opened(ready, self._features) as engine, http_client() as http:
            await self._check("database", _database(engine))
            await self._check("worker", self._worker(engine))
            await self._check("staff", self._staff(engine))
            host = Host(engine.db, http, engine.clock, 0, _receive_nothing)
            channels = [channel for channel in build_channels(ready, host) if channel.name != web.NAME]
            for channel in channels:
                await self._check(channel.name, _channel(channel))
            if not any(channel.abilities.push for channel in channels):
                self._report(Result("channels", "note", "None can reach a phone with an alert. Set [wecom.app]."))

    async def _long_chat(self, model: Model) -> str:
        services = await asyncio.to_thread(services_of, self._features, self._settings)
        return await model_checks.holds_a_long_chat(model, Skills(services).tools.values())

    async def _check(self, name: str, check: Awaitable[str], seconds: float = CHECK_SECONDS) -> bool:
        try:
            with progress(name):
                result = Result(name, "ok", await asyncio.wait_for(check, seconds))
        except Note as note:
            result = Result(name, "note", str(note))
        except UserError as error:
            result = Result(name, "FAIL", str(error))
        except TimeoutError:
            result = Result(name, "FAIL", f"No answer in {seconds:.0f} s. Check the address and the firewall.")
        self._report(result)
        return result.status != "FAIL"

    async def _worker(self, engine: Engine) -> str:
        if await processes.worker_alive(engine.db):
            return "Alive."
        if self._settings.database:
            raise UserError("None is running, so a server must do its work. Start `xinglin worker`.")
        raise Note("Not running. `xinglin serve` starts it with the embedded servers.")

    async def _staff(self, engine: Engine) -> str:
        staff = await all_staff(engine.db)
        if not staff:
            raise Note("The list is empty, so everyone is a stranger. Run `xinglin staff import`.")
        if not any(person.is_admin for person in staff):
            raise Note("Nobody has the role admin, so nobody is told of a failed sync or an undelivered message.")
        for feature in self._features:
            feature.check_staff(staff)
        return f"{len(staff)} people."


@contextlib.asynccontextmanager
async def _opened(settings: Settings, features: Sequence[Feature]) -> AsyncIterator[Engine]:
    async with contextlib.AsyncExitStack() as stack:
        try:
            engine = await stack.enter_async_context(open_engine(settings, features))
        except UserError as error:
            raise UserError(f"{error}. {DATABASE_ADVICE}" if error.__cause__ else error) from error
        except Outage as error:
            raise UserError(f"It takes no writes ({error}). {WRITE_ADVICE}") from error
        except asyncpg.PostgresError as error:
            raise UserError(f"Cannot make tables ({error}). Use an empty database that this user owns.") from error
        yield engine


async def _database(engine: Engine) -> str:
    version, encoding, now = await engine.db.fetchval(
        "SELECT (split_part(current_setting('server_version'), ' ', 1), current_setting('server_encoding'), now())"
    )
    if encoding != "UTF8":
        raise UserError(f"Its encoding is {encoding}. Make one with `createdb --encoding UTF8 --template template0`.")
    if (gap := abs(now.timestamp() - time.time())) > MAX_CLOCK_GAP_SECONDS:
        raise UserError(f"Its clock is {gap:.0f} s off this machine's. Run NTP on both.")
    try:
        await processes.try_a_write(engine.db)
    except Outage as error:
        raise UserError(f"It takes no writes ({error}). {WRITE_ADVICE}") from error
    return f"PostgreSQL {version}. It takes writes."


def _disk() -> str:
    try:
        state_dir().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=state_dir()) as file:
            file.write(b"doctor")
    except OSError as error:
        raise UserError(f"Cannot write in {state_dir()} ({error.strerror}).") from error
    if (free := free_bytes()) < LOW_BYTES:
        raise (UserError if free < FULL_BYTES else Note)(f"Only {free // 2**20} MB are free in {state_dir()}.")
    return f"{free / 2**30:.1f} GB are free in {state_dir()}."


async def _redis(settings: Settings) -> str:
    if not settings.redis:
        raise UserError("redis.url is not set, and the worker needs it. Add [redis].")
    redis = connect_redis(settings.redis.url.get_secret_value())
    try:
        await redis.set("xinglin:doctor", "", ex=1)
    except AuthenticationError as error:
        raise UserError("The password is missing or wrong. Write redis.url as redis://:PASSWORD@HOST:6379.") from error
    except (RedisError, OSError) as error:
        raise UserError(f"{error} Check redis.url, and that Redis or Valkey runs and takes writes.") from error
    finally:
        await redis.connection_pool.disconnect()
    return "It takes writes."


async def _channel(channel: Channel) -> str:
    await channel.diagnose()
    return "The platform answers. Send it a message to try the way in."


async def _receive_nothing(*_: object, **__: object) -> NoReturn:
    raise AssertionError("a diagnosis receives no message")
