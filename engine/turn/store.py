"""Opening a turn from the database and committing it, each in one round trip. Owns `turn` and `conversation`."""

from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

import asyncpg

from engine.db.pool import Executor, transaction
from engine.masking.masker import Masker
from engine.people.profile import PROFILE_SQL, Profile
from engine.people.ratings import INACCURATE
from engine.people.staff import Caller, scopes_from, storable
from engine.queues import outbox
from engine.queues.outbox import Outgoing
from engine.turn import budget, questions
from engine.turn.answer import Verdict
from engine.turn.budget import Budget
from engine.turn.conversation import CONVERSATION_GAP, HISTORY_CHARS, Conversation, Exchange
from engine.turn.engine import Engine
from engine.turn.questions import ANY_PRIVATE_CHAT, Question
from engine.turn.router import with_choice
from engine.turn.turn import Request, Turn

HISTORY_TURNS = 6

_OPEN = f"""
SELECT staff.*, {PROFILE_SQL} AS profile, coalesce($5, nextval('turn_id')) AS turn_id,
       conversation.first_turn, conversation.scopes, conversation.state, conversation.placeholders,
       conversation.last_at > $3 AS recent, ({questions.OPEN_SQL}) AS questions,
       ({budget.USED_SQL.format(staff_id="staff.id", day="$4")}) AS tokens_today,
       (SELECT jsonb_agg(jsonb_build_array(id, masked_text, reply, masked) ORDER BY id) FROM (
            SELECT id, masked_text, coalesce(masked_reply, reply) AS reply, masked_reply IS NOT NULL AS masked FROM turn
            WHERE staff_id = staff.id AND chat = $2 AND id >= conversation.first_turn AND masked_text IS NOT NULL
            ORDER BY id DESC LIMIT {HISTORY_TURNS}) recent) AS history
FROM (SELECT) always_one_row
LEFT JOIN staff ON lower(staff.id) = lower($1)
LEFT JOIN conversation ON staff_id = staff.id AND chat = $2
"""

# $2 is the turn as a row, and $3 its conversation. A trigger on `turn` closes the message in the inbox.
_TURN = "id, staff_id, chat, at, text, reply, masked_text, masked_reply, scopes, trace"
_COMMIT = f"""
WITH new AS (SELECT * FROM jsonb_populate_record(NULL::turn, $2)),
queued AS ({outbox.INSERT}),
spent AS ({budget.SPEND_SQL.format(staff_id="(SELECT staff_id FROM new)", day="$4", tokens="$5")}),
continued AS (
    INSERT INTO conversation (staff_id, chat, first_turn, last_turn, last_at, scopes, state, placeholders)
    SELECT staff.id, new.chat, kept.first_turn, new.id, new.at, new.scopes, kept.state, kept.placeholders
    FROM new JOIN staff ON staff.id = new.staff_id, jsonb_populate_record(NULL::conversation, $3) kept
    WHERE kept.first_turn IS NOT NULL
    ON CONFLICT (staff_id, chat) DO UPDATE SET (first_turn, last_turn, last_at, scopes, state, placeholders) = (
        excluded.first_turn, excluded.last_turn, excluded.last_at, excluded.scopes, excluded.state,
        excluded.placeholders))
INSERT INTO turn ({_TURN}) SELECT {_TURN} FROM new
"""


async def open_turn(engine: Engine, staff_id: str, request: Request, turn_id: int | None = None) -> Turn | None:
    """Loads the person and their conversation. None for someone who is not on the staff list."""
    now = engine.clock.now()
    row = await engine.batched.fetchrow(_OPEN, staff_id, request.chat, now - CONVERSATION_GAP, now.date(), turn_id, now)
    if row is None or row["id"] is None:
        return None
    caller = Caller.from_row(dict(row))
    allowance = engine.limits.tokens_per_day - (row["tokens_today"] or 0)
    conversation = _conversation(engine, caller, request, row)
    return with_choice(Turn(engine, row["turn_id"], caller, now, request, conversation, Budget(allowance)))


