"""Plugs the definitions into the engine."""

from datetime import datetime

from engine.definitions import missed, runner, store, triggers
from engine.queues import jobs
from engine.turn.engine import Engine, Service

REPLAN_SECONDS = 15


class Definitions(Service):
    name = "definitions"

    def __init__(self) -> None:
        self.jobs = {triggers.JOB: runner.run_job}
        self._planned_at: datetime | None = None

    async def start(self, engine: Engine) -> None:
        await store.install_shipped(engine)

    async def after_gap(self, engine: Engine, since: datetime) -> None:
        await triggers.record_missed(engine, since)

    async def after_rewind(self, engine: Engine) -> None:
        await jobs.forget_ahead(engine.db, triggers.JOB, triggers.DAY, engine.clock.now())
        await missed.forget_from(engine.db, engine.clock.now().date())

    async def plan(self, engine: Engine) -> None:
        """On each new minute, and in between for changes to staff and definitions."""
        now = engine.clock.now()
        period = now.replace(second=now.second - now.second % REPLAN_SECONDS, microsecond=0)
        if period != self._planned_at:
            await triggers.plan_cron(engine)
            self._planned_at = period
