"""All that was said of a serious event and done about it. Owns the table `trial_sae_entry`."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Literal

from engine.db.pool import Executor
from skills.trial.safety import wording
from skills.trial.safety.clocks import SaeClock, merged_into
from skills.trial.wording import moment

Kind = Literal["said", "data", "step"]  # a person's own words, what the source holds, or something that was done


@dataclass(frozen=True)
class Entry:
    clock: int
    kind: Kind
    text: str
    staff_id: str | None
    name: str
    at: datetime
    turn_id: int | None = None

    @property
    def author(self) -> str:
        return self.name if self.staff_id else wording.FROM_DATA

    def line(self, now: datetime) -> str:
        text = f"“{self.text}”" if self.kind == "said" else self.text
        return f"· {moment(self.at, now)} {self.author}：{text}"


_COLUMNS = "clock, kind, text, staff_id, name, at, turn_id"


async def add_entry(db: Executor, study: str, entry: Entry) -> None:
    sql = f"INSERT INTO trial_sae_entry (study, {_COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
    await db.execute(sql, study, *astuple(entry))


async def entries_in(db: Executor, numbers: Sequence[int]) -> list[Entry]:
    """The entries of these clocks, oldest first."""
    rows = await db.fetch(f"SELECT {_COLUMNS} FROM trial_sae_entry WHERE clock = ANY($1) ORDER BY id", numbers)
    return [Entry(*row) for row in rows]


async def entries_of(db: Executor, clock: SaeClock) -> list[Entry]:
    """The whole record, with whatever was merged into it."""
    return await entries_in(db, await merged_into(db, clock))
