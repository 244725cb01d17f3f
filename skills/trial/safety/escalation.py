"""Telling people of an open SAE clock, again and again, whatever their quiet hours."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from engine.db.pool import Executor, transaction
from engine.people.staff import Caller, Role, Scope, all_staff
from engine.queues.jobs import Job, Later
from engine.queues.outbox import FAILURE_NOTICE, Outgoing, queue
from engine.turn.engine import Engine
from engine.turn.turn import Turn
from skills.trial.safety import wording
from skills.trial.safety.clocks import SaeClock, find_clock, mark_told, schedule_escalation
from skills.trial.store.studies import Studies
from skills.trial.study.config import Study

KIND = "sae"
HOURS_BETWEEN = (1, 2, 4)  # the last repeats
LAST_CALL = timedelta(hours=1)  # before the deadline
ADMINS_FROM_STEP = 2


async def responsible(db: Executor, scope: Scope) -> list[Caller]:
    """The study's PIs and the site's coordinators."""
    return [person for person in await all_staff(db) if person.may_record(scope)]


def investigators(people: list[Caller], study: Study) -> list[Caller]:
    return [person for person in people if Role.PI in person.roles_in(study.id)]


def how_to_close(clock: SaeClock) -> str:
    return wording.HOW_TO_CLOSE.format(id=clock.subject)


def notice(study: Study, clock: SaeClock, now: datetime, heading: str) -> str:
    return f"【{study.name}】{heading}\n{clock.describe(study, now)}\n{how_to_close(clock)}"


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
    return notice(study, clock, turn.now, "安全提醒")


async def escalate(engine: Engine, job: Job) -> None:
    clock, step, now = await find_clock(engine.db, job.payload["clock"]), job.payload["step"], engine.clock.now()
    if clock is None or clock.closed_at:
        return
    if not (study := engine.service(Studies).studies.get(clock.study)):
        raise Later(60)  # a process whose settings lack the study must not end its escalation
    key = f"sae:{clock.id}:{step}"
    async with transaction(engine.db) as db:
        team = await responsible(db, clock.scope)
        text = notice(study, clock, now, f"仍未关闭，第{step + 1}次提醒" if step else "安全提醒")
        messages = [
            Outgoing(person.id, text, KIND, f"{key}:{person.id}", [clock.scope], urgent=True)
            for person in team
            if step or person.id not in (clock.opened_by, *clock.told)
        ]
        has_pi = bool(investigators(team, study))
        if step >= ADMINS_FROM_STEP or not has_pi:
            plea = "请电话联系 PI" if has_pi else "人员名单里没有这项研究的 PI，请补上并电话联系"
            alarm = f"❗【{study.name}】有一例疑似SAE（计时 #{clock.id}）无人关闭。{plea}。"
            admins = [person for person in await all_staff(db) if person.is_admin]
            messages += [Outgoing(each.id, alarm, FAILURE_NOTICE, f"{key}:{each.id}", urgent=True) for each in admins]
        await queue(db, *messages)
        await schedule_escalation(db, clock, step + 1, next_time(step, clock.deadline(study), now))


def next_time(step: int, deadline: datetime, now: datetime) -> datetime:
    regular = now + timedelta(hours=HOURS_BETWEEN[min(step, len(HOURS_BETWEEN) - 1)])
    return min(at for at in (regular, deadline - LAST_CALL, deadline) if at > now)
