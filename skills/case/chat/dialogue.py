"""Starting a case in chat, and what the doctor says to one afterwards."""

import asyncio
from collections.abc import Callable

from engine.errors import UserError
from engine.turn.answer import Footnote, Receipt, Verdict
from engine.turn.budget import why_no_model
from engine.turn.commands import Command, Words
from engine.turn.conversation import State
from engine.turn.questions import Question
from engine.turn.skill import Skills
from engine.turn.turn import Turn
from skills.case.chat import answers
from skills.case.workup import render, store
from skills.case.workup.background import GO_ON
from skills.case.workup.patient import own_check, read_facts
from skills.case.workup.state import MAX_CASE_CHARS, Case
from skills.case.workup.store import Stored
from skills.medication.interface import Medication

USAGE = "请在“病例”后面写上病情，如：病例 男，45岁，发热3天，青霉素过敏，在服华法林"
MIN_CHARS = 5
GO_ON_WORDS = (GO_ON, f"{GO_ON}吧", "跳过", "continue", "go on", "skip")
NUMBER = r"\s*(?:病例)?\s*(?:#(?P<number>\d{1,15})(?!\d))?"
ADD = rf"(?:补充(?:一下)?|回答){NUMBER}(?(number)|(?:(?<=\s)|(?=[:,])))[\s:,]*(?P<text>\S.*)"


class LastCase(State):
    """The latest turn that was about a case, and that case."""

    key = "case"
    turn: int = 0
    number: int = 0


class Dialogue:
    def __init__(self, medication: Medication) -> None:
        self._medication = medication
        self.commands = [
            Command(f"(?:{'|'.join(GO_ON_WORDS)}){NUMBER}", _go_on),
            Command(f"取消{NUMBER}", _cancel),
            Command(ADD, self._add_by_command),
        ]

    async def start(self, turn: Turn, narrative: str, *, show_conflicts: bool = True) -> Receipt:
        """Sets a case going, and adds the conflicts that code finds in the narrative to the answer."""
        if len(narrative) < MIN_CHARS:
            raise UserError(USAGE)
        if len(narrative) > MAX_CASE_CHARS:
            raise UserError(f"一个病例最多 {MAX_CASE_CHARS} 字。")
        turn.answer.personal = True
        case = Case(narrative=narrative)
        await self._check(turn, case, show=show_conflicts)
        if why := why_no_model(turn.engine, turn.caller.id, turn.budget):
            return Receipt(f"{why}，没有做诊断、治疗和编码。查编码可以发“编码 名称”。")
        number, to = await store.next_number(turn.engine.db), None if turn.request.in_group else turn.request.origin
        turn.conversation.keep(LastCase(turn=turn.id, number=number))
        turn.effects.append(lambda db: store.create(db, number, turn.caller.id, case, turn.now, to=to))
        return Receipt(f"【病例 #{number}】已收到，正在分析，结果会分几条发来。要加信息请发“补充 #{number} 内容”。")

    async def take_answer(self, turn: Turn, question: Question) -> Receipt | None:
        """Adds the message to the case that asked. In any doubt it is left to the other skills."""
        text, cases = turn.request.text.strip(), await store.open_in_chat(turn.engine.db, turn.caller.id, turn.now)
        waiting = [stored for stored in cases if stored.case.question]
        other_work = turn.engine.service(Skills).wants_another(question.topic, turn.request.folded)
        if not waiting or other_work or answers.is_about_something_else(text):
            return None
        checker = await self._medication.current()
        others = [each for each in turn.conversation.questions if each.topic != question.topic and not each.passed_over]
        interrupted = question.passed_over or bool(others)
        fits = (answers.answers(checker, s.case.question or "", text, interrupted=interrupted) for s in waiting)
        if turn.answer.parts or not any(fits):
            reminder = f"（病例 #{waiting[-1].id} 还在等你回答，这条没有算作回答。要回答请发“补充 内容”。）"
            turn.answer.add(Footnote(reminder))
            return None
        return await self._add(turn, _only(turn, waiting), text)

    async def _add_by_command(self, turn: Turn, words: Words) -> Receipt | None:
        # Straight after a case, 补充 is about that one, even if it has finished.
        last = turn.conversation.recall(LastCase)
        cases = await _cases(turn, words["number"] or (last.number if turn.conversation.was_last(last.turn) else ""))
        return await self._add(turn, _only(turn, cases), words["text"]) if cases else None

    async def _add(self, turn: Turn, stored: Stored, text: str) -> Receipt:
        await self._check(turn, stored.case.told(text), carry=not turn.request.in_group)
        return _amend(turn, stored, lambda case: case.told(text), "已补充到病例里，重新分析。")

    async def _check(self, turn: Turn, case: Case, *, carry: bool = True, show: bool = True) -> None:
        """Checks the doctor's own text. With `carry`, a drug asked about next is checked against this patient."""
        checker = await self._medication.current()
        facts = await asyncio.to_thread(read_facts, checker, case)
        if carry:
            self._medication.set_patient(turn, facts)
        if show and (conflicts := render.conflicts(await asyncio.to_thread(own_check, checker, facts))):
            turn.answer.add(Verdict(conflicts))


async def _go_on(turn: Turn, words: Words) -> Receipt | None:
    cases = [stored for stored in await _cases(turn, words["number"]) if stored.case.question or words["number"]]
    if not cases:
        return None
    if not (stored := _only(turn, cases)).case.question:
        raise UserError(f"病例 #{stored.id} 没有在等你回答。")
    return _amend(turn, stored, lambda case: case.gone_on() if case.question else case, "好，按现有信息往下做。")


async def _cancel(turn: Turn, words: Words) -> Receipt | None:
    if not (cases := await _cases(turn, words["number"])):
        return None
    if (stored := _only(turn, cases)).case.status not in ("running", "needs_more_info"):
        raise UserError(f"病例 #{stored.id} 已经结束。")
    return _amend(turn, stored, lambda case: case.but(status="cancelled", question=None), "已取消。")


async def _cases(turn: Turn, number: int | str) -> list[Stored]:
    """The case of that number, or without one, all that are unfinished."""
    if not number:
        return await store.open_in_chat(turn.engine.db, turn.caller.id, turn.now)
    stored = await store.load(turn.engine.db, turn.caller.id, int(number))
    if stored is None or stored.thread:
        raise UserError(f"你没有编号为 #{number} 的病例。")
    return [stored]


def _only(turn: Turn, cases: list[Stored]) -> Stored:
    turn.answer.personal = True
    if len(cases) > 1:
        raise UserError(_which(cases))
    return cases[0]


def _amend(turn: Turn, stored: Stored, change: Callable[[Case], Case], receipt: str) -> Receipt:
    turn.conversation.keep(LastCase(turn=turn.id, number=stored.id))
    turn.effects.append(lambda db: store.amend(db, stored.id, change, turn.now))
    return Receipt(f"【病例 #{stored.id}】{receipt}")


def _which(cases: list[Stored]) -> str:
    listed = "\n".join(f"#{stored.id} {' '.join(stored.case.narrative.split())[:20]}" for stored in cases[-5:])
    number = cases[-1].id
    how = f"请带上编号，如“补充 #{number} 内容”或“{GO_ON} #{number}”。"
    return f"有几个病例没有结束，这条没有加入任何一个：\n{listed}\n{how}"
