"""The questions that the bot has asked and that still wait for an answer. Owns the table `question`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from engine.db.pool import Executor

ANY_PRIVATE_CHAT = ""

# For the query that opens a turn: those of `staff` in chat $2 at time $6, newest first.
OPEN_SQL = """
SELECT jsonb_agg(jsonb_build_array(topic, about, choices, details, chat, (asked_at < conversation.last_at) IS TRUE)
                 ORDER BY asked_at DESC)
FROM question WHERE staff_id = staff.id AND chat IN ($2, '') AND expires_at > $6"""


@dataclass(frozen=True)
class Question:
    topic: str  # names the entry of a skill's `answers` that takes the reply
    about: str = ""  # tells it from other open questions of the topic; asking again replaces it
    choices: Sequence[str] = ()  # its buttons. With several, a reply of 1 or 2 picks one
    details: Mapping[str, str] = field(default_factory=dict)
    chat: str = ANY_PRIVATE_CHAT
    passed_over: bool = False  # other talk has come since, so that a bare 没有 may be said to that


async def save(db: Executor, staff_id: str, question: Question, now: datetime, until: datetime) -> None:
    await db.execute(
        """INSERT INTO question (staff_id, chat, topic, about, choices, details, asked_at, expires_at)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
           ON CONFLICT (staff_id, chat, topic, about)
           DO UPDATE SET choices = $5, details = $6, asked_at = $7, expires_at = $8""",
        staff_id,
        question.chat,
        question.topic,
        question.about,
        list(question.choices),
        question.details,
        now,
        until,
    )


async def close(db: Executor, staff_id: str, question: Question) -> None:
    await db.execute(
        "DELETE FROM question WHERE (staff_id, chat, topic, about) = ($1, $2, $3, $4)",
        staff_id,
        question.chat,
        question.topic,
        question.about,
    )


async def expire(db: Executor, before: datetime) -> None:
    await db.execute("DELETE FROM question WHERE expires_at < $1", before)
