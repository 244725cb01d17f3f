"""Telling people of an open SAE clock, again and again, whatever their quiet hours; then of its follow-up report."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from engine.db.pool import Executor, transaction
from engine.people.staff import Caller, Role, Scope, all_staff
from engine.queues import jobs
from engine.queues.jobs import Job, Later
from engine.queues.outbox import FAILURE_NOTICE, Outgoing, queue, tell_admins
from engine.turn.engine import Engine
from engine.turn.turn import Turn
from skills.trial.safety import wording
from skills.trial.safety.clocks import ESCALATION, SaeClock, find_clock, mark_told, schedule_escalation
from skills.trial.safety.entries import entries_of
from skills.trial.store.studies import Studies
from skills.trial.study.config import Study

KIND = "sae"
FOLLOW_UP = "trial.follow_up"
HOURS_BETWEEN = (1, 2, 4)  # the last repeats
LAST_CALL = timedelta(hours=1)  # before the deadline
ADMINS_FROM_STEP = 2
FOLLOW_UP_EVERY = timedelta(days=7)
ENTRIES_IN_A_NOTICE = 3


async def responsible(db: Executor, scope: Scope) -> list[Caller]:
    """The study's PIs and the site's coordinators."""
    return [person for person in await all_staff(db) if person.may_record(scope)]


def investigators(people: list[Caller], study: Study) -> list[Caller]:
    return [person for person in people if Role.PI in person.roles_in(study.id)]


def how_to_close(clock: SaeClock) -> str:
    return wording.HOW_TO_CLOSE.format(id=clock.subject)


def follow_up_button(clock: SaeClock) -> str:
    return clock.button(wording.SENT.format(report=wording.REPORTS["follow_up"]))


async def notice(db: Executor, study: Study, clock: SaeClock, now: datetime, heading: str) -> str:
    """The clock, with the latest that was said of it."""
    said = [entry for entry in await entries_of(db, clock) if entry.kind == "said"]
    lines = [entry.line(now) for entry in said[-ENTRIES_IN_A_NOTICE:]]
    if more := len(said) - len(lines):
        lines.append(wording.EARLIER_ENTRIES.format(count=more, button=clock.button(wording.SHOW)))
    return "\n".join([f"【{study.name}】{heading}", clock.describe(study, now), *lines, how_to_close(clock)])


async def first_notice(turn: Turn, payload: Mapping[str, Any]) -> str:
    """The action of the SAE watch definition."""
    number = payload.get("clock")
    clock = await find_clock(turn.engine.db, number) if isinstance(number, int) else None
    study = clock and turn.engine.service(Studies).studies.get(clock.study)
    if not (clock and study and turn.caller.may_see(clock.scope)):
        return ""
    if clock.closed_at or turn.caller.id in (clock.opened_by, *clock.told):
        return ""
    turn.saw(study.id, [clock.site], [clock.subject])
    turn.effects.append(lambda db: mark_told(db, clock, turn.caller.id))
    return await notice(turn.engine.db, study, clock, turn.now, wording.FIRST_NOTICE)


async def escalate(engine: Engine, job: Job) -> None:
    clock, step, now = await find_clock(engine.db, job.payload["clock"]), job.payload["step"], engine.clock.now()
    if clock is None or clock.closed_at or clock.reopened != job.payload.get("reopened", 0):
        return
    study, key = await _study_of(engine, clock), f"sae:{job.key}"
    async with transaction(engine.db) as db:
        team = await responsible(db, clock.scope)
        heading = wording.REMINDER.format(count=step + 1) if step else wording.FIRST_NOTICE
        text = await notice(db, study, clock, now, heading)
        messages = [
            Outgoing(person.id, text, KIND, f"{key}:{person.id}", [clock.scope], urgent=True)
            for person in team
            if step or person.id not in (clock.opened_by, *clock.told)
        ]
        has_pi = bool(investigators(team, study))
        if step >= ADMINS_FROM_STEP or not has_pi:
            plea = wording.CALL_PI if has_pi else wording.ADD_PI
            alarm = wording.NOBODY_CLOSES.format(study=study.name, number=clock.id, plea=plea)
            admins = [person for person in await all_staff(db) if person.is_admin]
            messages += [Outgoing(each.id, alarm, FAILURE_NOTICE, f"{key}:{each.id}", urgent=True) for each in admins]
        await queue(db, *messages)
        await schedule_escalation(db, clock, step + 1, next_time(step, clock.deadline(study), now))


def next_time(step: int, deadline: datetime, now: datetime) -> datetime:
    regular = now + timedelta(hours=HOURS_BETWEEN[min(step, len(HOURS_BETWEEN) - 1)])
    return min(at for at in (regular, deadline - LAST_CALL, deadline) if at > now)


async def recover_from_time_jump(engine: Engine) -> None:
    """A notice that is due later than any is ever planned was planned while the machine's time ran ahead."""
    now = engine.clock.now()
    if await jobs.pull_back(engine.db, ESCALATION, now + timedelta(hours=max(HOURS_BETWEEN), minutes=5), now):
        await tell_admins(engine.db, wording.TIME_JUMPED, f"time-jump:{now:%F}")


async def schedule_follow_up(db: Executor, clock: SaeClock, now: datetime) -> None:
    due = now + FOLLOW_UP_EVERY
    await jobs.schedule(db, FOLLOW_UP, f"{clock.id}:{due:%G-%V}", due, {"clock": clock.id}, immediate=True)


async def remind_of_follow_up(engine: Engine, job: Job) -> None:
    clock, now = await find_clock(engine.db, job.payload["clock"]), engine.clock.now()
    if clock is None or not clock.awaits_follow_up:
        return
    study, button = await _study_of(engine, clock), follow_up_button(clock)
    lines = [f"【{study.name}】{wording.FOLLOW_UP_DUE}", clock.describe(study, now)]
    text = "\n".join([*lines, wording.WHEN_SENT.format(button=button)])
    async with transaction(engine.db) as db:
        for person in await responsible(db, clock.scope):
            key = f"sae-follow-up:{job.key}:{person.id}"
            await queue(db, Outgoing(person.id, text, KIND, key, [clock.scope], choices=[button]))
        await schedule_follow_up(db, clock, now)


async def _study_of(engine: Engine, clock: SaeClock) -> Study:
    """A process whose settings lack the study must not end its reminders, nor keep quiet about them."""
    if study := engine.service(Studies).studies.get(clock.study):
        return study
    key = f"sae-no-study:{clock.study}:{engine.clock.now():%F}"
    await tell_admins(engine.db, wording.NO_STUDY.format(study=clock.study), key)
    engine.wake(jobs=False)
    raise Later(60)
