"""Medication checks. No model takes part."""

import asyncio
from typing import Annotated

from pydantic import Field

from bot.endpoint import Call, Request, Response, post
from engine.turn.think import MAX_MESSAGE_CHARS
from skills.medication.chat.wording import answer
from skills.medication.check import verdict as verdicts
from skills.medication.check.verdict import Action, Finding
from skills.medication.checker import CHECKER, Checker

QUICK_CHARS = 300  # a longer text goes to a thread, so that it holds up no other request

Name = Annotated[str, Field(pattern=r"\S", max_length=200)]


class Message(Request):
    text: str = Field(pattern=r"\S", max_length=MAX_MESSAGE_CHARS, examples=["胃溃疡能吃芬必得吗"])
    """Drugs and what is known of the patient, as a doctor would type them."""


class Entity(Response):
    text: str
    """Exactly as typed."""
    name: str
    kind: str
    status: str
    route: str | None = Field(None, exclude_if=lambda route: route is None)


class Outcome(Response):
    action_type: Action
    """PASS means that no listed conflict was found, not that the drugs are safe."""
    unrecognised: list[str]
    without_rules: list[str]
    """Drugs that are known, but that no rule is about."""
    precautions: list[str]
    """What still holds although the decisive fact was denied, such as contraception."""
    question: str | None
    message: str
    """The verdict as chat words it."""


class Verdict(Outcome):
    entities: list[Entity]
    findings: list[Finding]
    """Worst first."""


class DrugLists(Request):
    new_drugs: list[Name] = Field(min_length=1, max_length=100, examples=[["布洛芬"]])
    current_drugs: list[Name] = Field(default_factory=list, max_length=100, examples=[["华法林"]])
    conditions: list[Name] = Field(default_factory=list, max_length=100)
    """Diagnoses and allergies."""


class Interactions(Outcome):
    new_drugs: list[str]
    current_drugs: list[str]
    interactions: list[Finding]
    interaction_count: int
    has_major_interaction: bool


@post("/medication/check")
async def check_medication(call: Call, request: Message) -> Verdict:
    """Check the drugs in a text against each other and the patient."""
    checker = await CHECKER.current()

    def check() -> Verdict:
        return _worded(checker, checker.check(request.text))

    return check() if len(request.text) <= QUICK_CHARS else await asyncio.to_thread(check)


@post("/clinical/ddi/check")
async def check_lists(call: Call, request: DrugLists) -> Interactions:
    """Check lists of drugs, as an order-entry system holds them.

    Every pair is checked, also within a list. Act on `action_type`: a name that was not recognised has no interactions.
    """
    checker = await CHECKER.current()

    def check() -> Verdict:
        drugs = checker.read_names([*request.new_drugs, *request.current_drugs])
        return _worded(checker, checker.judge(drugs + checker.read_names(request.conditions, "condition")))

    verdict = await asyncio.to_thread(check)
    return Interactions(
        **verdict.model_dump(include=set(Outcome.model_fields)),
        new_drugs=request.new_drugs,
        current_drugs=request.current_drugs,
        interactions=verdict.findings,
        interaction_count=len(verdict.findings),
        has_major_interaction=any(each.severity in ("contraindicated", "major") for each in verdict.findings),
    )


def _worded(checker: Checker, verdict: verdicts.Verdict) -> Verdict:
    return Verdict(**verdict.to_json(), message=answer(checker.graph, verdict))
