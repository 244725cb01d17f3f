"""Finds every rule that applies between two things that a patient takes or has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import lru_cache
from itertools import combinations, product
from operator import attrgetter
from typing import NamedTuple

from skills.medication import words
from skills.medication.check.patient import Exposure, Patient
from skills.medication.check.verdict import Question
from skills.medication.concepts import INJECTED, LOCAL_ROUTES, MEASURES, ROUTE_NAMES, Range, Rule, Severity, Side
from skills.medication.facts import RECOVERY_DAYS, Entity
from skills.medication.rules.graph import ConflictGraph

_HARMLESS_TWICE = frozenset(words.listed("harmless_twice"))
_FLEETING = frozenset(words.listed("fleeting"))
_STEMS_OF_NO_FAMILY = ("疫苗", "单抗", "替尼", "霉素")
# Someone said to be 成人 or 育龄期 is not thereby suspected of being very young or very old.
_ORDINARY_AGE = Range("age", 35, 35)
_OF_ITS_ORDER = ("order", "regimen", "line", "uses")
_AS_RULES_SEE_IT = attrgetter(*(each.name for each in fields(Entity) if each.name not in _OF_ITS_ORDER))


def _in_code(name: str, kind: str, severity: Severity, mechanism: str, advice: str) -> Rule:
    return Rule(name, kind, Side(), Side(), severity, mechanism, advice)


_ALLERGEN = _in_code(
    "same-allergen",
    "allergy",
    "contraindicated",
    "患者对该药或该类药过敏，再用可致严重过敏反应",
    "不要使用，改用结构不同的药物",
)
_FAMILY = _in_code("same-family", "allergy", "major", "与致敏药物同类，可能交叉过敏", "尽量改用其他类别的药物")
_TWICE = _in_code("same-ingredient", "duplicate", "major", "含有同一成分，叠加可致过量", "只保留一种，或核算每日总量")


class Doubt(NamedTuple):
    """What a finding depends on, and how to ask for it."""

    provided: str
    question: Question | None = None


class Hit(NamedTuple):
    rule: Rule
    a: Exposure
    b: Exposure
    b_name: str
    doubt: Doubt | None = None


class _Misses(Exception):
    """The rule does not apply."""


def find(graph: ConflictGraph, patient: Patient) -> list[Hit]:
    holders: dict[str, list[Exposure]] = defaultdict(list)
    distinct = _without_repeats(patient.exposures)
    for exposure in distinct:
        for tag in exposure.tags:
            holders[tag].append(exposure)
    hits = [*_allergens(graph, patient, distinct), *_taken_twice(patient)]
    for a_tag, b_tag, rules in graph.among(set(holders)):
        for a, b, rule in product(holders[a_tag], holders[b_tag], rules):
            if a.entity.text == b.entity.text or (b_tag in MEASURES and _is_out_of_range(rule, b, b_tag)):
                continue
            if _side_holds(rule, rule.a, a) and _side_holds(rule, rule.b, b) and _pair_holds(rule, a, b):
                try:
                    doubt = _doubt(patient, rule, a, b, b_tag)
                except _Misses:
                    continue
                excused = rule.unless and patient.excuses(rule)
                hits.append(Hit(_as_a_note(rule) if excused else rule, a, b, b_tag, doubt))
    return hits


def _without_repeats(exposures: list[Exposure]) -> list[Exposure]:
    """A drug that is ordered again meets the same rules. Matching every order would square the work for nothing."""
    first: dict[object, Entity] = {}
    owners = ((each, each.route_of or each.entity) for each in exposures)
    return [each for each, owner in owners if first.setdefault(_AS_RULES_SEE_IT(owner), owner) is owner]


def _is_out_of_range(rule: Rule, b: Exposure, measure: str) -> bool:
    """A quick look, since most thresholds are far from the patient's value."""
    value = b.entity.value
    return value is not None and value.measure == measure and not any(map(value.overlaps, rule.b.ranges))


@lru_cache(256)
def _as_a_note(rule: Rule) -> Rule:
    """Cached because rules are told apart by identity."""
    return replace(rule, severity="minor")


def route_fits(rule: Rule, side: Side, route: str) -> bool:
    if not side.routes:
        return route not in LOCAL_ROUTES or "any_route" in rule.when or rule.kind == "allergy"
    if not side.routes.isdisjoint(INJECTED.get(route, [route, "oral"] if route == "sublingual" else [route])):
        return True
    # An untyped route may be any usual systemic one.
    usual = set() if "typed" in rule.when else side.routes.difference(LOCAL_ROUTES, ["intrathecal"])
    return bool(usual if not route else route == "injection" and usual & INJECTED.keys())


