"""The append-only log of who saw which participant and who changed what."""

from collections.abc import Iterable

from asyncpg import Record

from engine.db.pool import Executor
from engine.text.codes import spelling

COMMAND_LINE = "(command line)"
# $1 holds a person's ids and $2 a participant's codes; null means any. It also finds what was done to the person.
ABOUT = """($1::text[] IS NULL OR lower(actor) = ANY($1) OR action ~ '^(staff|person|token)[.]'
            AND $1 && string_to_array(lower(replace(detail, ':', ' ')), ' '))
           AND ($2::text[] IS NULL OR subjects && $2)"""


async def record(
    db: Executor, actor: str, action: str, *, study: str | None = None, subjects: Iterable[str] = (), detail: str = ""
) -> None:
    """`detail` names things by id: the log cannot be erased, so it holds no message text."""
    await db.execute(
        "INSERT INTO audit (actor, action, study, subjects, detail) VALUES ($1, $2, $3, $4, $5)",
        actor,
        action,
        study,
        sorted(subjects),
        detail,
    )


async def latest(db: Executor, ids: list[str] | None, codes: list[str] | None, offset: int, limit: int) -> list[Record]:
    """Newest first. Of an entry's participants it gives the first `limit`, and in `seen` their number."""
    sql = f"""SELECT entry.*, staff.name FROM (
                  SELECT id, at, actor, action, study, detail, subjects[:$4::int], cardinality(subjects) AS seen
                  FROM audit WHERE {ABOUT} ORDER BY id DESC OFFSET $3 LIMIT $4::int) entry
              LEFT JOIN staff ON staff.id = actor ORDER BY entry.id DESC"""
    return await db.fetch(sql, ids, codes, offset, limit)


async def ids_of(db: Executor, person: str | None) -> list[str] | None:
    """A name typed for an id must not read as "they saw nothing"."""
    if not person:
        return None
    namesakes = await db.fetch("SELECT lower(id) FROM staff WHERE name = $1", person.strip())
    return [person.strip().lower(), *(staff_id for (staff_id,) in namesakes)]


async def codes_of(db: Executor, participant: str | None) -> list[str] | None:
    """As in chat, p5 is P005."""
    if not participant:
        return None
    logged, wanted = await db.fetch("SELECT DISTINCT unnest(subjects) FROM audit"), spelling(participant)
    return [code for (code,) in logged if spelling(code) == wanted]
