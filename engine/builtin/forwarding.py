"""Passing a message on to a colleague."""

import asyncio
import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from engine.db import audit
from engine.db.pool import suppress_outage
from engine.errors import UserError
from engine.people.colleagues import find_colleague
from engine.people.staff import all_staff
from engine.turn import gate
from engine.turn.answer import Receipt
from engine.turn.engine import Engine
from engine.turn.skill import Skill
from engine.turn.tools import Tool, cued
from engine.turn.turn import Forward, Turn

NAMES_FRESH_SECONDS = 30
MAX_RECIPIENTS_PER_TURN = 10


class ForwardingSkill(Skill):
    name = "forwarding"
    cues = ("通知", "转告", "转发", "发给", "告诉(?!我)")

    def __init__(self) -> None:
        self.tools = [
            Tool.from_function(
                send_wechat_msg,
                acts=True,
                activity="正在发送…",
                needed=cued("通知", "转", "发", "告", "说一", "send", "tell"),
            )
        ]
        self._names: re.Pattern[str] | None = None

    async def start(self, engine: Engine) -> None:
        """Reads the staff's names, which are left unmasked so that the model can address them."""
        names = {person.name for person in await all_staff(engine.db)}
        self._names = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True)))) if names else None

    async def keep_warm(self, engine: Engine) -> None:
        while True:
            await asyncio.sleep(NAMES_FRESH_SECONDS)
            with suppress_outage():
                await self.start(engine)

    def unmasked_spans(self, text: str) -> Iterable[tuple[int, int]]:
        return [name.span() for name in self._names.finditer(text)] if self._names else ()


async def send_wechat_msg(
    turn: Turn,
    to: Annotated[str, Field(description="同事的姓名或称呼，如 张医生；用户本人写 我")],
    content: Annotated[str, Field(min_length=1, max_length=2000)],
) -> Receipt:
    """给一位同事发微信消息。内容要用到查询结果时，先查再发。"""
    recipient = await find_colleague(turn.engine.db, turn.caller, to)
    if not recipient.may_see_all(turn.conversation.scopes):
        raise UserError(f"没有发送：这段对话涉及的受试者数据或研究文件，{recipient.name}无权查看。")
    if len(turn.forwards) >= MAX_RECIPIENTS_PER_TURN:
        raise UserError(f"没有发送：一次最多发 {MAX_RECIPIENTS_PER_TURN} 条。")
    message = await gate.screened(turn, content)
    turn.forwards.append(Forward(recipient, message, frozenset(turn.conversation.scopes)))
    turn.effects.append(
        lambda db: audit.record(db, turn.caller.id, "forward", detail=f"turn {turn.id} to {recipient.id}")
    )
    return Receipt(f"已发给{recipient.name}：\n{message.render(beside=turn.answer)}", empty=True)
