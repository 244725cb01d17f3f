"""How the syncs of each study have gone. Owns the table `trial_source`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from engine.db.pool import Connection, Executor
from engine.turn.engine import Engine


@dataclass(frozen=True)
class Source:
    """How the syncs of a study have gone. The times are local."""

    version: int = 0
    read_at: datetime | None = None
    saved_at: datetime | None = None
    tried_at: datetime | None = None
    error: str | None = None


async def load(engine: Engine) -> dict[str, Source]:
    """The sources by study. One that was never tried is missing."""
    sources = {}
    rows = await engine.db.fetch("SELECT study, version, read_at, saved_at, tried_at, error FROM trial_source")
    for study, version, *times, error in rows:
        read_at, saved_at, tried_at = (at and at.astimezone(engine.clock.zone) for at in times)
        sources[study] = Source(version, read_at, saved_at, tried_at, error)
    return sources


async def listed(db: Executor, study: str, column: Literal["unchecked", "fields"]) -> list[Any]:
    """One of the lists that the last good read left."""
    return await db.fetchval(f"SELECT {column} FROM trial_source WHERE study = $1", study) or []


async def lock(db: Connection, study: str, now: datetime) -> tuple[int, datetime | None]:
    """Locks the study's row, and returns its version and the time of its last good read."""
    sql = """INSERT INTO trial_source (study, tried_at) VALUES ($1, $2)
             ON CONFLICT (study) DO UPDATE SET study = $1 RETURNING (version, read_at)"""
    version, read_at = await db.fetchval(sql, study, now)
    return version, read_at


async def record_read(db: Connection, study: str, source: Source, unchecked: object, fields: object) -> None:
    sql = """UPDATE trial_source SET version = $2, read_at = $3, tried_at = $3, saved_at = $4, unchecked = $5,
             fields = $6, error = NULL WHERE study = $1"""
    await db.execute(sql, study, source.version, source.read_at, source.saved_at, unchecked, fields)


async def record_failure(db: Connection, study: str, tried_at: datetime, reason: str) -> None:
    await db.execute("UPDATE trial_source SET tried_at = $2, error = $3 WHERE study = $1", study, tried_at, reason)
