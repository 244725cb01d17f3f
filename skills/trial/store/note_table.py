"""The table of what coordinators have recorded. `notes` checks their rights first."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from engine.db.pool import Executor
from skills.trial.study.notes import Note


@dataclass(frozen=True)
class StoredNote:
    id: int
    subject: str
    at: datetime
    note: Note


async def live(db: Executor, study: str, subject: str | None = None) -> dict[str, list[Note]]:
    """By participant, oldest first."""
    sql = """SELECT subject, kind, visit, day, text, times, replaces FROM trial_note
             WHERE study = $1 AND NOT settled AND undone_at IS NULL AND ($2::text IS NULL OR subject = $2)
             ORDER BY id"""
    notes: dict[str, list[Note]] = {}
    for code, *facts in await db.fetch(sql, study, subject):
        notes.setdefault(code, []).append(Note(*facts))
    return notes


async def insert(db: Executor, study: str, subject: str, note: Note, author: str, at: datetime) -> None:
    sql = """INSERT INTO trial_note (study, subject, visit, kind, day, text, times, replaces, staff_id, at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"""
    facts = note.visit, note.kind, note.day, note.text, note.times, note.replaces
    await db.execute(sql, study, subject, *facts, author, at)


async def newest(db: Executor, study: str, author: str, subject: str | None, number: int | None) -> StoredNote | None:
    sql = """SELECT id, subject, at, kind, visit, day, text FROM trial_note
             WHERE study = $1 AND staff_id = $2 AND undone_at IS NULL AND ($3::text IS NULL OR subject = $3)
             AND ($4::bigint IS NULL OR id = $4) ORDER BY id DESC LIMIT 1"""
    if not (row := await db.fetchrow(sql, study, author, subject, number)):
        return None
    return StoredNote(row["id"], row["subject"], row["at"], Note(row["kind"], row["visit"], row["day"], row["text"]))


async def history(
    db: Executor, study: str, subjects: list[str] | None, kinds: Iterable[str], limit: int | None
) -> list[tuple[StoredNote, str, bool]]:
    """Newest first, each with its author and whether it was taken back."""
    sql = """SELECT id, subject, at, staff_id, undone_at IS NOT NULL, kind, visit, day, text, times FROM trial_note
             WHERE study = $1 AND ($2::text[] IS NULL OR subject = ANY($2)) AND kind = ANY($3)
             ORDER BY id DESC LIMIT $4"""
    rows = await db.fetch(sql, study, subjects, list(kinds), limit)
    return [(StoredNote(number, code, at, Note(*facts)), by, undone) for number, code, at, by, undone, *facts in rows]


async def mark_undone(db: Executor, note: int, author: str, at: datetime) -> None:
    await db.execute("UPDATE trial_note SET undone_at = $3 WHERE id = $1 AND staff_id = $2", note, author, at)


async def settleable(db: Executor, study: str) -> list[tuple[int, str, str]]:
    """Each note's id, participant and visit. A reason is never settled: it decides what was a deviation."""
    sql = """SELECT id, subject, visit FROM trial_note
             WHERE study = $1 AND NOT settled AND kind NOT IN ('delayed', 'on_hold', 'skipped')"""
    return [(row["id"], row["subject"], row["visit"]) for row in await db.fetch(sql, study)]


async def mark_settled(db: Executor, notes: list[int]) -> None:
    await db.execute("UPDATE trial_note SET settled = true WHERE id = ANY($1)", notes)
