"""What people think of the answers. Owns the table `rating`."""

from datetime import datetime, timedelta

from engine.db.pool import Executor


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
