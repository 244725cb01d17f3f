"""Spells a patient's facts out into the things that rules speak of."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.text.folding import fold
from skills.medication import words
from skills.medication.concepts import INJECTED, ROUTE_NAMES, Concept, Range, Rule
from skills.medication.facts import FEMALE, MALE, Entity, Facts
from skills.medication.reading.forms import ROUTES
from skills.medication.rules.graph import ConflictGraph

CHILDBEARING_AGE = Range("age", 10, 55)
WIDE_CLASS = 20  # members

_NARROWER = {vague: names.split() for vague, names in words.table("narrower").items()}
_LINGERS = {name: int(days) for name, days in words.table("lingers").items()}
_HEREDITARY = frozenset(words.listed("hereditary"))
_SELDOM_MEANT = frozenset(words.listed("seldom_meant"))
_NEEDS_A_WOMB = frozenset(["妊娠", "备孕", "哺乳期", "育龄期"])


@dataclass(slots=True, eq=False)
class Exposure:
    """One ingredient that is taken, or one condition that is had. `tags` holds all that it is."""

    entity: Entity
    name: str
    tags: frozenset[str]
    route: str = ""
    ranges: tuple[Range, ...] = ()
    one_of: int = 0  # for a member of a class that was named: how many members there are
    eaten: bool = False
    narrowed: bool = False  # what a vague condition may turn out to be
    route_of: Entity | None = None  # for a typed route: the drug that is given by it

    @property
    def lingers(self) -> bool:
        """Whether it is a stopped drug that is still at work."""
        days = self.entity.days_ago
        return self.entity.status == "stopped" and days is not None and days < _LINGERS.get(self.name, 0)


def _counts(condition: Entity) -> bool:
    if condition.status == "relative":
        return condition.name in _HEREDITARY
    return condition.status in ("present", "past", "allergy")


class Patient:
    def __init__(self, graph: ConflictGraph, facts: Facts) -> None:
        self._graph = graph
        self._concepts = graph.knowledge.concepts
        # A conversation may outlive the pack that knew one of its names.
        entities = [e for e in facts.entities if e.kind in ("value", "sex") or e.name in self._concepts]
        self._present = [e for e in entities if e.status == "present" and e.kind != "drug"]
        self._denied = {e.name for e in entities if e.status == "denied"}
        self.is_female = any(entity.name == FEMALE for entity in self._present)
        self._is_male = any(entity.name == MALE for entity in self._present)
        self._values = [e.value for e in self._present if e.value]
        self._measured = {value.measure for value in self._values}
        self.exposures: list[Exposure] = []
        for entity in entities:
            if entity.kind == "drug" and entity.status in ("present", "stopped", "allergy"):
                self.exposures += self._drug(entity)
            elif entity.kind in ("condition", "value") and _counts(entity):
                self.exposures += self._condition(entity)
        self._ranges: dict[str, list[Range]] = {}
        for span in dict.fromkeys(
            each for exposure in self.exposures if not exposure.narrowed for each in exposure.ranges
        ):
            self._ranges.setdefault(span.measure, []).append(span)

    def excuses(self, rule: Rule) -> bool:
        """Whether the patient surely has or takes something for which the rule makes an exception."""
        return any(
            not rule.unless.isdisjoint(self._graph.tags(entity.name) if each.one_of else each.tags)
            for each in self.exposures
            if (entity := each.entity).status in ("present", "past")
            and not (entity.uncertain or entity.risk_only or each.narrowed)
        )

    def measured(self, measure: str) -> bool:
        return measure in self._measured

    def narrowest(self, span: Range) -> Range:
        """A condition's range, cut down by whatever else is known of that measure."""
        for other in self._ranges.get(span.measure, ()):
            if other.overlaps(span):
                span = Range(span.measure, max(span.low, other.low), min(span.high, other.high))
        return span

    def denies(self, condition: str) -> bool:
        return condition in self._denied

    def leaves_open(self, rule: Rule) -> bool:
        """Whether side b of a rule is unknown, and possible for this patient."""
        had = frozenset().union(*(e.tags for e in self.exposures if e.entity.kind != "drug" and not e.narrowed))
        wider = frozenset().union(*map(self._graph.tags, rule.b.names))
        if not had.isdisjoint([*rule.b.names, *(span.measure for span in rule.b.ranges)]):
            return False
        if not self._denied.isdisjoint(wider) or any(self._rules_out(span.measure) for span in rule.b.ranges):
            return False
        if wider.isdisjoint(_NEEDS_A_WOMB):
            return True
        ages = self._ranges.get("age")
        too_young_or_old = ages and not any(map(CHILDBEARING_AGE.overlaps, ages))
        return not (self._is_male or too_young_or_old or "绝经" in had or "妊娠" in had or "妊娠" in self._denied)

    def _rules_out(self, measure: str) -> bool:
        """肾功能正常 answers a question about eGFR."""
        return any(span.measure == measure for name in self._denied for span in self._concepts[name].implies)

    def _drug(self, entity: Entity) -> Iterator[Exposure]:
        concept = self._concepts[entity.name]
        members = self._graph.members(concept.name) if concept.kind == "class" else []
        if len(members) >= WIDE_CLASS and entity.status != "allergy":
            members = [member for member in members if member not in _SELDOM_MEANT]
        for drug in [self._concepts[member] for member in members] or [concept]:
            tags = self._graph.tags(drug.name)
            route = entity.route or self._usual_route(drug)
            if members or not drug.ingredients:
                yield Exposure(entity, drug.name, tags, route, one_of=len(members))
            else:
                yield from (Exposure(entity, name, tags | self._graph.tags(name), route) for name in drug.ingredients)
        if entity.route_text and (typed := ROUTES.get(fold(entity.route_text))):
            name, tags = ROUTE_NAMES[typed], frozenset(ROUTE_NAMES[each] for each in INJECTED.get(typed, [typed]))
            yield Exposure(Entity(entity.route_text, name, "condition"), name, tags, route_of=entity)

    def _usual_route(self, drug: Concept) -> str:
        if drug.route or not drug.ingredients:
            return drug.route
        routes = {self._concepts[name].route for name in drug.ingredients}
        return routes.pop() if len(routes) == 1 else ""

    def _condition(self, entity: Entity) -> Iterator[Exposure]:
        of_a_man = entity.name == "备孕" and self._is_male and not self.is_female
        tags = self._graph.tags("男性备孕") if of_a_man else self._graph.tags_of(entity)
        names = self._graph.shown_by(entity.value) if entity.value else [entity.name]
        if entity.status != "present":
            # Diabetes in an earlier pregnancy is no pregnancy.
            yield Exposure(entity, entity.name, frozenset(t for t in tags if self._concepts[t].kind != "population"))
            return
        ranges = [span for name in names for span in self._concepts[name].implies]
        if entity.value:
            ranges = [entity.value, *(span for span in ranges if span.measure != entity.name)]
        elif self._concepts[entity.name].kind == "population" and any(map(self._contradicted, ranges)):
            return
        eaten = not entity.value and self._concepts[entity.name].kind in ("food", "allergen")
        yield Exposure(entity, entity.name, tags.union(span.measure for span in ranges), "", tuple(ranges), eaten=eaten)
        for vague in names:
            for name in _NARROWER.get(vague, ()):
                if name not in tags and self._may_be(vague, name):
                    spans = self._concepts[name].implies
                    narrow_tags = self._graph.tags(name).union(span.measure for span in spans)
                    yield Exposure(entity, name, narrow_tags, ranges=spans, narrowed=True)

    def _contradicted(self, span: Range) -> bool:
        """孩子 beside 35岁 is someone's child, or a parent's way of speaking."""
        typed = [value for value in self._values if value.measure == span.measure]
        return span.high < 18 and bool(typed) and all(value.low >= 18 for value in typed)

    def _may_be(self, vague: str, narrower: str) -> bool:
        if narrower in self._denied or any(self.measured(span.measure) for span in self._concepts[narrower].implies):
            return False
        specific = (e for e in self._present if e.kind == "condition" and e.name != vague and e.name not in _NARROWER)
        return not any(vague in self._graph.tags(entity.name) for entity in specific)
