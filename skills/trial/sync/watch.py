"""Possible SAEs in the data: by the flag, or by any seriousness criterion."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from engine.db.pool import Connection
from engine.files.tables import write_workbook
from engine.people.staff import Scope, all_staff
from engine.queues.outbox import File, Outgoing, queue
from engine.turn.engine import Engine
from skills.trial.safety import wording
from skills.trial.safety.clocks import Awareness, SaeClock, clocks_of, find_clock, lock_subject, start_clock
from skills.trial.safety.comparing import paired
from skills.trial.safety.escalation import KIND
from skills.trial.safety.record import SaeRecord
from skills.trial.study.config import Study
from skills.trial.study.records import AdverseEvent, Participant, span
from skills.trial.wording import adverse_event, event_of, section

# In a first import, an unreported event as recent as this is no old event.
RECENT = timedelta(days=3)
FIRST_LIST_LINES = 50


async def review_first_import(engine: Engine, db: Connection, study: Study, people: list[Participant]) -> None:
    """Old events make one list for each person, and no clocks."""
    now, old = engine.clock.now(), []
    for person in people:
        for event in person.adverse_events:
            if event.possibly_serious and _is_recent(event, now):
                await _start(engine, db, study, person, event)
            elif event.possibly_serious:
                old.append((Scope(study.id, person.site), (person.id, event)))
    old.sort(key=lambda each: ("death" not in each[1][1].criteria, not each[1][1].unflagged))
    for reader in await all_staff(db):
        if own := [(scope, pair) for scope, pair in old if reader.may_record(scope)]:
            lines = section("既往严重事件", [pair for _, pair in own], event_of, FIRST_LIST_LINES)
            text = "\n".join([f"【{study.name}】首次导入。以下事件不计时，请核对是否都已上报。", *lines])
            message = Outgoing(reader.id, text, KIND, f"first-import:{study.id}:{reader.id}", {s for s, _ in own})
            await queue(db, message)
            if len(own) > FIRST_LIST_LINES:
                rows = [("受试者", "事件"), *((subject, adverse_event(event)) for _, (subject, event) in own)]
                file = File(f"{study.id}-既往严重事件.xlsx", await asyncio.to_thread(write_workbook, {"事件": rows}))
                await queue(db, replace(message, text=file.name, key=f"{message.key}:file", file=file))


async def review_change(
    engine: Engine,
    db: Connection,
    study: Study,
    before: Participant | None,
    after: Participant,
    lost: Sequence[Participant],
) -> None:
    """`lost` is what earlier reads lost. An event that comes back with the same date is no new one."""
    dates = {event.start for event in after.adverse_events}
    known = [*(before.adverse_events if before else ())]
    known += [event for each in lost for event in each.adverse_events if event.start in dates]
    pairs = paired([event for event in known if event.possibly_serious], after.adverse_events)
    changed = [(event, earlier) for event, earlier in pairs if event.possibly_serious and event != earlier]
    died = after.status == "died" and all(each.status != "died" for each in (before, *lost) if each)
    if changed or died:
        await lock_subject(db, study, after.id)
    for event, earlier in changed:
        if earlier is None or (earlier.criteria and set(event.criteria) - set(earlier.criteria)):
            await _start(engine, db, study, after, event)
        else:
            await _correct(engine, db, study, after, earlier, event)
    if died and not any(map(_stands_for_a_death, await clocks_of(db, study, after.id))):
        await _open(engine, db, study, after, wording.DIED, AdverseEvent("", "", criteria=["death"]))


def _stands_for_a_death(clock: SaeClock) -> bool:
    return "death" in clock.criteria and clock.verdict != "not_serious"


async def _start(engine: Engine, db: Connection, study: Study, person: Participant, event: AdverseEvent) -> None:
    """If chat already started a clock for it, that one goes on, and the team is told so."""
    what = adverse_event(event)
    for clock in reversed(await clocks_of(db, study, person.id)):
        if not (clock.closed_at or clock.event) and {*event.criteria} <= {*clock.criteria}:
            record = SaeRecord(db, study, clock, engine.clock.now())
            return await _follow(record, event, wording.ENTERED.format(event=what, id=person.id))
    return await _open(engine, db, study, person, what, event)


async def _open(
    engine: Engine, db: Connection, study: Study, person: Participant, what: str, event: AdverseEvent
) -> None:
    now = engine.clock.now()
    aware = _awareness(event, now)
    clock = await start_clock(engine, db, study, person, what, event.criteria, aware, event=event.key or None)
    await SaeRecord(db, study, clock, now).keep("data", what)


async def _correct(
    engine: Engine, db: Connection, study: Study, person: Participant, earlier: AdverseEvent, event: AdverseEvent
) -> None:
    """A corrected event keeps its record, open or closed."""
    before, after = adverse_event(earlier), adverse_event(event)
    news = wording.CORRECTED.format(before=before, after=after) if before != after else ""
    own = [clock for clock in await clocks_of(db, study, person.id) if clock.event == earlier.key]
    if own:
        await _follow(SaeRecord(db, study, own[-1], engine.clock.now()), event, news)
    elif earlier.start != event.start and _is_recent(event, engine.clock.now()):
        await _start(engine, db, study, person, event)  # an old event's row now holds a recent one


async def _follow(record: SaeRecord, event: AdverseEvent, news: str) -> None:
    """The data can bring a deadline forward, never put it off."""
    criteria = sorted({*record.clock.criteria, *event.criteria})
    await record.change(event=event.key, what=adverse_event(event), criteria=criteria)
    if news:
        await record.pass_on(await record.keep("data", news), urgent=not record.clock.closed_at)
    while record.clock.same_as and (kept := await find_clock(record.db, record.clock.same_as)):
        record.clock = kept
    aware = _awareness(event, record.now)
    if not record.clock.closed_at and aware.basis != "unknown" and aware.at < record.clock.aware_at:
        await record.set_awareness(aware)


def _awareness(event: AdverseEvent, now: datetime) -> Awareness:
    stated = datetime.fromisoformat(event.aware).replace(tzinfo=now.tzinfo) if event.aware else None
    if stated is None or stated > now:
        return Awareness(now, "unknown")
    return Awareness(stated, "stated" if " " in event.aware else "day")


def _is_recent(event: AdverseEvent, now: datetime) -> bool:
    days = span(event.aware or event.start)
    return not event.reported and days is not None and now.date() - RECENT <= days[0] <= now.date()
