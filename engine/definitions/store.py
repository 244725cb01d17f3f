"""Definitions in the database."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from asyncpg import Record

from engine.db import audit
from engine.db.pool import Connection, Executor, transaction
from engine.definitions.schema import Definition, parse_definition
from engine.errors import UserError
from engine.turn.engine import Engine
from engine.turn.skill import Skills

_COLUMNS = "name, body, shipped, since, active, previous"


@dataclass(frozen=True)
class StoredDefinition:
    definition: Definition
    shipped: bool
    since: datetime | None
    active: bool
    previous: Definition | None  # before the last change

    @classmethod
    def from_row(cls, row: Record) -> Self:
        previous = Definition.model_validate(row["previous"]) if row["previous"] else None
        return cls(Definition.model_validate(row["body"]), row["shipped"], row["since"], row["active"], previous)


async def load_definitions(db: Executor, *, active: bool = True) -> dict[str, StoredDefinition]:
    rows = await db.fetch(f"SELECT {_COLUMNS} FROM definition WHERE active = $1 ORDER BY name", active)
    return {row["name"]: StoredDefinition.from_row(row) for row in rows}


async def find_definition(db: Executor, name: str) -> StoredDefinition | None:
    """Whether it runs or is stopped."""
    row = await db.fetchrow(f"SELECT {_COLUMNS} FROM definition WHERE name = $1", name)
    return StoredDefinition.from_row(row) if row else None


async def load_definition(db: Executor, name: str) -> Definition | None:
    body = await db.fetchval("SELECT body FROM definition WHERE active AND name = $1", name)
    return Definition.model_validate(body) if body else None


async def install_shipped(engine: Engine) -> None:
    """One that was changed or removed stays so."""

    def read() -> list[str]:
        folders = [skill.definitions for skill in engine.service(Skills).all if skill.definitions]
        return [file.read_text("utf-8") for folder in folders for file in sorted(folder.glob("*.json"))]

    definitions = [parse_definition(text, engine) for text in await asyncio.to_thread(read)]
    await engine.db.fetchmany(
        """INSERT INTO definition (name, body, shipped) VALUES ($1, $2, true)
           ON CONFLICT (name) DO UPDATE SET body = $2 WHERE definition.shipped AND definition.body <> $2""",
        [(definition.name, _body(definition)) for definition in definitions],
    )


async def save_definition(engine: Engine, definition: Definition, actor: str, replacing: str = "") -> None:
    """`replacing` is the name that it had until now."""
    async with transaction(engine.db) as connection:
        await write_definition(connection, definition, actor, engine.clock.now())
        if replacing not in ("", definition.name):
            await retire_definition(connection, replacing, actor)


async def write_definition(db: Connection, definition: Definition, actor: str, now: datetime) -> None:
    # A new schedule starts now; an unchanged one still catches up.
    sql = """INSERT INTO definition AS old (name, body, shipped, since) VALUES ($1, $2, false, $3)
             ON CONFLICT (name) DO UPDATE SET body = $2, shipped = false, active = true, since = CASE
                 WHEN old.active AND old.body -> 'cron_schedule' = $2 -> 'cron_schedule' THEN old.since
                 ELSE $3 END, previous = CASE WHEN old.body = $2 THEN old.previous ELSE old.body END"""
    await db.execute(sql, definition.name, _body(definition), now)
    await audit.record(db, actor, "skill.save", detail=definition.name)


async def remove_definition(engine: Engine, name: str, actor: str) -> None:
    async with transaction(engine.db) as connection:
        if not await retire_definition(connection, name, actor):
            raise UserError(f"没有叫“{name}”的技能")


async def retire_definition(db: Connection, name: str, actor: str) -> bool:
    """Returns whether there was one."""
    if found := await db.fetchval("UPDATE definition SET active = false WHERE active AND name = $1 RETURNING 1", name):
        await audit.record(db, actor, "skill.remove", detail=name)
    return bool(found)


async def resume_definition(engine: Engine, name: str, actor: str) -> None:
    """The times that passed while it was stopped are not caught up."""
    async with transaction(engine.db) as connection:
        sql = "UPDATE definition SET active = true, since = $2 WHERE NOT active AND name = $1 RETURNING 1"
        if not await connection.fetchval(sql, name, engine.clock.now()):
            raise UserError(f"没有已停用的“{name}”")
        await audit.record(connection, actor, "skill.resume", detail=name)


def _body(definition: Definition) -> dict[str, object]:
    return definition.model_dump(mode="json", exclude_defaults=True)
