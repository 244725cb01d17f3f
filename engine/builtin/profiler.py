"""Learning from a conversation once it has gone idle."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel

from engine.builtin.feedback import WORDY, reason_in
from engine.db.pool import transaction
from engine.llm.model import ModelUnavailable
from engine.people.profile import CONCISE, Field, Item, remember
from engine.queues.jobs import Job
from engine.turn import prompts
from engine.turn.budget import Budget, load_budget, spend
from engine.turn.engine import Engine
from engine.turn.skill import Skills

log = logging.getLogger(__name__)

JOB = "profile"
MAX_TURNS = 30


class Patch(BaseModel):
    """Closed values only, so that no patient fact and no instruction can enter a profile this way."""

    communication_style: Literal["concise", "detailed"] | None = None
    role_tag: Literal["PI", "CRC", "CRA", "doctor"] | None = None
    focus_areas: list[str] = []


async def plan(engine: Engine) -> None:
    now = engine.clock.now()
    await engine.db.execute(
        """INSERT INTO job (kind, key, staff_id, payload, due_at, immediate)
           SELECT $1, last_turn, staff_id, jsonb_build_object('chat', chat), $2, false FROM conversation
           WHERE last_turn > profiled_turn AND last_at < $3 ON CONFLICT DO NOTHING""",
        *(JOB, now, now - timedelta(seconds=engine.limits.idle_seconds)),
    )


async def profile_conversation(engine: Engine, job: Job) -> None:
    chat, last_turn = job.payload["chat"], int(job.key)
    staff_id = job.staff_id or ""
    budget, now = await load_budget(engine, staff_id), engine.clock.now()
    rows = await engine.db.fetch(
        """SELECT masked_text FROM turn JOIN conversation USING (staff_id, chat)
           WHERE staff_id = $1 AND chat = $2 AND id > profiled_turn AND id <= $3 AND masked_text <> ''
             AND NOT trace @> '[{"step": "rating"}]'
           ORDER BY id DESC LIMIT $4""",
        *(staff_id, chat, last_turn, MAX_TURNS),
    )
    learnt = await _infer(engine, budget, [row["masked_text"] for row in reversed(rows)])
    async with transaction(engine.db) as connection:
        await connection.execute("SELECT FROM staff WHERE id = $1 FOR NO KEY UPDATE", staff_id)
        # A later profile, or 都忘了吧, has moved this mark, and then the patch is out of date.
        current = await connection.fetchval(
            """UPDATE conversation SET profiled_turn = $3
               WHERE staff_id = $1 AND chat = $2 AND profiled_turn < $3 RETURNING 1""",
            *(staff_id, chat, last_turn),
        )
        for field, value in learnt if current else ():
            await remember(connection, staff_id, Item(field, value, "inferred", now))
        await spend(connection, staff_id, now.date(), budget.tokens)


async def _infer(engine: Engine, budget: Budget, said: Sequence[str]) -> list[tuple[Field, str]]:
    """Plain signs are read by code, so they are learnt with the model down."""
    topics, text = engine.service(Skills).topics, "\n".join(said)
    patch = Patch()
    if said and engine.model and budget.allowance > 0:
        try:
            patch = await engine.model.structured(Patch, prompts.PROFILE.format(topics="、".join(topics)), text, budget)
        except ModelUnavailable as error:
            log.warning("profiled without the model", extra={"why": str(error)})
    folded = text.casefold()
    focus = [
        topic
        for topic, words in topics.items()
        if topic in patch.focus_areas or any(word.casefold() in folded for word in words)
    ]
    style = CONCISE if reason_in(text) == WORDY else patch.communication_style
    singles = [(Field.STYLE, style), (Field.ROLE_TAG, patch.role_tag)]
    return [(field, value) for field, value in singles if value] + [(Field.FOCUS, topic) for topic in focus]
