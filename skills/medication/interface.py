"""All that other skills may use of this one. The wiring hands them its `Medication`."""

from typing import Protocol

from engine.turn.turn import Turn
from skills.medication.chat import remarks
from skills.medication.chat.intent import asks_about_safety, asks_again, starts_anew
from skills.medication.chat.wording import Framing, render
from skills.medication.check.verdict import Action, Finding, Verdict
from skills.medication.checker import Checker
from skills.medication.concepts import ROUTE_NAMES
from skills.medication.facts import FEMALE, MALE, Entity, Facts, Unknown
from skills.medication.review.candidates import assuming
from skills.medication.review.prose import Review, Reviewer

CALCULATED = "calculated"  # the key of a calculation that was made from the whole message

__all__ = [
    "CALCULATED",
    "FEMALE",
    "MALE",
    "ROUTE_NAMES",
    "Action",
    "Checker",
    "Entity",
    "Facts",
    "Finding",
    "Framing",
    "Medication",
    "Review",
    "Reviewer",
    "Unknown",
    "Verdict",
    "asks_about_safety",
    "asks_again",
    "assuming",
    "remarks",
    "render",
    "starts_anew",
]


class Medication(Protocol):
    checker: Checker  # as of the last call to `current`

    async def current(self) -> Checker:
        """The checker, with whichever packs are installed now."""

    async def check_with(self, turn: Turn, extra: Facts, *, is_the_answer: bool = True) -> Verdict:
        """Checks this message's drugs with these facts in place of earlier talk, and puts the verdict in the answer.

        Unless it `is_the_answer`, a PASS gets no heading.
        """

    def set_patient(self, turn: Turn, facts: Facts) -> None:
        """Makes this the patient against whom the next drug is checked."""

    def forget_patient(self, turn: Turn) -> None:
        """Drops the patient of earlier turns. One who was checked in this turn stays."""
