"""What people think of the answers. Owns the table `rating`."""

from datetime import datetime, timedelta

from asyncpg import Record

from engine.db.pool import Executor

INACCURATE = "不准确"  # the reason that puts an answer up for review

# $1 is null for an admin. A PI's queue holds the turns that read a study of theirs.
_RATED = f"""
SELECT turn_id, rating.at, comment, reviewed_by, review_note, coalesce(staff.name, rating.staff_id) AS name,
       turn.text, reply, scopes, trace
FROM rating JOIN turn ON turn.id = turn_id LEFT JOIN staff ON staff.id = rating.staff_id
WHERE reason = '{INACCURATE}'
  AND ($1::text[] IS NULL OR EXISTS (SELECT FROM jsonb_array_elements(scopes) s WHERE lower(s ->> 0) = ANY($1)))
"""


async def latest_rated(db: Executor, staff_id: str) -> int:
    """The turn that this person rated last, or 0."""
    return await db.fetchval("SELECT turn_id FROM rating WHERE staff_id = $1 ORDER BY at DESC LIMIT 1", staff_id) or 0


async def withdraw(db: Executor, staff_id: str, turn_id: int) -> None:
    await db.execute("DELETE FROM rating WHERE staff_id = $1 AND turn_id = $2", staff_id, turn_id)


async def add(
    db: Executor, staff_id: str, turn_id: int, now: datetime, *, helpful: bool, reason: str | None, comment: str
) -> None:
    """Does nothing if there is no such turn."""
    await db.execute(
        """INSERT INTO rating (staff_id, turn_id, helpful, reason, comment, at)
           SELECT $1, id, $3, $4, $5, $6 FROM turn WHERE id = $2""",
        staff_id,
        turn_id,
        helpful,
        reason,
        comment,
        now,
    )


async def claim_invitation(db: Executor, staff_id: str, now: datetime, at_most_every: timedelta) -> bool:
    """Records that the person is asked for a rating, unless they were asked or gave one within that time."""
    asked = await db.fetchval(
        """UPDATE staff SET asked_to_rate_at = $2 WHERE id = $1 AND coalesce(asked_to_rate_at < $3, true)
           AND NOT EXISTS (SELECT FROM rating WHERE staff_id = $1 AND at > $3) RETURNING 1""",
        staff_id,
        now,
        now - at_most_every,
    )
    return bool(asked)


async def for_review(db: Executor, studies: list[str] | None, offset: int, limit: int, *, done: bool) -> list[Record]:
    sql = f"{_RATED} AND (reviewed_by IS NOT NULL) = $2 ORDER BY rating.at DESC OFFSET $3 LIMIT $4"
    return await db.fetch(sql, studies, done, offset, limit)


async def complaints_about(db: Executor, studies: list[str] | None, turn_id: int) -> list[Record]:
    return await db.fetch(f"{_RATED} AND turn_id = $2", studies, turn_id)


async def mark_reviewed(db: Executor, turn_id: int, by: str, note: str) -> None:
    await db.execute("UPDATE rating SET reviewed_by = $2, review_note = $3 WHERE turn_id = $1", turn_id, by, note)


async def forget(db: Executor, staff_id: str) -> None:
    """Deletes the person's ratings, except those that are for review."""
    await db.execute("DELETE FROM rating WHERE staff_id = $1 AND reason IS DISTINCT FROM $2", staff_id, INACCURATE)


async def feedback_counts(db: Executor, staff_id: str) -> tuple[int, int]:
    """Counts the person's thumbs up and thumbs down."""
    up, down = await db.fetchval(
        "SELECT (count(*) FILTER (WHERE helpful), count(*) FILTER (WHERE NOT helpful)) FROM rating WHERE staff_id = $1",
        staff_id,
    )
    return up, down
