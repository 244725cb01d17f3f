"""What dose limits need to know of a patient: size, age, kidney and liver, with what can be worked out from them."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from engine.text.folding import fold
from skills.medication import formulas, words
from skills.medication.concepts import Range
from skills.medication.facts import FEMALE, Entity, Facts
from skills.medication.formulas import Derived
from skills.medication.orders import figure
from skills.medication.rules.graph import ConflictGraph

CHILD = Range("age", 0, 11.99)
_ADULT_YEARS = 18
_ADULT_KILOGRAMS = (45.0, 100.0)
_ONLY_A_CHILD_WEIGHS, _A_CHILD_MAY_WEIGH = 28, 40
_BY_EGFR = frozenset(words.listed("dosed_by_egfr"))
_UNCORRECTED_QT = re.compile("q-?t(?!c)")
_SEVERE = re.compile("[中大]量|[中重]度|顽固|难治|[34三四][期级度]|iii|iv|昏迷")


class Size(NamedTuple):
    """`assumed` says so where the patient's own is not known."""

    kg: float
    m2: float
    kg_assumed: bool
    m2_assumed: bool

    def of(self, per: str) -> float:
        return {"": 1, "kg": self.kg, "m2": self.m2}[per]

    def words(self, per: str) -> str:
        if per == "kg":
            return f"{figure(self.kg)}kg" + "（未给体重，从宽估计）" * self.kg_assumed
        return f"{self.m2:.3g}m²" + "（未给体表面积，从宽估计）" * self.m2_assumed


