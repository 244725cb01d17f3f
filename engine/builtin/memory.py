"""Hot Memory in chat: ratings, stated preferences, and seeing or erasing what is kept."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

import pydantic

from engine.builtin import profiler
from engine.builtin.feedback import read_feedback
from engine.builtin.statements import Change, clock_time, standing_rule, stated_changes, style_changes
from engine.errors import UserError
from engine.people.profile import Field, Item, describe, feedback_counts, forget, remember
from engine.people.staff import Caller
from engine.turn import brevity, gate
from engine.turn.core import Engine
from engine.turn.skill import Reading, Skill
from engine.turn.think import abilities
from engine.turn.tools import Receipt, Tool
from engine.turn.turn import Turn

HELP = re.compile(r"/?(?:帮助|菜单|help|你能做什么|你会什么|怎么用)", re.IGNORECASE)
SHOW = re.compile(r"你都?记[了住得]+我?的?些?(?:啥|什么)了?|我的(?:偏好|记忆|画像)")
FORGET = re.compile(r"(?:把我的偏好)?(?:都|全|全部|全都)忘[了掉]吧?|忘[了掉]我吧?|清[空除]我?的?(?:记忆|偏好)")
RULE = re.compile(r"记住[：:，, ]\s*(.+)", re.DOTALL)
NOT_WORDS = re.compile(r"\W")
ORIGINS = {"said": "你说的", "rating": "来自你的评价", "inferred": "推测"}


class MemorySkill(Skill):
    name = "memory"

    def __init__(self) -> None:
        self.tools = [Tool(remember_preference, acts=True, in_scheduled_runs=False, activity="正在记录…")]
        self.jobs = {profiler.JOB: profiler.profile_conversation}

    async def plan(self, engine: Engine) -> None:
        await profiler.plan(engine)

    def help(self, caller: Caller) -> Sequence[str]:
        return ["偏好：以后7点半发 / 你记了我啥 / 都忘了吧", "评价：对回答发 👍 或 👎"]

    async def read(self, turn: Turn) -> Reading | None:
        if reading := await read_feedback(turn):
            return reading
        text = turn.text.strip().rstrip("？?。！!")
        try:
            answer = await self._command(turn, text)
        except UserError as error:
            # What was refused may be a clinical fact, which the other skills must still read.
            return Reading(str(error), observation=str(error))
        return Reading(answer, complete=True) if answer else None

    async def _command(self, turn: Turn, text: str) -> str:
        if HELP.fullmatch(text):
            return f"我是杏林。可以这样问：\n{abilities(turn)}"
        if text == brevity.MORE and (kept := turn.state.pop("full_text", None)):
            return gate.screened(turn, kept["prose"]) if turn.history and turn.history[-1].id == kept["turn"] else ""
        if SHOW.fullmatch(text):
            return await _what_is_kept(turn)
        if FORGET.fullmatch(text):
            turn.effects.append(lambda db: forget(db, turn.caller.id))
            return "好，你的偏好已全部清除。"
        if rule := RULE.fullmatch(text):
            return _keep(turn, [standing_rule(turn, rule[1])])
        changes = stated_changes(text)
        return _keep(turn, changes) if changes else ""


async def remember_preference(
    turn: Turn,
    kind: Literal["notification_time", "style", "focus", "rule"],
    value: Annotated[str, pydantic.Field(description="时间如 7点半；style 为 concise 或 detailed；rule 用用户原话")],
) -> Receipt | str:
    """用户明确说出自己的长期偏好时记下。不记患者信息。"""
    if kind == "notification_time":
        return Receipt(_keep(turn, [(Field.NOTIFICATION_TIME, clock_time(value))]))
    if kind == "rule":
        rule = standing_rule(turn, value)
        if NOT_WORDS.sub("", value) not in NOT_WORDS.sub("", turn.text):
            return "没有记：rule 必须照抄用户这条消息里的原话"
        return Receipt(_keep(turn, [rule]))
    allowed = ("concise", "detailed") if kind == "style" else tuple(turn.engine.topics)
    if value not in allowed:
        return f"参数有误：value 只能是 {'、'.join(allowed)}"
    return Receipt(_keep(turn, style_changes(value) if kind == "style" else [(Field.FOCUS, value)]))


def _keep(turn: Turn, changes: Sequence[Change]) -> str:
    items = [Item(field, value, "said", turn.now) for field, value in changes]
    turn.personal = True
    turn.profile = turn.profile.including(*items)
    for item in items:
        turn.effects.append(lambda db, item=item: remember(db, turn.caller.id, item))  # type: ignore[misc]
    mutes = any(item.field in (Field.REST_DAYS, Field.QUIET_HOURS) for item in items)
    return f"记下了：{'；'.join(map(describe, items))}。{'安全提醒任何时候都会发。' if mutes else ''}"


async def _what_is_kept(turn: Turn) -> str:
    turn.personal = True
    up, down = await feedback_counts(turn.engine.db, turn.caller.id)
    zone = turn.engine.clock.zone
    lines = [f"· {describe(i)}（{ORIGINS[i.origin]}，{i.at.astimezone(zone):%Y-%m-%d}）" for i in turn.profile.items]
    if up or down:
        lines.append(f"· 评价：👍 {up} 次，👎 {down} 次")
    return "\n".join(["我记得：", *lines, "回复“都忘了吧”可全部清除。"]) if lines else "还没有记下你的任何偏好。"
