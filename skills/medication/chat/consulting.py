"""Telling a consultation from a check. Code may read every word of one, and still have no answer to it."""

from collections.abc import Sequence

from engine.turn.answer import LABEL
from engine.turn.conversation import Exchange
from skills.medication.chat import account, intent
from skills.medication.reading.reader import Message


def consults_about(message: Message, history: Sequence[Exchange]) -> bool:
    """Whether the message follows up on advice or a calculation, or tells what came of a drug."""
    facts = message.facts
    if intent.asks_about_safety(message.skeleton) or any(d.regimen and d.regimen.has_amount for d in facts.drugs):
        return False
    last = history[-1].stored_reply if history else account.CHECKED
    advised = LABEL in last or (" = " in last and account.CHECKED not in last)
    if advised and (intent.goes_on(message.skeleton) or not facts.names_drugs):
        return True
    ill = any(entity.kind == "condition" and entity.status == "present" for entity in facts.entities)
    return ill and intent.tells_of_an_exposure(message.skeleton) and not any(drug.asked_about for drug in facts.drugs)