def _side_holds(rule: Rule, side: Side, exposure: Exposure) -> bool:
    if side.excluded and not side.excluded.isdisjoint(exposure.tags):
        return False
    return (
        not (exposure.route or side.routes) or exposure.entity.kind != "drug" or route_fits(rule, side, exposure.route)
    )


def _pair_holds(rule: Rule, a: Exposure, b: Exposure) -> bool:
    if not _at_work(rule, a) and not (a.entity.status == "stopped" and rule.washout_days):
        return False
    if rule.kind == "route":
        return b.route_of is a.entity
    if rule.layer == "pack" and (a.one_of or b.one_of):
        return False
    if rule.kind == "allergy":
        # Eating celery is no allergy to it, but 阿司匹林哮喘 is one by its name.
        return b.entity.status == "allergy" or (b.entity.kind == "condition" and not b.eaten)
    if b.entity.kind != "drug":
        # A fever or an infection after a vaccine is no reason not to have had it.
        return b.entity.status != "allergy" and not (a.entity.role == "given" and b.entity.name in (*_FLEETING, "感染"))
    if a.entity.role == b.entity.role == "compared" or (
        rule.kind == "duplicate" and (a.entity.aside or b.entity.aside)
    ):
        return False
    return _at_work(rule, b) and a.name != b.name


def _at_work(rule: Rule, drug: Exposure) -> bool:
    return drug.entity.status == "present" or (rule.kind == "drug_drug" and drug.lingers)


def _doubt(patient: Patient, rule: Rule, a: Exposure, b: Exposure, b_tag: str) -> Doubt | None:
    """None when the rule surely applies."""
    if a.entity.status == b.entity.status == "present" and not (
        a.entity.uncertain or b.entity.uncertain or b_tag in MEASURES or b.narrowed or rule.a.routes or rule.b.routes
    ):
        return None
    doubts = [_threshold(patient, rule, b, b_tag) if b_tag in MEASURES else None, _washout(rule, a), _activity(rule, b)]
    doubts += [_untyped_route(rule, rule.a, a), _untyped_route(rule, rule.b, b)]
    if b.narrowed and not doubts[0]:
        measure = b.ranges[0].measure if b.ranges else ""
        question = _ask_for(measure) if measure else Question(f"{b.entity.text}是不是{b.name}？", b.name)
        doubts.append(Doubt(f"若为{b.name}", question))
    for entity in (a.entity, b.entity):
        if entity.uncertain and entity.status == "allergy":
            doubts.append(Doubt(f"若确对{entity.name}过敏", Question(f"患者是否对{entity.name}过敏？", entity.name)))
        elif entity.uncertain and entity.kind == "drug":
            doubts.append(Doubt(f"若“{entity.text}”是{entity.name}"))
        elif entity.uncertain:
            doubts.append(Doubt(f"若确有{entity.name}", ask_about(entity.name)))
    return combined(doubts)


def combined(doubts: Iterable[Doubt | None]) -> Doubt | None:
    """Everything that a finding depends on, with the first thing to ask."""
    real = [doubt for doubt in doubts if doubt]
    if not real:
        return None
    provided = "，且".join(dict.fromkeys(doubt.provided.removeprefix("若") for doubt in real))
    return Doubt(f"若{provided}", next((doubt.question for doubt in real if doubt.question), None))


def _threshold(patient: Patient, rule: Rule, b: Exposure, measure: str) -> Doubt | None:
    thresholds = [span for span in rule.b.ranges if span.measure == measure]
    known = next(span for span in b.ranges if span.measure == measure)
    typed = b.entity.value == known
    if not typed and not b.narrowed:
        known = patient.narrowest(known)
    if any(threshold.contains(known) for threshold in thresholds):
        return None
    possible = [threshold for threshold in thresholds if threshold.overlaps(known)]
    if (
        not possible
        or (patient.measured(measure) and not typed)
        or (measure == "age" and known.contains(_ORDINARY_AGE))
    ):
        raise _Misses
    return Doubt(f"若{possible[0]}", _ask_for(measure))


def _untyped_route(rule: Rule, side: Side, drug: Exposure) -> Doubt | None:
    """A guess at the route is enough to warn, but not to forbid."""
    if rule.severity != "contraindicated" or drug.route or not side.routes or "oral" in side.routes:
        return None
    route = ROUTE_NAMES["injection" if "injection" in side.routes else min(side.routes)]
    return Doubt(f"若为{route}给药", Question(f"{drug.entity.text}用什么途径给药？", drug.entity.name))


