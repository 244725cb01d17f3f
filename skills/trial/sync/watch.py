"""Possible SAEs in the data: by the flag, or by any seriousness criterion."""

import asyncio
from dataclasses import replace
from datetime import datetime, timedelta

from engine.db.pool import Connection
from engine.files.tables import write_workbook
from engine.people.staff import Scope, all_staff
from engine.queues.outbox import File, Outgoing, queue
from engine.turn.engine import Engine
from skills.trial.safety.clocks import Awareness, clocks_of, link_to_event, set_awareness, start_clock
from skills.trial.safety.escalation import KIND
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
    engine: Engine, db: Connection, study: Study, before: Participant | None, after: Participant
) -> None:
    known = {event.key: event for event in before.adverse_events if event.possibly_serious} if before else {}
    for event in after.adverse_events:
        earlier = known.get(event.key)
        if not event.possibly_serious:
            continue
        # REDCap reuses the number of a deleted instance, so a known key may hold another event.
        other = earlier is None or (earlier.term != event.term and earlier.start != event.start)
        if other or (earlier and set(event.criteria) - set(earlier.criteria) and earlier.criteria):
            await _start(engine, db, study, after, event)
        elif earlier and event.aware != earlier.aware:
            await _correct_awareness(engine, db, study, after, event)
    died = after.status == "died" and not (before and before.status == "died")
    if died and not any("death" in clock.criteria for clock in await clocks_of(db, study, after.id)):
        await start_clock(engine, db, study, after, "状态改为死亡", ["death"], Awareness(engine.clock.now(), "unknown"))


async def _start(engine: Engine, db: Connection, study: Study, person: Participant, event: AdverseEvent) -> None:
    """If chat already started a clock for it, that one goes on."""
    for clock in await clocks_of(db, study, person.id):
        if not (clock.closed_at or clock.event) and {*event.criteria} <= {*clock.criteria}:
            await link_to_event(db, clock, event.key, adverse_event(event))
            return await _correct_awareness(engine, db, study, person, event)
    aware = _awareness(event, engine.clock.now())
    await start_clock(engine, db, study, person, adverse_event(event), event.criteria, aware, event=event.key)


async def _correct_awareness(
    engine: Engine, db: Connection, study: Study, person: Participant, event: AdverseEvent
) -> None:
    """The data can bring a deadline forward, never put it off."""
    aware = _awareness(event, engine.clock.now())
    for clock in await clocks_of(db, study, person.id):
        if clock.event == event.key and not clock.closed_at and aware.at < clock.aware_at:
            await set_awareness(db, clock, aware, "(sync)")


def _awareness(event: AdverseEvent, now: datetime) -> Awareness:
    stated = datetime.fromisoformat(event.aware).replace(tzinfo=now.tzinfo) if event.aware else None
    if stated is None or stated > now:
        return Awareness(now, "unknown")
    return Awareness(stated, "stated" if " " in event.aware else "day")


def _is_recent(event: AdverseEvent, now: datetime) -> bool:
    days = span(event.aware or event.start)
    return not event.reported and days is not None and now.date() - RECENT <= days[0] <= now.date()
