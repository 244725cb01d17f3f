"""SAE clocks. One runs from awareness, through nights and holidays, until a PI closes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from engine.db import audit
from engine.db.pool import Connection, Executor
from engine.definitions.triggers import emit
from engine.people.staff import Scope
from engine.queues import jobs
from engine.turn.engine import Engine
from skills.trial.store.view import View
from skills.trial.study.config import Study
from skills.trial.study.records import Participant
from skills.trial.wording import day_name, moment

ESCALATION = "trial.escalate"
OPENED = "sae.opened"
# The SAE watch definition has this long to tell people. After it, escalation tells whoever it did not.
GRACE = timedelta(minutes=1)


class Awareness(NamedTuple):
    at: datetime
    basis: Literal["stated", "day", "unknown"]  # a day alone counts from its start; unknown, from when we heard


@dataclass(frozen=True)
class SaeClock:
    id: int
    study: str
    subject: str
    site: str
    event: str | None
    what: str
    criteria: Sequence[str]
    aware_at: datetime
    basis: str
    opened_at: datetime
    opened_by: str | None
    told: Sequence[str]
    closed_at: datetime | None

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "SaeClock":
        return cls(*(row[each.name] for each in fields(cls)))

    @property
    def scope(self) -> Scope:
        return Scope(self.study, self.site)

    def counted_from(self, aware: Awareness) -> "SaeClock":
        return replace(self, aware_at=aware.at, basis=aware.basis)

    def deadline(self, study: Study) -> datetime:
        return self.aware_at + timedelta(hours=study.sae_hours)

    def describe(self, study: Study, now: datetime) -> str:
        aware = {
            "stated": f"{moment(self.aware_at, now)}获知",
            "day": f"{day_name(self.aware_at.astimezone(now.tzinfo).date(), now.date())}获知（按0点算）",
            "unknown": f"获知时间不详，暂从{moment(self.aware_at, now)}算，实际期限可能更早",
        }[self.basis]
        deadline = self.deadline(study)
        hours, minutes = divmod(int(abs(deadline - now).total_seconds()) // 60, 60)
        left = f"{'还剩' if deadline > now else '已超时'}{hours}小时{minutes}分"
        return f"❗{self.subject} 疑似SAE：{self.what}。{aware}。请立即上报，最迟{moment(deadline, now)}（{left}）"


async def open_clocks(view: View) -> list[SaeClock]:
    """Nearest deadline first."""
    rows = await view.engine.db.fetch(
        "SELECT * FROM trial_clock WHERE study = $1 AND closed_at IS NULL ORDER BY aware_at, id", view.study.id
    )
    return [SaeClock.from_row(dict(row)) for row in rows if view.shows(row["site"])]


async def clocks_of(db: Executor, study: Study, subject: str) -> list[SaeClock]:
    """Open and closed, oldest first."""
    rows = await db.fetch("SELECT * FROM trial_clock WHERE study = $1 AND subject = $2 ORDER BY id", study.id, subject)
    return [SaeClock.from_row(dict(row)) for row in rows]


async def find_clock(db: Executor, number: int) -> SaeClock | None:
    row = await db.fetchrow("SELECT * FROM trial_clock WHERE id = $1", number)
    return SaeClock.from_row(dict(row)) if row else None


async def start_clock(
    engine: Engine,
    db: Connection,
    study: Study,
    person: Participant,
    what: str,
    criteria: Sequence[str],
    aware: Awareness,
    *,
    event: str | None = None,
    by: str | None = None,
) -> SaeClock:
    now = engine.clock.now()
    (row,) = await db.fetch(
        """INSERT INTO trial_clock (study, subject, site, event, what, criteria, aware_at, basis, opened_at, opened_by)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING *""",
        study.id,
        person.id,
        person.site,
        event,
        what,
        criteria,
        *aware,
        now,
        by,
    )
    clock = SaeClock.from_row(dict(row))
    payload = {"clock": clock.id, "study": study.id, "subject": person.id, "site": person.site, "what": what}
    await emit(engine, db, OPENED, str(clock.id), payload, [clock.scope])
    await schedule_escalation(db, clock, 0, now + GRACE)
    await audit.record(db, by or "(sync)", "sae.open", study=study.id, subjects=[person.id], detail=f"clock {clock.id}")
    return clock


async def schedule_escalation(db: Executor, clock: SaeClock, step: int, at: datetime) -> None:
    await jobs.schedule(db, ESCALATION, f"{clock.id}:{step}", at, {"clock": clock.id, "step": step}, immediate=True)


async def set_awareness(db: Executor, clock: SaeClock, aware: Awareness, by: str) -> None:
    await db.execute("UPDATE trial_clock SET aware_at = $2, basis = $3 WHERE id = $1", clock.id, *aware)
    detail = f"clock {clock.id} from {aware.at.isoformat()}"
    await audit.record(db, by, "sae.awareness", study=clock.study, subjects=[clock.subject], detail=detail)


async def close_clock(db: Executor, clock: SaeClock, by: str, outcome: str, now: datetime) -> None:
    sql = "UPDATE trial_clock SET closed_at = $2, closed_by = $3, outcome = $4 WHERE id = $1 AND closed_at IS NULL"
    await db.execute(sql, clock.id, now, by, outcome)
    await audit.record(db, by, "sae.close", study=clock.study, subjects=[clock.subject], detail=f"clock {clock.id}")


async def mark_told(db: Executor, clock: SaeClock, staff_id: str) -> None:
    await db.execute("UPDATE trial_clock SET told = told || $2::text WHERE id = $1", clock.id, staff_id)


async def link_to_event(db: Executor, clock: SaeClock, event: str, what: str) -> None:
    await db.execute("UPDATE trial_clock SET event = $2, what = $3 WHERE id = $1", clock.id, event, what)
