"""Numbered SQL migrations. The engine, the bot and each skill count their own."""

from collections.abc import Mapping
from pathlib import Path

from engine.db.pool import Connection, Pool, transaction
from engine.errors import UserError

ENGINE_MIGRATIONS = Path(__file__).with_name("migrations")
LOCK = "SELECT pg_advisory_xact_lock(hashtext('xinglin migrations'))"

Migrations = Mapping[str, Mapping[int, str]]


def load_migrations(folders: Mapping[str, Path]) -> Migrations:
    return {
        part: {int(file.name.split("_")[0]): file.read_text("utf-8") for file in sorted(folder.glob("*.sql"))}
        for part, folder in folders.items()
    }


async def migrate(pool: Pool, migrations: Migrations) -> None:
    """Brings the schema up to date, wholly or not at all."""
    async with transaction(pool) as connection:
        await apply_migrations(connection, migrations)


async def apply_migrations(connection: Connection, migrations: Migrations) -> None:
    """Inside the caller's transaction."""
    await connection.execute(
        f"{LOCK}; CREATE TABLE IF NOT EXISTS schema_version (part text PRIMARY KEY, version integer NOT NULL)"
    )
    applied = {row["part"]: row["version"] for row in await connection.fetch("SELECT * FROM schema_version")}
    refuse_newer("the database", applied, migrations)
    for part, steps in migrations.items():
        for version, sql in steps.items():
            if version > applied.get(part, 0):
                await connection.execute(sql)
                await connection.execute(
                    """INSERT INTO schema_version (part, version) VALUES ($1, $2)
                       ON CONFLICT (part) DO UPDATE SET version = $2""",
                    part,
                    version,
                )


def refuse_newer(what: str, versions: Mapping[str, int], migrations: Migrations) -> None:
    for part, version in versions.items():
        if version not in migrations.get(part, ()):
            raise UserError(f"{what} is newer than this program ({part} schema {version}): upgrade Xinglin")
