"""The bookings, delays, contacts and pauses that coordinators record, and visits with those laid over them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from engine.db import audit
from engine.db.pool import Connection
from engine.errors import UserError
from engine.people.staff import Scope
from engine.text.dates import spell
from engine.turn.turn import Turn
from skills.trial.store import note_table
from skills.trial.store.note_table import StoredNote
from skills.trial.store.view import View
from skills.trial.study.notes import REBOOKING, Note, with_notes
from skills.trial.study.records import Participant
from skills.trial.study.visits import NOTHING_ENTERED, Window, by_deadline, schedule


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
class Notes:
    by_subject: dict[str, list[Note]] = field(default_factory=dict)

    def pause(self, subject: str) -> str:
        switches = [note for note in self.by_subject.get(subject, ()) if note.kind in ("paused", "resumed")]
        return switches[-1].text if switches and switches[-1].kind == "paused" else ""

    def on(self, window: Window) -> Appointment:
        visit = Appointment(window, window.booked, held_on=window.entry.reported)
        if not (notes := self.by_subject.get(window.subject)):
            return visit
        visit.paused = self.pause(window.subject)
        for note in (note for note in notes if note.visit == window.plan.id):
            if note.kind in REBOOKING and note.day == window.booked:
                visit.time, visit.attempts = note.text if note.kind == "booked" else "", 0
            elif note.kind in ("no_answer", "reached"):
                visit.attempts = visit.attempts + note.times if note.kind == "no_answer" else 0
                visit.remark = note.text or visit.remark
        return visit


async def load_notes(view: View, subject: str | None = None) -> Notes:
    return Notes(await note_table.live(view.engine.db, view.study.id, subject))


async def appointments(view: View, until: date) -> list[Appointment]:
    """The visits not yet entered that are due, or open or are booked by that day. Nearest deadline first."""
    windows = [
        window
        for agenda in await view.agendas(until)
        for window in agenda.pending
        if window.state != "future" or window.entry.reported or min(opens(window), window.booked or date.max) <= until
    ]
    return list(map(Notes(await view.notes()).on, sorted(windows, key=by_deadline)))


async def visits_of(
    view: View, person: Participant, until: date = date.min, *, adding: Note | None = None
) -> list[Appointment]:
    """One participant's whole schedule, or what it would be after `adding` a note."""
    notes = await load_notes(view, person.id)
    own = notes.by_subject.setdefault(person.id, [])
    own += [_as_stored(view, person, adding)] if adding else []
    return list(map(notes.on, schedule(view.study, with_notes(person, own, view.today), view.today, until)))


def opens(window: Window) -> date:
    return window.start or window.target or date.max


def add_note(turn: Turn, view: View, person: Participant, note: Note) -> None:
    """Saves it when the turn is committed."""
    _check(view, person, note)
    turn.effects.append(lambda db: save_note(db, view, person, note))


async def save_note(db: Connection, view: View, person: Participant, note: Note) -> None:
    """Records a booking, a call or another note as the view's person, with or without a chat. May raise UserError."""
    _check(view, person, note)
    await note_table.insert(db, view.study.id, person.id, _as_stored(view, person, note), view.caller.id, view.now)
    await audit.record(db, view.caller.id, f"trial.{note.kind}", study=view.study.id, subjects=[person.id])


async def last_note(view: View, subject: str | None = None, number: int | None = None) -> StoredNote | None:
    """The newest, or the one of that number, that the view's person made and has not taken back."""
    return await note_table.newest(view.engine.db, view.study.id, view.caller.id, subject, number)


async def undo_note(db: Connection, view: View, stored: StoredNote) -> None:
    """The row stays, as a record of what was said."""
    await note_table.mark_undone(db, stored.id, view.caller.id, view.now)
    await audit.record(db, view.caller.id, "trial.undone", study=view.study.id, subjects=[stored.subject])


async def settle_notes(db: Connection, study_id: str, people: Mapping[str, Participant], today: date) -> None:
    """Retires the notes on visits that the source now has, and on participants who have left."""
    done = [
        note
        for note, subject, visit in await note_table.settleable(db, study_id)
        if (person := people.get(subject))
        and (
            (person.exited and (person.status_date or today) <= today)
            or (person.visits.get(visit, NOTHING_ENTERED).actual or date.max) <= today
        )
    ]
    await note_table.mark_settled(db, done)


def _as_stored(view: View, person: Participant, note: Note) -> Note:
    in_source = person.visits.get(note.visit, NOTHING_ENTERED).booking(view.today)
    return replace(note, replaces=in_source) if note.kind in REBOOKING else note


def _check(view: View, person: Participant, note: Note) -> None:
    if not view.caller.may_record(Scope(view.study.id, person.site)):
        raise UserError("没有记录：你对这位受试者只有查看权限。")
    if note.kind not in ("paused", "resumed") and note.visit not in view.study.plans:
        raise UserError("没有记录：研究中没有这个访视。")
    if note.day is None:
        if note.kind in ("booked", "held"):
            raise UserError("没有记录：请说明是哪一天。")
    elif note.kind in REBOOKING and note.day < view.today:
        raise UserError(f"没有预约：{spell(note.day)} 已经过了。")
    elif note.kind not in REBOOKING and note.day > view.today:
        raise UserError(f"没有记录：{spell(note.day)} 还没到。")
