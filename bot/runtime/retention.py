"""Deleting what was said once it is older than the hospital wants to keep. Off unless [retention] is set."""

from datetime import date, timedelta

from bot.messaging import inbox
from bot.settings import RetentionSettings
from engine.db import audit
from engine.db.pool import transaction
from engine.queues import jobs, outbox
from engine.turn import questions, store
from engine.turn.engine import Engine, Service

JOB = "retention"
# Well past the time for which any platform delivers a message again.
INBOX_KEYS_KEPT = timedelta(days=30)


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
            for table in (store, questions, outbox, jobs):
                await table.expire(db, before)
            await inbox.expire(db, min(before, now - INBOX_KEYS_KEPT))
            await audit.record(db, "(retention)", "retention", detail=f"before {before:%F %R}")
