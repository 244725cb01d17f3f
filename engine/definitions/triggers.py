"""Turning a trigger into one job per recipient. A job's key is what makes it run once."""

from collections.abc import Iterable, Mapping
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import Any

from cronsim import CronSim

from engine.db.pool import Executor
from engine.definitions.schema import Definition
from engine.definitions.store import load_definitions
from engine.people.profile import load_profiles
from engine.people.staff import Scope, all_staff, storable
from engine.queues import jobs
from engine.turn.engine import Engine

JOB = "definition"


async def plan_cron(engine: Engine) -> None:
    now = engine.clock.now().replace(second=0, microsecond=0)
    staff = await all_staff(engine.db)
    profiles = await load_profiles(engine.db, [person.id for person in staff])
    for name, stored in (await load_definitions(engine.db)).items():
        definition = stored.definition
        if not definition.cron_schedule:
            continue
        runs = []
        for person in filter(definition.is_for, staff):
            own_time = profiles[person.id].notification_time if definition.own_time and person.id in profiles else None
            slot = due_slot(definition.cron_schedule, own_time, now)
            if slot and (stored.since is None or slot >= stored.since):
                # By the day, so that moving one's time does not bring a second alert.
                key = f"{name}:{slot.date() if definition.own_time else slot.isoformat()}:{person.id}"
                runs.append((key, person.id, {"name": name}))
        await jobs.schedule_each(engine.db, JOB, runs, now, immediate=False)


@lru_cache(256)
def due_slot(schedule: str, own_time: time | None, now: datetime) -> datetime | None:
    """The schedule's latest time. After downtime it is caught up that day, or until half-way to the next."""
    if own_time:
        schedule = " ".join([str(own_time.minute), str(own_time.hour), *schedule.split()[2:]])
    last = next(CronSim(schedule, now + timedelta(seconds=1), reverse=True), None)
    following = next(CronSim(schedule, now), None)
    if last and (last.date() == now.date() or (following and now - last < following - now)):
        return last
    return None


async def emit(
    engine: Engine, db: Executor, event: str, key: str, payload: Mapping[str, Any], scopes: Iterable[Scope] = ()
) -> None:
    """Fires the definitions that wait for this event, once per key, for those of their recipients who hold `scopes`."""
    for stored in (await load_definitions(db)).values():
        if stored.definition.event == event:
            await fire(engine, db, stored.definition, key, payload, scopes)


async def fire(
    engine: Engine,
    db: Executor,
    definition: Definition,
    key: str,
    payload: Mapping[str, Any],
    scopes: Iterable[Scope] = (),
) -> int:
    """Schedules a run for each recipient who holds `scopes`, and returns how many."""
    held = set(scopes)
    people = [person.id for person in await all_staff(db) if definition.is_for(person) and person.may_see_all(held)]
    run = {"name": definition.name, "payload": payload, "scopes": storable(held)}
    runs = [(f"{definition.name}:{key}:{person}", person, run) for person in people]
    await jobs.schedule_each(db, JOB, runs, engine.clock.now(), immediate=True)
    return len(people)
