"""A backup is one ZIP file: a manifest, each table in PostgreSQL's COPY text, the packs and the studies' files.

The schema is not in it. A restore builds the schema that the backup had from the migrations, so a backup moves
between PostgreSQL versions and needs neither pg_dump nor a superuser.
"""

import asyncio
import contextlib
import filecmp
import re
import shutil
import tempfile
import zlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import asyncpg
import orjson
from pydantic import BaseModel, Field

from bot.ops import backup_files
from bot.ops.catalog import VERSIONS, Table, created_by, own_sequences, own_tables, quoted
from bot.ops.encryption import decrypted, encrypting
from bot.terminal.files import new_private_file
from bot.terminal.progress import progress
from engine.db import audit
from engine.db.migrate import LOCK, Migrations, apply_migrations, refuse_newer
from engine.db.pool import Connection, Outage, Pool, transaction
from engine.errors import UserError
from engine.files.paths import state_dir

FORMAT = 1
MANIFEST = "manifest.json"
PACK_NAME = r"^\w+\.pack$"  # one with a version in its name is a cache, which is built again
MAX_MANIFEST_BYTES = 2**20
CHUNK_BYTES = 2**20
# What zipfile, zlib and pydantic raise, depending on which byte is wrong.
DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError, OSError)
# Whatever the server's own defaults are, values are spelt one way and a long copy is not cut off.
SESSION = """SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3;
             SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"""


class SavedTable(BaseModel):
    columns: list[str]
    rows: int


class Manifest(BaseModel):
    format: int
    made_at: datetime
    versions: dict[str, int]
    tables: dict[str, SavedTable]
    sequences: dict[str, tuple[int, bool]]  # the last value, and whether it was given out
    packs: list[Annotated[str, Field(pattern=PACK_NAME)]]
    files: list[str] = []  # by their paths from the settings file's folder

    def __str__(self) -> str:
        rows = sum(table.rows for table in self.tables.values())
        return f"{rows:,} rows in {len(self.tables)} tables, {len(self.files)} study files and {len(self.packs)} packs"


async def back_up(
    pool: Pool,
    migrations: Migrations,
    path: Path,
    folder: Path,
    files: Sequence[Path] = (),
    public_key: str | None = None,
) -> Manifest:
    """One moment of the database, while servers go on writing. It migrates nothing, so it can precede an upgrade."""
    with (
        new_private_file(path) as target,
        encrypting(target, public_key) as file,
        ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
        _as_user_error(),
    ):
        if not (tables := await own_tables(pool, migrations)):
            raise UserError("this database holds nothing of Xinglin's; is --config right?")
        await audit.record(pool, audit.COMMAND_LINE, "backup")
        async with transaction(pool, "repeatable_read") as db:
            await db.execute(f"{SESSION}; LOCK {quoted(*(table.name for table in tables))} IN ACCESS SHARE MODE")
            versions = {row["part"]: row["version"] for row in await db.fetch(f"TABLE {VERSIONS}")}
            refuse_newer("the database", versions, migrations)
            manifest = Manifest(
                format=FORMAT,
                made_at=await db.fetchval("SELECT now()"),
                versions=versions,
                tables=await _save_tables(db, await own_tables(db, migrations), archive),
                sequences={
                    name: await db.fetchval(f"SELECT (last_value, is_called) FROM {quoted(name)}")
                    for name in await own_sequences(db, migrations)
                },
                packs=await asyncio.to_thread(_save_packs, archive),
                files=await asyncio.to_thread(backup_files.save_files, archive, folder, files),
            )
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


