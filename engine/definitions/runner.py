"""Running a definition for one recipient, with that person's rights and preferences."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import orjson

from engine.db.audit import COMMAND_LINE
from engine.definitions import missed
from engine.definitions.logic import holds, variables
from engine.definitions.schema import PAYLOAD, Definition, HardRule, SoftInstruction
from engine.definitions.store import load_definition
from engine.definitions.triggers import DAY, is_past
from engine.errors import UserError
from engine.llm.model import ModelUnavailable
from engine.people.staff import Caller, scopes_from
from engine.queues.jobs import Job, Later, finish
from engine.queues.outbox import Outgoing
from engine.turn import budget, gate, prompts
from engine.turn.answer import Footnote, Receipt
from engine.turn.engine import Engine
from engine.turn.react import opening_messages, react
from engine.turn.skill import Skills
from engine.turn.store import commit, open_turn
from engine.turn.toolbox import Toolbox
from engine.turn.turn import SCHEDULED, Request, Turn

MAX_HITS_SHOWN = 20
SECONDS_BETWEEN_MODEL_TRIES = 30
FIELD = re.compile(r"\{([\w.]+)\}")


async def run_job(engine: Engine, job: Job) -> None:
    definition = await load_definition(engine.db, job.payload["name"])
    turn = await open_turn(engine, job.staff_id or "", Request(SCHEDULED, job.payload["name"]))
    scopes = scopes_from(job.payload.get("scopes", ()))
    if not (definition and turn and definition.is_for(turn.caller) and turn.caller.may_see_all(scopes)):
        return
    turn.conversation.scopes |= scopes
    if DAY in job.payload and definition.cron_schedule:
        messages = await _run_slot(turn, definition, date.fromisoformat(job.payload[DAY]))
    else:
        messages = await _run(turn, definition, job.payload.get("payload", {}))
    keyed = [replace(message, key=message.key or f"job:{job.id}:{n}") for n, message in enumerate(messages)]
    turn.effects.append(lambda db: finish(db, job.id))
    await commit(turn, "\n\n".join(message.text for message in messages), keyed)


async def dry_run(
    engine: Engine, definition: Definition, person: Caller, payload: Mapping[str, Any], payer: str = COMMAND_LINE
) -> list[Outgoing]:
    """What would be sent now. Nothing is sent, and only the tokens are stored, as the payer's."""
    if not (turn := await open_turn(engine, person.id, Request(SCHEDULED, definition.name))):
        return []
    try:
        return await _run(turn, definition, payload)
    except Later as later:
        raise UserError("数据还在等待同步。请先运行 xinglin study sync") from later
    finally:
        await budget.spend(engine.db, payer, turn.now.date(), turn.budget.tokens)


async def _run_slot(turn: Turn, definition: Definition, day: date) -> list[Outgoing]:
    """A past day's run is dropped. The next one names the days that had none, even if it has nothing else to say."""
    person = turn.caller.id
    if is_past(definition.schedule_at(turn.conversation.profile.notification_time), day, turn.now):
        turn.effects.append(lambda db: missed.record(db, definition, [(person, day)]))
        return []
    if not (days := await missed.days_of(turn.engine.db, definition, person)):
        return await _run(turn, definition, {})
    turn.effects.append(lambda db: missed.forget(db, definition, person, days))
    return await _run(turn, definition, {}, preface=missed.notice(definition, days))


async def _run(turn: Turn, definition: Definition, payload: Mapping[str, Any], preface: str = "") -> list[Outgoing]:
    found = await _look(turn, definition, payload)
    # Where code looks first, the model only words what code found.
    if found or not (definition.action or definition.hard_rules):
        for soft in definition.soft_instructions:
            try:
                await _follow(turn, definition, soft, payload)
            except* Later as waiting:  # from a look-up, which runs in a task group
                raise Later(SECONDS_BETWEEN_MODEL_TRIES) from waiting
    if not (text := "\n\n".join(filter(None, [preface, turn.answer.render()]))):
        return turn.messages_to_others()
    scopes = turn.conversation.scopes
    own = Outgoing(turn.caller.id, text, definition.name, scopes=scopes, urgent=definition.urgent, turn_id=turn.id)
    return [own, *(replace(own, text=file.name, file=file) for file in turn.answer.files), *turn.messages_to_others()]


