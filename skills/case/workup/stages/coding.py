"""Coding: code retrieves candidates from the table, the model chooses among them, and code groups the stay."""

import asyncio
import re
from dataclasses import dataclass

from pydantic import Field

from engine.errors import UserError
from engine.llm.model import ModelUnavailable
from skills.case import prompts
from skills.case.coding.model import Axis, Code, Stay
from skills.case.workup.state import Case, Coded, CodingResult, Diagnosis, Drg, PatientInfo, Term, Uncoded, Update
from skills.case.workup.work import Confidence, Draft, Items, Text, Work

CANDIDATES = 12
CANDIDATES_SHOWN = 3

_ADMITTED = re.compile("入院|住院|出院|admitted|admission|inpatient", re.IGNORECASE)


class Choice(Draft):
    item: int = Field(description="项目的序号")
    code: Text = ""
    confidence: Confidence | None = None


class CodingDraft(Draft):
    choices: Items[Choice]


@dataclass(frozen=True)
class Item:
    """A diagnosis or procedure, with the codes that are fit for its place on the claim."""

    term: Term
    axis: Axis
    principal: bool
    candidates: list[Code]


@dataclass(frozen=True)
class Selection:
    items: list[Item]
    choices: list[Choice] | None  # none when the model gave no answer


async def consult(case: Case, work: Work) -> Selection | None:
    if case.diagnosis is None:
        return None
    items = await asyncio.to_thread(_retrieve, case.diagnosis, work)
    numbered = [(number, item) for number, item in enumerate(items, 1) if item.candidates]
    if not numbered:
        return Selection(items, [])
    table = "\n".join(f"{n}. " + "；".join(f"{c.code} {c.name}" for c in item.candidates) for n, item in numbered)
    wanted = "\n".join(f"{number}. {item.term.name}" for number, item in numbered)
    try:
        return Selection(items, (await work.ask(CodingDraft, prompts.CODING + table, f"【待编码】\n{wanted}")).choices)
    except (ModelUnavailable, UserError):
        return Selection(items, None)


def settle(case: Case, work: Work, selection: Selection | None) -> Update:
    if selection is None or case.diagnosis is None:
        return {}
    choices = {choice.item: choice for choice in selection.choices or () if choice.code}
    notes: list[str] = []
    picks = [(item, _pick(work, item, choices.get(n), notes)) for n, item in enumerate(selection.items, 1)]
    primary = picks[0][1]

    def codes(axis: Axis) -> list[Coded]:
        unique = {coded.code: coded for item, coded in picks if coded and item.axis is axis}
        return [coded for coded in unique.values() if not (primary and coded.code == primary.code)]

    secondary, procedures = codes(Axis.DIAGNOSIS), codes(Axis.PROCEDURE)
    drg = None
    if case.diagnosis.outpatient and not _ADMITTED.search(case.own_words):
        notes.append("按门诊处理，没有 DRG")
    elif any(item.principal and not coded for item, coded in picks):
        notes.append("主要诊断或主要手术没有编码，未预测 DRG")
    elif primary:
        try:
            drg = Drg.of(work.system.group(_stay(case, [primary, *secondary], procedures)))
        except UserError as error:
            notes.append(str(error))
    result = CodingResult(
        system=work.system.name,
        primary_icd10=primary,
        secondary_icd10_codes=secondary,
        procedure_codes=procedures,
        uncoded=[Uncoded(name=i.term.name, candidates=i.candidates[:CANDIDATES_SHOWN]) for i, c in picks if not c],
        drg_group=drg,
        coding_notes=notes,
        coding_confidence=primary.confidence if primary else None,
    )
    unanswered = ["编码：模型没有给出可用的结果，只采用了名称完全相同的编码"] if selection.choices is None else []
    return {"coding_result": result, "errors": [*case.errors, *unanswered]}


def _retrieve(diagnosis: Diagnosis, work: Work) -> list[Item]:
    primary = Term(name=diagnosis.primary_diagnosis.disease_name, english=diagnosis.primary_diagnosis.english)
    items = []
    for axis, terms in ((Axis.DIAGNOSIS, [primary, *diagnosis.comorbidities]), (Axis.PROCEDURE, diagnosis.procedures)):
        for place, term in enumerate(terms):
            found = work.system.search(_query(work, term), axis, 2 * CANDIDATES)
            fit = [code for code in found if not work.system.check(code.code, axis, principal=not place)]
            items.append(Item(term, axis, not place, fit[:CANDIDATES]))
    return items


def _query(work: Work, term: Term) -> str:
    return term.english if work.in_english and term.english else term.name


def _pick(work: Work, item: Item, choice: Choice | None, notes: list[str]) -> Coded | None:
    """The model's choice if it was on offer; failing that, a code of exactly this name. Its own is not echoed."""
    if choice:
        row = work.system.lookup(choice.code, item.axis)
        if row and row in item.candidates:
            return Coded(code=row.code, description=row.name, confidence=choice.confidence, category=row.system)
        problems = work.system.check(row.code, item.axis, principal=item.principal) if row else []
        notes += list(map(str, problems)) or [f"模型为“{item.term.name}”给的编码不在候选里，已丢弃"]
    query = _query(work, item.term).casefold()
    row = next((code for code in item.candidates if code.name.casefold() == query), None)
    return Coded(code=row.code, description=row.name, confidence=None, category=row.system) if row else None


def _stay(case: Case, diagnoses: list[Coded], procedures: list[Coded]) -> Stay:
    """Never `discharged`: a group that rests on a model's diagnosis is a forecast."""
    patient = case.patient_info or PatientInfo()
    return Stay(
        sex=patient.gender,
        age_years=patient.age,
        age_days=patient.age_days,
        diagnoses=[coded.code for coded in diagnoses],
        procedures=[coded.code for coded in procedures],
    )
