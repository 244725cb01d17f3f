"""Cases in PostgreSQL. Whatever sets one going also schedules the job that runs it, in the same transaction."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import asyncpg

from engine.db.pool import Connection, Executor
from engine.queues import jobs
from engine.queues.outbox import Destination
from engine.turn import questions
from engine.turn.questions import Question
from skills.case.workup.state import Case

JOB = QUESTION = "case"
# In chat, a later message is not taken for an answer unless it gives the case's number.
QUESTION_LASTS = timedelta(hours=24)

_OPEN = "status IN ('running', 'needs_more_info')"


class Overtaken(Exception):
    """The case has changed since this run read it: the doctor added something, or another process took it over."""


@dataclass(frozen=True)
class Stored:
    id: int
    staff_id: str
    thread: str | None
    destination: Destination | None
    case: Case
    version: int
    round: int
    attempts: int

    @classmethod
    def of(cls, row: asyncpg.Record) -> Self:
        destination = Destination(row["channel"], row["address"]) if row["channel"] else None
        case = Case.model_validate(row["state"])
        return cls(
            row["id"], row["staff_id"], row["thread"], destination, case, row["version"], row["round"], row["attempts"]
        )


async def next_number(db: Executor) -> int:
    number: int = await db.fetchval("SELECT nextval(pg_get_serial_sequence('clinical_case', 'id'))")
    return number


async def create(
    db: Connection,
    number: int,
    staff_id: str,
    case: Case,
    now: datetime,
    *,
    thread: str | None = None,
    to: Destination | None = None,
) -> None:
    await db.execute(
        """INSERT INTO clinical_case (id, staff_id, thread, channel, address, state, status, updated_at)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8)""",
        *(number, staff_id, thread, to and to.channel, to and to.address),
        *(case.model_dump(mode="json"), case.status, now),
    )
    await _schedule(db, number, 0, staff_id, now)


async def amend(db: Connection, number: int, change: Callable[[Case], Case], now: datetime) -> None:
    """Applies the doctor's word to the case as it stands now. A run that is under way is overtaken."""
    row = await db.fetchrow("SELECT * FROM clinical_case WHERE id = $1 FOR UPDATE", number)
    if row is None:
        raise Overtaken
    stored = Stored.of(row)
    if (case := change(stored.case)) is not stored.case:
        await save(db, number, stored.version, case, now, next_round=True)
        if case.status == "running":
            await _schedule(db, number, stored.round + 1, stored.staff_id, now)


async def save(db: Executor, number: int, version: int, case: Case, now: datetime, *, next_round: bool = False) -> None:
    """Stores the case, and lists it among the open questions for as long as it waits for an answer in chat."""
    row = await db.fetchrow(
        """UPDATE clinical_case SET state = $3, status = $4, updated_at = $5, version = version + 1, attempts = 0,
                                    round = round + $6
           WHERE id = $1 AND version = $2 RETURNING staff_id, thread""",
        number,
        version,
        case.model_dump(mode="json"),
        case.status,
        now,
        int(next_round),
    )
    if row is None:
        raise Overtaken
    question = Question(QUESTION, str(number))
    if case.question and not row["thread"]:
        await questions.save(db, row["staff_id"], question, now, now + QUESTION_LASTS)
    else:
        await questions.close(db, row["staff_id"], question)


async def expire(db: Executor, before: datetime) -> None:
    await db.execute("DELETE FROM clinical_case WHERE updated_at < $1 AND status <> 'running'", before)


async def claim(db: Executor, job: jobs.Job) -> Stored | None:
    """The job's case, unless it has moved on."""
    row = await db.fetchrow(
        """UPDATE clinical_case SET attempts = attempts + 1
           WHERE id = $1 AND round = $2 AND status = 'running' RETURNING *""",
        *(job.payload["case"], job.payload["round"]),
    )
    return Stored.of(row) if row else None


async def load(db: Executor, staff_id: str, number: int) -> Stored | None:
    row = await db.fetchrow("SELECT * FROM clinical_case WHERE id = $1 AND staff_id = $2", number, staff_id)
    return Stored.of(row) if row else None


async def lock_thread(db: Connection, staff_id: str, thread: str) -> Stored | None:
    """The thread's unfinished case. Other posts on the thread wait until the transaction ends."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))", staff_id, thread)
    query = f"SELECT * FROM clinical_case WHERE staff_id = $1 AND thread = $2 AND {_OPEN} FOR UPDATE"
    row = await db.fetchrow(query, staff_id, thread)
    return Stored.of(row) if row else None


async def open_in_chat(db: Executor, staff_id: str, now: datetime) -> list[Stored]:
    rows = await db.fetch(
        f"""SELECT * FROM clinical_case WHERE staff_id = $1 AND thread IS NULL AND {_OPEN}
            AND updated_at > $2 ORDER BY id""",
        *(staff_id, now - QUESTION_LASTS),
    )
    return list(map(Stored.of, rows))


async def _schedule(db: Executor, number: int, round_: int, staff_id: str, now: datetime) -> None:
    payload = {"case": number, "round": round_}
    await jobs.schedule(db, JOB, f"{number}:{round_}", now, payload, staff_id=staff_id, immediate=True)
