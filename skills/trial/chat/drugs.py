"""A drug for a participant: the protocol's list first, then the conflict graph with their own drugs and history."""

import re
from dataclasses import replace
from datetime import date
from typing import Annotated

from pydantic import Field

from engine.errors import UserError
from engine.text.clauses import map_clauses
from engine.text.folding import fold
from engine.turn.answer import Restriction
from engine.turn.conversation import TurnText
from engine.turn.turn import Turn
from skills.medication.interface import (
    FEMALE,
    MALE,
    Checker,
    Facts,
    Medication,
    asks_about_safety,
    asks_again,
    starts_anew,
)
from skills.trial import prompts
from skills.trial.chat.state import TrialState
from skills.trial.chat.subjects import SOMEONE_ELSE, Id, Subject, find_subject, turn_to
from skills.trial.safety import wording
from skills.trial.safety.prohibited import ProtocolList
from skills.trial.store.studies import Studies
from skills.trial.study.records import Participant, span
from skills.trial.wording import framed

KEY = "trial.drugs"
_A_PATIENT = re.compile("(?<![这该])(?:患者|病人)")
_PRONOUN = re.compile("(?<![其利吉哌伐])[他她](?![汀克莫们达巴唑])|[这该][个位]?(?:受试者|患者|病人)")
# Narrow on purpose: any other verb ends a caution, so 避免空腹服用布洛芬 and 不能耐受就用布洛芬 still advise it.
_USE = "(?:使用|服用|应用|接种|注射|给予|[用吃服打])"
_ONLY_NAMES = "[^用吃服打给予选改换加停漏忘就则时者而但后前需应建可的同与\\d:：]*"
_CAUTION = re.compile(
    rf"(?:(?:避免|禁止|严禁)(?:自行)?{_USE}?|(?:不[要能可得宜应]|(?<![分特个级])[勿别禁])(?:自行|擅自|再)?{_USE}){_ONLY_NAMES}$"
    rf"|^[\d. ]*{_ONLY_NAMES}不[能可](?:代替|替代|{_USE}$)"
)


async def read_drugs(turn: Turn, named: list[Subject], last: Subject | None, rest: str) -> None:
    """Checks any drug in a message about a participant. `rest` is the message without the participants' codes."""
    state, folded = turn.conversation.recall(TrialState), fold(rest)
    if starts_anew(folded) and not named:
        return
    follows = turn.conversation.was_last(state.drug_check.turn) and not named
    goes_on = turn.conversation.was_last(state.subject.turn) and not (
        SOMEONE_ELSE.search(rest) or _A_PATIENT.search(rest)
    )
    meant = named or ([last] if last and (follows or goes_on or _PRONOUN.search(rest)) else [])
    if not meant:
        return
    try:
        facts = await turn.compute(_medication(turn).checker.read, rest)
        if facts.drugs or (facts.unknown and asks_about_safety(folded)):
            await _check(turn, meant, facts, rest, with_graph=not follows)
        elif follows and (asks_again(folded) or facts):
            _show(turn, state.drug_check.text)
    except UserError as error:
        turn.answer.add(Restriction(str(error), key=KEY))


async def check_participant_drug(
    turn: Turn,
    id: Id,  # noqa: A002
    drug: Annotated[str, Field(min_length=1, max_length=200, description="药名，照用户原话")],
) -> str:
    """核对受试者能否用某个药。含方案禁用药，以及与其合并用药、病史的冲突。"""
    subject, checker = await find_subject(turn, id), _medication(turn).checker
    facts = checker.read(turn.request.text) + checker.read_names([drug]).risks_only()
    await _check(turn, [subject], facts, f"{turn.request.text} {drug}", with_graph=True)
    return prompts.DRUG_CHECKED


def without_cautions(prose: str) -> str:
    """The words without those that only warn against a drug."""
    return map_clauses(prose, lambda clause: _CAUTION.sub("", clause))


def prohibited_in(turn: Turn, prose: str) -> Restriction | None:
    """A warning if words about a participant, such as a forward, name a prohibited drug."""
    if not turn.conversation.holds(TrialState):
        return None
    last = turn.conversation.recall(TrialState).subject
    study = turn.engine.service(Studies).studies.get(last.study) if last.turn == turn.id else None
    if not (study and study.prohibited):
        return None
    protocol = ProtocolList(study, _medication(turn).checker)
    try:
        entries = [match.entry.name for match in protocol.matches(protocol.checker.read(prose), prose)]
    except UserError as error:
        return Restriction(str(error))
    if not entries:
        return None
    named = f"{study.name}的方案禁用药：{'、'.join(entries)}"
    if protocol.checker.check(turn.request.text).urgent:
        return Restriction(f"抢救需要的药照用，事后记入合并用药。其中有{named}")
    return Restriction(f"⛔ 涉及{named}")


