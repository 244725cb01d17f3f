"""Compares the dose table with public references: python -m benchmarks.dose_references [DIFFERENCES.csv]

Rewrites knowledge/dose_support.csv with the references that agree with each adult daily ceiling.
A stated maximum agrees when it is within a factor of 1.5 of ours. The Taiwanese ceilings are order-entry stops, which
are set high, so they may be up to twice ours. A defined daily dose is a usual dose: it agrees when ours is one to four
times it.
"""

import csv
import gzip
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.medication_references import DRUGS, SHARED, checker, drug, rows
from skills.medication.orders import MASS
from skills.medication.rules import dose_table, loader

LABELS = SHARED / "labels/data"
MG_IN = {"g": 1000, "gm": 1000, "mg": 1, "mcg": 0.001, "μg": 0.001, "그램": 1000, "밀리그램": 1, "마이크로그램": 0.001}
UNSET = 99  # pieces a day

Figure = tuple[str | None, str, float]  # a drug, its route, and milligrams a day


def monographs() -> Iterator[Figure]:
    """A text describes the ingredient and not the form, so each of its maxima is tried for each route."""
    stated = re.compile(
        r"(?:(?:极量|限量|最[大高])[^。；]{0,22}?[一每1]日|[一每1]日[总剂量]{0,3}(?:最[大高]|不[应宜得可能]?超过|极量))"
        r"[^\d。；，]{0,8}(\d+(?:\.\d+)?) ?(mg|g|μg)(?![/／])"
    )
    with gzip.open(LABELS / "inserts/monographs.jsonl.gz", "rt", encoding="utf-8") as file:
        for record in map(json.loads, file):
            if (maxima := stated.findall(record["dosage"])) and len(names := checker.resolve(record["name"])) == 1:
                routes = [route for route, word in (("oral", "口服"), ("iv", "静")) if word in record["dosage"]]
                yield from ((names[0], way, float(n) * MG_IN[unit]) for n, unit in maxima for way in routes or ["oral"])


def taiwan() -> Iterator[Figure]:
    """Ceilings are counted in tablets, and the strength is in the product's name."""
    for row in rows(LABELS / "doses/taiwan_formulary.csv.gz"):
        strength = re.search(r"(?<![\d./])(\d+(?:\.\d+)?) ?(mg|gm|g|mcg)\b(?!/)", row["商品英文名稱"])
        pieces = row["門診每日最大量"]
        plain_tablet = row["次單位劑量"] in ("TAB", "CAP") and "+" not in row["商品學名"]
        if strength and plain_tablet and re.fullmatch(r"[\d.]+", pieces) and float(pieces) < UNSET:
            yield drug(row["商品學名"]), "oral", float(pieces) * float(strength[1]) * MG_IN[strength[2]]


def korean_dur() -> Iterator[Figure]:
    for row in rows(next(DRUGS.glob("korea_dur/*_DC2*")), quoting=csv.QUOTE_NONE):
        amount = re.search(r"(\d+(?:\.\d+)?)(마이크로그램|밀리그램|그램)$", row["1일최대용량"].replace("|", ""))
        route = "oral" if re.search("정|캡슐", row["제형"]) else "iv" if "주사" in row["제형"] else ""
        if amount and route and row["단일복합구분코드"] == "단일":
            yield drug(row["DUR성분명영문"]), route, float(amount[1]) * MG_IN[amount[2]]


def who_ddd() -> Iterator[Figure]:
    for row in rows(max(DRUGS.glob("atc_who/WHO_ATC-DDD_*.csv"))):
        if row["uom"] in MG_IN and row["adm_r"] in ("O", "P"):
            yield drug(row["atc_name"]), "oral" if row["adm_r"] == "O" else "iv", float(row["ddd"]) * MG_IN[row["uom"]]


def pharmacopoeia() -> Iterator[Figure]:
    for row in rows(LABELS / "doses/chp2020_herbs.csv"):
        if row["max_g"] and row["herb"] in checker.knowledge.concepts:
            yield row["herb"], "oral", float(row["max_g"]) * 1000


# Each with the least and the most that our ceiling may be, as a share of its figure.
REFERENCES = {
    "药物专论": (monographs, 1 / 1.5, 1.5),
    "台安医院处方集": (taiwan, 0.5, 1.5),
    "韩国DUR": (korean_dur, 1 / 1.5, 1.5),
    "WHO DDD": (who_ddd, 1, 4),
    "中国药典2020": (pharmacopoeia, 1, 1),
}


def our_ceilings() -> dict[tuple[str, str], float]:
    ceilings: dict[tuple[str, str], float] = {}
    for name in checker.graph.doses.lines:
        for row in checker.graph.doses.of(name).limits:
            fixed = [amount.base for amount in row.max_daily if amount.dimension == MASS and not amount.per]
            if fixed and not (row.form or row.uses or row.who):
                ceilings |= {(name, route): fixed[0] for route in row.routes}
    return ceilings


def main(differences_path: Path | None) -> None:
    ours, support, differences = our_ceilings(), defaultdict(list), []
    for reference, (read, least, most) in REFERENCES.items():
        theirs = defaultdict(set)
        for name, route, milligrams in read():
            if milligrams and (name, route) in ours:
                theirs[name, route].add(milligrams)
        for key, figures in theirs.items():
            if any(
                least <= round(ours[key] / each, 6) + 1e-6 and round(ours[key] / each, 6) <= most for each in figures
            ):
                support[key].append(reference)
            else:
                differences.append([reference, *key, f"{ours[key]:g}", "|".join(f"{n:g}" for n in sorted(figures))])
        print(f"{reference}: agrees with {sum(reference in names for names in support.values())} of {len(theirs)}")
    lines = ["drug,route,references", *(f"{a},{b},{'|'.join(names)}" for (a, b), names in sorted(support.items()))]
    (loader.BUILTIN / dose_table.SUPPORT).write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(f"{len(support)} of {len(ours)} adult daily ceilings have a reference that agrees")
    if differences_path:
        with differences_path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["reference", "drug", "route", "ours_mg", "theirs_mg"], *differences])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
