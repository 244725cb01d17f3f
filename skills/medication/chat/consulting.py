"""Telling a consultation from a check. Code may read every word of one, and still have no answer to it."""

from engine.turn.conversation import Conversation
from skills.medication.chat import intent
from skills.medication.check.verdict import Verdict
from skills.medication.reading.reader import Message


def consults_about(message: Message, conversation: Conversation, *, urgent: bool = False) -> bool:
    """Whether the message is urgent, follows up on advice or a calculation, or tells what came of a drug."""
    facts = message.facts
    if intent.asks_about_safety(message.skeleton) or any(d.regimen and d.regimen.has_amount for d in facts.drugs):
        return False
    if urgent or (conversation.follows_advice and (intent.goes_on(message.skeleton) or not facts.names_drugs)):
        return True
    ill = any(entity.kind == "condition" and entity.status == "present" for entity in facts.entities)
    return ill and intent.tells_of_an_exposure(message.skeleton) and not any(drug.asked_about for drug in facts.drugs)


def to_replace(message: Message, verdict: Verdict) -> list[str]:
    """The drugs that the message wants a substitute for: the proposals at fault, or the only drug if it says 换."""
    if not intent.asks_what_instead(message.skeleton):
        return []
    drugs = verdict.facts.drugs
    if len(drugs) == 1 and "换" in message.skeleton:
        return [drugs[0].name]
    return [drug.name for drug in drugs if drug.asked_about and any(f.names([drug.text]) for f in verdict.alerts)]
