"""SAE clocks. One runs from awareness, through nights and holidays, until a PI closes it.

Owns the table `trial_clock`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from engine.db import audit
from engine.db.pool import Connection, Executor
from engine.definitions.triggers import emit
from engine.people.staff import Scope
from engine.queues import jobs
from engine.turn.engine import Engine
from skills.trial.safety import wording
from skills.trial.store.view import View
from skills.trial.study.config import Study
from skills.trial.study.records import Participant
from skills.trial.wording import day_name, moment

ESCALATION = "trial.escalate"
OPENED = "sae.opened"
# The SAE watch definition has this long to tell people. After it, escalation tells whoever it did not.
GRACE = timedelta(minutes=1)
FIRST_REPORTS = ("sponsor", "ethics")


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
    outcome: str | None
    verdict: str | None
    reports: Sequence[str]
    same_as: int | None
    reopened: int

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "SaeClock":
        return cls(*(row[each.name] for each in fields(cls)))

    @property
    def scope(self) -> Scope:
        return Scope(self.study, self.site)

    @property
    def sent(self) -> set[str]:
        """The reports that people say have gone."""
        return {*self.reports, *(FIRST_REPORTS if self.verdict == "reported" else ())}

    @property
    def awaits_follow_up(self) -> bool:
        return self.verdict == "reported" and "follow_up" not in self.reports

    def button(self, label: str) -> str:
        """A command that names this record, so that an old button still means what it meant."""
        return f"#{self.id} {label}"

    def deadline(self, study: Study) -> datetime:
        return self.aware_at + timedelta(hours=study.sae_hours)

    def awareness(self, now: datetime) -> str:
        day = day_name(self.aware_at.astimezone(now.tzinfo).date(), now.date())
        return wording.AWARE[self.basis].format(moment=moment(self.aware_at, now), day=day)

    def describe(self, study: Study, now: datetime) -> str:
        names = {"id": self.subject, "what": self.what, "number": self.id}
        if self.awaits_follow_up:
            return wording.AWAITS_FOLLOW_UP.format(**names)
        if self.closed_at:
            return f"{self.subject} SAE #{self.id}（{self.what}）：已关闭，{self.outcome}"
        return wording.CLOCK.format(**names, aware=self.awareness(now), duty=self._duty(study, now))

    def _duty(self, study: Study, now: datetime) -> str:
        sent = [wording.REPORTS[report] for report in FIRST_REPORTS if report in self.sent]
        due = [wording.REPORTS[report] for report in FIRST_REPORTS if report not in self.sent]
        if not due:
            return wording.AWAITS_PI
        deadline = self.deadline(study)
        hours, minutes = divmod(int(abs(deadline - now).total_seconds()) // 60, 60)
        return wording.REPORT_NOW.format(
            sent="".join(f"{wording.SENT.format(report=name)}，" for name in sent),
            to=due[0] if sent else "",
            deadline=moment(deadline, now),
            left=f"{'还剩' if deadline > now else '已超时'}{hours}小时{minutes}分",
        )


_COLUMNS = ", ".join(each.name for each in fields(SaeClock))


async def _select(db: Executor, condition: str, *arguments: object) -> list[SaeClock]:
    rows = await db.fetch(f"SELECT {_COLUMNS} FROM trial_clock WHERE {condition}", *arguments)
    return [SaeClock.from_row(dict(row)) for row in rows]


async def open_clocks(view: View) -> list[SaeClock]:
    """Nearest deadline first."""
    found = await _select(view.engine.db, "study = $1 AND closed_at IS NULL ORDER BY aware_at, id", view.study.id)
    return [clock for clock in found if view.shows(clock.site)]


async def all_clocks(view: View) -> list[SaeClock]:
    """Those that still need something first, then the newest."""
    found = await _select(view.engine.db, "study = $1 ORDER BY id DESC", view.study.id)
    shown = [clock for clock in found if view.shows(clock.site)]
    return sorted(shown, key=lambda clock: (clock.closed_at is not None, not clock.awaits_follow_up))


async def clocks_of(db: Executor, study: Study, subject: str) -> list[SaeClock]:
    """Open and closed, oldest first."""
    return await _select(db, "study = $1 AND subject = $2 ORDER BY id", study.id, subject)


async def find_clock(db: Executor, number: int) -> SaeClock | None:
    return next(iter(await _select(db, "id = $1", number)), None)


async def lock_subject(db: Connection, study: Study, subject: str) -> None:
    """Lets one transaction at a time change a participant's records."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtext($1))", f"sae:{study.id}:{subject}")


async def merged_into(db: Executor, clock: SaeClock) -> list[int]:
    """The clock's number, and those of all that were said to be the same event."""
    sql = """WITH RECURSIVE same AS (
                 SELECT $1::bigint AS id UNION SELECT clock.id FROM trial_clock clock JOIN same ON same_as = same.id)
             SELECT id FROM same"""
    return [row["id"] for row in await db.fetch(sql, clock.id)]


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
        f"""INSERT INTO trial_clock (study, subject, site, event, what, criteria, aware_at, basis, opened_at, opened_by)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING {_COLUMNS}""",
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
    payload = {"clock": clock.id, "step": step, "reopened": clock.reopened}
    await jobs.schedule(db, ESCALATION, f"{clock.id}.{clock.reopened}:{step}", at, payload, immediate=True)


async def update_clock(db: Executor, clock: SaeClock, **columns: object) -> SaeClock:
    settings = ", ".join(f"{name} = ${place}" for place, name in enumerate(columns, 2))
    sql = f"UPDATE trial_clock SET {settings} WHERE id = $1 RETURNING {_COLUMNS}"
    (row,) = await db.fetch(sql, clock.id, *columns.values())
    return SaeClock.from_row(dict(row))


async def mark_told(db: Executor, clock: SaeClock, *staff_ids: str) -> None:
    await db.execute("UPDATE trial_clock SET told = told || $2::text[] WHERE id = $1", clock.id, staff_ids)
