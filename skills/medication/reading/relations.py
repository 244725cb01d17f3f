"""What follows from a message's mentions taken together: whose they are, and which stands for which."""

import re
from bisect import bisect_right
from collections.abc import Mapping

from skills.medication import words
from skills.medication.facts import Entity
from skills.medication.reading import cues
from skills.medication.rules.graph import ConflictGraph

Places = Mapping[int, list[Entity]]

MAX_PATIENTS = 30

_MOTHERS = frozenset(["妊娠", "哺乳期", "备孕", "产后"])
_NEARBY = 30  # drugs
_DILUENTS, _PURPOSES = words.listed("diluents"), words.listed("purposes")
_NEXT_TO_A_DRUG = re.compile("D(?:加入?|[+入]|溶于|兑)?(?=[CD])")
_ON_TOP = re.compile("再|又|加|同时|一起|[合联并]用|还")


def settle(graph: ConflictGraph, skeleton: str, places: Places) -> list[Entity]:
    """The message's entities. `places` holds them by their letter's place in the skeleton."""
    _number_the_patients(skeleton, places)
    entities = [entity for each in places.values() for entity in each]
    _set_aside_the_child(graph, skeleton, places, entities)
    _stop_the_replaced(graph, skeleton, places)
    _read_what_follows_a_drug(skeleton, places)
    restated = _restated_classes(graph, skeleton, places)
    return [entity for entity in entities if entity not in restated]


def _number_the_patients(skeleton: str, places: Places) -> None:
    """Patients are kept apart only when each has drugs of their own, and nothing is said of them together."""
    marks = list(cues.ANOTHER_PATIENT.finditer(skeleton))
    if not marks or len({mark[0] for mark in marks}) < len(marks) or cues.ALL_PATIENTS.search(skeleton):
        return
    starts = [mark.start() for mark in marks]
    starts = [0, *(starts if marks[0][0][0] in "另第还" else starts[1:])]
    numbers = {at: bisect_right(starts, at) for at in places}
    if 1 < len(starts) == len({numbers[at] for at in places if skeleton[at] == "D"}) <= MAX_PATIENTS:
        for at, entities in places.items():
            for entity in entities:
                entity.patient = numbers[at]


def _set_aside_the_child(graph: ConflictGraph, skeleton: str, places: Places, entities: list[Entity]) -> None:
    """In 哺乳期，宝宝3个月 the patient is the mother, unless the drug is for the child."""
    if skeleton.count("P") + skeleton.count("V") < 2:
        return
    present = [(e, graph.tags_of(e)) for e in entities if e.kind != "drug" and e.status == "present"]
    children = [e for e, tags in present if "儿童" in tags and (e.value is None or e.value.high < 10)]
    if not children or cues.FOR_THE_CHILD.search(skeleton):
        return
    if any(places[match.start()][0] in children for match in cues.CHILD_TAKES.finditer(skeleton)):
        return
    mothers = [entity for entity, tags in present if not _MOTHERS.isdisjoint(tags)]
    adults = [e for e, _ in present if e.value and e.name == "age" and e.value.low >= 18]
    mother_first = mothers and entities.index(mothers[0]) < entities.index(children[0])
    if mother_first or ((mothers or adults) and cues.FOR_THE_PARENT.search(skeleton)):
        for child in children:
            if child.patient == (mothers + adults)[0].patient:
                child.status = "relative"


def _stop_the_replaced(graph: ConflictGraph, skeleton: str, places: Places) -> None:
    """In 卡托普利干咳，改为缬沙坦 the second takes the place of the first, since they do the same job."""
    for match in cues.REPLACED.finditer(skeleton):
        old, new = places[match.start()][0], places[match.end()][0]
        if old.status == new.status == "present" and _uses(graph, old.name) & _uses(graph, new.name):
            old.status, old.days_ago = "stopped", 0


def _read_what_follows_a_drug(skeleton: str, places: Places) -> None:
    """氯化钾加生理盐水静推 gives the route of both, and 甘露醇脱水 is no dehydration."""
    for match in _NEXT_TO_A_DRUG.finditer(skeleton):
        drug, following = places[match.start()][0], places[match.end()][0]
        if following.name in _DILUENTS and following.route_text and drug.route in ("", "injection"):
            drug.route, drug.route_text = following.route, following.route_text
        elif following.name in _PURPOSES and match[0] == "D":
            following.status = "hypothetical"


def _uses(graph: ConflictGraph, name: str) -> set[str]:
    """A drug's own class and the one above it. Further classes are roles, such as CYP3A4底物."""
    concepts = graph.knowledge.concepts
    own = concepts[name].parents[:1]
    return {*own, *(above for each in own for above in concepts[each].parents[:1])}


def _restated_classes(graph: ConflictGraph, skeleton: str, places: Places) -> set[Entity]:
    """降压药选吲达帕胺 names one drug; 吃着降压药，再加吲达帕胺 names two."""
    drugs = [
        (at, e) for at, each in places.items() for e in each if e.kind == "drug" and e.name and e.status == "present"
    ]
    return {
        general
        for number, (at, general) in enumerate(drugs)
        if graph.knowledge.concepts[general.name].kind == "class"
        and any(
            specific.name != general.name
            and specific.patient == general.patient
            and general.name in graph.tags(specific.name)
            and not _ON_TOP.search(skeleton, min(at, other), max(at, other))
            for other, specific in drugs[max(number - _NEARBY, 0) : number + _NEARBY]
        )
    }
