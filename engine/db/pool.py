"""PostgreSQL, which holds everything that matters."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakSet

import asyncpg
import orjson

from engine.errors import UserError

log = logging.getLogger(__name__)

# These mean an outage only when the driver raises them: anywhere else an OSError is a missing file or a timeout.
_DRIVER_ERRORS = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.ObjectNotInPrerequisiteStateError,  # the database is closed to connections
    asyncpg.PostgresIOError,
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
# PgBouncer refuses the other settings, which only tune. It may give each transaction another connection.
THROUGH_A_POOLER = {"server_settings": {"application_name": SESSION["application_name"]}, "statement_cache_size": 0}

_connections: "WeakSet[asyncpg.Connection[asyncpg.Record]]" = WeakSet()


class Outage(Exception):
    """The database is away or restarting, or broke a deadlock: the work is sound and is tried again."""


def is_outage(error: BaseException) -> bool:
    """Whether it is an Outage, or a task group's wrapping of nothing else."""
    return all(map(is_outage, error.exceptions)) if isinstance(error, BaseExceptionGroup) else isinstance(error, Outage)


@contextmanager
def _driver_errors() -> Iterator[None]:
    """Turns the driver's errors into an Outage. Put nothing but calls of the driver inside."""
    try:
        yield
    except _DRIVER_ERRORS as error:
        if isinstance(error, asyncpg.ReadOnlySQLTransactionError):  # after a failover the address leads elsewhere
            _hang_up("takes no writes")
        raise Outage(str(error) or type(error).__name__) from error


class Executor:
    """A pool or one of its connections: asyncpg's queries, raising Outage when the database is away."""

    driver: "asyncpg.Pool[asyncpg.Record] | asyncpg.pool.PoolConnectionProxy[asyncpg.Record]"

    async def execute(self, sql: str, *arguments: object) -> str:
        with _driver_errors():
            return await self.driver.execute(sql, *arguments)

    async def fetch(self, sql: str, *arguments: object) -> list[asyncpg.Record]:
        with _driver_errors():
            return await self.driver.fetch(sql, *arguments)

    async def fetchrow(self, sql: str, *arguments: object) -> asyncpg.Record | None:
        with _driver_errors():
            return await self.driver.fetchrow(sql, *arguments)

    async def fetchval(self, sql: str, *arguments: object) -> Any:
        with _driver_errors():
            return await self.driver.fetchval(sql, *arguments)

    async def fetchmany(self, sql: str, batch: Iterable[Sequence[object]]) -> list[asyncpg.Record]:
        """Runs the statement once for each set of arguments, all or none."""
        with _driver_errors():
            return await self.driver.fetchmany(sql, batch)

    async def insert_rows(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        with _driver_errors():
            await self.driver.copy_records_to_table(table, records=rows, columns=columns)


@dataclass
class Pool(Executor):
    driver: "asyncpg.Pool[asyncpg.Record]"


@dataclass
class Connection(Executor):
    """A connection inside a transaction."""

    driver: "asyncpg.pool.PoolConnectionProxy[asyncpg.Record]"


@asynccontextmanager
async def connect(url: str, size: int = 10, **settings: str) -> AsyncIterator[Pool]:
    """Opens a pool that reads and writes `jsonb` as Python values."""
    try:
        pool = await _open_pool(url, size, SESSION | settings)
    except (*_DRIVER_ERRORS, asyncpg.PostgresError, ValueError) as error:
        raise UserError(f"database.url: cannot connect to PostgreSQL ({error or type(error).__name__})") from error
    try:
        yield Pool(pool)
    finally:
        pool.terminate()


@asynccontextmanager
async def transaction(pool: Pool, isolation: Literal["repeatable_read"] | None = None) -> AsyncIterator[Connection]:
    """Commits the block's work, or rolls it back. The block's own errors pass unchanged."""
    raised: Exception | None = None
    with _driver_errors(), suppress(_RollBack):
        async with pool.driver.acquire() as connection, connection.transaction(isolation=isolation):
            try:
                yield Connection(connection)
            except Exception as error:
                raised = error
                raise _RollBack from error
    if raised:
        raise raised


class _RollBack(Exception):
    """Stands in for a block's own error while that passes the driver."""


@contextmanager
def suppress_outage() -> Iterator[None]:
    """Ends the block quietly in an outage. For a quick query that is made again and again.

    If it hangs, the database has gone without closing its sockets. All of this process's connections are then
    closed: whatever waits on one meets an outage, and the pools dial again.
    """
    watchdog = asyncio.get_running_loop().call_later(SILENT_SECONDS, _hang_up, "does not answer")
    try:
        with suppress(Outage):
            yield
    finally:
        watchdog.cancel()


def _hang_up(why: str) -> None:
    log.warning("PostgreSQL %s; connecting again", why)
    for connection in list(_connections):
        connection.terminate()


async def _open_pool(url: str, size: int, settings: dict[str, str]) -> "asyncpg.Pool[asyncpg.Record]":
    began = time.monotonic()
    options: dict[str, Any] = {"server_settings": settings}
    while True:
        try:
            return await asyncpg.create_pool(
                url, min_size=1, max_size=size, timeout=5, init=_set_up, reset=_keep_as_is, **options
            )
        except asyncpg.ProtocolViolationError as error:
            if options is THROUGH_A_POOLER or "unsupported startup parameter" not in str(error):
                raise
            options = THROUGH_A_POOLER
            continue
        except (OSError, asyncpg.CannotConnectNowError) as error:
            longest_wait = WAIT_IF_ABSENT_SECONDS if isinstance(error, OSError) else WAIT_IF_STARTING_SECONDS
            if time.monotonic() - began > longest_wait:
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
