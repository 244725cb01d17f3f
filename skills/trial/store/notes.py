"""Bookings, contacts and pauses from chat, laid over the source's data. Targets and windows never move."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from engine.db import audit
from engine.db.pool import Connection
from engine.turn.turn import Turn
from skills.trial.store.view import View, by_deadline
from skills.trial.study.records import Participant
from skills.trial.study.visits import NOTHING_ENTERED, Window

Kind = Literal["booked", "no_answer", "reached", "held", "paused", "resumed"]


@dataclass(slots=True)
class Appointment:
    """A visit with what has been said about it."""

    window: Window
    booked: date | None
    time: str = ""
    attempts: int = 0  # calls without an answer since the last that had one
    remark: str = ""
    held_on: date | None = None  # reported held, entry pending
    paused: str = ""  # the reason


@dataclass(frozen=True)
class Note:
    kind: Kind
    visit: str = ""
    day: date | None = None
    text: str = ""
    times: int = 1
    replaces: date | None = None


@dataclass(frozen=True)
class Notes:
    by_subject: dict[str, list[Note]] = field(default_factory=dict)

    def pause(self, subject: str) -> str:
        switches = [note for note in self.by_subject.get(subject, ()) if note.kind in ("paused", "resumed")]
        return switches[-1].text if switches and switches[-1].kind == "paused" else ""

    def on(self, window: Window) -> Appointment:
        visit = Appointment(window, window.booked)
        if not (notes := self.by_subject.get(window.subject)):
            return visit
        visit.paused = self.pause(window.subject)
        for note in (note for note in notes if note.visit == window.plan.id):
            # A booking that the source has changed since is the newer one.
            if note.kind == "booked" and window.booked in (None, note.replaces, note.day):
                visit.booked, visit.time, visit.attempts, visit.held_on = note.day, note.text, 0, None
            elif note.kind == "held":
                visit.held_on = note.day
            elif note.kind in ("no_answer", "reached"):
                visit.attempts = visit.attempts + note.times if note.kind == "no_answer" else 0
                visit.remark = note.text or visit.remark
        return visit


async def load_notes(view: View, subject: str | None = None) -> Notes:
    sql = """SELECT subject, kind, visit, day, text, times, replaces FROM trial_note
             WHERE study = $1 AND NOT settled AND ($2::text IS NULL OR subject = $2) ORDER BY id"""
    rows = await view.engine.db.fetch(sql, view.study.id, subject)
    notes = Notes()
    for code, *facts in rows:
        notes.by_subject.setdefault(code, []).append(Note(*facts))
    return notes


async def appointments(view: View, until: date) -> list[Appointment]:
    """The visits not yet entered that are due, or open or are booked by that day. Nearest deadline first."""
    notes = await load_notes(view)
    windows = [
        window
        for agenda in await view.agendas()
        for window in agenda.pending
        if window.state != "future" or window.booked or window.subject in notes.by_subject or opens(window) <= until
    ]
    return [
        visit
        for visit in map(notes.on, sorted(windows, key=by_deadline))
        if visit.window.state != "future"
        or visit.held_on
        or min(opens(visit.window), visit.booked or date.max) <= until
    ]


def opens(window: Window) -> date:
    return window.start or window.target or date.max


def add_note(turn: Turn, view: View, person: Participant, note: Note) -> None:
    async def store(db: Connection) -> None:
        sql = """INSERT INTO trial_note (study, subject, visit, kind, day, text, times, replaces, staff_id, at)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"""
        await db.execute(
            sql,
            view.study.id,
            person.id,
            note.visit,
            note.kind,
            note.day,
            note.text,
            note.times,
            note.replaces,
            turn.caller.id,
            turn.now,
        )
        await audit.record(db, turn.caller.id, f"trial.{note.kind}", study=view.study.id, subjects=[person.id])

    turn.effects.append(store)


async def settle_notes(db: Connection, study_id: str, people: Mapping[str, Participant], today: date) -> None:
    """Retires the notes on visits that the source now has, and on participants who have left."""
    rows = await db.fetch("SELECT id, subject, visit FROM trial_note WHERE study = $1 AND NOT settled", study_id)
    done = [
        note
        for note, subject, visit in rows
        if (person := people.get(subject))
        and (
            (person.exited and (person.status_date or today) <= today)
            or (person.visits.get(visit, NOTHING_ENTERED).actual or date.max) <= today
        )
    ]
    await db.execute("UPDATE trial_note SET settled = true WHERE id = ANY($1)", done)
