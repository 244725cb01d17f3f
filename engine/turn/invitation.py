"""Asking for a rating, sparingly: once in a long conversation, and at most once a week."""

from datetime import timedelta

from engine.people import ratings
from engine.turn.answer import Author, Footnote
from engine.turn.turn import Turn

AFTER_EXCHANGES = 5
AT_MOST_EVERY = timedelta(days=7)
INVITATION = "（有帮助吗？回 👍 或 👎，我会照着改）"


async def invite_rating(turn: Turn) -> None:
    """Adds the invitation under an answer that is all the model's. Someone who wants short answers is not asked."""
    conversation = turn.conversation
    if len(conversation.history) != AFTER_EXCHANGES or turn.request.in_group or conversation.profile.prose_limit:
        return
    only_model = all(part.author is Author.MODEL for part in turn.answer.parts)
    if only_model and await ratings.claim_invitation(turn.engine.db, turn.caller.id, turn.now, AT_MOST_EVERY):
        turn.answer.add(Footnote(INVITATION))
