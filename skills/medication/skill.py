"""Medication checks in chat. Code reads, judges and words each verdict; a model can only add risks to it."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress

from engine.errors import UserError
from engine.people.staff import Caller
from engine.text.language import Phrase
from engine.turn import answer
from engine.turn.answer import Check
from engine.turn.drafts import Draft
from engine.turn.engine import Engine
from engine.turn.skill import Skill
from engine.turn.tools import Tool
from engine.turn.turn import Turn
from skills.medication import prompts
from skills.medication.card import card
from skills.medication.chat import account, naming, remarks, tools, wording
from skills.medication.chat.chart import Chart
from skills.medication.chat.commands import COMMANDS
from skills.medication.chat.consulting import to_replace
from skills.medication.chat.dialogue import Dialogue
from skills.medication.chat.telling import KEY, verdict_part
from skills.medication.chat.wording import Framing
from skills.medication.check.verdict import Verdict
from skills.medication.checker import CHECKER, Checker
from skills.medication.facts import Facts
from skills.medication.interface import CALCULATED
from skills.medication.reading.reader import Message
from skills.medication.review.prose import Reviewer

HEAVY = 60  # ingredients and conditions; judging more could hold up the event loop
MOST_CARDS, CARD_CHARS, CARD_SECTIONS = 3, 600, ("禁忌", "用法用量")
TOO_LONG = Phrase("太长，无法核对", "too long to check")


class MedicationSkill(Skill):
    name = KEY
    checker: Checker
    commands = COMMANDS
    examples = {"用药核对": ("胃溃疡能用布洛芬吗", "再加个华法林呢", "换个病人")}
    topics = {"用药安全": ("相互作用", "禁忌", "配伍", "合用")}

    def __init__(self) -> None:
        self.tools = [
            Tool.from_function(tool, needed=self._is_clinical, activity="正在核对用药…")
            for tool in (tools.check_graph_conflict, tools.recommend_drugs, tools.raise_concern)
        ]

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
        if turn.answer.find(KEY) or turn.answer.find(CALCULATED):
            return False  # another skill has read it, with what that knows of the patient
        checker, request = await self.current(), turn.request
        if not (turn.conversation.holds(Chart) or checker.reader.may_be_medical(request.quote + request.text)):
            return False
        dialogue = Dialogue(turn, checker)
        try:
            message = await turn.compute(self._read_with_quote, dialogue)
            turn.conversation.is_heavy |= _weight(dialogue, message.facts) > HEAVY
            return await turn.compute(self._take, dialogue, message)
        except UserError as error:
            turn.answer.add(answer.Verdict(str(error), key=KEY, line=str(error)))
            return True

    def _take(self, dialogue: Dialogue, message: Message) -> bool:
        turn = dialogue.turn
        if dialogue.take(message):
            return True
        if turn.engine.model:
            turn.hints.extend(self._hints(dialogue, message))
        return False

    def _hints(self, dialogue: Dialogue, message: Message) -> Iterator[str]:
        """What the model needs to be right at its first call: the chart, and the cards of the drugs in question."""
        chart = dialogue.chart
        if chart.facts and not isinstance(dialogue.turn.answer.find(KEY), answer.Verdict):
            items = "、".join(naming.in_chart(entity, with_order=True) for entity in chart.facts.entities)
            yield prompts.CHART.format(chart=items)
        if message.facts.unread:
            yield prompts.UNREAD.format(words="、".join(message.facts.unread))
        named = [entity for entity in message.facts.entities if entity.kind == "drug"]
        drugs = named or [drug for drug in chart.facts.drugs if not chart.asked or drug.text in chart.asked]
        names = dict.fromkeys(drug.text for drug in drugs)
        for name in names if len(names) <= MOST_CARDS else ():
            with suppress(UserError):
                yield prompts.CARD + card(dialogue.checker, name).full(CARD_SECTIONS, CARD_CHARS)

    def _read_with_quote(self, dialogue: Dialogue) -> Message:
        """A verdict of ours that is quoted brings back its patient, and none of its advice."""
        request, checker = dialogue.turn.request, dialogue.checker
        if not (checked := account.facts_in(request.quote)):
            text = f"{request.quote}\n{request.text}" if request.quote else request.text
            return checker.message(text, dialogue.chart.facts.drugs)
        quoted = checker.read(checked)
        if not {entity.name for entity in quoted.entities} <= {entity.name for entity in dialogue.chart.facts.entities}:
            dialogue.start_anew(quoted)
        message = checker.message(request.text, quoted.drugs)
        return Message(message.facts, f"那{message.skeleton.removeprefix('那')}")

    async def check_with(self, turn: Turn, extra: Facts, *, is_the_answer: bool = True) -> Verdict:
        dialogue = Dialogue(turn, await self.current())
        typed = await turn.compute(self.checker.read, turn.request.text)
        dialogue.start_anew(typed + extra)
        dialogue.chart.asked = [drug.text for drug in (typed + extra).drugs if drug.role != "taken"]
        turn.conversation.is_heavy |= _weight(dialogue, Facts()) > HEAVY
        return await turn.compute(dialogue.show, Framing(beside=not is_the_answer), is_the_answer=is_the_answer)

    def set_patient(self, turn: Turn, facts: Facts) -> None:
        Dialogue(turn, self.checker).start_anew(facts)

    def forget_patient(self, turn: Turn) -> None:
        if not isinstance(turn.answer.find(KEY), answer.Verdict):
            turn.answer.remove(KEY)
            turn.conversation.keep(Chart())
            turn.close(KEY)

    def review(self, turn: Turn, draft: Draft) -> None:
        text = draft.about + draft.own_words
        if not (turn.conversation.holds(Chart) or self.checker.reader.may_be_medical(text + turn.request.text)):
            return
        chart, checker = turn.conversation.recall(Chart), self.checker
        question = checker.message(turn.request.text)
        facts = chart.if_the_same(checker) if chart.maybe_same and not chart.facts.drugs else chart.facts
        parts = (part for part in turn.answer.parts if isinstance(part, answer.Recommendation))
        recommended = [drug.name for part in parts for drug in checker.read(part.about).drugs]
        try:
            verdict = checker.judge(facts, chart.suggested)
            review = Reviewer(
                checker,
                verdict,
                chart.suggested,
                turn.said_openly,
                question,
                turn.request.text,
                turn.told_the_model,
                about_the_patient=chart.turn == turn.id or not question.facts.drugs,
                recommended=recommended,
                replaced=to_replace(question, verdict),
            ).review(draft)
        except UserError:
            draft.faults = dict.fromkeys(range(len(draft.sentences)), TOO_LONG.say(draft.english))
            return
        marked = remarks.mark(draft, review)
        draft.lists |= {
            remarks.limits: review.limits,
            remarks.noted: [finding for finding in review.conflicts if finding not in marked],
            remarks.confirmed: review.confirmed,
            remarks.unverified: review.unverified,
        }

    def warning_about(self, turn: Turn, text: str) -> Check | None:
        facts = self.checker.read(text) if self.checker.reader.may_be_medical(text) else Facts()
        if not facts.drugs:
            return None
        chart = turn.conversation.recall(Chart)
        patient = chart.facts if len(facts.drugs) == len(facts.entities) else Facts()
        verdict = self.checker.judge(facts + Facts([e for e in patient.entities if not e.asked_about]))
        about_them = [finding for finding in verdict.alerts if finding.names([drug.text for drug in facts.drugs])]
        return verdict_part(verdict, wording.render(verdict, Framing(brief=True))) if about_them else None

    def _is_clinical(self, turn: Turn) -> bool:
        return turn.conversation.holds(Chart) or self.checker.reader.may_be_medical(turn.request.text)


def _weight(dialogue: Dialogue, new: Facts) -> int:
    """How many things there may be to judge. A class counts as all its members."""
    chart, checker = dialogue.chart, dialogue.checker
    names = (e.name for facts in (new, chart.facts, chart.suggested, chart.earlier) for e in facts.entities)
    return sum(len(checker.ingredients(name)) if name in checker.knowledge.concepts else 1 for name in names)
