"""PostgreSQL, which holds everything that matters."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakSet

import asyncpg
import orjson

from engine.errors import UserError

if TYPE_CHECKING:
    Pool: TypeAlias = asyncpg.Pool[asyncpg.Record]
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
else:
    Pool, Connection = asyncpg.Pool, asyncpg.pool.PoolConnectionProxy

Executor: TypeAlias = Pool | Connection

log = logging.getLogger(__name__)

# The database is away or restarting, or broke a deadlock: the work is sound and is tried again.
OUTAGE = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
)
# How long a start waits. Nothing at the address may be a wrong URL, so that is reported soon.
WAIT_IF_ABSENT_SECONDS, WAIT_IF_STARTING_SECONDS = 3, 60
SILENT_SECONDS = 15
SESSION = {
    "application_name": "xinglin",
    "jit": "off",
    # A host that vanishes inside a transaction would hold its locks for two hours.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
}

_connections: "WeakSet[asyncpg.Connection[asyncpg.Record]]" = WeakSet()


def is_outage(error: BaseException) -> bool:
    """Also for errors that a task group has wrapped."""
    return all(map(is_outage, error.exceptions)) if isinstance(error, BaseExceptionGroup) else isinstance(error, OUTAGE)


@asynccontextmanager
async def connect(url: str, size: int = 10, **settings: str) -> AsyncIterator[Pool]:
    """A pool that reads and writes `jsonb` as Python values."""
    try:
        pool = await _open_pool(url, size, SESSION | settings)
    except (*OUTAGE, asyncpg.PostgresError, ValueError) as error:
        raise UserError(f"database.url: cannot connect to PostgreSQL ({error or type(error).__name__})") from error
    try:
        yield pool
    finally:
        pool.terminate()


@asynccontextmanager
async def transaction(pool: Pool) -> AsyncIterator[Connection]:
    async with pool.acquire() as connection, connection.transaction():
        yield connection


@contextmanager
def riding_out_outages() -> Iterator[None]:
    """For a quick query that is made again and again. An outage ends the block quietly.

    If it hangs, the database has gone without closing its sockets. All of this process's connections are then
    closed: whatever waits on one meets an outage, and the pools dial again.
    """
    watchdog = asyncio.get_running_loop().call_later(SILENT_SECONDS, _hang_up)
    try:
        with suppress(*OUTAGE):
            yield
    finally:
        watchdog.cancel()


def _hang_up() -> None:
    log.warning("PostgreSQL does not answer; connecting again")
    for connection in list(_connections):
        connection.terminate()


async def _open_pool(url: str, size: int, settings: dict[str, str]) -> Pool:
    began = time.monotonic()
    while True:
        try:
            return await asyncpg.create_pool(
                url, min_size=1, max_size=size, timeout=5, init=_set_up, reset=_keep_as_is, server_settings=settings
            )
        except (OSError, asyncpg.CannotConnectNowError) as error:
            patience = WAIT_IF_ABSENT_SECONDS if isinstance(error, OSError) else WAIT_IF_STARTING_SECONDS
            if time.monotonic() - began > patience:
                raise
        await asyncio.sleep(0.25)


def _encode(value: object) -> bytes:
    return b"\x01" + orjson.dumps(value)


def _decode(data: bytes) -> Any:
    return orjson.loads(data[1:])


async def _set_up(connection: "asyncpg.Connection[asyncpg.Record]") -> None:
    _connections.add(connection)
    await connection.set_type_codec("jsonb", schema="pg_catalog", encoder=_encode, decoder=_decode, format="binary")


async def _keep_as_is(_: object) -> None:
    """Nothing sets session state, so asyncpg's reset would only cost a round trip per query."""