def _conversation(engine: Engine, caller: Caller, request: Request, row: asyncpg.Record) -> Conversation:
    profile, scopes = Profile.from_row(row["profile"]), scopes_from(row["scopes"] or ())
    asked = [Question(*question) for question in row["questions"] or ()]
    asked = [question for question in asked if question.chat != ANY_PRIVATE_CHAT or not request.in_group]
    # A conversation that read what its owner may no longer see is over.
    if not (row["recent"] and caller.may_see_all(scopes)):
        lasting = [question for question in asked if question.chat == ANY_PRIVATE_CHAT]
        return Conversation(row["turn_id"], profile, Masker(engine.unmasked_spans), questions=lasting)
    masker = Masker(engine.unmasked_spans, row["placeholders"])
    history = [Exchange(*exchange) for exchange in row["history"] or ()]
    return Conversation(row["first_turn"], profile, masker, history, asked, scopes, row["state"])


async def commit(turn: Turn, reply: str, messages: Sequence[Outgoing]) -> bool:
    """Stores the turn with its messages and effects, all or none. False if another process got there first."""
    row, conversation = await turn.compute(_turn_row, turn, reply), turn.conversation
    kept = {
        "first_turn": conversation.first_turn if turn.request.origin else None,
        "state": conversation.stored,
        "placeholders": conversation.masker.placeholders,
    }
    arguments = ([message.as_row() for message in messages], row, kept, turn.now.date(), turn.budget.tokens)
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


def _turn_row(turn: Turn, reply: str) -> dict[str, object]:
    request, answer, mask = turn.request, turn.answer, turn.conversation.masker.mask
    in_history = request.origin and not answer.secret and not (answer.personal and request.in_group)
    # Masking a long verdict costs as much as reaching it. It can wait for a model to need it: the people in it are
    # those of the person's messages, which are masked now. Any other reply may hold a name that the masker must learn.
    can_wait = not turn.conversation.scopes and all(isinstance(part, Verdict) for part in answer.parts)
    return {
        "id": turn.id,
        "staff_id": turn.caller.id,
        "chat": request.chat,
        "at": turn.now,
        "text": request.text,
        "reply": "" if answer.secret else reply,
        "masked_text": mask(request.text)[:HISTORY_CHARS] if in_history else None,
        "masked_reply": mask(reply)[:HISTORY_CHARS] if in_history and not can_wait else None,
        "scopes": storable(turn.conversation.scopes),
        "trace": turn.trace,
    }


async def typed_texts(db: Executor, turn_ids: Sequence[int]) -> list[str]:
    """Earlier messages, whole and unmasked."""
    return [row["text"] for row in await db.fetch("SELECT text FROM turn WHERE id = ANY($1) ORDER BY id", turn_ids)]


async def last_answer(db: Executor, staff_id: str, chat: str) -> int:
    """The latest turn of the chat that is not itself a rating, or 0."""
    latest = await db.fetchval(
        """SELECT id FROM turn WHERE staff_id = $1 AND chat = $2 AND NOT trace @> '[{"step": "rating"}]'
           ORDER BY id DESC LIMIT 1""",
        staff_id,
        chat,
    )
    return latest or 0


async def turns_before(db: Executor, turn_id: int) -> list[asyncpg.Record]:
    """What came before in that turn's conversation, as the model saw it. Oldest first."""
    sql = f"""SELECT earlier.masked_text, earlier.masked_reply, earlier.scopes,
                     lag(earlier.at, 1, this.at) OVER (ORDER BY earlier.id DESC) - earlier.at AS pause
              FROM turn this JOIN turn earlier USING (staff_id, chat) WHERE this.id = $1 AND earlier.id < $1
              ORDER BY earlier.id DESC LIMIT {HISTORY_TURNS}"""
    together = takewhile(lambda row: row["pause"] < CONVERSATION_GAP, await db.fetch(sql, turn_id))
    return [row for row in together if row["masked_text"]][::-1]


async def asker_of(db: Executor, turn_id: int) -> str | None:
    staff_id: str | None = await db.fetchval("SELECT staff_id FROM turn WHERE id = $1", turn_id)
    return staff_id


async def expire(db: Executor, before: datetime) -> None:
    """Deletes older turns and conversations, but no turn that waits for a review or to be sent."""
    sql = """DELETE FROM turn WHERE at < $1
             AND NOT EXISTS (SELECT FROM rating WHERE turn_id = turn.id AND reason = $2 AND reviewed_by IS NULL)
             AND NOT EXISTS (SELECT FROM outbox WHERE turn_id = turn.id AND state = 'pending')"""
    await db.execute(sql, before, INACCURATE)
    await db.execute("DELETE FROM conversation WHERE last_at < $1", before)
