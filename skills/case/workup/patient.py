"""The patient's drugs, conditions and allergies: what code reads in the doctor's words, and what the model adds."""

import re
from collections.abc import Iterable
from dataclasses import replace

from engine.text.clauses import clauses
from engine.text.replies import opening_answer
from skills.case.workup.state import Addition, Case, DrugCheck, Risk
from skills.medication.interface import Checker, Entity, Facts, Framing, Verdict, render

_ALLERGY = re.compile("过敏|allerg", re.IGNORECASE)


def read_facts(checker: Checker, case: Case) -> Facts:
    facts = checker.read(case.narrative)
    for addition in case.additions:
        facts += _answered(checker, addition)
    return facts


def _answered(checker: Checker, addition: Addition) -> Facts:
    """An answer leans on its question: 有 affirms what was asked, and 青霉素 may name an allergy."""
    facts = checker.read(addition.text)
    if _ALLERGY.search(addition.question) and not _ALLERGY.search(addition.text):
        facts += Facts([replace(drug, status="allergy") for drug in facts.drugs if not drug.role])
        if not re.search("[用服吃]药|[服吃]|medic|tak", addition.question):
            facts.entities = [entity for entity in facts.entities if entity.role or entity not in facts.drugs]
    if opening_answer(addition.text) == "yes":
        spoken_of = {entity.name for entity in facts.entities}
        for clause in clauses(addition.question):
            for asked in checker.read(clause).entities:
                if asked.kind in ("drug", "condition") and asked.name not in spoken_of and asked.status != "unlisted":
                    allergy = asked.status == "allergy" or (asked.kind == "drug" and _ALLERGY.search(clause))
                    facts += Facts([Entity(asked.name, asked.name, asked.kind, "allergy" if allergy else "present")])
    return facts


def with_risks(
    checker: Checker, risks: list[Risk], phrases: Iterable[str], *, drugs: bool = False, diagnosed: bool = False
) -> list[Risk]:
    """These risks and those in the model's phrases. None is ever taken away."""
    found = [
        Risk(name=entity.name, kind=entity.kind, status=entity.status, diagnosed=diagnosed)
        for phrase in phrases
        for entity in checker.read(phrase).risks_only().entities
        if entity.kind == "condition" or (entity.kind == "drug" and (drugs or entity.status == "allergy"))
    ]
    return list(dict.fromkeys([*risks, *found]))


def as_facts(risks: Iterable[Risk]) -> Facts:
    return Facts([Entity(risk.name, risk.name, risk.kind, risk.status) for risk in risks])


def own_check(checker: Checker, facts: Facts, added: Facts | None = None) -> DrugCheck | None:
    """The conflicts among what the patient already has; None when there is no drug to check."""
    return worded(checker.judge(facts, added)) if facts.names_drugs or (added and added.names_drugs) else None


def worded(verdict: Verdict) -> DrugCheck:
    return DrugCheck(
        action_type=verdict.action,
        findings=verdict.findings,
        questions=[question.text for question in verdict.questions],
        message=render(verdict, Framing(whole=True, brief=True)),
    )
