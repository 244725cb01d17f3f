"""Compares the rule base with public references: python -m benchmarks.medication_references [GAPS.csv]

Rewrites knowledge/support.csv with the references that agree with each rule. A reference agrees when it lists at least
half of the rule's pairs among the drugs and conditions that it knows. GAPS.csv gets what they list and we pass.
"""

import csv
import gzip
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from skills.medication.checker import Checker
from skills.medication.concepts import Rule, Side
from skills.medication.facts import Entity, Facts
from skills.medication.rules import loader

SHARED = Path(__file__).resolve().parents[2] / "shared"
DRUGS, CONDITIONS = SHARED / "drugs/data", SHARED / "conditions/data"
AGREEING_SHARE = 0.5
# References seldom say how young or how impaired, so these are compared whatever the degree.
BROAD = ("妊娠", "儿童", "老年人", "肾功能不全", "肝功能不全")
BROAD_BY_MEASURE = {"gestation": "妊娠", "egfr": "肾功能不全", "creatinine": "肾功能不全", "child_pugh": "肝功能不全"}
# STOPP's rules that depend on why the drug is given, which a pair cannot show.
STOPP_LEFT_OUT = ("B1", "B5", "B6", "B7", "C3", "D9", "D10", "D13", "H5")
ICD10 = {
    "C50": "乳腺癌",
    "D66": "血友病",
    "E87.5": "高钾血症",
    "E87.6": "低钾血症",
    "E87.1": "低钠血症",
    "E83.5": "高钙血症",
    "F03": "痴呆",
    "F05": "谵妄",
    "G20": "帕金森病",
    "H40.2": "闭角型青光眼",
    "I44.1": "二度房室传导阻滞",
    "I44.2": "三度房室传导阻滞",
    "I44": "心脏传导阻滞",
    "R00.1": "心动过缓",
    "I50": "心力衰竭",
    "I25": "冠心病",
    "I26": "静脉血栓栓塞",
    "I95.1": "体位性低血压",
    "K27": "消化性溃疡",
    "K92.2": "消化道出血",
    "K59.0": "便秘",
    "M10": "痛风",
    "N18.5": "肾功能不全",
    "N40": "前列腺增生",
    "R33": "尿潴留",
}

checker = Checker(loader.load())
concepts = checker.knowledge.concepts


@dataclass
class Reference:
    """`serious` holds the pairs at its highest grades, and `known` whatever it speaks of at all."""

    name: str
    pairs: set[frozenset[str]] = field(default_factory=set)
    serious: set[frozenset[str]] = field(default_factory=set)
    known: set[str] = field(default_factory=set)

    def add(self, a: str | None, b: str | None, *, serious: bool = True) -> None:
        self.known.update(filter(None, (a, b)))
        if a and b and a != b:
            self.pairs.add(frozenset((a, b)))
            self.serious.update([frozenset((a, b))] if serious else [])


