"""Medication checks. No model takes part."""

import asyncio
from typing import Annotated

from pydantic import Field

from bot.endpoint import Request, Response, get, post
from engine.turn.think import MAX_MESSAGE_CHARS
from skills.medication.calculators import skill as calculators
from skills.medication.card import card
from skills.medication.chat.wording import Framing, render
from skills.medication.check import verdict as verdicts
from skills.medication.check.verdict import Action, Finding, Quote
from skills.medication.checker import CHECKER, Checker
from skills.medication.facts import Facts
from skills.medication.formulas import Derived

QUICK_CHARS = 300  # a longer text goes to a thread, so that it holds up no other request

Name = Annotated[str, Field(pattern=r"\S", max_length=200)]
Cell = Annotated[str, Field(pattern=r"^[^\n。]*$", max_length=30)]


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
    unread: list[str]
    without_rules: list[str]
    """Drugs that are known, but that no rule is about."""
    precautions: list[str]
    """What still holds although the decisive fact was denied, such as contraception."""
    question: str | None
    message: str
    """The verdict as chat words it."""


class Dose(Response):
    value: float
    unit: str


class CheckedOrder(Response):
    text: str
    name: str
    dose: Dose | None
    """The amount at one time."""
    per_day: float | None
    """1/7 for weekly."""
    checked: bool
    """Whether a limit was known for this order."""
    note: str
    """Why it was not checked, or what it was taken to be."""


class Verdict(Outcome):
    entities: list[Entity]
    orders: list[CheckedOrder]
    derived: list[Derived]
    """Values that were worked out, such as creatinine clearance."""
    findings: list[Finding]
    """Worst first."""


class Entities(Request):
    entities: list[Name] = Field(min_length=1, max_length=100, examples=[["胃溃疡", "布洛芬 0.3g bid"]])
    """One patient's drugs, conditions, allergies and values, one an entry. A drug may be a whole order with a dose."""


class Calculation(Request):
    what: calculators.Name = Field(examples=["kidney"])
    """`kidney`: CrCl and eGFR. `ml`: a dose as a volume. `pump`: a pump's rate. `equivalent`: steroids, opioids."""
    values: str = Field(pattern=r"\S", max_length=calculators.MAX_CHARS, examples=["男 78岁 55kg 肌酐120"])
    """The patient's values and the order, as a doctor would type them."""


class Calculated(Response):
    message: str
    """The result with its working."""


class DrugLists(Request):
    new_drugs: list[Name] = Field(min_length=1, max_length=100, examples=[["布洛芬"]])
    current_drugs: list[Name] = Field(default_factory=list, max_length=100, examples=[["华法林"]])
    conditions: list[Name] = Field(default_factory=list, max_length=100)
    """Diagnoses and allergies."""


class Order(Request):
    """Each field is worded as on an order sheet."""

    drug: Name = Field(examples=["二甲双胍片"])
    strength: Cell = Field("", examples=["0.5g"])
    dose: Cell = Field("", examples=["2片"])
    """At one time: 0.5g, 2片, 15ml or 10mg/kg."""
    frequency: Cell = Field("", examples=["bid"])
    route: Cell = Field("", examples=["口服"])
    diluent: Cell = ""
    """With its volume: NS 100ml."""
    rate: Cell = ""
    """Or the time that one dose takes: 5ml/h, 30分钟."""
    duration: Cell = ""

    @property
    def line(self) -> str:
        cells = self.drug, self.strength and f"规格{self.strength}", self.dose and f"每次{self.dose}"
        rest = self.diluent and f"+{self.diluent}", self.route, self.frequency, self.rate, self.duration
        return " ".join(filter(None, cells + rest))


class Prescription(Request):
    orders: list[Order] = Field(min_length=1, max_length=100)
    patient: str = Field("", max_length=MAX_MESSAGE_CHARS, examples=["男，78岁，55kg，肌酐120，2型糖尿病"])
    """Sex, age, weight, values, diagnoses and allergies."""


class Interactions(Outcome):
    new_drugs: list[str]
    current_drugs: list[str]
    interactions: list[Finding]
    interaction_count: int
    has_major_interaction: bool


class Drug(Request):
    name: Name = Field(examples=["华法林"])
    """One drug, with its dosage form if that matters."""


class Card(Response):
    name: str
    classes: list[str]
    ingredients: list[str]
    rules: dict[str, list[str]]
    """What it conflicts with, under Chinese headings, worst first."""
    doses: list[str]
    basis: str
    """Who wrote and who reviewed the rules and doses."""
    quotes: list[Quote]
    """The sections of its installed inserts, verbatim."""


@get("/medication/drug")
async def drug_card(request: Drug) -> Card:
    """Look up a drug's rules, dose limits and insert."""
    return Card(**card(await CHECKER.current(), request.name).to_json())


@post("/medication/check")
async def check_medication(request: Message) -> Verdict:
    """Check the drugs in a text against each other and the patient."""
    checker = await CHECKER.current()

    def check() -> Verdict:
        return _worded(checker, checker.check(request.text))

    return check() if len(request.text) <= QUICK_CHARS else await asyncio.to_thread(check)


@post("/medication/entities")
async def check_graph_conflict(request: Entities) -> Verdict:
    """Check a list of drugs and conditions for contraindications, interactions and wrong doses."""
    checker = await CHECKER.current()

    def check() -> Verdict:
        # An entry in which nothing is recognised is reported as an unknown name.
        facts = sum((checker.read(entry) or checker.read_names([entry]) for entry in request.entities), Facts())
        return _worded(checker, checker.heeding(checker.judge(facts), request.entities))

    return await asyncio.to_thread(check)


@post("/medication/calculate")
async def calculate(request: Calculation) -> Calculated:
    """Work out a clinical score, a volume, a rate or an equivalent dose. It checks no conflict and no dose limit."""
    checker = await CHECKER.current()
    return Calculated(message=calculators.calculate(checker, request.what, checker.read(request.values)))


@post("/medication/orders")
async def check_orders(request: Prescription) -> Verdict:
    """Check orders that are held field by field. An order whose drug is not known is listed as unrecognised."""
    checker = await CHECKER.current()

    def check() -> Verdict:
        patient = checker.read(request.patient) if request.patient.strip() else Facts()
        lines = (order.line if checker.resolve(order.drug) else order.drug for order in request.orders)
        verdict = checker.judge(patient + checker.read_names(lines))
        return _worded(checker, checker.heeding(verdict, [request.patient]))

    return await asyncio.to_thread(check)


@post("/clinical/ddi/check")
async def check_lists(request: DrugLists) -> Interactions:
    """Check lists of drugs, as an order-entry system holds them.

    Every pair is checked, also within a list. Act on `action_type`: a name that was not recognised has no interactions.
    """
    checker = await CHECKER.current()

    def check() -> Verdict:
        drugs = checker.read_names([*request.new_drugs, *request.current_drugs])
        verdict = checker.judge(drugs + checker.read_names(request.conditions, "condition"))
        return _worded(checker, checker.heeding(verdict, request.conditions))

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
    return Verdict(**verdict.to_json(), message=render(verdict, Framing(whole=True)))