class Body:
    def __init__(self, graph: ConflictGraph, facts: Facts) -> None:
        self._graph = graph
        present = [entity for entity in facts.entities if entity.status == "present"]
        self.values = {entity.name: entity for entity in present if entity.value}
        self.conditions = [
            entity
            for entity in facts.entities
            if entity.kind == "condition" and entity.status in ("present", "past") and not entity.uncertain
        ]
        sexes = [entity.name == FEMALE for entity in present if entity.kind == "sex"]
        self.female = sexes[-1] if sexes else None

    def exact(self, measure: str) -> float | None:
        span = self.values[measure].value if measure in self.values else None
        return span.low if span and span.low == span.high else None

    def having(self, name: str) -> list[Entity]:
        return [entity for entity in self.conditions if name in self._graph.tags(entity.name)]

    def surely_has(self, names: tuple[str, ...]) -> bool:
        """Whether the patient has any of them, and not on the word of a source that may only raise findings."""
        return not self._sure_tags.isdisjoint(names)

    @cached_property
    def _sure_tags(self) -> set[str]:
        return {tag for entity in self.conditions if not entity.risk_only for tag in self._graph.tags(entity.name)}

    def known(self, measure: str, tags: frozenset[str] = frozenset()) -> Range | None:
        """A measure as typed, worked out or implied. Labels band most drugs by clearance; `tags` are the drug's."""
        if measure == "age":
            return self.age
        if measure in self.values:
            return self.values[measure].value
        if measure == "egfr" and self.clearance and tags.isdisjoint(_BY_EGFR):
            return self.clearance.value
        return next((each.value for each in self.worked_out if each.name == measure), None) or self._implied(measure)

    def _implied(self, measure: str) -> Range | None:
        return self._implied_ranges.get(measure)

    @cached_property
    def _implied_ranges(self) -> dict[str, Range]:
        """For each measure, the narrowest that a condition stands for."""
        concepts = self._graph.knowledge.concepts
        present = (concepts[e.name] for e in self.conditions if e.status == "present" and e.name in concepts)
        spans = sorted((span for concept in present for span in concept.implies), key=lambda span: span.high - span.low)
        return {span.measure: span for span in reversed(spans)}

    @cached_property
    def age(self) -> Range | None:
        if "age" in self.values:
            return self.values["age"].value
        implied, weight = self._implied("age"), self.exact("weight")
        if implied and implied.contains(CHILD) and implied.high < _ADULT_YEARS:
            return CHILD if (weight or 0) < _A_CHILD_MAY_WEIGH else implied
        return implied or (CHILD if weight and weight <= _ONLY_A_CHILD_WEIGHS else None)

    @cached_property
    def is_child(self) -> bool:
        return bool(self.age and CHILD.contains(self.age))

    @cached_property
    def sizes(self) -> tuple[Size, ...]:
        """The patient's size or, where it is not known, the least and the most that is likely."""
        weight, surface = self.exact("weight"), self.exact("bsa") or (self.surface and self.surface.value)
        least, most = _ADULT_KILOGRAMS
        if self.age and self.age.high < 16:
            least, most = (
                min(3 + 5 * self.age.low, 6 + 1.7 * self.age.low),
                min(5 + 14 * self.age.high, 11 + 4 * self.age.high),
            )
        sizes = (
            Size(kg, surface or formulas.surface_by_weight(kg) * margin, not weight, not surface)
            for kg, margin in ((weight or round(least), 0.9), (weight or round(most), 1.05))
        )
        return tuple(dict.fromkeys(sizes))

    @cached_property
    def surface(self) -> Derived | None:
        weight, height = self.exact("weight"), self.exact("height")
        return formulas.body_surface(weight, height) if weight and height else None

    @cached_property
    def crcl(self) -> list[Derived]:
        """One value, or one for each sex where that is not known."""
        age, weight, creatinine = self.exact("age"), self.exact("weight"), self.exact("creatinine")
        if not (age and weight and creatinine) or age < _ADULT_YEARS:
            return []
        height = self.exact("height") or 0
        return self._by_sex(partial(formulas.cockcroft_gault, age, weight, creatinine, height=height))

    @cached_property
    def egfr(self) -> list[Derived]:
        age, height, creatinine = self.exact("age"), self.exact("height"), self.exact("creatinine")
        if not (age and creatinine):
            return []
        if age < _ADULT_YEARS:
            return [formulas.schwartz(height, creatinine)] if height and age >= 1 else []
        return self._by_sex(partial(formulas.ckd_epi, age, creatinine))

    def _by_sex(self, formula: Callable[..., Derived]) -> list[Derived]:
        if self.female is not None:
            return [formula(female=self.female)]
        both = {"女": formula(female=True), "男": formula(female=False)}
        return [replace(each, working=f"若为{sex}性，{each.working}") for sex, each in both.items()]

    @cached_property
    def qtc(self) -> list[Derived]:
        qt, heart_rate = self.exact("qtc"), self.exact("heart_rate")
        if not (qt and heart_rate and _UNCORRECTED_QT.match(fold(self.values["qtc"].text))):
            return []
        return [formulas.qtc_fridericia(qt, heart_rate), formulas.qtc_bazett(qt, heart_rate)]

    @cached_property
    def child_pugh(self) -> Derived | None:
        bilirubin, albumin, inr = self.exact("bilirubin"), self.exact("albumin"), self.exact("inr")
        if not (bilirubin and albumin and inr):
            return None
        return formulas.child_pugh(bilirubin, albumin, inr, self._points("腹水"), self._points("肝性脑病"))

    def _points(self, name: str) -> int:
        found = [fold(each.phrase or each.text) for each in self.having(name) if each.status == "present"]
        return 1 + bool(found) + any(map(_SEVERE.search, found))

    @cached_property
    def stroke_risk(self) -> Derived | None:
        age = self.exact("age")
        if not age or self.female is None:
            return None
        history = {
            item: 2 if "卒中" in item else 1
            for item, names in words.table("stroke_risks").items()
            if any(map(self.having, names.split()))
        }
        return formulas.cha2ds2_vasc(age, history, female=self.female)

    @cached_property
    def clearance(self) -> Entity | None:
        return self._kidney(self.crcl)

    @cached_property
    def filtration(self) -> Entity | None:
        return self._kidney(self.egfr)

    def _kidney(self, results: list[Derived]) -> Entity | None:
        """A formula yields to a typed value, and to a diagnosis that is worse: creatinine falls after dialysis."""
        implied, values = self._implied("egfr"), [each.value for each in results]
        if not values or "egfr" in self.values or (implied and implied.high < 30 and implied.high < min(values)):
            return None
        return replace(self.values["creatinine"], name="egfr", value=Range("egfr", min(values), max(values)))

    @cached_property
    def worked_out(self) -> list[Entity]:
        """Values for the rules, each under the typed words that it came from."""
        entities = [self.filtration] if self.filtration else []
        if self.qtc:
            entities.append(replace(self.values["qtc"], value=Range("qtc", self.qtc[0].value, self.qtc[0].value)))
        if self._scores_the_liver and self.child_pugh:
            grade = formulas.child_pugh_grade(self.child_pugh.value)
            entities.append(
                replace(self.values["bilirubin"], name="child_pugh", value=Range("child_pugh", grade, grade))
            )
        return entities

    def with_worked_out(self, entities: list[Entity]) -> list[Entity]:
        """The entities that rules are to see. A QT gives way to its QTc."""
        typed = [entity for entity in entities if not (self.qtc and entity is self.values["qtc"])]
        return typed + self.worked_out + ([self.clearance] if self.clearance else [])

    @property
    def _scores_the_liver(self) -> bool:
        """The score means nothing without liver disease, where an INR may be warfarin's."""
        return "child_pugh" not in self.values and self._implied("child_pugh") is not None

    @property
    def derived(self) -> list[Derived]:
        """What a verdict shows."""
        kidney = [] if "egfr" in self.values else self.crcl + self.egfr
        single = (
            None if "bsa" in self.values else self.surface,
            self.child_pugh if self._scores_the_liver else None,
            self.stroke_risk if self.having("心房颤动") else None,
        )
        return [*kidney, *self.qtc, *filter(None, single)]
