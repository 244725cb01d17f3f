"""Deleting what was said once it is older than the hospital wants to keep. Off unless [retention] is set."""

from datetime import date, datetime, timedelta

from pydantic import Field

from engine.builtin.feedback import INACCURATE
from engine.db import audit
from engine.db.pool import Connection, transaction
from engine.queues import jobs
from engine.settings import Section
from engine.turn import questions
from engine.turn.engine import Engine, Service

JOB = "retention"
# Well past the time for which any platform delivers a message again.
INBOX_KEYS_KEPT = timedelta(days=30)


class RetentionSettings(Section):
    days: int | None = Field(None, ge=1, le=36_500)


class Retention(Service):
    name = "retention"

    def __init__(self, settings: RetentionSettings) -> None:
        self.jobs = {JOB: self._expire_everything}
        self._days = settings.days
        self._planned_on: date | None = None

    async def plan(self, engine: Engine) -> None:
        now = engine.clock.now()
        if self._days and self._planned_on != now.date():
            await jobs.schedule(engine.db, JOB, f"{now:%F}:{self._days}", now)
            self._planned_on = now.date()

    async def _expire_everything(self, engine: Engine, _: jobs.Job) -> None:
        if not self._days:  # switched off since the job was planned
            return
        now = engine.clock.now()
        before = now - timedelta(days=self._days)
        async with transaction(engine.db) as db:
            for service in engine.services:
                await service.expire(db, before)
            await _expire_chat(db, before)
            await questions.expire(db, before)
            await db.execute("DELETE FROM inbox WHERE answered_at < $1", min(before, now - INBOX_KEYS_KEPT))
            await audit.record(db, "(retention)", "retention", detail=f"before {before:%F %R}")


async def _expire_chat(db: Connection, before: datetime) -> None:
    """A message or job with a key keeps the key, which is what stops it from being made a second time."""
    await db.execute(
        """DELETE FROM turn WHERE at < $1
           AND NOT EXISTS (SELECT FROM rating WHERE turn_id = turn.id AND reason = $2 AND reviewed_by IS NULL)
           AND NOT EXISTS (SELECT FROM outbox WHERE turn_id = turn.id AND state = 'pending')""",
        *(before, INACCURATE),
    )
    for statement in (
        "DELETE FROM conversation WHERE last_at < $1",
        "DELETE FROM outbox WHERE state <> 'pending' AND done_at < $1 AND key IS NULL",
        # With its text gone, a failed message must not be offered for resending.
        """UPDATE outbox SET text = '', choices = '[]', handle = '{}', file = NULL, file_name = NULL,
                             state = replace(state, 'failed', 'cancelled')
           WHERE state <> 'pending' AND done_at < $1 AND (text <> '' OR file IS NOT NULL)""",
        "UPDATE job SET payload = '{}' WHERE done_at < $1 AND payload <> '{}'",
    ):
        await db.execute(statement, before)
