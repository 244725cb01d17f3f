"""What the rule base is made of. docs/rule-base.md describes the files."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Severity = Literal["contraindicated", "major", "moderate", "minor", "ok"]
Layer = Literal["hospital", "builtin", "pack"]

SEVERITIES: tuple[Severity, ...] = ("contraindicated", "major", "moderate", "minor", "ok")
DRUG_KINDS = ("ingredient", "product", "class")
CONDITION_KINDS = ("disease", "population", "food", "allergen", "gene", "procedure")
LOCAL_ROUTES = ("topical", "eye", "ear", "nasal", "inhaled", "vaginal", "mouth")
SEVERITY_NAMES = {"contraindicated": "禁忌", "major": "严重", "moderate": "注意", "minor": "提示", "ok": "可合用"}
KIND_NAMES = {
    "drug_drug": "相互作用",
    "drug_condition": "疾病禁忌",
    "population": "特殊人群",
    "allergy": "过敏",
    "food": "饮食",
    "duplicate": "重复用药",
    "herbal": "中药配伍",
    "route": "给药途径",
}
REGIMEN_KINDS = {"dose": "剂量", "frequency": "频次", "duration": "疗程", "route": "给药途径", "administration": "用法"}
ROUTE_NAMES = {
    "oral": "口服",
    "sublingual": "舌下",
    "injection": "注射",
    "iv": "静脉",
    "iv_push": "静推",
    "im": "肌注",
    "sc": "皮下",
    "intradermal": "皮内",
    "intrathecal": "鞘内",
    "epidural": "硬膜外",
    "joint": "关节腔",
    "local": "局部注射",
    "rectal": "直肠",
    "transdermal": "透皮",
    "topical": "外用",
    "eye": "眼用",
    "ear": "耳用",
    "nasal": "鼻用",
    "inhaled": "吸入",
    "vaginal": "阴道用",
    "mouth": "口腔局部",
}
# All that a way of injecting amounts to.
INJECTED = {
    route: frozenset([route, "injection"])
    for route in ("iv", "im", "sc", "intradermal", "intrathecal", "epidural", "joint", "local")
}
INJECTED["iv_push"] = INJECTED["iv"] | {"iv_push"}
MEASURES = {
    "age": "年龄",
    "egfr": "eGFR",
    "creatinine": "血肌酐",
    "child_pugh": "Child-Pugh分级",
    "alt": "ALT",
    "potassium": "血钾",
    "sodium": "血钠",
    "calcium": "血钙",
    "qtc": "QTc",
    "heart_rate": "心率",
    "sbp": "收缩压",
    "inr": "INR",
    "lvef": "LVEF",
    "platelets": "血小板",
    "neutrophils": "中性粒细胞",
    "wbc": "白细胞",
    "uric_acid": "血尿酸",
    "gestation": "孕周",
    "weight": "体重",
    "height": "身高",
    "bsa": "体表面积",
    "bilirubin": "总胆红素",
    "albumin": "白蛋白",
}


class Range(NamedTuple):
    """Values of a measure, both ends included: a rule's threshold, a typed value, or what a condition stands for."""

    measure: str
    low: float = -math.inf
    high: float = math.inf

    def contains(self, other: "Range") -> bool:
        return self.low <= other.low and other.high <= self.high

    def overlaps(self, other: "Range") -> bool:
        return self.low <= other.high and other.low <= self.high

    def __str__(self) -> str:
        name = MEASURES[self.measure]
        low, high = round(self.low, 4), round(self.high, 4)
        if self.measure == "child_pugh":
            return name + "为" + "或".join(grade for at, grade in enumerate("ABC", 1) if self.low <= at <= self.high)
        if low == -math.inf:
            return f"{name}{'≤' if high == self.high else '<'}{high:g}"
        if high == math.inf:
            return f"{name}{'≥' if low == self.low else '>'}{low:g}"
        return f"{name}{low:g}" if low == high else f"{name}{low:g}～{high:g}"


@dataclass(slots=True)
class Concept:
    """An ingredient, product, class or condition. `parents` are its classes, or the wider conditions."""

    name: str
    kind: str
    parents: list[str] = field(default_factory=list)
    ingredients: list[str] = field(default_factory=list)
    english: list[str] = field(default_factory=list)
    route: str = ""
    implies: tuple[Range, ...] = ()

    @property
    def is_drug(self) -> bool:
        return self.kind in DRUG_KINDS


class Meaning(NamedTuple):
    """What a typed name stands for. Some names carry a route."""

    concept: str
    route: str = ""


class Side(NamedTuple):
    """One side of a rule: any of `names` or `ranges`, unless it is one of `excluded`."""

    names: tuple[str, ...] = ()
    excluded: frozenset[str] = frozenset()
    ranges: tuple[Range, ...] = ()
    routes: frozenset[str] = frozenset()
    text: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    id: str
    kind: str
    a: Side
    b: Side
    severity: Severity
    mechanism: str
    advice: str
    when: frozenset[str] = frozenset()
    washout_days: int = 0
    layer: Layer = "builtin"
    unless: frozenset[str] = frozenset()
    # What the hospital's table did to it. A built-in rule keeps its layer, so that the change reaches no other rule.
    edited: bool = False
    closed: bool = False  # it says nothing, and keeps only packs quiet
    reviewer: str = ""

    @property
    def grade(self) -> str:
        return "已关闭" if self.closed else SEVERITY_NAMES[self.severity]


Pair = tuple[str, str, list[Rule]]


@dataclass
class Knowledge:
    """`names` maps each spelling's key to its meanings; `support` maps a rule's id to the references that agree."""

    concepts: dict[str, Concept] = field(default_factory=dict)
    names: dict[str, list[Meaning]] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    support: dict[str, list[str]] = field(default_factory=dict)
