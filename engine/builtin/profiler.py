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
from engine.people.staff import lock_staff
from engine.queues.jobs import Job, schedule_each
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
    sql = "SELECT last_turn, staff_id, chat FROM conversation WHERE last_turn > profiled_turn AND last_at < $1"
    idle = await engine.db.fetch(sql, now - timedelta(seconds=engine.limits.idle_seconds))
    runs = [(str(last_turn), staff_id, {"chat": chat}) for last_turn, staff_id, chat in idle]
    await schedule_each(engine.db, JOB, runs, now, immediate=False)


async def profile_conversation(engine: Engine, job: Job) -> None:
    chat, last_turn = job.payload["chat"], int(job.key)
    staff_id = job.staff_id or ""
    budget, now = await load_budget(engine, staff_id), engine.clock.now()
    sql = """SELECT masked_text FROM turn JOIN conversation USING (staff_id, chat)
             WHERE staff_id = $1 AND chat = $2 AND id > profiled_turn AND id <= $3 AND masked_text <> ''
               AND NOT trace @> '[{"step": "rating"}]'
             ORDER BY id DESC LIMIT $4"""
    rows = await engine.db.fetch(sql, staff_id, chat, last_turn, MAX_TURNS)
    learnt = await _infer(engine, budget, [row["masked_text"] for row in reversed(rows)])
    async with transaction(engine.db) as connection:
        await lock_staff(connection, staff_id)
        # A later profile, or 都忘了吧, has moved this mark, and then the patch is out of date.
        sql = """UPDATE conversation SET profiled_turn = $3
                 WHERE staff_id = $1 AND chat = $2 AND profiled_turn < $3 RETURNING 1"""
        current = await connection.fetchval(sql, staff_id, chat, last_turn)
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
