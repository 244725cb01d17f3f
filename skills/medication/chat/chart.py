"""The chart of the patient under discussion, and what each message does to it."""

import re
from collections.abc import Iterable
from dataclasses import fields, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any, Literal

from pydantic import Field

from engine.text.numerals import NUMERALS, whole_number
from engine.turn.conversation import State
from skills.medication.chat import intent
from skills.medication.check.verdict import Verdict
from skills.medication.checker import Checker
from skills.medication.concepts import Range
from skills.medication.facts import FEMALE, MALE, Entity, Facts
from skills.medication.reading.reader import Message

REASSURANCE_LASTS = timedelta(minutes=10)
MOST_EARLIER_DRUGS = 100

_BED = re.compile(rf"(\d{{1,4}}|[{NUMERALS}]{{1,4}}) ?号?床")


class Whose(Enum):
    SAME = auto()
    LIKELY = auto()  # the same, as far as risks go: no reassurance is carried
    ANOTHER = auto()
    EITHER = auto()


class Chart(State):
    key = "medication"
    facts: Facts = Field(default_factory=Facts)
    suggested: Facts = Field(default_factory=Facts)  # the risks that a model read in the person's words
    earlier: Facts = Field(default_factory=Facts)  # what was said before this chart began
    maybe_same: bool = False  # nobody has said that `earlier` is another patient's
    bed: int | None = None
    at: datetime | None = None
    turn: int = 0  # the last that changed it
    asked: list[str] = Field(default_factory=list)  # the drugs last asked about, as typed
    shown: list[str] = Field(default_factory=list)  # the keys of the findings that the person has seen
    open_questions: list[str] = Field(default_factory=list)  # what its last verdict left open
    checked: bool = False  # a verdict on it has been shown
    urgent: Literal["", "overdose", "crisis"] = ""  # the emergency that has been told of
    exposed: list[str] = Field(default_factory=list)  # the drugs that were told of as taken already, as typed

    def judge(self, checker: Checker) -> Verdict:
        return checker.judge(self.facts, untrusted=self.suggested)

    def if_the_same(self, checker: Checker) -> Facts:
        """The chart with the risks of earlier talk. A drug that was only asked about then counts if none is now."""
        kept = (e for e in self.earlier.entities if not e.asked_about or not self.facts.names_drugs)
        kept = (e for e in kept if _is_risk(checker, e) and not _corrected(checker, e, self.facts))
        return Facts([replace(e, carried=True, risk_only=True, patient=0) for e in kept]) + self.facts

    def joined(self, checker: Checker) -> "Chart":
        """The chart once the person has said that earlier talk was about this patient."""
        kept = (e for e in self.earlier.entities if not e.asked_about or not self.facts.names_drugs)
        carried = [replace(e, carried=True) for e in kept if not _corrected(checker, e, self.facts)]
        return self.model_copy(update={"facts": Facts(carried) + self.facts, "earlier": Facts(), "maybe_same": False})


def bed_in(folded: str) -> int | None:
    try:
        return whole_number(bed[1]) if (bed := _BED.search(folded)) else None
    except ValueError:
        return None


