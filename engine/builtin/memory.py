"""Hot Memory in chat: stated preferences, and seeing or erasing what is kept."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

import pydantic

from engine.builtin import profiler
from engine.builtin.statements import STATEMENTS, Change, clock_time, standing_rule, stated_changes, style_changes
from engine.people.profile import Field, Item, describe, forget, remember
from engine.people.ratings import feedback_counts
from engine.turn.answer import Part, Receipt
from engine.turn.commands import Command, Words
from engine.turn.engine import Engine
from engine.turn.skill import Skill, Skills
from engine.turn.tools import Tool, cued
from engine.turn.turn import Turn

SHOW = r"你都?记[了住得]+我?的?些?(?:啥|什么)了?|我的(?:偏好|记忆|画像)"
FORGET = r"(?:把我的偏好)?(?:都|全|全部|全都)忘[了掉]吧?|忘[了掉]我吧?|清[空除]我?的?(?:记忆|偏好)"
NOT_WORDS = re.compile(r"\W")
ORIGINS = {"said": "你说的", "rating": "来自你的评价", "inferred": "推测"}


class MemorySkill(Skill):
    name = "memory"

    def __init__(self) -> None:
        self.commands = [
            Command(STATEMENTS, _stated, "偏好", ["以后7点半发"]),
            Command(SHOW, _show, "偏好", ["你记了我啥"], only_looks=True),
            Command(FORGET, _forget, "偏好", ["都忘了吧"]),
            Command(r"记住[:, ](.+)", _keep_rule),
        ]
        self.tools = [Tool.recording(remember_preference, needed=cued("以后", "今后", "每天", "记住", "喜欢", "关注"))]
        self.jobs = {profiler.JOB: profiler.profile_conversation}

    async def plan(self, engine: Engine) -> None:
        await profiler.plan(engine)


async def _stated(turn: Turn, words: Words) -> Part | None:
    changes = stated_changes(words.match[0])
    return _keep(turn, changes) if changes else None


async def _keep_rule(turn: Turn, words: Words) -> Part:
    return _keep(turn, [standing_rule(turn, words[1])])


async def _forget(turn: Turn, _: Words) -> Part:
    turn.effects.append(lambda db: forget(db, turn.caller.id))
    return Receipt("好，你的偏好已全部清除。")


async def remember_preference(
    turn: Turn,
    kind: Literal["notification_time", "style", "focus", "rule"],
    value: Annotated[str, pydantic.Field(description="时间如 7点半；style 为 concise 或 detailed；rule 用用户原话")],
) -> Receipt | str:
    """用户明确说出自己的长期偏好时记下。不记患者信息。"""
    if kind == "notification_time":
        return _keep(turn, [(Field.NOTIFICATION_TIME, clock_time(value))])
    if kind == "rule":
        rule = standing_rule(turn, value)
        if NOT_WORDS.sub("", value) not in NOT_WORDS.sub("", turn.request.text):
            return "没有记：rule 必须照抄用户这条消息里的原话"
        return _keep(turn, [rule])
    allowed = ("concise", "detailed") if kind == "style" else tuple(turn.engine.service(Skills).topics)
    if value not in allowed:
        return f"参数有误：value 只能是 {'、'.join(allowed)}"
    return _keep(turn, style_changes(value) if kind == "style" else [(Field.FOCUS, value)])


def _keep(turn: Turn, changes: Sequence[Change]) -> Receipt:
    items = [Item(field, value, "said", turn.now) for field, value in changes]
    turn.answer.personal = True
    turn.conversation.profile = turn.conversation.profile.including(*items)
    for item in items:
        turn.effects.append(lambda db, item=item: remember(db, turn.caller.id, item))  # type: ignore[misc]
    mutes = any(item.field in (Field.REST_DAYS, Field.QUIET_HOURS) for item in items)
    return Receipt(f"记下了：{'；'.join(map(describe, items))}。{'安全提醒任何时候都会发。' if mutes else ''}")


async def _show(turn: Turn, _: Words) -> Part:
    turn.answer.personal = True
    up, down = await feedback_counts(turn.engine.db, turn.caller.id)
    zone = turn.engine.clock.zone
    lines = [
        f"· {describe(i)}（{ORIGINS[i.origin]}，{i.at.astimezone(zone):%Y-%m-%d}）"
        for i in turn.conversation.profile.items
    ]
    if up or down:
        lines.append(f"· 评价：👍 {up} 次，👎 {down} 次" + ("（评为“不准确”的留给复核，不会清除）" if down else ""))
    return Receipt(
        "\n".join(["我记得：", *lines, "回复“都忘了吧”可全部清除。"]) if lines else "还没有记下你的任何偏好。"
    )
