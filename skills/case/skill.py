"""Plugs cases, code look-up and grouping into the engine."""

import asyncio
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field

from engine.db.pool import Connection
from engine.turn.answer import Receipt
from engine.turn.commands import Command, Words
from engine.turn.engine import Engine
from engine.turn.skill import Skill
from engine.turn.store import typed_texts
from engine.turn.tools import Tool, cued_in_studies
from engine.turn.turn import Turn
from skills.case import prompts
from skills.case.chat import codes
from skills.case.chat.dialogue import Dialogue, LastCase
from skills.case.coding.packs import DRG as DRG_PACK
from skills.case.coding.packs import ICD
from skills.case.coding.systems import live_systems
from skills.case.workup import store
from skills.case.workup.background import Background
from skills.medication.interface import Medication

# 病例报告表怎么填 and DRG是什么 are not commands.
CASE = r"(?:分析)?病例(?:分析)?(?:[\s:,]+|$|(?=患者|[男女]|\d+岁))(.*)"
CODE = r"(?:查?(?:icd(?:-?10)? ?)?编码|icd(?:-?10)?)(?:[\s:]+|$)(.*)"
DRG = r"drg ?(?:分组)?[\s:]*(?:$|(?=.*[a-z]\d\d|[男女]))(.*)"
CODE_USAGE = "请这样写：编码 2型糖尿病，或：编码 J18"


class CaseSkill(Skill):
    name = "case"
    migrations = Path(__file__).with_name("migrations")
    cues = ("病例", "编码", "icd", "drg", "dip", "医保", "分组器")

    def __init__(self, medication: Medication) -> None:
        self.systems = live_systems()
        self.background = Background(self.systems, medication)
        self._dialogue = Dialogue(medication)
        self.commands = [
            Command(CASE, self._start, "病例分析（需要模型）", ["病例 男，45岁，发热3天"]),
            Command(CODE, self._look_up),
            Command(DRG, lambda turn, words: self.group_drg(turn, words[1])),
            *self._dialogue.commands,
        ]
        self.answers = {store.QUESTION: self._dialogue.take_answer}
        self.jobs = {store.JOB: self.background.run}
        self.tools = [
            Tool.from_function(
                self.work_up_case, acts=True, in_scheduled_runs=False, needed=cued_in_studies("病例", "诊断", "分析")
            ),
            Tool.from_function(self.find_codes, needed=cued_in_studies("码", "icd")),
            Tool.from_function(self.group_drg, needed=cued_in_studies("drg")),
        ]

    async def start(self, engine: Engine) -> None:
        """帮助 gives only examples that work with the packs that are installed."""
        has_codes, has_groups = await asyncio.to_thread(lambda: (ICD.stamp(), DRG_PACK.stamp()))
        grouping = ["DRG 男 68岁 J15.902 J96.000"] if has_groups else []
        self.examples = {"编码": ["编码 2型糖尿病" if has_codes else "编码 type 2 diabetes", *grouping]}

    async def expire(self, db: Connection, before: datetime) -> None:
        await store.expire(db, before)

    async def work_up_case(
        self, turn: Turn, earlier: Annotated[int, Field(ge=0, le=6, description="病情还写在此前几条消息里")] = 0
    ) -> Receipt | str:
        """用户要分析病例（诊断、治疗方案）时调用。读用户的原话，结果另行发送。"""
        if turn.request.origin is None or turn.conversation.recall(LastCase).turn == turn.id:
            return prompts.NOT_STARTED
        # The doctor's own words, whole: a model's retelling or the shortened history could lose an allergy.
        ids = [exchange.id for exchange in turn.conversation.history[-earlier:]] if earlier else []
        said = [*await typed_texts(turn.engine.db, ids), turn.request.quote, turn.request.text]
        # This message's conflicts may be in the answer already.
        checked = not any(said[:-1]) and bool(turn.answer.safety)
        return await self._dialogue.start(turn, "\n".join(filter(None, said)), show_conflicts=not checked)

    async def find_codes(self, turn: Turn, name: str) -> Receipt:
        """查诊断或手术的 ICD 编码。"""
        return Receipt(await asyncio.to_thread(codes.look_up, await self.systems.current(), name))

    async def group_drg(
        self, turn: Turn, stay: Annotated[str, Field(description="性别、年龄和编码，如：男 68岁 J15.902 47.0100")]
    ) -> Receipt:
        """DRG 分组。"""
        return Receipt(await asyncio.to_thread(codes.group, await self.systems.current(), stay))

    async def _start(self, turn: Turn, words: Words) -> Receipt:
        return await self._dialogue.start(turn, f"{turn.request.quote}\n{words[1]}".strip())

    async def _look_up(self, turn: Turn, words: Words) -> Receipt:
        return await self.find_codes(turn, words[1]) if words[1] else Receipt(CODE_USAGE)
