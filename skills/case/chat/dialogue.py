"""Starting a case in chat, and what the doctor says to one afterwards."""

import asyncio
import re
from collections.abc import Callable

from engine.errors import UserError
from engine.turn.skill import Reading
from engine.turn.turn import Turn
from skills.case.chat import answers
from skills.case.workup import render, store
from skills.case.workup.background import GO_ON
from skills.case.workup.patient import own_check, read_facts
from skills.case.workup.state import MAX_CASE_CHARS, Case
from skills.case.workup.store import Stored
from skills.case.workup.work import NO_MODEL, NO_TOKENS
from skills.medication.chat.dialogue import Topic
from skills.medication.checker import CHECKER
from skills.medication.skill import MedicationSkill

USAGE = "请在“病例”后面写上病情，如：病例 男，45岁，发热3天，青霉素过敏，在服华法林"
MIN_CHARS = 5
# In the conversation's state:
LAST_CASE = "case_last"  # the latest turn that was about a case, and that case
PASSED_OVER = "case_passed_over"  # the question that other talk has come after

_NUMBER = r"\s*(?:病例)?\s*(?:[#＃](?P<number>\d{1,15})(?!\d))?"
FOLLOW_UP = re.compile(
    rf"(?:(?P<go_on>{GO_ON}吧?|跳过|continue|go on|skip)|(?P<cancel>取消)|(?P<add>补充(?:一下)?|回答)){_NUMBER}"
    r"(?(add)(?:(?(number)|(?:(?<=\s)|(?=[:：,，])))[\s:：,，]*(?P<text>\S.*))|[\s。.！!]*)",
    re.IGNORECASE | re.DOTALL,
)


async def start(turn: Turn, narrative: str) -> list[str]:
    """The acknowledgement, with the conflicts that code finds in the narrative."""
    if len(narrative) < MIN_CHARS:
        raise UserError(USAGE)
    if len(narrative) > MAX_CASE_CHARS:
        raise UserError(f"一个病例最多 {MAX_CASE_CHARS} 字。")
    turn.personal = True
    case = Case(narrative=narrative)
    conflicts = await _take_up(turn, case)
    if why := _why_not(turn):
        return [conflicts, f"{why}，没有做诊断、治疗和编码。查编码可以发“编码 名称”。"]
    number, to = await store.next_number(turn.engine.db), None if turn.in_group else turn.origin
    turn.state[LAST_CASE] = [turn.id, number]
    turn.effects.append(lambda db: store.create(db, number, turn.caller.id, case, turn.now, to=to))
    return [conflicts, f"【病例 #{number}】已收到，正在分析，结果会分几条发来。要加信息请发“补充 #{number} 内容”。"]


async def follow_up(turn: Turn, said: re.Match[str]) -> Reading | None:
    """继续, 取消 or 补充. None when the person has no case that it could be meant for."""
    last_turn, last_case = turn.state.get(LAST_CASE, (None, None))
    # Straight after a case, 补充 is about that one, even if it has finished.
    adds_to_last = said["add"] and turn.history and turn.history[-1].id == last_turn
    if number := said["number"] or (adds_to_last and last_case):
        stored = await store.load(turn.engine.db, turn.caller.id, int(number))
        if stored is None or stored.thread:
            raise UserError(f"你没有编号为 #{number} 的病例。")
        cases = [stored]
    else:
        cases = await store.open_in_chat(turn.engine.db, turn.caller.id, turn.now)
        cases = [stored for stored in cases if stored.case.question or not said["go_on"]]
    if not cases:
        return None
    turn.personal = True
    if len(cases) > 1:
        raise UserError(_which(cases))
    if said["add"]:
        return await _add(turn, cases[0], said["text"])
    if said["go_on"] and cases[0].case.question:
        return _amend(turn, cases[0], lambda case: case.gone_on() if case.question else case, "好，按现有信息往下做。")
    if said["cancel"] and cases[0].case.status in ("running", "needs_more_info"):
        return _amend(turn, cases[0], lambda case: case.but(status="cancelled", question=None), "已取消。")
    raise UserError(f"病例 #{cases[0].id} 没有在等你回答。")


async def maybe_answer(turn: Turn) -> Reading | None:
    """For a message from someone who may owe an answer. In any doubt it is left to the other skills."""
    cases = await store.open_in_chat(turn.engine.db, turn.caller.id, turn.now)
    waiting = [stored for stored in cases if stored.case.question]
    if not waiting:
        return None
    latest = [waiting[-1].id, waiting[-1].round]
    medication_asks = turn.state.get(MedicationSkill.name, {}).get("open_questions")
    interrupted = turn.state.get(PASSED_OVER) == latest or bool(medication_asks)
    turn.state[PASSED_OVER] = latest
    if answers.is_about_something_else(turn.text):
        return None
    checker = await CHECKER.current()
    fits = (answers.answers(checker, s.case.question or "", turn.text, interrupted=interrupted) for s in waiting)
    if turn.readings or not any(fits):
        return Reading(f"（病例 #{waiting[-1].id} 还在等你回答，这条没有算作回答。要回答请发“补充 内容”。）")
    if len(waiting) > 1:
        return Reading(_which(waiting))
    return await _add(turn, waiting[0], turn.text.strip())


async def _add(turn: Turn, stored: Stored, text: str) -> Reading:
    conflicts = await _take_up(turn, stored.case.told(text), carry=not turn.in_group)
    return _amend(turn, stored, lambda case: case.told(text), "已补充到病例里，重新分析。", conflicts)


def _amend(turn: Turn, stored: Stored, change: Callable[[Case], Case], receipt: str, conflicts: str = "") -> Reading:
    turn.state[LAST_CASE] = [turn.id, stored.id]
    turn.effects.append(lambda db: store.amend(db, stored.id, change, turn.now))
    return Reading("\n\n".join(filter(None, [conflicts, f"【病例 #{stored.id}】{receipt}"])), complete=True)


async def _take_up(turn: Turn, case: Case, *, carry: bool = True) -> str:
    """Checks the doctor's own text. With `carry`, a drug asked about next is checked against this patient."""
    checker = await CHECKER.current()
    facts = await asyncio.to_thread(read_facts, checker, case)
    if carry:
        turn.state[MedicationSkill.name] = Topic(facts, turn.now, turn.id).to_json()
    return render.conflicts(await asyncio.to_thread(own_check, checker, facts))


def _why_not(turn: Turn) -> str:
    if turn.engine.model is None:
        return NO_MODEL
    if turn.tokens_left <= 0:
        return NO_TOKENS
    return "" if turn.engine.may_ask_model(turn.caller) else "发得太快了，模型要等一分钟"


def _which(cases: list[Stored]) -> str:
    listed = "\n".join(f"#{stored.id} {' '.join(stored.case.narrative.split())[:20]}" for stored in cases[-5:])
    number = cases[-1].id
    how = f"请带上编号，如“补充 #{number} 内容”或“{GO_ON} #{number}”。"
    return f"有几个病例没有结束，这条没有加入任何一个：\n{listed}\n{how}"