def _washout(rule: Rule, a: Exposure) -> Doubt | None:
    if a.entity.status != "stopped" or a.lingers:
        return None
    if a.entity.days_ago is None:
        return Doubt(f"若停药不足{rule.washout_days}天", Question(f"{a.entity.text}停了多久？", a.entity.name))
    if a.entity.days_ago >= rule.washout_days:
        raise _Misses
    return None


def _activity(rule: Rule, b: Exposure) -> Doubt | None:
    if b.entity.status != "past":
        return None
    fleeting = b.entity.name in _FLEETING and b.entity.days_ago and "history" not in rule.when
    if not (fleeting or "active" in rule.when):
        return None
    if (b.entity.days_ago or 0) > RECOVERY_DAYS:
        raise _Misses
    return Doubt("若目前仍有", Question(f"{b.entity.text}是现在或近期的情况吗？", b.entity.name))


def _ask_for(measure: str) -> Question:
    return Question(f"{MEASURES[measure]}是多少？", measure)


def ask_about(name: str) -> Question:
    if name in MEASURES:
        return _ask_for(name)
    wording = {"妊娠": "患者是否怀孕或在备孕？", "哺乳期": "患者是否在哺乳？"}
    return Question(wording.get(name, f"患者是否有{name}？"), name)


def _is_taken(exposure: Exposure) -> bool:
    return exposure.entity.kind == "drug" and exposure.entity.status == "present"


def _allergens(graph: ConflictGraph, patient: Patient, exposures: list[Exposure]) -> Iterator[Hit]:
    """The drug that one is allergic to, and its family, need no rule."""
    allergens = [each for each in exposures if each.entity.status == "allergy"]
    for drug, allergen in product(filter(_is_taken, exposures), allergens):
        rule = _ALLERGEN if allergen.name in drug.tags else _FAMILY if _same_family(graph, drug, allergen) else None
        if rule:
            yield Hit(rule, drug, allergen, allergen.name, _doubt(patient, rule, drug, allergen, allergen.name))


def _taken_twice(patient: Patient) -> Iterator[Hit]:
    """One ingredient in two products. Each two names are told of once, however often they are ordered."""
    by_ingredient: dict[str, list[Exposure]] = defaultdict(list)
    for drug in filter(_is_taken, patient.exposures):
        if not (drug.one_of or drug.entity.aside or drug.entity.role == "compared" or drug.route in LOCAL_ROUTES):
            by_ingredient[drug.name].append(drug)
    for name, same in by_ingredient.items():
        told = set()
        for a, b in combinations(same, 2):
            pair = a.entity.text, a.entity.uncertain, b.entity.text, b.entity.uncertain
            if pair not in told and a.tags.isdisjoint(_HARMLESS_TWICE) and _different_products(a, b):
                told.add(pair)
                yield Hit(_TWICE, a, b, name, _doubt(patient, _TWICE, a, b, name))


def _same_family(graph: ConflictGraph, drug: Exposure, allergen: Exposure) -> bool:
    """Drugs of one class that share a stem, such as 奥美拉唑 and 泮托拉唑, share a structure."""
    families = graph.knowledge.concepts[allergen.name].parents[:1]
    if allergen.one_of or not families or families[0] not in drug.tags:
        return False
    same_stem = drug.name[-2:] == allergen.name[-2:] and not drug.name.endswith(_STEMS_OF_NO_FAMILY)
    return same_stem or (families[0].endswith("类") and "其他" not in families[0])


def _different_products(a: Exposure, b: Exposure) -> bool:
    """华法林 and 华法林钠片 in one message are one drug spoken of twice. Two forms, or two lines, are two orders."""
    one, other = a.entity, b.entity
    if one.name != other.name:
        return True
    # A single dose, or an insulin for another meal, has a line of its own by design.
    split = "胰岛素类" in a.tags or any(
        each.regimen and (each.regimen.once or each.regimen.loading) for each in (one, other)
    )
    if one.line and other.line and one.line != other.line and one.carried == other.carried and not split:
        return True
    if one.form and other.form and not (one.form.endswith(other.form) or other.form.endswith(one.form)):
        return True
    first, second = one.text.lower(), other.text.lower()
    return not (first in second or second in first or (a.name in first and a.name in second))
