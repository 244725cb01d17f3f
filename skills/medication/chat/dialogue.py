"""What carries from one message to the next.

Risk facts carry into the next message. Reassuring ones carry only into an explicit continuation within ten minutes.
"""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from pydantic import Field

from engine.text.replies import yes_or_no
from engine.turn.conversation import State
from skills.medication.chat import intent
from skills.medication.checker import Checker
from skills.medication.concepts import MEASURES
from skills.medication.facts import MALE, Entity, Facts
from skills.medication.reading.forms import ROUTES
from skills.medication.reading.numbers import DECIMAL, TIME, days
from skills.medication.reading.reader import Message
from skills.medication.words import any_of

REASSURANCE_LASTS = timedelta(minutes=10)

_BARE_VALUE = re.compile(rf"(?:大概|大约|是)?({DECIMAL}|[abc]级?)(?:左右|多|周|ml/min)?\W*")
_BARE_ROUTE = re.compile(rf"那?(?:如果|要是)?(?:是|[换改][成为]?)?({any_of(ROUTES)})(?:给药)?的?(?:呢|行吗|可以吗)?\W*")
_BARE_TIME = re.compile(f"(?:已经?)?停?药?了?{TIME}(?:以?前)?[停的了]*\\W*")


class Topic(State):
    """The patient and drugs under discussion."""

    key = "medication"
    facts: Facts = Field(default_factory=Facts)
    suggested: Facts = Field(default_factory=Facts)  # the risks that the model added
    at: datetime | None = None
    turn: int = 0
    open_questions: list[str] = Field(default_factory=list)  # what its last verdict left open
    binding: bool = False  # its last verdict was no PASS


def short_answer(checker: Checker, topic: Topic, skeleton: str) -> Facts:
    """What 没有, 是的, 22 or 停了一个月 says, when one question is open; or 那静滴呢, of the drug in question."""
    if route := _BARE_ROUTE.fullmatch(skeleton.strip()):
        drugs = topic.facts.drugs
        meant = (
            [e for e in drugs if e.name in topic.open_questions] or [e for e in drugs if e.role == "proposed"] or drugs
        )
        return checker.read(meant[0].name + route[1]) if len(meant) == 1 else Facts()
    if len(topic.open_questions) != 1:
        return Facts()
    about, reply = topic.open_questions[0], skeleton.strip()
    concept = checker.knowledge.concepts.get(about)
    if about in MEASURES and (value := _BARE_VALUE.fullmatch(reply)):
        return checker.read(f"{MEASURES[about]}{value[1].upper()}")
    if unknown := next((name for name in topic.facts.unknown if name.text == about), None):
        return checker.read(unknown.options[0]) if len(unknown.options) == 1 and yes_or_no(reply) == "yes" else Facts()
    if concept and concept.is_drug:
        answered = (_answered(entity, reply) for entity in topic.facts.entities if entity.name == about)
        return Facts([entity for entity in answered if entity])
    if concept and yes_or_no(reply) == "yes":
        return Facts([Entity(about, about, "condition")])
    if concept and yes_or_no(reply) == "no":
        return Facts([Entity(about, about, "condition", "denied")])
    return Facts()


def _answered(drug: Entity, reply: str) -> Entity | None:
    """The drug, once we are told when it was stopped, or whether it caused an allergy."""
    if drug.status == "stopped" and _BARE_TIME.fullmatch(reply):
        return replace(drug, days_ago=days(reply))
    if drug.status == "allergy" and drug.uncertain and yes_or_no(reply) in ("yes", "no"):
        return replace(drug, uncertain=False, status="allergy" if yes_or_no(reply) == "yes" else "denied")
    return None


