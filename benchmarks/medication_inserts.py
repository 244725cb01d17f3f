"""Holds the rule base against real package inserts: python -m benchmarks.medication_inserts [-q] [AREA ...]

Lists, by drug and with the reimbursed ones (*) first, what an insert forbids and we pass, grade lower or cannot read,
and then the products whose names we do not know. An AREA is a folder of the rule base, or `other` for the unknown
products that suggest none. -q prints only the counts.

Clauses that were judged and left out are recorded in knowledge/<area>/set_aside.csv, as `drug,about,reason`. `drug`
lists drugs or classes. `about` lists the names that the listing shows, or words of a clause that we cannot read.
"""

import gzip
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from benchmarks.medication_references import DRUGS, SHARED, checker, concepts, rows
from skills.medication.facts import Entity, Facts
from skills.medication.rules import loader

INSERTS = SHARED / "labels/data/inserts/inserts.jsonl.gz"
# What a clause of each section is about when it names nobody.
SECTIONS = {"contraindications": "", "pregnancy": "孕妇", "children": "儿童", "elderly": "老年人"}
OUTCOMES = FOUND, LOWER, PASSED, UNREAD, SET_ASIDE = "found", "lower", "passed", "unread", "set aside"

SENTENCE_END = re.compile(r"[。;；\n]|\.(?!\d)|[(（]?(?<![\d.])\d{1,2}[)）、]|[①-⑳⑴-⒇]")
FORBIDS = re.compile(
    "禁用|忌用|禁服|忌服|禁止|严禁|禁忌(?![症证]?[:：])|不[得能可应][^,，]{0,12}?(?:使用|服用|应用|合用|用于)"
)
DISCOURAGES = re.compile("不宜|避免|不推荐|不建议|不适[用宜]|不主张|[停暂][止停]哺乳")
SAYS_LESS = re.compile("慎|注意|不明确|尚[无未不]|未见|未[发进]|暂无|医[嘱师生]|详见|参见|权衡|减量|调整|不是|无特殊")
FILLER = re.compile(
    "[禁忌][用服止忌]症?|不[宜得能可应]|避免|[使服应]用|用于|本[品药]|[以下]+列?|情况|过敏|患[者有儿]|病人|已知|妇女|[者的对有于均应]|\\W"
)
ITSELF = re.compile("本[品药类制]|该[品药]|成[分份]|组[分份]|辅料|赋形剂|过敏体质|药物过敏")
TCM_WORDING = re.compile(
    "清热|解毒|活血|化瘀|益气|补[肾气血]|[祛疏]风|健脾|滋[阴补]|养[血阴]|理气|通络|[除利祛燥]湿|所致的"
)


@dataclass(frozen=True)
class Clause:
    """One thing that an insert forbids, or only advises against."""

    text: str
    forbids: bool


def clauses(section: str, text: str) -> Iterator[Clause]:
    for sentence in SENTENCE_END.split(re.sub("肝[脏、,，?及和或]+肾", "肝肾", text)):
        waiting: list[str] = []
        for part in re.split("[,，:：]", sentence):
            waiting.append(part)
            if FORBIDS.search(part) or DISCOURAGES.search(part):
                yield from _items(section, waiting, forbids=bool(FORBIDS.search(part)))
                waiting = []
            elif SAYS_LESS.search(part):
                waiting = []
        if section == "contraindications":
            yield from _items(section, waiting, forbids=True)


def _items(section: str, parts: list[str], *, forbids: bool) -> Iterator[Clause]:
    if subject := SECTIONS[section]:
        # The rest of such a sentence is the reason, and names things that are not forbidden.
        naming = [part for part in parts if any(map(is_population, read(part)))]
        yield Clause(naming[-1] if naming else subject, forbids)
        return
    for part in parts:
        for item in [part] if "过敏" in part else re.split("[、?]|以及|或者?", part):
            if len(FILLER.sub("", item)) > 1:
                yield Clause(item.strip(), forbids)


@cache
def read(text: str) -> list[Entity]:
    return [entity for entity in checker.read(text).entities if entity.kind == "value" or entity.name in concepts]


def is_population(entity: Entity) -> bool:
    return entity.kind == "value" or concepts[entity.name].kind == "population"


def subjects(drug: Entity, section: str, clause: Clause) -> Iterator[Entity]:
    """What a clause names besides the drug itself, as a patient would have it."""
    for entity in read(clause.text):
        if SECTIONS[section] and not is_population(entity):
            continue
        if entity.kind != "drug":
            yield replace(entity, status="allergy" if entity.status == "allergy" else "present", uncertain=False)
        elif entity.name not in checker.kinds(drug.name):
            yield replace(entity, status="allergy" if "过敏" in clause.text else "present", aside=False)


