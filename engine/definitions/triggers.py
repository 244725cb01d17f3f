"""Turning a trigger into one job per recipient. A job's key is what makes it run once."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any

from cronsim import CronSim

from engine.db.pool import Executor
from engine.definitions import missed
from engine.definitions.schema import Definition
from engine.definitions.store import StoredDefinition, load_definitions
from engine.people.profile import load_profiles
from engine.people.staff import Scope, all_staff, storable
from engine.queues import jobs
from engine.turn.engine import Engine

JOB = "definition"
DAY = "day"  # in the payload of a cron job: the day of its slot
LONGEST_GAP = timedelta(days=366)


async def plan_cron(engine: Engine) -> None:
    now = engine.clock.now().replace(second=0, microsecond=0)
    for stored, schedules in await _schedules(engine.db):
        definition, runs = stored.definition, []
        for staff_id, schedule in schedules.items():
            slot = due_slot(schedule, now)
            if slot and (stored.since is None or slot >= stored.since):
                # By the day, so that moving one's time does not bring a second alert.
                key = f"{definition.name}:{slot.date() if definition.own_time else slot.isoformat()}:{staff_id}"
                runs.append((key, staff_id, {"name": definition.name, DAY: slot.date().isoformat()}))
        await jobs.schedule_each(engine.db, JOB, runs, now, immediate=False)


async def record_missed(engine: Engine, since: datetime) -> None:
    """Notes the days whose slots passed unplanned, and will not be caught up."""
    now = engine.clock.now().replace(second=0, microsecond=0)
    for stored, schedules in await _schedules(engine.db):
        start = max(since, stored.since or since, now - LONGEST_GAP).astimezone(now.tzinfo)
        days = {schedule: list(_days_missed(schedule, start, now)) for schedule in set(schedules.values())}
        pairs = [(staff_id, day) for staff_id, schedule in schedules.items() for day in days[schedule]]
        await missed.record(engine.db, stored.definition, pairs)


def is_past(schedule: str, day: date, now: datetime) -> bool:
    """Whether it is too late to catch up a slot of that day."""
    slot = due_slot(schedule, now.replace(second=0, microsecond=0))
    return day < (slot or now).date()


def _days_missed(schedule: str, start: datetime, now: datetime) -> Iterator[date]:
    while (slot := next(CronSim(schedule, start), None)) and is_past(schedule, slot.date(), now):
        yield slot.date()
        start = slot.replace(hour=23, minute=59)


async def _schedules(db: Executor) -> list[tuple[StoredDefinition, dict[str, str]]]:
    """Each cron definition, with the schedule of each of its recipients."""
    staff = await all_staff(db)
    profiles = await load_profiles(db, [person.id for person in staff])
    times = {staff_id: profile.notification_time for staff_id, profile in profiles.items()}
    return [
        (stored, {person.id: each.schedule_at(times.get(person.id)) for person in filter(each.is_for, staff)})
        for stored in (await load_definitions(db)).values()
        if (each := stored.definition).cron_schedule
    ]


@lru_cache(256)
def due_slot(schedule: str, now: datetime) -> datetime | None:
    """The schedule's latest time. After downtime it is caught up that day, or until half-way to the next."""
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
