"""Plugs cases, code look-up and grouping into the engine."""

import asyncio
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field

from engine.db.pool import Connection
from engine.errors import UserError
from engine.people.staff import Caller
from engine.turn.skill import Reading, Skill
from engine.turn.tools import Receipt, Tool
from engine.turn.turn import Turn
from skills.case.chat import codes, dialogue
from skills.case.coding.systems import live_systems
from skills.case.workup import store
from skills.case.workup.background import Background

# 病例报告表怎么填 and DRG是什么 are not commands.
COMMAND = re.compile(
    r"/?(?:(?P<case>(?:分析)?病例(?:分析)?)(?:[\s:：,，]+|$|(?=患者|[男女]|\d+岁))"
    r"|(?P<code>查?(?:icd(?:-?10)? ?)?编码|icd(?:-?10)?)(?:[\s:：]+|$)"
    r"|(?P<drg>drg ?(?:分组)?)(?:[\s:：]*$|[\s:：]*(?=.*[a-z]\d\d|[男女])))(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
CODE_USAGE = "请这样写：编码 2型糖尿病，或：编码 J18"


class CaseSkill(Skill):
    name = "case"
    migrations = Path(__file__).with_name("migrations")
    awaits_when = store.ASKS_IN_CHAT

    def __init__(self) -> None:
        self.systems = live_systems()
        self.background = Background(self.systems)
        self.jobs = {store.JOB: self.background.run}
        self.tools = [
            Tool(self.work_up_case, acts=True, in_scheduled_runs=False),
            Tool(self.find_codes),
            Tool(self.group_drg),
        ]

    async def expire(self, db: Connection, before: datetime) -> None:
        await db.execute("DELETE FROM clinical_case WHERE updated_at < $1 AND status <> 'running'", before)

    def help(self, caller: Caller) -> Sequence[str]:
        return ["病例分析（需要模型）：病例 男，45岁，发热3天", "编码：编码 2型糖尿病 / DRG 男 68岁 J15.902 J96.000"]

    async def read(self, turn: Turn) -> Reading | None:
        text = turn.text.strip()
        said = dialogue.FOLLOW_UP.fullmatch(text)
        try:
            if command := COMMAND.match(text):
                return Reading(await self._obey(turn, command), complete=True)
            if said:
                return await dialogue.follow_up(turn, said)
            if self.name in turn.awaited_by and not turn.in_group:
                return await dialogue.maybe_answer(turn)
        except UserError as error:
            # What no case took may still hold a conflict, which the other skills must read.
            return Reading(str(error), observation=str(error), complete=not (said and said["text"]))
        return None

    async def work_up_case(
        self, turn: Turn, earlier: Annotated[int, Field(ge=0, le=6, description="病情还写在此前几条消息里")] = 0
    ) -> Receipt | str:
        """用户要分析病例（诊断、治疗方案）时调用。读用户的原话，结果另行发送。"""
        if turn.origin is None or any(step["step"] == self.name for step in turn.trace):
            return "没有执行：病例已在分析，或这里不能分析病例。"
        # The doctor's own words, whole: a model's retelling or the shortened history could lose an allergy.
        ids = [exchange.id for exchange in turn.history[-earlier:]] if earlier else []
        rows = await turn.engine.db.fetch("SELECT text FROM turn WHERE id = ANY($1) ORDER BY id", ids)
        narrative = "\n".join(filter(None, [*(row["text"] for row in rows), turn.quote, turn.text]))
        conflicts, receipt = await dialogue.start(turn, narrative)
        turn.note(self.name)
        checked = turn.readings.get("medication")
        repeated = checked and checked.text and narrative == turn.text
        return Receipt(receipt if repeated else f"{conflicts}\n\n{receipt}".strip())

    async def find_codes(self, turn: Turn, name: str) -> Receipt:
        """查诊断或手术的 ICD 编码。"""
        return Receipt(await asyncio.to_thread(codes.look_up, await self.systems.current(), name))

    async def group_drg(
        self, turn: Turn, stay: Annotated[str, Field(description="性别、年龄和编码，如：男 68岁 J15.902 47.0100")]
    ) -> Receipt:
        """DRG 分组。"""
        return Receipt(await asyncio.to_thread(codes.group, await self.systems.current(), stay))

    async def _obey(self, turn: Turn, command: re.Match[str]) -> str:
        rest = command["rest"].strip()
        if command["case"]:
            parts = await dialogue.start(turn, f"{turn.quote}\n{rest}".strip())
            return "\n\n".join(filter(None, parts))
        if command["code"]:
            return (await self.find_codes(turn, rest)).text if rest else CODE_USAGE
        return (await self.group_drg(turn, rest)).text