def outcomes(drug: Entity, section: str, clause: Clause) -> Iterator[tuple[str, str]]:
    """Each thing that the clause is about, with how we fare on it."""
    if not read(clause.text) and not ("过敏" in clause.text and ITSELF.search(clause.text)):
        yield clause.text, UNREAD
    for entity in subjects(drug, section, clause):
        grades = {finding.severity for finding in checker.judge(Facts([drug, entity])).alerts}
        about = entity.text if entity.kind == "value" else entity.name + "过敏" * (entity.status == "allergy")
        yield about, PASSED if not grades else LOWER if clause.forbids and "contraindicated" not in grades else FOUND


@cache
def areas() -> dict[str, str]:
    paths = (path for table in ("ingredients", "products") for path in loader.BUILTIN.glob(f"*/{table}.csv"))
    return {row["name"]: path.parent.name for path in paths for row in rows(path)}


@cache
def set_aside(drug: str) -> list[str]:
    return [word for row in _set_aside_rows() if row[0] & checker.kinds(drug) for word in row[1]]


@cache
def _set_aside_rows() -> list[tuple[set[str], list[str]]]:
    recorded = (row for path in loader.BUILTIN.glob("*/set_aside.csv") for row in rows(path))
    return [(set(loader.items(row["drug"])), loader.items(row["about"])) for row in recorded]


def product(name: str) -> Entity | None:
    """The one drug that an insert's name stands for. What it is dissolved in does not count."""
    facts = checker.read(name)
    drugs = [drug for drug in facts.drugs if drug.name not in ("氯化钠", "葡萄糖")] or facts.drugs
    return drugs[0] if len(drugs) == 1 and drugs[0].name in areas() and not facts.unknown else None


def likely_area(insert: dict[str, str]) -> str:
    if TCM_WORDING.search(insert["indications"]):
        return "tcm"
    held = Counter(areas().get(drug.name, "other") for drug in checker.read(insert["ingredients"][:200]).drugs)
    return held.most_common(1)[0][0] if held else "other"


def reimbursed() -> set[str]:
    """Both the names as listed and ours for them."""
    listed = {row["name"] for row in rows(DRUGS / "nrdl_2024/nrdl_2024.csv")}
    return listed | {name for cell in listed for name in checker.resolve(re.sub(r"[\[(（].*", "", cell) or cell)}


def main(wanted: set[str], *, quiet: bool) -> None:
    results: dict[tuple[str, str], dict[tuple[str, str], str]] = defaultdict(dict)
    unknown: dict[str, str] = {}
    with gzip.open(INSERTS, "rt", encoding="utf-8") as file:
        inserts = list(map(json.loads, file))
    for insert in inserts:
        drug = product(insert["name"])
        area = areas()[drug.name] if drug else likely_area(insert)
        if wanted and area not in wanted:
            continue
        if not drug:
            unknown[insert["name"]] = area
            continue
        for section in SECTIONS:
            for clause in clauses(section, insert[section]):
                for about, outcome in outcomes(drug, section, clause):
                    excused = outcome != FOUND and any(word in about for word in set_aside(drug.name))
                    key = SET_ASIDE if excused else outcome, about
                    results[drug.name, drug.route].setdefault(key, clause.text)

    paid = reimbursed()
    if not quiet:
        for name, route in sorted(results, key=lambda key: (key[0] not in paid, areas()[key[0]], key)):
            gaps = sorted(each for each in results[name, route].items() if each[0][0] in (LOWER, PASSED, UNREAD))
            if gaps:
                print(f"{'*' * (name in paid)}{name} {route} [{areas()[name]}]")
            for (outcome, about), text in gaps:
                print(f"  {outcome}: {about}" + (f" ← {text}" if outcome != UNREAD else ""))
        for name in sorted(unknown, key=lambda name: (name not in paid, unknown[name], name)):
            print(f"unknown: {'*' * (name in paid)}{name} [{unknown[name]}]")
    for label, names in (("reimbursed", paid), ("all", areas())):
        counts = Counter(outcome for (name, _), own in results.items() if name in names for outcome, _ in own)
        print(f"{label}: " + ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES))
    print(f"{len(unknown)} products with unknown names")


if __name__ == "__main__":
    main(set(sys.argv[1:]) - {"-q"}, quiet="-q" in sys.argv)
