"""Personal reminders, for every role. Each is an immediate job, so it needs no worker and survives a restart."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

import asyncpg
from pydantic import Field

from engine.db.pool import Connection
from engine.errors import Ambiguous, UserError
from engine.people.staff import scopes_from, storable
from engine.queues import jobs
from engine.queues.outbox import Outgoing, queue
from engine.text.dates import spell
from engine.text.moments import parse_moment
from engine.turn import gate
from engine.turn.answer import Answer, Receipt
from engine.turn.commands import Command, Words
from engine.turn.conversation import State
from engine.turn.engine import Engine
from engine.turn.skill import Skill
from engine.turn.tools import Tool, cued
from engine.turn.turn import Turn

JOB = "reminder"
MAX_PENDING = 100
MAX_CHARS = 500
FURTHEST = timedelta(days=731)
LATE = timedelta(minutes=5)

NEEDED = cued("提醒", "叫我", "记一下", "remind")
SET = r"请?(?P<when>.{2,20}?)[, ]*提醒我(?:一下)?[,: ]*(?P<task>[^,。;\n]+)"


class Listed(State):
    """The reminders as they were last listed, so that their numbers hold whatever has been sent since."""

    key = "reminders"
    listed: Sequence[int] = ()


class RemindersSkill(Skill):
    name = "reminders"
    cues = ("提醒",)

    def __init__(self) -> None:
        self.commands = [
            Command(
                "我的提醒|提醒列表|我有[啥哪]些?提醒",
                lambda turn, _: list_reminders(turn),
                "提醒",
                ["我的提醒"],
                only_looks=True,
            ),
            Command(
                r"(?:取消|删除)提醒 *#?(\d{1,3})",
                lambda turn, words: cancel_reminder(turn, int(words[1])),
                "提醒",
                ["取消提醒 1"],
            ),
            Command(SET, _set, "提醒", ["明早8点提醒我开会"]),
        ]
        self.tools = [
            Tool.recording(set_reminder, needed=NEEDED),
            Tool.from_function(list_reminders, needed=NEEDED, in_scheduled_runs=False),
            Tool.recording(cancel_reminder, needed=NEEDED),
        ]
        self.jobs = {JOB: _remind}

    async def after_rewind(self, engine: Engine) -> None:
        await jobs.reopen_early(engine.db, JOB, engine.clock.now())


async def _set(turn: Turn, words: Words) -> Receipt | None:
    try:
        return await set_reminder(turn, words["when"], words["task"])
    except UserError as error:
        if turn.engine.model and not isinstance(error, Ambiguous):
            return None  # the model may make sense of it
        raise


async def set_reminder(
    turn: Turn,
    when: Annotated[str, Field(description="用户的原话，如 明早8点、下周三下午3点、2小时后")],
    text: Annotated[str, Field(min_length=1, max_length=MAX_CHARS)],
) -> Receipt:
    """到时提醒用户本人一次。"""
    at = parse_moment(when, turn.now)
    if not turn.now < at < turn.now + FURTHEST:
        raise UserError(f"没有设提醒：{_time(turn, at)} {'已经过了' if at <= turn.now else '太远了'}。")
    if len(text) > MAX_CHARS or len(await jobs.pending(turn.engine.db, JOB, turn.caller.id)) >= MAX_PENDING:
        raise UserError(f"没有设提醒：每人最多 {MAX_PENDING} 条，每条最多 {MAX_CHARS} 字。")
    message, key = await _message(turn, text), f"{turn.id}:{len(turn.effects)}"
    turn.answer.personal = True

    async def schedule(db: Connection) -> None:
        # At the turn's end, so that a check or a look-up made after this call counts too.
        message.carry(turn.answer.warnings)
        payload = {"text": message.render(), "scopes": storable(turn.conversation.scopes)}
        await jobs.schedule(db, JOB, key, at, payload, staff_id=turn.caller.id, immediate=True)

    turn.effects.append(schedule)
    return Receipt(f"好，{_time(turn, at)} 提醒你：{message.render(beside=turn.answer)}")


async def _message(turn: Turn, text: str) -> Answer:
    """The person's own words are kept whole. They also stand in for a model's wording that is withheld."""
    typed = turn.request.text
    if text in typed:
        return gate.own_words(turn, text)
    screened = await gate.screened(turn, text)
    return screened if screened.model_text else gate.own_words(turn, typed[:MAX_CHARS])


async def list_reminders(turn: Turn) -> Receipt:
    """列出用户还没到时的提醒和它们的序号。"""
    pending = await jobs.pending(turn.engine.db, JOB, turn.caller.id)
    turn.conversation.keep(Listed(listed=[row["id"] for row in pending]))
    lines = [f"{number}. {_shown(turn, row)}" for number, row in enumerate(pending, 1)]
    return Receipt("\n".join([*lines, "回复“取消提醒 序号”可取消。"]) if lines else "你没有待发的提醒。")


async def cancel_reminder(
    turn: Turn, number: Annotated[int, Field(description="list_reminders 给出的序号")]
) -> Receipt:
    """取消一条提醒。"""
    pending = await jobs.pending(turn.engine.db, JOB, turn.caller.id)
    listed = list(turn.conversation.recall(Listed).listed) or [row["id"] for row in pending]
    row = next((row for row in pending if number > 0 and [row["id"]] == listed[number - 1 : number]), None)
    if row is None:
        raise UserError(f"没有第 {number} 条待发的提醒。发“我的提醒”可查看。")
    turn.effects.append(lambda db: jobs.finish(db, row["id"]))
    return Receipt(f"已取消：{_shown(turn, row)}")


def _shown(turn: Turn, row: asyncpg.Record) -> str:
    turn.answer.personal = True
    scopes = scopes_from(row["payload"]["scopes"])
    if not turn.caller.may_see_all(scopes):
        return f"{_time(turn, row['due_at'])} （涉及你已无权查看的数据）"
    turn.conversation.scopes |= scopes
    return f"{_time(turn, row['due_at'])} {row['payload']['text']}"


def _time(turn: Turn, at: datetime) -> str:
    local = at.astimezone(turn.now.tzinfo)
    return f"{spell(local.date())} {local:%H:%M}"


async def _remind(engine: Engine, job: jobs.Job) -> None:
    """Its owner chose the time, so quiet hours do not hold it."""
    late = engine.clock.now() - job.due_at > LATE
    note = f"（原定 {job.due_at.astimezone(engine.clock.zone):%m-%d %H:%M}，发晚了）" if late else ""
    text, scopes = f"⏰ 提醒{note}：{job.payload['text']}", scopes_from(job.payload["scopes"])
    await queue(engine.db, Outgoing(job.staff_id, text, JOB, f"job:{job.id}", scopes, urgent=True))
