"""Importing a list of staff so that it can be undone. Owns the table `staff_import`."""

from collections.abc import Sequence

from engine.db.pool import Executor, Pool, transaction
from engine.errors import UserError
from engine.people.roster import Change, apply_changes, changes_by
from engine.people.staff import Caller, all_staff


async def import_staff(db: Pool, people: Sequence[Caller], actor: str) -> list[Change]:
    """One that changes nothing leaves the one before it to be undone."""
    async with transaction(db) as connection:
        if changes := await changes_by(connection, people):
            await apply_changes(connection, changes, actor)
            await connection.execute("DELETE FROM staff_import")
            await connection.fetchmany(
                "INSERT INTO staff_import (staff_id, before, after) VALUES ($1, $2, $3)",
                [(change.person.id, change.before, change.after) for change in changes],
            )
    return changes


async def undoing(db: Executor) -> list[Change]:
    """What undoing the last import would change. Whoever has been edited since stays as they are."""
    listed = set(await all_staff(db))
    rows = await db.fetch("SELECT before, after FROM staff_import ORDER BY staff_id")
    changes = (Change(Caller.from_row(after), before and Caller.from_row(before)) for before, after in rows)
    return [change for change in changes if change.before in listed]


async def undo_import(db: Pool, actor: str) -> list[Change]:
    async with transaction(db) as connection:
        if not (changes := await undoing(connection)):
            raise UserError("没有可以撤销的导入")
        await apply_changes(connection, changes, actor)
        await connection.execute("DELETE FROM staff_import")
    return changes
