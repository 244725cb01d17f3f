"""What commands, servers and workers all start from: the database, the engine and a process that others can see."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from bot.channels.base import Channel, Host
from bot.feature import Feature, services_of
from bot.messaging.delivery import Delivery
from bot.messaging.inbox import Inbox
from bot.runtime.channels import build_channels
from bot.runtime.embedded import embedded_servers
from bot.settings import Address, Settings
from engine.clock import Clock
from engine.db import pool as db
from engine.db.migrate import ENGINE_MIGRATIONS, Migrations, load_migrations, migrate
from engine.files.paths import state_dir
from engine.http import http_client
from engine.llm.model import Model
from engine.queues import processes
from engine.turn.engine import Engine, Service
from engine.turn.skill import Skills

HEARTBEAT_SECONDS = 1.5
# A claim that a crash loses is simply made again, so it need not wait for the disk. Its plans must stay on the small
# indexes of pending rows, whatever the statistics said when the tables were empty.
CLAIM_SETTINGS = {
    "synchronous_commit": "off",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "plan_cache_mode": "force_generic_plan",
}


@contextlib.contextmanager
def with_servers(settings: Settings, folder: Path | None = None) -> Iterator[Settings]:
    """The same settings, pointing at the embedded servers if they name no database."""
    if settings.database:
        yield settings
        return
    with embedded_servers(folder or state_dir(), settings.embedded.channel) as urls:
        yield settings.model_copy(update={"database": Address(url=urls.database), "redis": Address(url=urls.redis)})


def database_url(settings: Settings) -> str:
    assert settings.database, "with_servers fills this in"
    return settings.database.url.get_secret_value()


def migrations_of(services: Sequence[Service]) -> Migrations:
    own = {"engine": ENGINE_MIGRATIONS, "bot": Path(__file__).parents[1] / "migrations"}
    return load_migrations(own | {each.name: each.migrations for each in services if each.migrations})


@contextlib.asynccontextmanager
async def open_engine(
    settings: Settings, features: Sequence[Feature], clock: Clock | None = None
) -> AsyncIterator[Engine]:
    """Migrates the database and makes the engine. Call its `start` before running turns or jobs."""
    services = await asyncio.to_thread(services_of, features, settings)  # it imports them
    services.append(Skills(services))
    model = Model(settings.model) if settings.model else None
    migrations = await asyncio.to_thread(migrations_of, services)
    async with db.connect(database_url(settings)) as pool:
        await migrate(pool, migrations)
        try:
            yield Engine(pool, clock or Clock(settings.server.timezone.key), model, services, settings.limits)
        finally:
            if model:
                await model.close()


@dataclass(frozen=True)
class Process:
    """A running server or worker."""

    id: int
    role: str  # "server", "worker", or "all" for both
    settings: Settings
    features: Sequence[Feature]
    engine: Engine
    channels: dict[str, Channel]
    inbox: Inbox
    delivery: Delivery


@contextlib.asynccontextmanager
async def open_process(
    settings: Settings, features: Sequence[Feature], role: str, clock: Clock | None = None
) -> AsyncIterator[Process]:
    """Delivers from the outbox while it is open, and finishes the sends in flight before it closes."""
    async with (
        open_engine(settings, features, clock) as engine,
        db.connect(database_url(settings), size=3, **CLAIM_SETTINGS) as claims,
        http_client(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()) as http,
    ):
        process = await processes.register(claims, role)
        channels: dict[str, Channel] = {}
        inbox, delivery = Inbox(engine, claims, process, channels), Delivery(engine, claims, process, channels)
        host = Host(engine.db, http, engine.clock, process, inbox.receive, inbox.pump.wake)
        channels.update((channel.name, channel) for channel in build_channels(settings, host))
        engine.on_message_queued = delivery.pump.wake
        async with asyncio.TaskGroup() as tasks:
            heartbeat = tasks.create_task(_beat(claims, process, role))
            sending = tasks.create_task(delivery.pump.run())
            warming = [tasks.create_task(_keep_warm(engine, service)) for service in engine.services]
            yield Process(process, role, settings, features, engine, channels, inbox, delivery)
            for task in warming:
                task.cancel()
            delivery.pump.stop()
            await sending
            heartbeat.cancel()
        with contextlib.suppress(db.Outage):
            await processes.leave(claims, process)


async def _keep_warm(engine: Engine, service: Service) -> None:
    await engine.started.wait()
    await service.keep_warm(engine)


async def _beat(pool: db.Pool, process: int, role: str) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        with db.suppress_outage():
            await processes.beat(pool, process, role)