def whose(checker: Checker, chart: Chart, message: Message, bed: int | None) -> Whose:
    """Whom the message is about, by the design's table."""
    skeleton, new = message.skeleton, message.facts
    goes_on = intent.goes_on(skeleton)
    if intent.starts_anew(skeleton):
        return Whose.ANOTHER
    if bed is not None and chart.bed is not None:
        return Whose.SAME if bed == chart.bed else Whose.ANOTHER
    if _differs(checker, chart.facts, new):
        if not new.names_drugs and (goes_on or len(new.entities) == 1):
            return Whose.SAME  # a correction
        return Whose.EITHER if goes_on else Whose.ANOTHER
    known = {entity.name for entity in chart.facts.entities}
    own = [entity for entity in new.entities if entity.name not in known or entity.value]
    describes_someone = bed is not None or any(_is_who(checker, entity) for entity in own)
    if describes_someone and new.names_drugs and chart.facts.names_drugs:
        return Whose.EITHER
    if goes_on:
        return Whose.SAME
    own_drugs = sum(entity.kind == "drug" for entity in own) + len(new.unknown)
    only_adds = not new.names_drugs or (own_drugs <= 1 and all(entity.kind == "drug" for entity in own))
    answers = not chart.facts.names_drugs  # we had asked which drug
    if intent.fully_read(skeleton) and (only_adds or answers):
        return Whose.SAME
    only_values = not new.names_drugs and all(entity.kind == "value" for entity in own)
    a_new_case = new.names_drugs and any(entity.kind == "condition" for entity in own)
    follows = (
        (chart.urgent and not a_new_case and not intent.fully_read(skeleton))
        or answers
        or only_values
        or (not own and not new.unknown and len(new.drugs) == len(new.entities))  # more about the same drugs
        or intent.brings_news(skeleton)
    )
    return Whose.LIKELY if follows and not describes_someone else Whose.EITHER


def begun(checker: Checker, old: Chart, new: Facts, *, maybe_same: bool) -> Chart:
    """A new chart, which keeps what came before in case it is the same patient after all."""
    older = [e for e in old.earlier.entities if maybe_same and old.maybe_same and _is_risk(checker, e)]
    earlier = Facts(older) + Facts(old.facts.entities) + Facts(old.suggested.entities)
    if len(earlier.drugs) > MOST_EARLIER_DRUGS:
        earlier = Facts([e for e in earlier.entities if e not in earlier.drugs[:-MOST_EARLIER_DRUGS]])
    return Chart(facts=new, earlier=earlier, maybe_same=maybe_same and bool(earlier))


def extended(
    checker: Checker, chart: Chart, message: Message, now: datetime, *, surely: bool
) -> tuple[Chart, list[Entity]]:
    """The same patient's chart with the message in it, and the drugs that have made way for the message's."""
    new = replace(message.facts, entities=[_with_earlier_order(each, chart.facts) for each in message.facts.entities])
    kept = [entity for entity in chart.facts.entities if not _corrected(checker, entity, new)]
    if not surely:
        for_a_dose = not chart.facts.names_drugs and any(entity.name == "creatinine" for entity in kept)
        needed = ("weight", "height", "creatinine", FEMALE, *([MALE] if for_a_dose else []))  # by the formulas
        kept = [entity for entity in kept if _is_risk(checker, entity) or entity.name in needed]
    if not chart.at or now - chart.at > REASSURANCE_LASTS:
        kept = [entity for entity in kept if _is_risk(checker, entity) or entity.value]
    unknown = chart.facts.unknown
    if vague := _name_being_given(checker, chart, message):
        unknown = [name for name in unknown if name.text != vague]
        kept = [entity for entity in kept if entity.kind != "drug" or vague not in (entity.text, entity.name)]
    # Words about a drug that is being taken, such as a larger dose, withdraw no proposal.
    taken = {drug.name for drug in chart.facts.drugs if not drug.asked_about}
    another = new.unknown or any(drug.name not in taken for drug in new.drugs)
    replaced = [] if vague or not another else _replaced(checker, chart, kept, message.skeleton)
    carried = Facts([replace(entity, carried=True) for entity in kept if entity not in replaced], unknown)
    suggested = Facts([e for e in chart.suggested.entities if not _corrected(checker, e, new)])
    return chart.model_copy(update={"facts": carried + new, "suggested": suggested}), replaced


def _replaced(checker: Checker, chart: Chart, kept: list[Entity], skeleton: str) -> list[Entity]:
    """Proposed drugs give way when the message says so. One that was forbidden also does unless it is added to."""
    proposed = [entity for entity in kept if entity.asked_about]
    if intent.replaces(skeleton):
        return proposed
    if intent.adds(skeleton) or not proposed:
        return []
    findings = chart.judge(checker).findings
    forbidden = {each.text for finding in findings if finding.forbids for each in finding.subjects}
    return [entity for entity in proposed if entity.text in forbidden]