async def _look(turn: Turn, definition: Definition, payload: Mapping[str, Any]) -> bool:
    """Puts what the action and the hard rules find into the answer, and returns whether there was anything."""
    action = turn.engine.service(Skills).actions[definition.action] if definition.action else None
    report = await action(turn, {**payload, **definition.arguments}) if action else ""
    hits = [line for rule in definition.hard_rules for line in await _apply(turn, rule, payload)]
    if report:
        turn.answer.add(Receipt(report))
    if hits:
        turn.answer.add(Receipt("\n".join([f"【{definition.name}】", *hits])))
    if not (report or hits):
        turn.answer.parts.clear()  # such as a footnote on how old the rows are
    return bool(report or hits)


async def _apply(turn: Turn, rule: HardRule, payload: Mapping[str, Any]) -> list[str]:
    rows = [payload] if rule.rows == PAYLOAD else await turn.engine.service(Skills).rows[rule.rows](turn)
    lines, shown = await asyncio.to_thread(_hits, rule, rows)
    for study in {scope.study for scope in turn.conversation.scopes}:
        theirs = (row for row in shown if "subject" in row and str(row.get("study")).casefold() == study.casefold())
        turn.saw(study, (), (str(row["subject"]) for row in theirs))
    return lines


def _hits(rule: HardRule, rows: Sequence[Mapping[str, Any]]) -> tuple[list[str], list[Mapping[str, Any]]]:
    """The lines to send, and the rows that they are about."""
    found, unchecked = [], 0
    for row in rows:
        try:
            if holds(rule.logic, row):
                found.append(row)
        except UserError:
            unchecked += 1
    more = [f"另有 {len(found) - MAX_HITS_SHOWN} 条"] if len(found) > MAX_HITS_SHOWN else []
    gaps = [f"{unchecked} 条记录的值类型不符，未能检查"] if unchecked else []
    if absent := _absent_fields(rule, rows):
        gaps.append(f"没有一条记录有“{'、'.join(absent)}”，这项未能检查。请核对字段名和大小写")
    shown = found[:MAX_HITS_SHOWN]
    return [*(_worded(rule.message, row) for row in shown), *more, *gaps], shown


def _absent_fields(rule: HardRule, rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """The fields that the rule tests and no row has. A payload may leave out some, but not all of them."""
    tested = dict.fromkeys(name.partition(".")[0] for name in variables(rule.logic))
    absent = [name for name in tested if rows and not any(name in row for row in rows)]
    return [] if rule.rows == PAYLOAD and len(absent) < len(tested) else absent


def _worded(message: str, row: Mapping[str, Any]) -> str:
    def value(field: re.Match[str]) -> str:
        found: object = row
        for step in field[1].split("."):
            found = found.get(step) if isinstance(found, Mapping) else None
        return "—" if found is None else str(found).removesuffix(".0" if isinstance(found, float) else "")

    return FIELD.sub(value, message)


async def _follow(turn: Turn, definition: Definition, soft: SoftInstruction, payload: Mapping[str, Any]) -> None:
    """Adds what the model finds and says to the answer. If every look-up comes back empty, nobody is told anything."""
    answer, known = turn.answer, turn.engine.service(Skills).tools
    if turn.engine.model is None:
        return answer.add(Footnote(f"【{definition.name}】需要大模型，但没有配置，本次未执行。"))
    data = f"\n\n{prompts.PAYLOAD}{orjson.dumps(payload).decode()}" if payload else ""
    messages = opening_messages(turn, prompts.SCHEDULED_TASK + soft.instruction + data)
    tools = [known[name] for name in soft.tools if name in known and known[name].in_scheduled_runs]
    earlier_words, earlier_forwards = answer.model_text, len(turn.forwards)
    try:
        words = await react(turn, turn.engine.model, messages, Toolbox(turn, tools, by_need=False))
    except ModelUnavailable as error:
        turn.note("model_unavailable", why=str(error))
        words = ""
        answer.add(Footnote(f"【{definition.name}】模型暂时不可用，本次未能完成。"))
    answer.parts = [part for part in answer.parts if not (isinstance(part, Receipt) and part.empty)]
    found = any(not isinstance(part, Footnote) for part in answer.parts)
    if any(not tool.acts for tool in tools) and not (found or payload):
        del turn.forwards[earlier_forwards:]
        return None
    return await gate.admit(turn, answer, "\n\n".join(filter(None, [earlier_words, *_for_the_recipient(turn, words)])))


def _for_the_recipient(turn: Turn, final_words: str) -> list[str]:
    """The model's words. What it forwarded to the recipient joins the answer, so that one run is one message."""
    to_self = [forward for forward in turn.forwards if forward.recipient == turn.caller]
    for forward in to_self:
        turn.forwards.remove(forward)
        turn.answer.carry(forward.answer.warnings)
    said = [forward.answer.model_text for forward in to_self] or [final_words]
    return [text for text in said if text.strip("。. ") != prompts.NOTHING]
