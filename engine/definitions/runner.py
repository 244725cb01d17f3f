"""Running a definition for one recipient, with that person's rights and preferences."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import orjson

from engine.definitions.logic import holds
from engine.definitions.schema import PAYLOAD, Definition, HardRule, SoftInstruction
from engine.definitions.store import load_definition
from engine.errors import UserError
from engine.llm.model import ModelUnavailable
from engine.people.staff import Caller, scopes_from
from engine.queues.jobs import Job, Later
from engine.queues.outbox import Outgoing
from engine.turn import gate
from engine.turn import prompts as prompt
from engine.turn.core import Engine
from engine.turn.react import react
from engine.turn.store import commit, open_turn
from engine.turn.turn import Turn

CHAT = "scheduled"
NOTHING = "无"
MAX_HITS_SHOWN = 20
SECONDS_BETWEEN_MODEL_TRIES = 30
TASK = f"""【自动任务】你的最终回答会发给用户本人。没有需要告知的事，就只回答“{NOTHING}”。\n"""
FIELD = re.compile(r"\{([\w.]+)\}")


async def run_job(engine: Engine, job: Job) -> None:
    definition = await load_definition(engine.db, job.payload["name"])
    turn = await open_turn(engine, job.staff_id or "", CHAT)
    scopes = scopes_from(job.payload.get("scopes", ()))
    if not (definition and turn and definition.is_for(turn.caller) and turn.caller.may_see_all(scopes)):
        return
    turn.scopes |= scopes
    messages = await _run(turn, definition, job.payload.get("payload", {}))
    turn.outgoing = [replace(message, key=message.key or f"job:{job.id}:{n}") for n, message in enumerate(messages)]
    turn.effects.append(lambda db: db.execute("UPDATE job SET done_at = now() WHERE id = $1", job.id))
    await commit(turn, "\n\n".join(message.text for message in messages))


async def dry_run(engine: Engine, definition: Definition, person: Caller, payload: Mapping[str, Any]) -> list[Outgoing]:
    """What would be sent now. Nothing is stored or sent."""
    turn = await open_turn(engine, person.id, CHAT)
    try:
        return await _run(turn, definition, payload) if turn else []
    except Later as later:
        raise UserError("数据还在等待同步。请先运行 xinglin study sync") from later


async def _run(turn: Turn, definition: Definition, payload: Mapping[str, Any]) -> list[Outgoing]:
    turn.text = definition.name
    found = [await turn.engine.actions[definition.action](turn, payload)] if definition.action else []
    hits = [line for rule in definition.hard_rules for line in await _apply(turn, rule, payload)]
    # Whoever gave the rows may have left a receipt that says how old they are.
    found += ["\n".join([f"【{definition.name}】", *hits, *turn.findings])] if hits else []
    # Where code looks first, the model only words what code found.
    if any(found) or not (definition.action or definition.hard_rules):
        for soft in definition.soft_instructions:
            try:
                found.append(await _follow(turn, definition, soft, payload, "\n".join(found)))
            except* Later as waiting:  # from a look-up, which runs in a task group
                raise Later(SECONDS_BETWEEN_MODEL_TRIES) from waiting
    text = "\n\n".join(filter(None, found))
    if not text:
        return turn.outgoing
    own = Outgoing(turn.caller.id, text, definition.name, scopes=turn.scopes, urgent=definition.urgent, turn_id=turn.id)
    return [own, *(replace(own, text=file.name, file=file) for file in turn.files), *turn.outgoing]


async def _apply(turn: Turn, rule: HardRule, payload: Mapping[str, Any]) -> list[str]:
    rows = [payload] if rule.rows == PAYLOAD else await turn.engine.rows[rule.rows](turn)
    return await asyncio.to_thread(_hits, rule, rows)


def _hits(rule: HardRule, rows: Sequence[Mapping[str, Any]]) -> list[str]:
    lines, unchecked = [], 0
    for row in rows:
        try:
            if holds(rule.logic, row):
                lines.append(_worded(rule.message, row))
        except UserError:
            unchecked += 1
    more = [f"另有 {len(lines) - MAX_HITS_SHOWN} 条"] if len(lines) > MAX_HITS_SHOWN else []
    gaps = [f"{unchecked} 条记录的值类型不符，未能检查"] if unchecked else []
    return [*lines[:MAX_HITS_SHOWN], *more, *gaps]


def _worded(message: str, row: Mapping[str, Any]) -> str:
    def value(field: re.Match[str]) -> str:
        found: object = row
        for step in field[1].split("."):
            found = found.get(step) if isinstance(found, Mapping) else None
        return "—" if found is None else str(found).removesuffix(".0" if isinstance(found, float) else "")

    return FIELD.sub(value, message)


async def _follow(
    turn: Turn, definition: Definition, soft: SoftInstruction, payload: Mapping[str, Any], found: str
) -> str:
    """What the recipient is told. If every look-up comes back empty, nobody is told anything."""
    engine = turn.engine
    if engine.model is None:
        return f"【{definition.name}】需要大模型，但没有配置，本次未执行。"
    material = [
        f"【系统已查】{found}" if found else "",
        f"【触发数据】{orjson.dumps(payload).decode()}" if payload else "",
    ]
    request = turn.masker.mask("\n\n".join(filter(None, [TASK + soft.instruction, *material])))
    tools = [tool for name in soft.tools if (tool := engine.tools.get(name)) and tool.in_scheduled_runs]
    turn.receipts, queued = [], len(turn.outgoing)
    try:
        prose, failure = turn.masker.restore(await react(turn, engine.model, prompt.build(turn, request), tools)), ""
    except ModelUnavailable as error:
        turn.note("model_unavailable", why=str(error))
        prose, failure = "", f"【{definition.name}】模型暂时不可用，本次未能完成。"
    facts = [receipt.text for receipt in turn.receipts if not receipt.empty]
    forwards = turn.outgoing[queued:]
    del turn.outgoing[queued:]
    if any(not tool.acts for tool in tools) and not (facts or found or payload):
        return failure
    # What the model sent to the recipient joins the facts, so that one run is one message.
    words = [message.text for message in forwards if message.staff_id == turn.caller.id]
    turn.outgoing += [message for message in forwards if message.staff_id != turn.caller.id]
    if not words and prose.strip("。. ") not in ("", NOTHING):
        words = [gate.screened(turn, prose)]
    return "\n\n".join(filter(None, [*facts, *words, failure]))
