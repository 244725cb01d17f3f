"""Definitions in the database."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from engine.db import audit
from engine.db.pool import Executor, transaction
from engine.definitions.schema import Definition, parse_definition
from engine.errors import UserError
from engine.turn.engine import Engine
from engine.turn.skill import Skills


@dataclass(frozen=True)
class StoredDefinition:
    definition: Definition
    shipped: bool
    since: datetime | None


async def load_definitions(db: Executor) -> dict[str, StoredDefinition]:
    rows = await db.fetch("SELECT * FROM definition WHERE active ORDER BY name")
    return {
        row["name"]: StoredDefinition(Definition.model_validate(row["body"]), row["shipped"], row["since"])
        for row in rows
    }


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


async def save_definition(engine: Engine, definition: Definition, actor: str) -> None:
    async with transaction(engine.db) as connection:
        # A new schedule starts now; an unchanged one still catches up.
        sql = """INSERT INTO definition AS old (name, body, shipped, since) VALUES ($1, $2, false, $3)
                 ON CONFLICT (name) DO UPDATE SET body = $2, shipped = false, active = true, since = CASE
                     WHEN old.active AND old.body -> 'cron_schedule' = $2 -> 'cron_schedule' THEN old.since
                     ELSE $3 END"""
        await connection.execute(sql, definition.name, _body(definition), engine.clock.now())
        await audit.record(connection, actor, "skill.save", detail=definition.name)


async def remove_definition(engine: Engine, name: str, actor: str) -> None:
    async with transaction(engine.db) as connection:
        if not await connection.fetchval(
            "UPDATE definition SET active = false WHERE active AND name = $1 RETURNING 1", name
        ):
            raise UserError(f"没有叫“{name}”的技能")
        await audit.record(connection, actor, "skill.remove", detail=name)


def _body(definition: Definition) -> dict[str, object]:
    return definition.model_dump(mode="json", exclude_defaults=True)
