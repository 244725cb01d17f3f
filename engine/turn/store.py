"""Opening a turn from the database and committing it, each in one round trip."""

from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING

import asyncpg

from engine.db.pool import Executor, transaction
from engine.masking.masker import Masker
from engine.people.profile import PROFILE_SQL, Profile
from engine.people.staff import Caller, scopes_from, storable
from engine.queues import outbox
from engine.queues.outbox import Outgoing
from engine.turn.skill import Skill
from engine.turn.turn import Exchange, Turn

if TYPE_CHECKING:
    from engine.turn.core import Engine

CONVERSATION_GAP = timedelta(minutes=30)
HISTORY_TURNS = 6
HISTORY_CHARS = 1500  # of one earlier message

_OPEN = f"""
SELECT staff.*, {PROFILE_SQL} AS profile, coalesce($5, nextval('turn_id')) AS turn_id,
       conversation.first_turn, conversation.scopes, conversation.state, conversation.placeholders,
       array_remove(ARRAY[{{awaited_by}}]::text[], NULL) AS awaited_by,
       (SELECT tokens FROM token_use WHERE staff_id = staff.id AND day = $4) AS tokens_today,
       (SELECT jsonb_agg(jsonb_build_array(id, masked_text, masked_reply) ORDER BY id) FROM (
            SELECT id, masked_text, masked_reply FROM turn
            WHERE staff_id = staff.id AND chat = $2 AND id >= conversation.first_turn AND masked_text IS NOT NULL
            ORDER BY id DESC LIMIT {HISTORY_TURNS}) recent) AS history
FROM (SELECT) always_one_row
LEFT JOIN staff ON lower(staff.id) = lower($1)
LEFT JOIN conversation ON staff_id = staff.id AND chat = $2 AND last_at > $3
"""

_SPEND = """INSERT INTO token_use SELECT {} ON CONFLICT (staff_id, day)
            DO UPDATE SET tokens = token_use.tokens + excluded.tokens"""

_COMMIT = f"""
WITH queued AS ({outbox.INSERT}),
spent AS ({_SPEND.format("$3, $12, $13::bigint WHERE $13 > 0")}),
continued AS (
    INSERT INTO conversation (staff_id, chat, first_turn, last_turn, last_at, scopes, state, placeholders)
    SELECT id, $4, $14::bigint, $2, $5, $10, $15, $16 FROM staff WHERE id = $3 AND $14 IS NOT NULL
    ON CONFLICT (staff_id, chat) DO UPDATE SET first_turn = $14, last_turn = $2, last_at = $5, scopes = $10,
                                               state = $15, placeholders = $16)
INSERT INTO turn VALUES ($2::bigint, $3::text, $4::text, $5::timestamptz, $6, $7, $8, $9, $10::jsonb, $11)
"""


@lru_cache(maxsize=1)
def _open_sql(*skills: Skill) -> str:
    tests = [f"CASE WHEN {skill.awaits_when} THEN '{skill.name}' END" for skill in skills if skill.awaits_when]
    return _OPEN.format(awaited_by=", ".join(tests))


async def open_turn(
    engine: "Engine", staff_id: str, chat: str, text: str = "", turn_id: int | None = None
) -> Turn | None:
    """None for someone who is not on the staff list."""
    now = engine.clock.now()
    row = await engine.batched.fetchrow(
        _open_sql(*engine.skills), staff_id, chat, now - CONVERSATION_GAP, now.date(), turn_id
    )
    if row is None or row["id"] is None:
        return None
    caller, scopes = Caller.from_row(dict(row)), scopes_from(row["scopes"] or ())
    # A conversation that read what its owner may no longer see is over.
    continues = row["first_turn"] is not None and caller.may_see_all(scopes)
    masker = Masker(engine.spared, row["placeholders"] if continues else None)
    turn = Turn(engine, row["turn_id"], caller, chat, text, now, Profile.from_row(row["profile"]), masker)
    turn.tokens_left = engine.limits.tokens_per_day - (row["tokens_today"] or 0)
    turn.awaited_by = row["awaited_by"]
    turn.first_turn = row["first_turn"] if continues else turn.id
    if continues:
        turn.scopes, turn.state = scopes, row["state"]
        turn.history = [Exchange(*exchange) for exchange in row["history"] or ()]
    return turn


async def commit(turn: Turn, reply: str, messages: Sequence[Outgoing] = ()) -> bool:
    """Stores the turn with its messages and effects, all or none. False if another process got there first."""
    remembered = turn.origin is not None and not turn.secret and not (turn.personal and turn.in_group)
    masked = [turn.masker.mask(text)[:HISTORY_CHARS] if remembered else None for text in (turn.text, reply)]
    arguments = (
        [message.as_row() for message in (*turn.outgoing, *messages)],
        *(turn.id, turn.caller.id, turn.chat, turn.now, turn.text, "" if turn.secret else reply, *masked),
        *(storable(turn.scopes), turn.trace, turn.now.date(), turn.tokens),
        *(turn.first_turn if turn.origin else None, turn.state, turn.masker.placeholders),
    )
    try:
        if turn.effects:
            async with transaction(turn.engine.db) as connection:
                await connection.execute(_COMMIT, *arguments)
                for effect in turn.effects:
                    await effect(connection)
        else:
            await turn.engine.batched.fetchrow(_COMMIT, *arguments)
    except asyncpg.UniqueViolationError as error:
        if getattr(error, "constraint_name", "") != "turn_pkey":
            raise
        return False
    turn.engine.wake(jobs=bool(turn.effects))
    return True


async def spend_tokens(db: Executor, turn: Turn) -> None:
    """Counts the tokens of work that is not committed as a turn."""
    await db.execute(_SPEND.format("$1, $2, $3"), turn.caller.id, turn.now.date(), turn.tokens)
