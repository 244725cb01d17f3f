"""The rows that the hard rules of a JSON skill may test, within the recipient's rights."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from engine.turn.answer import Footnote
from engine.turn.engine import Engine
from engine.turn.turn import Turn
from skills.trial.store.findings import open_findings
from skills.trial.store.notes import appointments
from skills.trial.store.view import View, datasets, synced_views
from skills.trial.wording import data_age, title

Rows = Sequence[Mapping[str, Any]]
VISITS_AHEAD = timedelta(days=90)
FIELDS = {
    "visits": "visit state target window_start window_end booked days_to_target days_left attempts uncertain",
    "adverse_events": "term severity outcome start end reported serious unflagged",
    "findings": "kind place message days_open",
}


async def fields(engine: Engine) -> dict[str, list[str]]:
    """A participant's depend on the studies' data, so none are known before the first sync."""
    people = [person for data in await datasets(engine) for person in data.people.values()]
    facts = await asyncio.to_thread(lambda: sorted({name for person in people for name in person.facts()} - {"site"}))
    known = {rows: names.split() for rows, names in FIELDS.items()} | ({"participants": facts} if people else {})
    return {rows: ["study", "site", "subject", *names] for rows, names in known.items()}


async def participants(turn: Turn) -> Rows:
    views = await _views(turn)
    return await asyncio.to_thread(
        lambda: [{**p.facts(), "study": view.study.id, "subject": p.id} for view in views for p in view.people]
    )


async def visits(turn: Turn) -> Rows:
    def days_to(day: date | None) -> int | None:
        return (day - turn.now.date()).days if day else None

    return [
        _row(view, window.subject, window.site, visit=window.plan.label, state=window.state)
        | _iso(target=window.target, window_start=window.start, window_end=window.end, booked=visit.booked)
        | {"days_to_target": days_to(window.target), "days_left": days_to(window.end), "attempts": visit.attempts}
        | {"uncertain": bool(window.uncertain)}
        for view in await _views(turn)
        for visit in await appointments(view, view.today + VISITS_AHEAD)
        if not (visit.held_on or visit.paused)
        for window in [visit.window]
    ]


async def adverse_events(turn: Turn) -> Rows:
    return [
        _row(view, person.id, person.site, term=event.term, severity=event.severity, outcome=event.outcome)
        | {"start": event.start, "end": event.end, "reported": event.reported}
        | {"serious": bool(event.serious), "unflagged": event.unflagged}
        for view in await _views(turn)
        for person in view.people
        for event in person.adverse_events
    ]


async def findings(turn: Turn) -> Rows:
    return [
        _row(view, fault.subject, fault.site, kind=fault.kind, place=fault.place, message=fault.message)
        | {"days_open": (view.now - each.opened_at).days}
        for view in await _views(turn)
        for each in await open_findings(view)
        for fault in [each.fault]
    ]


async def _views(turn: Turn) -> list[View]:
    views = await synced_views(turn)
    for view in views:
        view.read_by(turn)
        turn.answer.add(Footnote(title(view) + data_age(view)))
    return views


def _row(view: View, subject: str, site: str, **facts: object) -> dict[str, Any]:
    return {"study": view.study.id, "subject": subject, "site": site, **facts}


def _iso(**days: date | None) -> dict[str, Any]:
    return {name: day and day.isoformat() for name, day in days.items()}
