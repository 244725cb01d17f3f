"""The days on which a cron definition did not run, and telling people of them. Owns the table `missed_day`."""

from collections.abc import Collection, Sequence
from datetime import date

from engine.db.pool import Executor
from engine.definitions.schema import Definition
from engine.queues.outbox import tell_admins

DAYS_NAMED = 7


async def record(db: Executor, definition: Definition, missed: Collection[tuple[str, date]]) -> None:
    """`missed` holds staff ids and days. The admins hear now, and each recipient with their next run."""
    if not missed:
        return
    sql = "INSERT INTO missed_day (staff_id, day, definition) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
    await db.fetchmany(sql, [(staff_id, day, definition.name) for staff_id, day in missed])
    days = sorted({day for _, day in missed})
    await tell_admins(db, notice(definition, days), f"missed:{definition.name}:{days[-1]}")


async def days_of(db: Executor, definition: Definition, staff_id: str) -> list[date]:
    sql = "SELECT day FROM missed_day WHERE staff_id = $1 AND definition = $2 ORDER BY day"
    return [row["day"] for row in await db.fetch(sql, staff_id, definition.name)]


async def forget(db: Executor, definition: Definition, staff_id: str, days: Sequence[date]) -> None:
    sql = "DELETE FROM missed_day WHERE staff_id = $1 AND definition = $2 AND day = ANY($3)"
    await db.execute(sql, staff_id, definition.name, days)


async def forget_from(db: Executor, day: date) -> None:
    await db.execute("DELETE FROM missed_day WHERE day >= $1", day)


def notice(definition: Definition, days: Sequence[date]) -> str:
    named = [f"{day.month}月{day.day}日" for day in days]
    when = "、".join(named) if len(days) <= DAYS_NAMED else f"{named[0]}至{named[-1]}"
    title = definition.description.partition("：")[0] or definition.name
    return f"⚠️ {when}的“{title}”没有发出：杏林当时停了，或服务器的时间不对。"
