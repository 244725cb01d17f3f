"""Whom to call today, and recording a booking or a call."""

from collections.abc import Mapping
from datetime import date, time, timedelta

from aiohttp import web

from bot.console.access import PAGE_ROWS, Pages, Viewer, fingerprint, not_found
from bot.features.trial.study_pages import STATES, view_of
from bot.features.trial.visit_filters import FILTERS
from engine.db import audit
from engine.db.pool import transaction
from engine.errors import UserError
from engine.people.staff import Caller, Scope
from engine.turn.engine import Engine
from skills.trial import wording
from skills.trial.store import notes
from skills.trial.store.note_table import StoredNote
from skills.trial.store.view import View, open_views
from skills.trial.study.notes import Kind, Note
from skills.trial.study.records import Participant
from skills.trial.study.visits import by_deadline

DAYS_AHEAD = 7
MAX_ROWS = 10 * PAGE_ROWS
OUTCOMES: dict[Kind, str] = {"booked": "预约", "no_answer": "未接", "reached": "已接通", "held": "今天已来"}

pages = Pages()


async def call_list(engine: Engine, me: Caller, query: Mapping[str, str]) -> dict[str, object] | None:
    """The template's values, or None if the page that asks already shows them."""
    views, today = await open_views(engine, me), engine.clock.now().date()
    visits = [(view, each) for view in views for each in await notes.appointments(view, today + timedelta(DAYS_AHEAD))]
    groups = {key: [pair for pair in visits if fits(pair[1], today)] for key, (_, fits) in FILTERS.items()}
    show = query.get("show", "") if query.get("show") in FILTERS else "call"
    # A window that is about to close can still be kept, so it comes before those that have closed.
    chosen = sorted(groups[show], key=lambda pair: _urgency(pair[1], today))
    shown = chosen[: MAX_ROWS if query.get("all") else PAGE_ROWS]
    counts, ages = {key: len(group) for key, group in groups.items()}, list(map(wording.data_age, views))
    version = fingerprint([wording.appointment(visit, today) for _, visit in shown], counts, ages)
    if version == query.get("version"):
        return None
    for view in views:
        if seen := {visit.window.subject for of, visit in shown if of is view}:
            await audit.record(engine.db, me.id, "view", study=view.study.id, subjects=seen, detail="console calls")
    return {
        "views": views,
        "visits": [(view, visit, me.may_record(Scope(view.study.id, visit.window.site))) for view, visit in shown],
        "filters": {key: (label, counts[key]) for key, (label, _) in FILTERS.items()},
        "query": {"show": show, "all": query.get("all", ""), "version": version},
        "left_out": len(chosen) - len(shown),
        "states": STATES,
        "outcomes": OUTCOMES,
        "wording": wording,
    }


def _urgency(visit: notes.Appointment, today: date) -> tuple[bool, int]:
    days = (by_deadline(visit.window)[0] - today).days
    return days < 0, abs(days)


@pages.get("/calls")
async def news(viewer: Viewer) -> web.Response:
    calls = await call_list(viewer.engine, viewer.caller, viewer.request.query)
    return viewer.render("calls", calls=calls) if calls else web.Response(status=204)


@pages.post("/studies/{study}/calls")
async def record(viewer: Viewer) -> web.Response:
    view, person = await _participant(viewer)
    if (kind := next((each for each in OUTCOMES if each == viewer.field("kind")), None)) is None:
        raise UserError("没有记录：请选一种结果。")
    note = Note(kind, viewer.field("visit"), *(_when(viewer) if kind == "booked" else (view.today, "")))
    async with transaction(viewer.engine.db) as db:
        await notes.save_note(db, view, person, note)
    return await _receipt(viewer, view, person, f"已记下{OUTCOMES[kind]}", await notes.last_note(view, person.id))


@pages.post("/studies/{study}/calls/undo")
async def undo(viewer: Viewer) -> web.Response:
    view, person = await _participant(viewer)
    stored = await notes.last_note(view, person.id)
    if not (stored and str(stored.id) == viewer.field("note")):
        raise UserError("没有撤销：这已不是你对这位受试者的最后一条记录。")
    async with transaction(viewer.engine.db) as db:
        await notes.undo_note(db, view, stored)
    return await _receipt(viewer, view, person, "已撤销", None)


async def _participant(viewer: Viewer) -> tuple[View, Participant]:
    view = await view_of(viewer)
    person = view.data.people.get(viewer.field("subject"))
    if not (person and viewer.caller.may_record(Scope(view.study.id, person.site))):
        raise not_found()
    return view, person


def _when(viewer: Viewer) -> tuple[date, str]:
    try:
        clock = viewer.field("time") and f"{time.fromisoformat(viewer.field('time')):%H:%M}"
        return date.fromisoformat(viewer.field("day")), clock
    except ValueError:
        raise UserError("没有预约：请选日期，时间可以不填。") from None


async def _receipt(
    viewer: Viewer, view: View, person: Participant, done: str, stored: StoredNote | None
) -> web.Response:
    visits = (each for each in await notes.visits_of(view, person) if each.window.plan.id == viewer.field("visit"))
    standing = "".join(wording.booking(visit, view.today) for visit in visits)
    return viewer.render("call_receipt", outcome=done, standing=standing, stored=stored, study=view.study)