async def restore(
    pool: Pool, migrations: Migrations, path: Path, folder: Path, key_file: Path | None = None, *, replace: bool
) -> Manifest:
    """One transaction: a refusal or a failure changes nothing."""
    with _verified(path, key_file) as (archive, manifest), _as_user_error(), _unpacked(archive, manifest) as packs:
        refuse_newer(path.name, manifest.versions, migrations)
        async with transaction(pool) as db:
            await db.execute(f"{SESSION}; {LOCK}")
            await _refuse_if_in_use(db)
            if not replace:
                await _refuse_if_occupied(db, migrations, packs)
            for kind, name in created_by(migrations):
                await db.execute(f"DROP {kind} IF EXISTS {quoted(name)} CASCADE")
            await apply_migrations(db, _as_of(manifest.versions, migrations))
            if not await _fits(db, migrations, manifest):
                raise UserError(f"{path.name}: its tables are not those of the version that it names")
            async with _rules_suspended(db, list(manifest.tables)):
                await _load_tables(db, manifest, archive)
            for name, position in manifest.sequences.items():
                await db.execute("SELECT setval($1::text, $2, $3)", quoted(name), *position)
            await apply_migrations(db, migrations)
            await db.execute(f"ANALYZE {quoted(*await _names(db, migrations))}")
        for pack in packs:
            pack.replace(_packs_folder() / pack.name)
        _put_files_back(archive, folder, manifest)
    return manifest


def _put_files_back(archive: ZipFile, folder: Path, manifest: Manifest) -> None:
    try:
        for name, place in backup_files.restore_files(archive, folder, manifest.files):
            print(f"{name} is outside {folder}, or differs from the file there. The backup's is {place}.")
    except OSError as error:
        raise UserError(f"the database is restored, but not the study files in {folder} ({error.strerror})") from error


async def _names(db: Connection, migrations: Migrations) -> set[str]:
    return {table.name for table in await own_tables(db, migrations)}


async def _fits(db: Connection, migrations: Migrations, manifest: Manifest) -> bool:
    """Once it does, the manifest's names are the catalog's own, and may stand in a query."""
    built = {table.name: table.columns for table in await own_tables(db, migrations)}
    saved = {name: table.columns for name, table in manifest.tables.items()}
    return built == saved and set(await own_sequences(db, migrations)) == manifest.sequences.keys()


async def _save_tables(db: Connection, tables: list[Table], archive: ZipFile) -> dict[str, SavedTable]:
    names = [table.name for table in tables]
    estimate = await db.fetchval("SELECT sum(greatest(reltuples, 0)) FROM pg_class WHERE relname = ANY($1)", names)
    with progress("Backing up", estimate or None) as advance:
        return {table.name: await _save_table(db, table, archive, advance) for table in tables}


async def _save_table(db: Connection, table: Table, archive: ZipFile, advance: Callable[[int], None]) -> SavedTable:
    with archive.open(f"tables/{table.name}", "w", force_zip64=True) as member:

        async def write(chunk: bytes) -> None:
            await asyncio.to_thread(member.write, chunk)
            advance(chunk.count(b"\n"))

        status = await db.driver.copy_from_table(table.name, columns=table.columns, output=write)
    return SavedTable(columns=table.columns, rows=int(status.split()[-1]))


def _save_packs(archive: ZipFile) -> list[str]:
    packs = sorted(pack for pack in _packs_folder().glob("*") if re.match(PACK_NAME, pack.name))
    for pack in packs:
        archive.write(pack, f"packs/{pack.name}")
    return [pack.name for pack in packs]


@contextlib.contextmanager
def _verified(path: Path, key_file: Path | None) -> Iterator[tuple[ZipFile, Manifest]]:
    """Every checksum has been compared before anything is touched."""
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise UserError(f"{path}: cannot read ({error.strerror})") from error
        try:
            archive = stack.enter_context(ZipFile(stack.enter_context(decrypted(file, key_file))))
            with archive.open(MANIFEST) as member:
                fields = orjson.loads(member.read(MAX_MANIFEST_BYTES))
            if fields["format"] > FORMAT:
                raise UserError(f"{path.name} is newer than this program (format {fields['format']}): upgrade Xinglin")
            manifest = Manifest.model_validate(fields)
            names = [*(f"tables/{name}" for name in manifest.tables), *(f"packs/{name}" for name in manifest.packs)]
            names += map(backup_files.member, range(len(manifest.files)))
            with progress("Checking", sum(archive.getinfo(name).file_size for name in names)) as advance:
                for name in names:
                    with archive.open(name) as member:
                        while chunk := member.read(CHUNK_BYTES):
                            advance(len(chunk))
        except DAMAGE as error:
            raise UserError(f"{path.name} is damaged, or is not a backup of Xinglin") from error
        yield archive, manifest