async def _check(turn: Turn, subjects: list[Subject], facts: Facts, written: str, *, with_graph: bool) -> None:
    parts, own = [], Facts()
    for view, person in (turn_to(turn, subject) for subject in subjects):
        protocol = await ProtocolList.of(view)
        lines = _against_protocol(protocol, facts, written) if view.study.prohibited else [wording.NO_LIST]
        lines += [f"⚠️已记录的合并用药：{fault.message}" for fault in protocol.faults(person)]
        measured = _measured(protocol.checker, person, facts)
        lines += [f"核对时用了最近的记录：{'、'.join(measured)}"] if measured else []
        parts.append(framed(view, person.id, lines))
        own += sum(measured.values(), _own_facts(protocol, person, view.today))
    if len(subjects) > 1:
        parts.append("提到了几位受试者，下面把他们的用药和病史合在一起核对；请逐位再问一次。")
    _show(turn, "\n\n".join(parts))
    if with_graph:
        await _medication(turn).check_with(turn, facts + own)


def _show(turn: Turn, text: str) -> None:
    turn.answer.add(Restriction(text, key=KEY))
    turn.conversation.update(TrialState, drug_check=TurnText(turn=turn.id, text=text))


def _medication(turn: Turn) -> Medication:
    return turn.engine.service(Studies).medication


def _against_protocol(protocol: ProtocolList, facts: Facts, written: str) -> list[str]:
    lines, guessed = [], {drug.text for drug in facts.drugs}
    singles = [
        (Facts([drug]), drug.text if drug.name in drug.text else f"{drug.text}（{drug.name}）") for drug in facts.drugs
    ]
    singles += [(Facts(unknown=[name]), name.text) for name in facts.unknown if name.text not in guessed]
    for single, name in singles:
        matches = protocol.matches(single, "")
        for entry, certain in matches:
            line = wording.PROHIBITED if certain else wording.MAYBE_PROHIBITED
            lines.append(line.format(drug=name, entry=entry.name, note=f"{entry.note}。" if entry.note else ""))
        if not matches:
            lines.append((wording.UNKNOWN_DRUG if single.unknown else wording.NOT_LISTED).format(drug=name))
    lines += [f"⛔ “{entry.name}”是方案禁用药。" for entry, _ in protocol.matches(Facts(), written)]
    if protocol.unrecognised:
        lines.append(f"清单里的{'、'.join(protocol.unrecognised)}只能按字面比对，请人工核对。")
    return [*lines, wording.DOCTOR_DECIDES]


def _own_facts(protocol: ProtocolList, person: Participant, today: date) -> Facts:
    """What is on file. A drug whose end is blank or may still be to come is being taken."""
    checker, facts = protocol.checker, Facts()
    for drug in person.medications:
        if (span(drug.end) or (today, today))[1] >= today:
            found = protocol.read(drug)
            facts += Facts([replace(entity, role="taken") for entity in found.entities], found.unknown)
    sex = {"male": MALE, "female": FEMALE, "": ""}[person.sex]
    age = "" if person.age is None else f"{person.age}岁"
    return facts + checker.read_names([*person.history, f"{age}{sex}"], "condition")


def _measured(checker: Checker, person: Participant, typed: Facts) -> dict[str, Facts]:
    """The latest value of each measure that rules use, by its wording. One typed in the message is newer."""
    latest = {name: (f"{name} {value}", "") for name, value in person.values.items()}
    for lab in sorted(person.labs, key=lambda lab: lab.on or date.min):
        latest[lab.name] = f"{lab.name} {lab.value} {lab.unit}".strip(), f"（{lab.on or '日期不详'}）"
    given, measured = {entity.name for entity in typed.entities if entity.kind == "value"}, {}
    for text, day in latest.values():
        # From the name's start, since 尿肌酐 is not 肌酐.
        found = [e for e in checker.read(text).entities if e.kind == "value" and text.startswith(e.text)]
        if values := [entity for entity in found if entity.name not in given]:
            measured[text + day] = Facts(values)
    return measured