def rows(path: Path, **dialect: int) -> Iterator[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
        yield from csv.DictReader(file, **dialect)


@cache
def drug(english: str) -> str | None:
    """The one ingredient that a reference's name stands for."""
    names = checker.resolve(english.replace("Hydrochloride", " hydrochloride")) if "(" not in english else []
    return names[0] if len(names) == 1 and concepts[names[0]].kind == "ingredient" else None


@cache
def condition(english: str) -> str | None:
    found = [entity.name for entity in checker.read(english).entities if entity.kind == "condition"]
    return broad(found[0]) if len(found) == 1 else None


def broad(name: str) -> str:
    return next((each for each in BROAD if each in checker.graph.tags(name)), name)


def alerts(pair: Iterable[str], using: Checker = checker) -> bool:
    """Whether two things, both given systemically, raise more than a note."""
    entities = [
        Entity(name, name, "drug", route="oral" if concepts[name].route else "")
        if concepts[name].is_drug
        else Entity(name, name, "condition")
        for name in sorted(pair)
    ]
    return bool(using.judge(Facts(entities)).alerts)


def ansm() -> Reference:
    reference = Reference("ANSM")
    for row in rows(DRUGS / "derived/ansm_pairs.csv.gz"):
        reference.add(
            drug(row["ingredient_a"]), drug(row["ingredient_b"]), serious=row["levels"] == "CONTRE-INDICATION"
        )
    return reference


def va() -> Reference:
    reference = Reference("VA")
    for row in rows(DRUGS / "ndfrt_ddi/va_interactions.csv"):
        reference.add(drug(row["name_1"]), drug(row["name_2"]), serious=row["severity"] == "Critical")
    return reference


def onc() -> Reference:
    reference = Reference("ONC")
    for row in rows(DRUGS / "onc/high_priority_pairs.csv"):
        reference.add(drug(row["drug_a"]), drug(row["drug_b"]))
    return reference


def korean_dur() -> Reference:
    reference = Reference("韩国DUR")
    for table, population in {"AC": None, "BC": "儿童", "CC": "妊娠", "FC": "老年人"}.items():
        for row in rows(next(DRUGS.glob(f"korea_dur/*_{table}2*")), quoting=csv.QUOTE_NONE):
            if row["단일복합구분코드"] == "단일" and row["병용금기단일복합구분코드"] != "복합":
                other = population or drug(row["병용금기DUR성분영문명"])
                reference.add(drug(row["DUR성분명영문"]), other, serious=table == "AC" or row["등급"] == "1등급")
    return reference


def ddinter() -> Reference:
    reference = Reference("DDInter")
    for row in (row for path in sorted(DRUGS.glob("ddinter/*.gz")) for row in rows(path)):
        if row["Level"] in ("Major", "Moderate"):
            reference.add(drug(row["Drug_A"]), drug(row["Drug_B"]), serious=row["Level"] == "Major")
    return reference


def medic() -> Reference:
    reference = Reference("MeDIC")
    for row in rows(DRUGS / "medic_contraindications/contraindications.csv.gz"):
        reference.add(drug(row["active ingredient"]), condition(row["disease contraindicated"]))
    return reference


def stopp() -> Reference:
    reference = Reference("STOPP")
    substances = [row for row in rows(next(DRUGS.glob("atc_who/*2026*"))) if len(row["atc_code"]) == 7]
    for row in rows(CONDITIONS / "stopp_start_v2/drug_disease_rules.csv"):
        if row["rule"].removeprefix("STOPP ") in STOPP_LEFT_OUT:
            continue
        covered, excepted = (tuple(loader.items(row[column])) for column in ("atc", "atc_except"))
        for substance in substances:
            if substance["atc_code"].startswith(covered) and not substance["atc_code"].startswith(excepted):
                for code in loader.items(row["icd10"]):
                    reference.add(drug(substance["atc_name"]), ICD10.get(code))
    return reference


def cpic() -> Reference:
    reference = Reference("CPIC")
    for row in rows(CONDITIONS / "cpic_g6pd/g6pd_deficient.csv"):
        reference.add(drug(row["drug"]), None if row["recommendation"].startswith("No reason") else "G6PD缺乏症")
    return reference


def covered(side: Side) -> set[str]:
    drugs = {each for name in side.names if concepts[name].is_drug for each in checker.ingredients(name)}
    conditions = {broad(name) for name in side.names if not concepts[name].is_drug}
    for span in side.ranges:
        by_age = "儿童" if span.high <= 18 else "老年人"
        conditions.add(by_age if span.measure == "age" else BROAD_BY_MEASURE.get(span.measure, ""))
    return conditions | {name for name in drugs if side.excluded.isdisjoint(checker.graph.tags(name))}


def agreeing(rule: Rule, references: list[Reference]) -> Iterator[str]:
    if rule.severity == "ok" or rule.kind in ("allergy", "route"):
        return
    a_side, b_side = covered(rule.a), covered(rule.b)
    for reference in references:
        pairs = {frozenset((a, b)) for a in a_side & reference.known for b in b_side & reference.known if a != b}
        if pairs and len(pairs & reference.pairs) >= AGREEING_SHARE * len(pairs):
            yield reference.name


def main(gaps_path: Path | None) -> None:
    references = [read() for read in (ansm, va, onc, korean_dur, ddinter, medic, stopp, cpic)]
    rules = sorted(checker.knowledge.rules, key=lambda rule: rule.id)
    support = {rule.id: names for rule in rules if (names := list(agreeing(rule, references)))}
    lines = ["id,references", *(f"{rule},{'|'.join(names)}" for rule, names in support.items())]
    (loader.BUILTIN / "support.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(f"{len(support)} of {len(rules)} rules have a reference that agrees")

    gaps = []
    for reference in references:
        missed = sorted(sorted(pair) for pair in reference.serious if not alerts(pair))
        gaps += [[reference.name, *pair] for pair in missed]
        agreed, serious = sum(reference.name in names for names in support.values()), len(reference.serious)
        alerting = f"{serious - len(missed)} of its {serious} serious pairs"
        print(f"{reference.name}: agrees with {agreed} rules; we alert on {alerting}")
    if gaps_path:
        with gaps_path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["reference", "a", "b"], *gaps])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