def _with_earlier_order(entity: Entity, earlier: Facts) -> Entity:
    """A drug that is named again keeps whatever of its order the message does not change."""
    before = next((drug for drug in earlier.drugs if drug.name == entity.name), None)
    if before is None or entity.kind != "drug" or entity.status != "present":
        return entity
    regimen = entity.regimen or before.regimen
    if entity.regimen and before.regimen:
        said = {each.name: value for each in fields(entity.regimen) if (value := getattr(entity.regimen, each.name))}
        amounts: dict[str, Any] = {"dose": None, "daily": None} if entity.regimen.has_amount else {}
        regimen = replace(before.regimen, **amounts | said)
    route = entity if entity.route else before
    order = entity.order if entity.regimen and entity.regimen.has_amount else before.order
    return replace(
        entity, regimen=regimen, order=order, route=route.route, route_text=route.route_text, role=before.role
    )


def _is_risk(checker: Checker, entity: Entity) -> bool:
    """Whether it can only add findings. The rest, such as 没怀孕 or a normal value, are reassurances."""
    if entity.value:
        return entity.status == "present" and bool(
            checker.graph.shown_by(entity.value) or entity.name in ("inr", "age")
        )
    if entity.kind == "sex" or entity.name == "绝经":
        return False
    recently_stopped = entity.status == "stopped" and (entity.days_ago or 0) < 90
    return entity.status in ("present", "past", "allergy") or recently_stopped


def _corrected(checker: Checker, earlier: Entity, new: Facts) -> bool:
    """Whether the new message speaks of the same thing, and so has the last word. Use does not undo an allergy."""
    for entity in new.entities:
        undoes_an_allergy = entity.status == "denied" or (earlier.uncertain and entity.status == "allergy")
        says_nothing = entity.status not in ("present", "past", "allergy", "stopped", "denied")
        if says_nothing or (earlier.status == "allergy" and not undoes_an_allergy):
            continue
        if entity.name == earlier.name or entity.kind == earlier.kind == "sex":
            return True
        if entity.status == "denied" and entity.kind == "condition" and entity.name in checker.graph.tags_of(earlier):
            return True
    return False


def _is_who(checker: Checker, entity: Entity) -> bool:
    """Whether it introduces a person: an age, or a sex that is more than a pronoun."""
    return bool(_ages(checker, [entity])) or (entity.kind == "sex" and entity.text != "她")


def _ages(checker: Checker, entities: Iterable[Entity]) -> list[Range]:
    concepts, spans = checker.knowledge.concepts, list[Range]()
    for entity in entities:
        implied = concepts[entity.name].implies if entity.name in concepts else ()
        spans += ([entity.value] if entity.value else implied) if entity.status == "present" else ()
    return [span for span in spans if span.measure == "age"]


def _sexes(checker: Checker, facts: Facts) -> set[bool]:
    """True stands for male."""
    present = [entity for entity in facts.entities if entity.status == "present"]
    pregnant = any("妊娠" in checker.graph.tags_of(entity) for entity in present)
    return {entity.name == MALE for entity in present if entity.kind == "sex"} | ({False} if pregnant else set())


def _differs(checker: Checker, earlier: Facts, new: Facts) -> bool:
    """Whether the two cannot be one person, by sex or age."""
    before, now = _sexes(checker, earlier), _sexes(checker, new)
    ages = [(a, b) for a in _ages(checker, earlier.entities) for b in _ages(checker, new.entities)]
    return bool(before and now and before != now) or any(not a.overlaps(b) for a, b in ages)


def _name_being_given(checker: Checker, chart: Chart, message: Message) -> str:
    """The unknown name or the class that we asked about, if the message is little more than the drug that was meant."""
    if len(message.facts.drugs) != 1 or intent.adds(message.skeleton) or intent.asks_about_safety(message.skeleton):
        return ""
    unknown = {name.text for name in chart.facts.unknown}
    kinds = checker.kinds(message.facts.drugs[0].name) - {message.facts.drugs[0].name}
    return next((about for about in chart.open_questions if about in unknown or about in kinds), "")