def carried(checker: Checker, topic: Topic, message: Message, now: datetime) -> tuple[Facts, bool]:
    """The earlier facts that hold for this message too, and whether it explicitly goes on from them."""
    new, skeleton = message.facts, message.skeleton.strip()
    if intent.NEW_PATIENT.search(skeleton) or _someone_else(checker, topic.facts, new):
        return Facts(), False
    earlier = [entity for entity in topic.facts.entities if not _corrected(checker, entity, new)]
    names_the_unknown = _names_the_unknown(checker, topic, message)
    own_patient = any(entity.kind != "drug" for entity in new.entities)
    if new.names_drugs:
        same_drugs = {drug.name for drug in new.drugs} <= {drug.name for drug in topic.facts.drugs}
        continues = names_the_unknown or (same_drugs and not new.unknown and not own_patient)
    else:
        continues = not intent.OPEN_QUESTION.search(skeleton)
    if not (continues or intent.CONTINUES.search(skeleton)):
        # A message with a patient of its own takes the last one's risks, but not those that it only inherited.
        moved_on = own_patient and topic.facts.names_drugs
        facts = risks(checker, [e for e in earlier if not (moved_on and e.carried)], all_drugs=False)
        guessed = {drug.text for drug in facts.drugs}
        facts.unknown = [
            name for name in topic.facts.unknown if name.text in guessed or not (topic.facts.drugs or own_patient)
        ]
        return facts, False

    if not topic.at or now - topic.at > REASSURANCE_LASTS:
        earlier = [entity for entity in earlier if _is_risk(checker, entity)]
    unknown = topic.facts.unknown
    if names_the_unknown:
        vague = next(about for about in topic.open_questions if _is_a_name(checker, topic, about))
        unknown = [name for name in unknown if name.text != vague]
        earlier = [e for e in earlier if e.kind != "drug" or vague not in (e.text, e.name)]
    elif new.names_drugs and intent.REPLACES.search(skeleton):
        earlier = [entity for entity in earlier if entity.role != "proposed"]
    return Facts([replace(entity, carried=True) for entity in earlier], unknown), True


def risks(checker: Checker, earlier: list[Entity], *, all_drugs: bool) -> Facts:
    """Without `all_drugs`, a drug that was only asked about is left behind."""
    kept = (e for e in earlier if all_drugs or e.kind != "drug" or e.role == "taken" or e.status != "present")
    return Facts([replace(e, carried=True, risk_only=True, patient=0) for e in kept if _is_risk(checker, e)])


def _is_risk(checker: Checker, entity: Entity) -> bool:
    if entity.value:
        abnormal = checker.graph.shown_by(entity.value) or entity.name == "inr"
        return entity.status == "present" and bool(abnormal)
    if entity.kind == "sex" or entity.name == "绝经":
        return False
    return entity.status in ("present", "past", "allergy") or (
        entity.status == "stopped" and (entity.days_ago or 0) < 90
    )


def _corrected(checker: Checker, earlier: Entity, new: Facts) -> bool:
    """Whether the new message speaks of the same thing, and so has the last word. Use does not undo an allergy."""
    for entity in new.entities:
        undoes_an_allergy = entity.status == "denied" or (earlier.uncertain and entity.status == "allergy")
        if entity.status in ("relative", "hypothetical") or (earlier.status == "allergy" and not undoes_an_allergy):
            continue
        if entity.name == earlier.name or entity.kind == earlier.kind == "sex":
            return True
        if entity.status == "denied" and entity.kind == "condition" and entity.name in checker.graph.tags_of(earlier):
            return True
    return False


def _someone_else(checker: Checker, earlier: Facts, new: Facts) -> bool:
    """A message that names drugs and gives another sex or age is about another patient."""
    if not new.drugs:
        return False
    before = {
        e.value.measure if e.value else e.kind: e.value or e.name for e in earlier.entities if e.status == "present"
    }
    pregnant = any("妊娠" in checker.graph.tags_of(e) for e in earlier.entities if e.status == "present")
    return any(
        (entity.kind == "sex" and (before.get("sex", entity.name) != entity.name or (pregnant and entity.name == MALE)))
        or (entity.name == "age" and entity.status == "present" and before.get("age", entity.value) != entity.value)
        for entity in new.entities
    )


def _names_the_unknown(checker: Checker, topic: Topic, message: Message) -> bool:
    """Whether the message is only a drug's name, after we asked which drug was meant."""
    asked = any(_is_a_name(checker, topic, about) for about in topic.open_questions)
    only_a_name = re.fullmatch(
        r"(?:不是,?|对,?)?(?:就?是|应该是|说的是|打错了,?是?|叫|吃的是|用的是)?D\W*", message.skeleton.strip()
    )
    return asked and bool(message.facts.drugs) and bool(only_a_name or yes_or_no(message.skeleton) == "yes")


def _is_a_name(checker: Checker, topic: Topic, about: str) -> bool:
    concept = checker.knowledge.concepts.get(about)
    return any(name.text == about for name in topic.facts.unknown) or bool(concept and concept.kind == "class")