@contextlib.contextmanager
def _unpacked(archive: ZipFile, manifest: Manifest) -> Iterator[list[Path]]:
    """Beside their place, so that putting them there cannot run out of room."""
    _packs_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_packs_folder()) as folder:
        for name in manifest.packs:
            with archive.open(f"packs/{name}") as member, Path(folder, name).open("wb") as file:
                shutil.copyfileobj(member, file)
        yield [Path(folder, name) for name in manifest.packs]


def _as_of(versions: Mapping[str, int], migrations: Migrations) -> Migrations:
    return {
        part: {number: sql for number, sql in steps.items() if number <= versions.get(part, 0)}
        for part, steps in migrations.items()
    }


async def _refuse_if_in_use(db: Connection) -> None:
    """One that starts from now on waits for the migrations' lock."""
    if await db.fetchval(
        """SELECT count(*) FROM pg_stat_activity
           WHERE datname = current_database() AND application_name = 'xinglin' AND pid <> pg_backend_pid()"""
    ):
        raise UserError("a server, worker or command is using this database; stop it first")


async def _refuse_if_occupied(db: Connection, migrations: Migrations, packs: list[Path]) -> None:
    held = [
        name
        for name in sorted(await _names(db, migrations) - {VERSIONS})
        if await db.fetchval(f"SELECT EXISTS (TABLE {quoted(name)})")
    ]
    if held:
        raise UserError(f"the database holds data ({', '.join(held)}); --replace deletes it, audit log included")
    for pack in packs:
        installed = _packs_folder() / pack.name
        if installed.exists() and not filecmp.cmp(pack, installed, shallow=False):
            raise UserError(f"another {pack.stem} pack is installed; --replace puts the backup's in its place")


@contextlib.asynccontextmanager
async def _rules_suspended(db: Connection, tables: list[str]) -> AsyncIterator[None]:
    """Triggers must not fire a second time, and foreign keys are checked once all rows are in."""
    keys = await db.fetch(
        """SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint
           WHERE contype = 'f' AND conrelid = ANY($1::text[]::regclass[])""",
        tables,
    )
    for table, name, _ in keys:
        await db.execute(f"ALTER TABLE {table} DROP CONSTRAINT {quoted(name)}")
    for table in tables:
        await db.execute(f"ALTER TABLE {quoted(table)} DISABLE TRIGGER USER; TRUNCATE {quoted(table)}")
    yield
    for table in tables:
        await db.execute(f"ALTER TABLE {quoted(table)} ENABLE TRIGGER USER")
    for table, name, definition in keys:
        await db.execute(f"ALTER TABLE {table} ADD CONSTRAINT {quoted(name)} {definition}")


async def _load_tables(db: Connection, manifest: Manifest, archive: ZipFile) -> None:
    with progress("Restoring", sum(table.rows for table in manifest.tables.values())) as advance:

        async def chunks(member: IO[bytes]) -> AsyncIterator[bytes]:
            while chunk := await asyncio.to_thread(member.read, CHUNK_BYTES):
                yield chunk
                advance(chunk.count(b"\n"))

        for name, table in manifest.tables.items():
            with archive.open(f"tables/{name}") as member:
                status = await db.driver.copy_to_table(name, columns=table.columns, source=chunks(member))
            if status != f"COPY {table.rows}":
                raise UserError(f"the backup is damaged: {name} should have {table.rows} rows")


@contextlib.contextmanager
def _as_user_error() -> Iterator[None]:
    try:
        yield
    except (asyncpg.DataError, asyncpg.IntegrityConstraintViolationError) as error:
        # Its text would quote a row.
        raise UserError(f"the backup's rows do not fit their tables ({type(error).__name__})") from error
    except (Outage, OSError, asyncpg.PostgresError) as error:
        raise UserError(f"stopped half-way, and kept nothing: {error}") from error


def _packs_folder() -> Path:
    return state_dir() / "packs"
