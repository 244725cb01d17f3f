"""Personal reminders, for every role. Each is an immediate job, so it needs no worker and survives a restart."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

import asyncpg
from pydantic import Field

from engine.errors import UserError
from engine.people.staff import Caller, scopes_from, storable
from engine.queues import jobs
from engine.queues.outbox import Outgoing, queue
from engine.text.dates import spell
from engine.text.moments import parse_moment
from engine.turn import gate
from engine.turn.core import Engine
from engine.turn.skill import Reading, Skill
from engine.turn.tools import Receipt, Tool
from engine.turn.turn import Turn

JOB = "reminder"
LISTED = "reminders"
MAX_PENDING = 100
MAX_CHARS = 500
FURTHEST = timedelta(days=731)
LATE = timedelta(minutes=5)

LIST = re.compile(r"我的提醒|提醒列表|我有[啥哪]些?提醒")
CANCEL = re.compile(r"(?:取消|删除)提醒\s*#?(\d{1,3})")
SET = re.compile(r"请?(.{2,20}?)[，, ]*提醒我(?:一下)?[，,：: ]*([^，,。；;\n]+)")


class RemindersSkill(Skill):
    name = "reminders"

    def __init__(self) -> None:
        self.tools = [
            Tool(set_reminder, acts=True, in_scheduled_runs=False, activity="正在记录…"),
            Tool(list_reminders, in_scheduled_runs=False),
            Tool(cancel_reminder, acts=True, in_scheduled_runs=False, activity="正在记录…"),
        ]
        self.jobs = {JOB: _remind}

    def help(self, caller: Caller) -> Sequence[str]:
        return ["提醒：明早8点提醒我开会 / 我的提醒 / 取消提醒 1"]

    async def read(self, turn: Turn) -> Reading | None:
        if "提醒" not in turn.text:
            return None
        text = turn.text.strip().rstrip("？?。！!")
        try:
            if LIST.fullmatch(text):
                return Reading((await list_reminders(turn)).text, complete=True)
            if cancel := CANCEL.fullmatch(text):
                return Reading((await cancel_reminder(turn, int(cancel[1]))).text, complete=True)
        except UserError as error:
            return Reading(str(error), complete=True)
        if not (asked := SET.fullmatch(text)):
            return None
        try:
            return Reading((await set_reminder(turn, *asked.groups())).text, complete=True)
        except UserError as error:
            return None if turn.engine.model else Reading(str(error))


async def set_reminder(
    turn: Turn,
    when: Annotated[str, Field(description="用户的原话，如 明早8点、下周三下午3点、2小时后")],
    text: Annotated[str, Field(min_length=1, max_length=MAX_CHARS)],
) -> Receipt:
    """到时提醒用户本人一次。"""
    at = parse_moment(when, turn.now)
    if not turn.now < at < turn.now + FURTHEST:
        raise UserError(f"没有设提醒：{_time(turn, at)} {'已经过了' if at <= turn.now else '太远了'}。")
    if len(text) > MAX_CHARS or len(await _pending(turn)) >= MAX_PENDING:
        raise UserError(f"没有设提醒：每人最多 {MAX_PENDING} 条，每条最多 {MAX_CHARS} 字。")
    shown, key = gate.screened(turn, text), f"{turn.id}:{len(turn.effects)}"
    turn.personal = True
    # The scopes are those at the turn's end, so that a look-up made after this call counts too.
    turn.effects.append(
        lambda db: jobs.schedule(
            db, JOB, key, at, {"text": shown, "scopes": storable(turn.scopes)}, staff_id=turn.caller.id, immediate=True
        )
    )
    return Receipt(f"好，{_time(turn, at)} 提醒你：{shown}")


async def list_reminders(turn: Turn) -> Receipt:
    """列出用户还没到时的提醒和它们的序号。"""
    pending = await _pending(turn)
    turn.state[LISTED] = [row["id"] for row in pending]
    lines = [f"{number}. {_shown(turn, row)}" for number, row in enumerate(pending, 1)]
    return Receipt("\n".join([*lines, "回复“取消提醒 序号”可取消。"]) if lines else "你没有待发的提醒。")


async def cancel_reminder(
    turn: Turn, number: Annotated[int, Field(description="list_reminders 给出的序号")]
) -> Receipt:
    """取消一条提醒。"""
    pending = await _pending(turn)
    # The numbers are those of the list last shown, whatever has been sent or cancelled since.
    listed = turn.state.get(LISTED) or [row["id"] for row in pending]
    row = next((row for row in pending if number > 0 and [row["id"]] == listed[number - 1 : number]), None)
    if row is None:
        raise UserError(f"没有第 {number} 条待发的提醒。发“我的提醒”可查看。")
    turn.effects.append(lambda db: db.execute("UPDATE job SET done_at = now() WHERE id = $1", row["id"]))
    return Receipt(f"已取消：{_shown(turn, row)}")


async def _pending(turn: Turn) -> list[asyncpg.Record]:
    return await turn.engine.db.fetch(
        "SELECT id, due_at, payload FROM job WHERE kind = $1 AND staff_id = $2 AND done_at IS NULL ORDER BY due_at, id",
        *(JOB, turn.caller.id),
    )


def _shown(turn: Turn, row: asyncpg.Record) -> str:
    turn.personal = True
    scopes = scopes_from(row["payload"]["scopes"])
    if not turn.caller.may_see_all(scopes):
        return f"{_time(turn, row['due_at'])} （涉及你已无权查看的数据）"
    turn.scopes |= scopes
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
