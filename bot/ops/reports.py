"""The audit log and token use, as tables."""

import asyncio
import csv
import io
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import IO

from bot.terminal.files import new_private_file
from engine.db import audit
from engine.db.pool import transaction
from engine.errors import UserError
from engine.files.tables import write_workbook
from engine.turn.engine import Engine

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
MAX_WORKBOOK_ROWS = 200_000
MAX_CELL_CHARS = 32_767
SUBJECTS_PER_ROW = 200  # a longer list goes on in the next row, since Excel cuts a cell short

Rows = AsyncGenerator[Sequence[str | int], None]


@dataclass(frozen=True)
class Period:
    """Both days count. They are the hospital's days."""

    since: date | None
    until: date | None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise UserError("--since is after --until")


async def audit_rows(
    engine: Engine, period: Period, person: str | None, participant: str | None, study: str | None
) -> Rows:
    """Oldest first. `person` finds what they did, and what was done to their account."""
    zone = engine.clock.zone
    start = period.since and datetime.combine(period.since, time(), zone)
    end = period.until and datetime.combine(min(period.until, date(9000, 1, 1)) + timedelta(days=1), time(), zone)
    ids, codes = await audit.ids_of(engine.db, person), await audit.codes_of(engine.db, participant)
    yield "id", "time", "person", "action", "study", "participants", "detail"
    async with transaction(engine.db) as db:
        sql = f"""SELECT id, at, actor, action, study, subjects, detail FROM audit
                 WHERE {audit.ABOUT}
                   AND ($3::timestamptz IS NULL OR at >= $3) AND ($4::timestamptz IS NULL OR at < $4)
                   AND ($5::text IS NULL OR lower(study) = lower($5))
                 ORDER BY id"""
        async for number, at, actor, action, in_study, subjects, detail in db.driver.cursor(
            sql, ids, codes, start, end, study, prefetch=1000
        ):
            when = at.astimezone(zone).isoformat(" ", "seconds")
            for first in range(0, len(subjects) or 1, SUBJECTS_PER_ROW):
                listed = "; ".join(subjects[first : first + SUBJECTS_PER_ROW])
                yield number, when, actor, action, in_study or "", listed, detail


async def usage_rows(engine: Engine, period: Period, person: str | None) -> Rows:
    yield "day", "person", "name", "tokens", "percent_of_cap"
    sql = """SELECT day, staff_id, name, tokens FROM token_use LEFT JOIN staff ON id = staff_id
             WHERE day BETWEEN coalesce($1, day) AND coalesce($2, day)
               AND ($3::text[] IS NULL OR lower(staff_id) = ANY($3))
             ORDER BY day, tokens DESC"""
    for day, staff_id, name, tokens in await engine.db.fetch(
        sql, period.since, period.until, await audit.ids_of(engine.db, person)
    ):
        yield day.isoformat(), staff_id, name or "", tokens, 100 * tokens // engine.limits.tokens_per_day


async def write_csv(rows: Rows, stream: IO[str]) -> None:
    writer = csv.writer(stream)
    async for row in rows:
        writer.writerow(f"'{cell}" if str(cell).lstrip(" ").startswith(FORMULA_STARTS) else cell for cell in row)


async def save(rows: Rows, path: Path) -> None:
    """A workbook or a CSV file, by the name."""
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise UserError(f"{path.name}: the name must end in .csv or .xlsx")
    with new_private_file(path) as file:
        if path.suffix.lower() == ".xlsx":
            file.write(await asyncio.to_thread(write_workbook, {"Xinglin": await _for_workbook(rows)}))
        else:
            text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # the mark makes Excel read it as UTF-8
            await write_csv(rows, text)
            text.detach()


async def _for_workbook(rows: Rows) -> list[Sequence[str | int]]:
    held = []
    async for row in rows:
        held.append(row)
        if len(held) > MAX_WORKBOOK_ROWS or any(len(str(cell)) > MAX_CELL_CHARS for cell in row):
            raise UserError(f"too much for a workbook ({MAX_WORKBOOK_ROWS:,} rows at most); narrow it or use .csv")
    return held
