"""One person's data: finding it in every table, exporting it and erasing it.

No skill's table is named here; columns say whose a row is:

    staff_id, or a foreign key to the staff list    the row is theirs
    channel with account or address                 the row is theirs if the account is
    actor, or a name that ends in _by               they only did it, and the row stays
    study                                           the row is the study's, and stays unless its foreign key takes it
"""

import asyncio
from dataclasses import dataclass
from typing import IO

from bot.ops.catalog import Table, own_tables, quoted
from engine.db import audit
from engine.db.migrate import Migrations
from engine.db.pool import Connection, Pool, transaction
from engine.errors import UserError
from engine.queues.outbox import FORWARD

ROWS_AT_ONCE = 200
# In every query $1 lists the person's names in lower case: first the id, then their accounts on the channels.
ID = "($1::text[])[1]"


@dataclass(frozen=True)
class Erasure:
    """Rows by table."""

    erased: dict[str, int]
    kept: dict[str, int]


async def export_person(pool: Pool, migrations: Migrations, staff_id: str, file: IO[bytes], actor: str) -> int:
    """Writes a line of JSON for each row that names the person, and returns how many."""
    async with transaction(pool, "repeatable_read") as db:
        tables, names = await own_tables(db, migrations), await _names_of(db, staff_id)
        found = await _count(db, tables, names, required=True)
        for table in (table for table in tables if table.name in found):
            sql = f"""SELECT jsonb_build_object('table', $2::text, 'row', to_jsonb(found) - 'digest')::text
                      FROM {quoted(table.name)} found WHERE {_mentions(table)}"""
            cursor = await db.driver.cursor(sql, names, table.name)
            while rows := await cursor.fetch(ROWS_AT_ONCE):
                await asyncio.to_thread(file.writelines, [f"{line}\n".encode() for (line,) in rows])
        await audit.record(db, actor, "person.export", detail=staff_id)
    return sum(found.values())


async def erase_person(pool: Pool, migrations: Migrations, staff_id: str, actor: str, *, dry_run: bool) -> Erasure:
    """Also takes them off the staff list."""
    async with transaction(pool) as db:
        tables, names = await own_tables(db, migrations), await _names_of(db, staff_id)
        before = await _count(db, tables, names, required=True)
        await db.execute("SAVEPOINT untouched")
        await _empty_inbox(db, names)
        # What they passed on to a colleague goes too, once it has arrived.
        sql = f"""DELETE FROM outbox WHERE kind = $2 AND state = 'sent'
                  AND turn_id IN (SELECT id FROM turn WHERE lower(staff_id) = {ID})"""
        await db.execute(sql, names, FORWARD)
        for table in tables:
            if "study" not in table.columns and (theirs := _ownership(table)):
                await db.execute(f"DELETE FROM {quoted(table.name)} WHERE {' OR '.join(theirs)}", names)
        kept = await _count(db, tables, names)
        await audit.record(db, actor, "person.erase", detail=staff_id)
        if dry_run:
            await db.execute("ROLLBACK TO untouched")
    return Erasure({name: gone for name, rows in before.items() if (gone := rows - kept.get(name, 0))}, kept)


async def _names_of(db: Connection, staff_id: str) -> list[str]:
    """Removal from the staff unbinds a person's accounts, but their messages show them, unless another has them now."""
    names: list[str] = await db.fetchval(
        """SELECT lower($1) || ARRAY(
               SELECT lower(account) FROM account WHERE lower(staff_id) = lower($1) UNION
               SELECT substr(lane, length(channel) + 2) FROM inbox JOIN turn USING (id)
               WHERE lower(staff_id) = lower($1) EXCEPT
               SELECT lower(account) FROM account WHERE lower(staff_id) <> lower($1) EXCEPT
               SELECT lower(id) FROM staff)""",
        staff_id,
    )
    return names


async def _empty_inbox(db: Connection, names: list[str]) -> None:
    """Its keys stay, so that a redelivery is still absorbed."""
    if await db.fetchval(
        """WITH theirs AS (SELECT id, answered_at IS NULL AND owner IN (SELECT id FROM live_process) AS in_hand
                           FROM inbox WHERE substr(lane, length(channel) + 2) = ANY($1) FOR UPDATE),
                emptied AS (UPDATE inbox SET lane = '', message = NULL, answered_at = coalesce(answered_at, now())
                            WHERE id IN (SELECT id FROM theirs))
           SELECT bool_or(in_hand) FROM theirs""",
        names,
    ):
        raise UserError(f"a message from {names[0]} is being answered; try again in a minute")


async def _count(db: Connection, tables: list[Table], names: list[str], *, required: bool = False) -> dict[str, int]:
    counts = {
        table.name: await db.fetchval(f"SELECT count(*) FROM {quoted(table.name)} WHERE {condition}", names)
        for table in tables
        if (condition := _mentions(table))
    }
    if required and not any(counts.values()):
        raise UserError(f"nothing is stored about {names[0]}; give the id, not the name")
    return {name: rows for name, rows in counts.items() if rows}


def _ownership(table: Table) -> list[str]:
    owners = {"id"} if table.name == "staff" else {"staff_id", *table.staff_columns} - _doers(table)
    accounts = {"account", "address"} if "channel" in table.columns else set()
    return [
        f"lower({quoted(column)}) = {ID if column in owners else 'ANY($1)'}"
        for column in table.text_columns
        if column in owners | accounts
    ]


def _mentions(table: Table) -> str:
    return " OR ".join([*_ownership(table), *(f"lower({quoted(column)}) = {ID}" for column in _doers(table))])


def _doers(table: Table) -> set[str]:
    return {column for column in table.text_columns if column == "actor" or column.endswith("_by")}
