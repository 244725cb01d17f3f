"""Colleagues: finding one by what people call them, and passing a message on."""

import re
import time
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from engine.db import audit
from engine.errors import UserError
from engine.people.staff import Caller, Role, all_staff
from engine.queues.outbox import FORWARD, Outgoing
from engine.turn import gate
from engine.turn.core import Engine
from engine.turn.skill import Skill
from engine.turn.tools import Receipt, Tool
from engine.turn.turn import Turn

MYSELF = ("我", "自己", "我自己", "本人", "用户", "me", "self")
TITLED = re.compile(
    r"(?:[小老](?P<familiar>\S{1,2})|(?P<surname>\S{1,4}?)(?P<title>医生|医师|大夫|主任|教授|老师|护士|药师|姐|哥))"
)
PHYSICIAN_TITLES = ("医生", "医师", "大夫", "主任", "教授")
NAMES_FRESH_SECONDS = 30
MAX_RECIPIENTS_PER_TURN = 10


class ColleaguesSkill(Skill):
    name = "colleagues"

    def __init__(self) -> None:
        self.tools = [Tool(send_wechat_msg, acts=True, activity="正在发送…")]
        self._names: re.Pattern[str] | None = None
        self._names_read_at = 0.0

    async def start(self, engine: Engine) -> None:
        self._names_read_at = time.monotonic()
        names = {row["name"] for row in await engine.db.fetch("SELECT name FROM staff")}
        self._names = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True)))) if names else None

    async def read(self, turn: Turn) -> None:
        if time.monotonic() - self._names_read_at > NAMES_FRESH_SECONDS:
            await self.start(turn.engine)

    def spared(self, text: str) -> Iterable[tuple[int, int]]:
        return [name.span() for name in self._names.finditer(text)] if self._names else ()


async def find_colleague(turn: Turn, called: str) -> Caller:
    """Raises a UserError that asks, unless exactly one person fits."""
    called = called.strip().lstrip("@")
    if called.casefold() in MYSELF:
        return turn.caller
    matches = _matches(turn.caller, called, await all_staff(turn.engine.db))
    if not matches:
        raise UserError(f"人员名单里没找到“{called}”，请告诉我全名。")
    if len(matches) > 1:
        names = "、".join(f"{person.name}（{person.id}）" for person in matches[:6])
        raise UserError(f"“{called}”有 {len(matches)} 位：{names}。是哪一位？")
    return matches[0]


async def send_wechat_msg(
    turn: Turn,
    to: Annotated[str, Field(description="同事的姓名或称呼，如 张医生；用户本人写 我")],
    content: Annotated[str, Field(min_length=1, max_length=2000)],
) -> Receipt:
    """给一位同事发微信消息。内容要用到查询结果时，先查再发。"""
    recipient = await find_colleague(turn, to)
    if not recipient.may_see_all(turn.scopes):
        raise UserError(f"没有发送：这段对话涉及的受试者数据，{recipient.name}无权查看。")
    if len(turn.outgoing) >= MAX_RECIPIENTS_PER_TURN:
        raise UserError(f"没有发送：一次最多发 {MAX_RECIPIENTS_PER_TURN} 条。")
    text = gate.screened(turn, content)
    signed = text if recipient == turn.caller else f"【{turn.caller.name} 通过杏林转告】\n{text}"
    turn.outgoing.append(Outgoing(recipient.id, signed, FORWARD, scopes=set(turn.scopes), turn_id=turn.id))
    turn.effects.append(
        lambda db: audit.record(db, turn.caller.id, "forward", detail=f"turn {turn.id} to {recipient.id}")
    )
    return Receipt(f"已发给{recipient.name}：\n{text}", empty=True)


def _matches(asker: Caller, called: str, staff: Sequence[Caller]) -> list[Caller]:
    if exact := [person for person in staff if called.casefold() in (person.id.casefold(), person.name.casefold())]:
        return exact
    if called.casefold() in tuple(Role):
        role = Role(called.casefold())
        return [person for person in staff if any(role in person.roles_in(study) for study in asker.studies)]
    if not (titled := TITLED.fullmatch(called)):
        return []
    matches = [p for p in staff if p != asker and p.name.startswith(titled["familiar"] or titled["surname"])]
    if titled["title"] in PHYSICIAN_TITLES:
        return [person for person in matches if any(grant.role in (Role.DOCTOR, Role.PI) for grant in person.grants)]
    return matches
