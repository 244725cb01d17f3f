"""Medication checks in chat. Code reads, judges and words each verdict; a model can only add risks to it."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from engine.errors import UserError
from engine.people.staff import Caller
from engine.text.replies import opening_answer, yes_or_no
from engine.turn import answer
from engine.turn.answer import Part, Prose, Receipt
from engine.turn.engine import Engine
from engine.turn.questions import Question
from engine.turn.skill import Skill, Skills
from engine.turn.tools import Result, Tool
from engine.turn.turn import Turn
from skills.medication import prompts
from skills.medication.chat import dialogue, intent, model_words, wording
from skills.medication.chat.dialogue import Topic
from skills.medication.chat.intent import Intent
from skills.medication.check.verdict import Verdict
from skills.medication.checker import CHECKER, Checker
from skills.medication.facts import Facts
from skills.medication.reading.reader import Message

_LONG_TEXT = 2000  # characters; reading more could hold up the event loop


class MedicationSkill(Skill):
    name = "medication"
    checker: Checker
    examples = {"用药核对": ("胃溃疡能用布洛芬吗", "再加个华法林呢", "换个病人")}
    topics = {"用药安全": ("相互作用", "禁忌", "配伍", "合用")}

    def __init__(self) -> None:
        self.tools = [Tool.from_function(self.check_graph_conflict, activity="正在核对用药…")]

    async def start(self, engine: Engine) -> None:
        self.checker = await asyncio.to_thread(CHECKER.get)

    async def current(self) -> Checker:
        self.checker = await CHECKER.current()
        return self.checker

    def brief(self, caller: Caller) -> str:
        return prompts.BRIEF

    def unmasked_spans(self, text: str) -> Iterable[tuple[int, int]]:
        return self.checker.spans(text)

    async def read(self, turn: Turn) -> bool:
        if turn.answer.find(self.name):
            return False  # checked already, with what another skill knows of the patient
        reader, request = (await self.current()).reader, turn.request
        text = f"{wording.facts_in(request.quote)}\n{request.text}" if request.quote else request.text
        if not turn.conversation.holds(Topic) and not reader.may_be_medical(text):
            return False
        try:
            message = await asyncio.to_thread(reader.read, text) if len(text) > _LONG_TEXT else reader.read(text)
            message.facts = self.checker.complete(message.facts, text)
            return self._read(turn, message)
        except UserError as error:
            turn.answer.add(self._refusal(error))
            return True

    async def check_with(self, turn: Turn, extra: Facts) -> Verdict:
        topic = Topic(facts=(await self.current()).read(turn.request.text) + extra, at=turn.now, turn=turn.id)
        verdict = self._settle(turn, topic)
        turn.answer.add(self._part(turn, verdict, Prose.WITHHELD))
        return verdict

    def set_patient(self, turn: Turn, facts: Facts) -> None:
        turn.conversation.keep(Topic(facts=facts, at=turn.now, turn=turn.id))

    def forget_patient(self, turn: Turn) -> None:
        if not turn.answer.find(self.name):
            turn.conversation.keep(Topic())
            turn.close(self.name)

    async def check_graph_conflict(
        self,
        turn: Turn,
        entities: Annotated[list[str], Field(max_length=60, description="药名和病史，如 ['布洛芬', '消化道溃疡史']")],
    ) -> Result:
        """查询用药之间、用药和病史之间的冲突。给出任何用药建议之前必须先调用。"""
        topic = self._for_the_model(turn) or Topic(at=turn.now, turn=turn.id)
        topic.turn = turn.id
        missed = []
        for phrase in entities:
            found = self.checker.read(phrase)
            # Nothing that the model wrote is shown: only our own names, or the user's words.
            named = [replace(entity, text=entity.name) for entity in found.entities]
            topic.suggested += Facts(
                named, [name for name in found.unknown if name.text in turn.request.text]
            ).risks_only()
            if not found and phrase.strip() and phrase in turn.request.text:
                missed.append(phrase)
        if not (topic.facts + topic.suggested).names_drugs:
            return prompts.NO_DRUG
        verdict = self._settle(turn, topic)
        earlier = turn.answer.find(self.name)
        writing = self._intent(turn, turn.request.folded) is Intent.WRITE
        writing &= not (earlier and earlier.prose is Prose.WITHHELD)
        part = self._part(turn, verdict, Prose.LABELLED if writing else Prose.WITHHELD)
        return replace(part, text=f"{part.text}\n未收录，未核对：{'、'.join(missed)}") if missed else part

    def review(self, turn: Turn, text: str) -> Part | None:
        try:
            return self._review(turn, text)
        except UserError as error:
            return self._refusal(error)

    def _review(self, turn: Turn, prose: str) -> Part | None:
        said, topic = model_words.risks(self.checker, prose), self._for_the_model(turn)
        if topic is None and not said.names_drugs:
            return None
        topic = topic or Topic(at=turn.now, turn=turn.id)
        in_answer = _follows(turn, topic)
        softens = model_words.reassures(prose, in_answer=in_answer)
        if not said.names_drugs and not (softens and (topic.facts + topic.suggested).names_drugs):
            return None
        verdict = self.checker.judge(topic.facts, untrusted=topic.suggested + said)
        if not said.names_drugs and verdict.action == "PASS" and not model_words.reassures(prose):
            return None
        withheld = softens and (verdict.action != "PASS" or not said.names_drugs)
        return self._part(turn, verdict, Prose.WITHHELD if withheld else Prose.LABELLED, alone=False)

    def _read(self, turn: Turn, message: Message) -> bool:
        earlier, skeleton = self._topic(turn), message.skeleton
        if earlier and not message.facts:
            message.facts = dialogue.short_answer(self.checker, earlier, skeleton)
        if all(entity.status == "unlisted" for entity in message.facts.entities) and not _asks_about_a_name(message):
            return self._without_facts(turn, earlier, skeleton)

        topic = Topic(facts=message.facts, at=turn.now, turn=turn.id)
        if earlier:
            facts, continues = dialogue.carried(self.checker, earlier, message, turn.now)
            topic.facts = Facts(facts.entities + message.facts.entities, facts.unknown + message.facts.unknown)
            topic.suggested = earlier.suggested if continues else Facts()
        wanted, understood = self._intent(turn, skeleton), intent.fully_read(skeleton)
        understood &= not message.facts.unknown and all(e.status != "unlisted" for e in message.facts.entities)
        if wanted is not Intent.CHECK and not message.facts.names_drugs and earlier:
            # 胃溃疡的编码 is no news about the patient, but may matter to what the model goes on to say.
            earlier.suggested += message.facts.risks_only()
            turn.conversation.keep(earlier)
            return False
        if not (topic.facts + topic.suggested).names_drugs:
            turn.conversation.keep(topic)
            if understood:
                turn.answer.add(Receipt(wording.noted(topic.facts)))
            return understood

        verdict = self._settle(turn, topic)
        if wanted is not Intent.CHECK and not verdict.alerts:
            return False
        turn.answer.add(self._part(turn, verdict, Prose.LABELLED if wanted is Intent.WRITE else Prose.WITHHELD))
        nobody_else = turn.engine.model is None and not self._asks_for_more(turn, skeleton)
        return understood or nobody_else

    def _without_facts(self, turn: Turn, topic: Topic | None, skeleton: str) -> bool:
        if intent.NEW_PATIENT.search(skeleton):
            self.forget_patient(turn)
            if understood := intent.fully_read(skeleton):
                turn.answer.add(Receipt("好，已清空上一位患者的信息。请发用药和病史。"))
            return understood
        if topic is None or not (topic.facts + topic.suggested).names_drugs:
            return False
        bound = topic.binding and _follows(turn, topic)
        if bound and intent.COURTESY.fullmatch(skeleton) and yes_or_no(skeleton) != "yes":
            turn.conversation.update(Topic, turn=turn.id)  # thanks change no topic
            return False
        leans_back = bound and intent.LEANS_BACK.search(skeleton)
        writing = self._intent(turn, skeleton) is Intent.WRITE
        if self._asks_for_more(turn, skeleton) and not (leans_back and intent.asks_for_prose(skeleton)):
            return False
        answers = opening_answer(skeleton)
        pressing = intent.PRESSES.search(skeleton) or (topic.open_questions and answers)
        if not (leans_back or intent.ASKS_AGAIN.search(skeleton) or (_follows(turn, topic) and pressing)):
            return False
        # Asking again renews the verdict, not the reassurances that it rests on.
        topic.facts, _ = dialogue.carried(self.checker, topic, Message(Facts(), skeleton), turn.now)
        topic.turn = turn.id
        turn.answer.add(self._part(turn, self._settle(turn, topic), Prose.LABELLED if writing else Prose.WITHHELD))
        return intent.fully_read(skeleton) or turn.engine.model is None

    def _topic(self, turn: Turn) -> Topic | None:
        return turn.conversation.recall(Topic) if turn.conversation.holds(Topic) else None

    def _intent(self, turn: Turn, skeleton: str) -> Intent:
        return intent.of(skeleton, other_work=turn.engine.service(Skills).wants_another(self.name, skeleton))

    def _asks_for_more(self, turn: Turn, skeleton: str) -> bool:
        """Whether something besides a check is wanted."""
        return intent.asks_for_prose(skeleton) or turn.engine.service(Skills).wants_another(self.name, skeleton)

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
        turn.conversation.keep(topic)
        turn.close(self.name)
        if topic.open_questions:
            turn.ask(Question(self.name, choices=["没怀孕", "已怀孕"] if topic.open_questions == ["妊娠"] else ()))
        turn.note("verdict", **verdict.to_json())
        return verdict

    def _part(self, turn: Turn, verdict: Verdict, rule: Prose, *, alone: bool = True) -> Part:
        """`alone` is false where the verdict only heads other words, and so needs no profile of a lone drug."""
        brief = bool(turn.conversation.profile.prose_limit)
        text = (
            wording.answer(self.checker.graph, verdict, turn.request.text, brief=brief)
            if alone
            else wording.render(verdict, brief=brief)
        )
        forbidden = any(finding.severity == "contraindicated" for finding in verdict.findings)
        prose = Prose.WITHHELD if forbidden else rule
        return answer.Verdict(text, key=self.name, prose=prose, warns=verdict.action != "PASS")

    def _refusal(self, error: UserError) -> Part:
        return answer.Verdict(str(error), key=self.name, prose=Prose.WITHHELD)


def _follows(turn: Turn, topic: Topic) -> bool:
    """Whether the topic is this turn's, or the one before's."""
    return topic.turn == turn.id or not turn.conversation.history or topic.turn >= turn.conversation.history[-1].id


def _asks_about_a_name(message: Message) -> bool:
    """With no known word beside it, an unknown name counts only in clinical talk: 幻灯片 is no tablet."""
    unknown = message.facts.unknown
    clinical = intent.asks_about_safety(message.skeleton) or intent.CLINICAL.search(message.skeleton)
    return bool(unknown and (clinical or any(name.options for name in unknown)))
