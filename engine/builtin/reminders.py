"""Personal reminders, for every role. Each is an immediate job, so it needs no worker and survives a restart."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Annotated, Any

import asyncpg
from pydantic import Field

from engine.db.pool import Connection
from engine.errors import Ambiguous, Unclear, UserError
from engine.people.staff import scopes_from, storable
from engine.queues import jobs
from engine.queues.outbox import Outgoing, queue
from engine.text.dates import spell
from engine.text.moments import parse_moment
from engine.text.numerals import NUMERALS
from engine.text.repeats import Repeat, parse_repeat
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
WHEN_CHARS = 30
SET = rf"请?(?P<when>.{{2,{WHEN_CHARS}}}?)[, ]*提醒我(?:一下)?[,: ]*(?P<task>[^,。;\n]+)"
SET_TIME_AFTER = r"(?:请|记得|麻烦|以后)*提醒我(?:一下)?[,: ]*在?(?P<rest>[^,。;\n]+(?:,[^,。;\n]+)?)"
# A number after 点 that is not minutes: 8点3床抽血, 8点12床抽血, 3点一起查房.
_NOT_MINUTES = re.compile(rf"(?<=点)(?:[\d{NUMERALS}]+[床号楼个位组]|(?!十)[\d{NUMERALS}](?![\d{NUMERALS}分刻]))")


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
            Command(SET_TIME_AFTER, _set_time_after),
            Command(SET, _set, "提醒", ["明早8点提醒我开会", "每周五下午4点提醒我填表"]),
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


async def _set_time_after(turn: Turn, words: Words) -> Receipt | None:
    when, task = await asyncio.to_thread(_split, words["rest"], turn.now)
    is_one_task = task and not re.search("[,，]", task)
    return await set_reminder(turn, when, task) if is_one_task else None


def _split(text: str, now: datetime) -> tuple[str, str]:
    """The longest opening that is a time, less words that add nothing to it (3点整理病历), and the rest."""
    stop = found.start() if (found := _NOT_MINUTES.search(text)) else WHEN_CHARS
    read, end = None, 0
    for length in range(2, min(stop, len(text), WHEN_CHARS) + 1):
        with suppress(Unclear):
            try:
                reading: object = _times(text[:length], now)
            except Ambiguous:
                reading = length  # it will be asked about
            read, end = reading, end if reading == read else length
    return text[:end], re.sub(r"^(?:[钟分]|左右|的时候|[,，:： ])+", "", text[end:]) if end else ""


def _times(when: str, now: datetime) -> tuple[datetime, Repeat | None]:
    """The first time, and how it repeats."""
    repeat = parse_repeat(when, now)
    return repeat.next_after(now) if repeat else parse_moment(when, now), repeat


async def set_reminder(
    turn: Turn,
    when: Annotated[str, Field(description="用户的原话，如 明早8点、2小时后、每周五下午4点")],
    text: Annotated[str, Field(min_length=1, max_length=MAX_CHARS)],
) -> Receipt:
    """到时提醒用户本人，一次或定期重复。"""
    at, repeat = await asyncio.to_thread(_times, when, turn.now)
    if not turn.now < at < turn.now + FURTHEST:
        raise UserError(f"没有设提醒：{_time(turn, at)} {'已经过了' if at <= turn.now else '太远了'}。")
    if len(text) > MAX_CHARS or len(await jobs.pending(turn.engine.db, JOB, turn.caller.id)) >= MAX_PENDING:
        raise UserError(f"没有设提醒：每人最多 {MAX_PENDING} 条，每条最多 {MAX_CHARS} 字。")
    message, key = await _message(turn, text), f"{turn.id}:{len(turn.effects)}"
    turn.answer.personal = True
    repeating: dict[str, Any] = {"repeat": asdict(repeat)} if repeat else {}

    async def schedule(db: Connection) -> None:
        # At the turn's end, so that a check or a look-up made after this call counts too.
        message.carry(turn.answer.warnings)
        payload = {"text": message.render(), "scopes": storable(turn.conversation.scopes)}
        await jobs.schedule(db, JOB, key, at, payload | repeating, staff_id=turn.caller.id, immediate=True)

    turn.effects.append(schedule)
    return Receipt(f"好，{_time(turn, at, repeat)} 提醒你：{message.render(beside=turn.answer)}")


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
    scopes, time = scopes_from(row["payload"]["scopes"]), _time(turn, row["due_at"], _repeat_in(row["payload"]))
    if not turn.caller.may_see_all(scopes):
        return f"{time} （涉及你已无权查看的数据）"
    turn.conversation.scopes |= scopes
    return f"{time} {row['payload']['text']}"


def _repeat_in(payload: Mapping[str, Any]) -> Repeat | None:
    return Repeat(**payload["repeat"]) if "repeat" in payload else None


def _time(turn: Turn, at: datetime, repeat: Repeat | None = None) -> str:
    local = at.astimezone(turn.now.tzinfo)
    day, time = spell(local.date()), f"{local:%H:%M}"
    return f"{repeat} {time}（下次 {day}）" if repeat else f"{day} {time}"


async def _remind(engine: Engine, job: jobs.Job) -> None:
    """Its owner chose the time, so quiet hours do not hold it. One that repeats stays the same job."""
    late = engine.clock.now() - job.due_at > LATE
    note = f"（原定 {job.due_at.astimezone(engine.clock.zone):%m-%d %H:%M}，发晚了）" if late else ""
    text, scopes = f"⏰ 提醒{note}：{job.payload['text']}", scopes_from(job.payload["scopes"])
    repeat, key = _repeat_in(job.payload), f"job:{job.id}"
    key += f":{job.due_at.astimezone(engine.clock.zone):%F}" if repeat else ""
    await queue(engine.db, Outgoing(job.staff_id, text, JOB, key, scopes, urgent=True))
    if repeat:
        engine.wake()
        following = await asyncio.to_thread(repeat.next_after, engine.clock.now())
        raise jobs.Later(following.timestamp() - engine.clock.now().timestamp())
