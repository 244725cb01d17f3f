"""Asking for a rating, sparingly: once in a long conversation, and at most once a week."""

from datetime import timedelta

from engine.turn.turn import Turn

AFTER_EXCHANGES = 5
AT_MOST_EVERY = timedelta(days=7)
INVITATION = "（有帮助吗？回 👍 或 👎，我会照着改）"


async def invitation(turn: Turn) -> str:
    """Or "". Someone who has asked for short answers is not asked."""
    if len(turn.history) != AFTER_EXCHANGES or turn.in_group or turn.profile.prose_limit or turn.findings:
        return ""
    asked = await turn.engine.db.fetchval(
        """UPDATE staff SET asked_to_rate_at = $2 WHERE id = $1 AND coalesce(asked_to_rate_at < $3, true)
           AND NOT EXISTS (SELECT FROM rating WHERE staff_id = $1 AND at > $3) RETURNING 1""",
        *(turn.caller.id, turn.now, turn.now - AT_MOST_EVERY),
    )
    return INVITATION if asked else ""
