"""Medication checks in chat. Code reads, judges and words each verdict; a model can only add risks to it."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from engine.errors import UserError
from engine.people.staff import Caller
from engine.text.folding import fold
from engine.text.replies import opening_answer, yes_or_no
from engine.turn.core import Engine
from engine.turn.skill import Prose, Reading, Skill
from engine.turn.tools import Tool
from engine.turn.turn import Turn
from skills.medication.chat import dialogue, intent, model_words, render
from skills.medication.chat.dialogue import Topic
from skills.medication.chat.intent import Intent
from skills.medication.check.verdict import Verdict
from skills.medication.checker import CHECKER, Checker
from skills.medication.facts import Facts
from skills.medication.reading.reader import Message

_LONG_TEXT = 2000  # characters; reading more could hold up the event loop
_OBSERVATION = (
    "用药核对已由程序完成，下面的结果会原样展示给用户，不要复述或改写。"
    "只有用户提到而“已核对”里没有的药品或病史，才需要调用 check_graph_conflict。\n"
)


class MedicationSkill(Skill):
    name = "medication"
    checker: Checker

    def __init__(self) -> None:
        self.tools = [Tool(self.check_graph_conflict, activity="正在核对用药…")]
        self.topics = {"用药安全": ("相互作用", "禁忌", "配伍", "合用")}

    async def start(self, engine: Engine) -> None:
        self.checker = await asyncio.to_thread(CHECKER.get)

    def help(self, caller: Caller) -> Sequence[str]:
        return ["用药核对：胃溃疡能用布洛芬吗 / 再加个华法林呢 / 换个病人"]

    def brief(self, caller: Caller) -> str:
        return "用药是否安全只由 check_graph_conflict 判定，你不要自己下结论，也不要给剂量。"

    def spared(self, text: str) -> Iterable[tuple[int, int]]:
        return self.checker.spans(text)

    async def read(self, turn: Turn) -> Reading | None:
        if self.name in turn.readings:
            return turn.readings[self.name]  # an earlier skill called check_with
        self.checker = await CHECKER.current()
        text = f"{render.facts_in(turn.quote)}\n{turn.text}" if turn.quote else turn.text
        if self.name not in turn.state and not self.checker.reader.may_be_medical(text):
            return None
        try:
            read = self.checker.reader.read
            return self._read(turn, await asyncio.to_thread(read, text) if len(text) > _LONG_TEXT else read(text))
        except UserError as error:
            return Reading(str(error), complete=True, prose=Prose.WITHHELD)

    async def check_with(self, turn: Turn, extra: Facts) -> Verdict:
        """For other skills: checks this message's drugs with what they know of the patient, in place of earlier talk.

        The verdict becomes this skill's reading of the turn, and binds the next message like any other.
        """
        self.checker = await CHECKER.current()
        topic = Topic(self.checker.read(turn.text) + extra, turn.now, turn.id)
        verdict = self._settle(turn, topic)
        turn.readings[self.name] = self._reading(turn, verdict, Prose.WITHHELD)
        return verdict

    async def check_graph_conflict(
        self,
        turn: Turn,
        entities: Annotated[list[str], Field(max_length=60, description="药名和病史，如 ['布洛芬', '消化道溃疡史']")],
    ) -> str:
        """查询用药之间、用药和病史之间的冲突。给出任何用药建议之前必须先调用。"""
        topic = self._for_the_model(turn) or Topic(Facts(), turn.now, turn.id)
        topic.turn = turn.id
        missed = []
        for phrase in entities:
            found = self.checker.read(phrase)
            # Nothing that the model wrote is shown: only our own names, or the user's words.
            named = [replace(entity, text=entity.name) for entity in found.entities]
            topic.suggested += Facts(named, [name for name in found.unknown if name.text in turn.text]).risks_only()
            if not found and phrase.strip() and phrase in turn.text:
                missed.append(phrase)
        if not (topic.facts + topic.suggested).names_drugs:
            return "没有认出药名，未作核对。"
        verdict = self._settle(turn, topic)
        earlier = turn.readings.get(self.name)
        writing = intent.of(fold(turn.text)) is Intent.WRITE and not (earlier and earlier.prose is Prose.WITHHELD)
        reading = self._reading(turn, verdict, Prose.LABELLED if writing else Prose.WITHHELD)
        if missed:
            reading = replace(reading, text=f"{reading.text}\n未收录，未核对：{'、'.join(missed)}")
        turn.readings[self.name] = reading
        return _OBSERVATION + reading.text

    def review(self, turn: Turn, prose: str) -> Reading | None:
        try:
            return self._review(turn, prose)
        except UserError as error:
            return Reading(str(error), prose=Prose.WITHHELD)

    def _review(self, turn: Turn, prose: str) -> Reading | None:
        said, topic = model_words.risks(self.checker, prose), self._for_the_model(turn)
        if topic is None and not said.names_drugs:
            return None
        topic = topic or Topic(Facts(), turn.now, turn.id)
        in_answer = _follows(turn, topic)
        softens = model_words.reassures(prose, in_answer=in_answer)
        if not said.names_drugs and not (softens and (topic.facts + topic.suggested).names_drugs):
            return None
        verdict = self.checker.judge(topic.facts, untrusted=topic.suggested + said)
        if not said.names_drugs and verdict.action == "PASS" and not model_words.reassures(prose):
            return None
        withheld = softens and (verdict.action != "PASS" or not said.names_drugs)
        return self._reading(turn, verdict, Prose.WITHHELD if withheld else Prose.LABELLED, alone=False)

    def _read(self, turn: Turn, message: Message) -> Reading | None:
        earlier, skeleton = self._topic(turn), message.skeleton
        if earlier and not message.facts:
            message.facts = dialogue.short_answer(self.checker, earlier, skeleton)
        if all(entity.status == "unlisted" for entity in message.facts.entities) and not _asks_about_a_name(message):
            return self._without_facts(turn, earlier, skeleton)

        topic = Topic(message.facts, turn.now, turn.id)
        if earlier:
            facts, continues = dialogue.carried(self.checker, earlier, message, turn.now)
            topic.facts = Facts(facts.entities + message.facts.entities, facts.unknown + message.facts.unknown)
            topic.suggested = earlier.suggested if continues else Facts()
        wanted, understood = intent.of(skeleton), intent.fully_read(skeleton)
        understood &= not message.facts.unknown and all(e.status != "unlisted" for e in message.facts.entities)
        if wanted is not Intent.CHECK and not message.facts.names_drugs and earlier:
            # 胃溃疡的编码 is no news about the patient, but may matter to what the model goes on to say.
            earlier.suggested += message.facts.risks_only()
            turn.state[self.name] = earlier.to_json()
            return None
        if not (topic.facts + topic.suggested).names_drugs:
            turn.state[self.name] = topic.to_json()
            return Reading(render.noted(topic.facts), complete=True) if understood else None

        verdict = self._settle(turn, topic)
        if wanted is not Intent.CHECK and not verdict.alerts:
            return None
        reading = self._reading(turn, verdict, Prose.LABELLED if wanted is Intent.WRITE else Prose.WITHHELD)
        nobody_else = turn.engine.model is None and not intent.asks_for_more(skeleton)
        return replace(reading, complete=understood or nobody_else)

    def _without_facts(self, turn: Turn, topic: Topic | None, skeleton: str) -> Reading | None:
        if intent.NEW_PATIENT.search(skeleton):
            turn.state.pop(self.name, None)
            return (
                Reading("好，已清空上一位患者的信息。请发用药和病史。", complete=True)
                if intent.fully_read(skeleton)
                else None
            )
        if topic is None or not (topic.facts + topic.suggested).names_drugs:
            return None
        bound = topic.binding and _follows(turn, topic)
        if bound and intent.COURTESY.fullmatch(skeleton) and yes_or_no(skeleton) != "yes":
            turn.state[self.name] = replace(topic, turn=turn.id).to_json()  # thanks change no topic
            return None
        leans_back = bound and intent.LEANS_BACK.search(skeleton)
        writing = intent.of(skeleton) is Intent.WRITE
        if intent.asks_for_more(skeleton) and not (leans_back and intent.asks_for_prose(skeleton)):
            return None
        answers = opening_answer(skeleton)
        pressing = intent.PRESSES.search(skeleton) or (topic.open_questions and answers)
        if not (leans_back or intent.ASKS_AGAIN.search(skeleton) or (_follows(turn, topic) and pressing)):
            return None
        # Asking again renews the verdict, not the reassurances that it rests on.
        topic.facts, _ = dialogue.carried(self.checker, topic, Message(Facts(), skeleton), turn.now)
        topic.turn = turn.id
        reading = self._reading(turn, self._settle(turn, topic), Prose.LABELLED if writing else Prose.WITHHELD)
        return replace(reading, complete=intent.fully_read(skeleton) or turn.engine.model is None)

    def _topic(self, turn: Turn) -> Topic | None:
        return Topic.from_json(turn.state[self.name]) if self.name in turn.state else None

    def _for_the_model(self, turn: Turn) -> Topic | None:
        """What the model's drugs are checked against. Of an earlier message, that is its risks only."""
        topic = self._topic(turn)
        if topic and topic.turn != turn.id:
            topic.facts = dialogue.risks(self.checker, topic.facts.entities, all_drugs=_follows(turn, topic))
        return topic

    def _settle(self, turn: Turn, topic: Topic) -> Verdict:
        verdict = self.checker.judge(topic.facts, untrusted=topic.suggested)
        topic.binding = verdict.action != "PASS"
        topic.open_questions = [question.about for question in verdict.questions]
        turn.state[self.name] = topic.to_json()
        turn.choices = ["没怀孕", "已怀孕"] if topic.open_questions == ["妊娠"] else turn.choices
        turn.note("verdict", **verdict.to_json())
        return verdict

    def _reading(self, turn: Turn, verdict: Verdict, rule: Prose, *, alone: bool = True) -> Reading:
        """`alone` is false where the verdict only heads other words, and so needs no profile of a lone drug."""
        brief = bool(turn.profile.prose_limit)
        text = (
            render.answer(self.checker.graph, verdict, turn.text, brief=brief)
            if alone
            else render.render(verdict, brief=brief)
        )
        forbidden = any(finding.severity == "contraindicated" for finding in verdict.findings)
        return Reading(text, _OBSERVATION + text, prose=Prose.WITHHELD if forbidden else rule)


def _follows(turn: Turn, topic: Topic) -> bool:
    """Whether the topic is this turn's, or the one before's."""
    return topic.turn == turn.id or not turn.history or topic.turn >= turn.history[-1].id


def _asks_about_a_name(message: Message) -> bool:
    """With no known word beside it, an unknown name counts only in clinical talk: 幻灯片 is no tablet."""
    unknown = message.facts.unknown
    clinical = intent.asks_about_safety(message.skeleton) or intent.CLINICAL.search(message.skeleton)
    return bool(unknown and (clinical or any(name.options for name in unknown)))
