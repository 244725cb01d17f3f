"""Accuracy, coverage and speed of the medication check: python -m benchmarks.medication [-v] [CASES.jsonl ...]

With no files it scores the shared sample and benchmarks/medication_cases, and goes on to coverage and speed.
-v prints each case and name that failed.
"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks import medication_references as references
from benchmarks.medication_references import DRUGS, SHARED, alerts, checker, drug, rows
from engine.errors import UserError
from skills.medication.checker import Checker
from skills.medication.concepts import REGIMEN_KINDS
from skills.medication.reading.reader import MAX_CHARS
from skills.medication.reading.regimen import read_regimen
from skills.medication.rules import ddinter, loader
from tests.medication.hostile import hostile_texts
from tests.medication.scoring import all_found, all_found_loosely, caught, meets, read_cases

TEN_DRUGS = "男，72岁，房颤。现用：华法林、胺碘酮、阿托伐他汀、二甲双胍、氨氯地平、"
TEN_DRUGS += "美托洛尔、泮托拉唑、氯吡格雷、呋塞米、克拉霉素"
ORDERS = """华法林钠片 3mg qd po|阿司匹林肠溶片 100mg qd|阿托伐他汀钙片 20mg qn|硝苯地平控释片 30mg qd 口服
琥珀酸美托洛尔缓释片 47.5mg qd|二甲双胍片 0.5g tid|呋塞米片 20mg bid|螺内酯片 20mg qd|氯吡格雷 75mg 每日一次
泮托拉唑钠 40mg+NS 100ml ivgtt q12h|头孢曲松钠 2g+0.9%氯化钠 100ml 静滴 qd|地高辛片 0.125mg qd|缬沙坦胶囊 80mg qd
左氧氟沙星片 0.5g qd|布洛芬缓释胶囊 0.3g bid|氨溴索 30mg tid|艾司唑仑片 1mg qn|甘精胰岛素 12U 皮下注射 qn
胺碘酮片 0.2g qd|氯化钾缓释片 1g bid|别嘌醇片 0.1g qd|泼尼松片 10mg qd|舍曲林 50mg qd|氨氯地平片 5mg qd"""
DISEASES = ["房颤", "胃溃疡", "高血压", "糖尿病", "心衰", "痛风", "哮喘", "冠心病"]
SMALL_TALK = "帮我想一句组会的开场白 ref-bhjiighcad"
CASES = Path(__file__).with_name("medication_cases")
VERBOSE = "-v" in sys.argv


def share(label: str, outcomes: dict[object, bool], *, wanted: bool = True) -> None:
    count = sum(outcomes.values())
    print(f"  {label}: {count}/{len(outcomes)} = {count / max(len(outcomes), 1):.1%}")
    if VERBOSE:
        print(*(f"      {item}\n" for item, outcome in outcomes.items() if outcome != wanted), sep="", end="")


def score(path: Path, with_pack: Checker) -> None:
    print(path.name)
    cases = read_cases(path)
    verdicts = {case["text"]: checker.check(case["text"]).to_json() for case in cases}
    action = {text: verdict["action_type"] for text, verdict in verdicts.items()}
    if any("lethal" in case or "about" in case for case in cases):
        return score_doses(cases, verdicts)
    alert, quiet, clarify = (
        [c["text"] for c in cases if c["expect"] == kind] for kind in ("alert", "quiet", "clarify")
    )
    found = {case["text"]: all_found(case, verdicts[case["text"]]) for case in cases}
    share("alert, every pair found", {text: found[text] and action[text] != "PASS" for text in alert})
    loosely = {case["text"]: all_found_loosely(case, verdicts[case["text"]]) for case in cases}
    share("alert, every pair found in overlapping words", {text: loosely[text] for text in alert})
    share("alert, PASS", {text: action[text] == "PASS" for text in alert}, wanted=False)
    share("quiet, WARN or BLOCK", {text: action[text] in ("WARN", "BLOCK") for text in quiet}, wanted=False)
    share("quiet, PASS", {text: action[text] == "PASS" for text in quiet})
    packed = {text: with_pack.check(text).action in ("WARN", "BLOCK") for text in quiet}
    share("quiet, WARN or BLOCK with DDInter", packed, wanted=False)
    share("clarify, not PASS", {text: action[text] != "PASS" for text in clarify})
    share("as labelled in every respect", {case["text"]: meets(case, verdicts[case["text"]]) for case in cases})


def score_doses(cases: list[dict], verdicts: dict[str, dict]) -> None:
    """An error is caught by an alert that names its drug. Any WARN or BLOCK on a right order is a false alarm."""
    wrong = [case for case in cases if case["expect"] == "alert"]
    right = {case["text"]: verdicts[case["text"]] for case in cases if case["expect"] == "quiet"}
    found = {case["text"]: caught(case, verdicts[case["text"]]) for case in wrong}
    lethal = [case["text"] for case in wrong if case.get("lethal")]
    share("errors caught", found)
    share("by a finding about the regimen", {c["text"]: caught(c, verdicts[c["text"]], REGIMEN_KINDS) for c in wrong})
    share("lethal errors caught", {text: found[text] for text in lethal})
    share("lethal errors, BLOCK", {text: verdicts[text]["action_type"] == "BLOCK" for text in lethal})
    share("false alarms", {text: v["action_type"] in ("WARN", "BLOCK") for text, v in right.items()}, wanted=False)
    share("right ones, CLARIFY", {text: v["action_type"] == "CLARIFY" for text, v in right.items()}, wanted=False)
    share("right ones, every dose checked", {text: all(o["checked"] for o in v["orders"]) for text, v in right.items()})


def resolves(cell: str) -> bool:
    """A cell may give other spellings in brackets. Its first name must resolve, to more than a class."""
    names = checker.resolve(re.sub(r"[\[(（].*", "", cell) or cell) or checker.resolve(cell)
    return bool(names) and all(checker.knowledge.concepts[name].kind != "class" for name in names)


def coverage() -> None:
    print("2024 reimbursement list, names that resolve to ingredients with a class")
    listed = list(rows(DRUGS / "derived/nrdl_resolved.csv"))
    share("甲类", {row["name"]: resolves(row["name"]) for row in listed if row["tier"] == "甲"})
    share("all", {row["name"]: resolves(row["name"]) for row in listed})

    print("Pairs of drugs that we know, which alert")
    share("ONC high-priority", {tuple(pair): alerts(pair) for pair in references.onc().serious})
    share("ANSM single-level contraindications", {tuple(pair): alerts(pair) for pair in references.ansm().serious})
    negatives = references.Reference("CRESCENDDI")
    for row in rows(SHARED / "drugs/eval/crescenddi/negative_controls.csv.gz"):
        negatives.add(drug(row["DRUG_1_CONCEPT_NAME"]), drug(row["DRUG_2_CONCEPT_NAME"]))
    share("CRESCENDDI negatives", {tuple(pair): alerts(pair) for pair in negatives.pairs}, wanted=False)

    bench = list(rows(SHARED / "drugs/eval/rxsafebench/interactions.csv"))
    pairs = [(drug(row["unsafe_drug"]), drug(row["current_drug"].rpartition("(")[2].rstrip(")"))) for row in bench]
    known = {number: pair for number, pair in enumerate(pairs) if all(pair) and pair[0] != pair[1]}
    share(f"RxSafeBench (of {len(bench)} cases)", {(number, *pair): alerts(pair) for number, pair in known.items()})


def median_microseconds(function, text: str) -> float:
    timings = []
    for _ in range(500):
        started = time.process_time_ns()
        function(text)
        timings.append(time.process_time_ns() - started)
    return statistics.median(timings) / 1000


def order_list(chance: random.Random) -> str:
    patient = [chance.choice("男女"), f"{chance.randint(60, 90)}岁", f"{chance.randint(45, 90)}kg"]
    patient += [*chance.sample(DISEASES, 2), f"肌酐{chance.randint(60, 220)}"]
    orders = chance.sample(re.split("[|\n]", ORDERS), 10)
    return "\n".join(["，".join(patient), *(f"{number}. {order}" for number, order in enumerate(orders, 1))])


def order_list_microseconds(*, lines_are_new: bool) -> float:
    """The median over 100 different lists, each at the best of five tries."""

    def nanoseconds(text: str) -> int:
        if lines_are_new:
            read_regimen.cache_clear()
        started = time.process_time_ns()
        checker.check(text)
        return time.process_time_ns() - started

    lists = [order_list(random.Random(seed)) for seed in range(100)]
    tries = [[*map(nanoseconds, lists)] for _ in range(5)]
    return statistics.median(map(min, *tries)) / 1000


def slowest_hostile_milliseconds(length: int) -> float:
    timings = []
    for text in hostile_texts(length, 100):
        started = time.process_time()
        with suppress(UserError):
            checker.check(text)
        timings.append(time.process_time() - started)
    return max(timings) * 1000


def speed(with_pack: Checker) -> None:
    print("Speed, median")
    print(f"  ten drugs: {median_microseconds(checker.check, TEN_DRUGS):.0f} µs")
    print(f"  ten drugs, with DDInter: {median_microseconds(with_pack.check, TEN_DRUGS):.0f} µs")
    print(f"  ten times that text: {median_microseconds(checker.check, (TEN_DRUGS + '。') * 10):.0f} µs")
    print(f"  ten orders with doses: {order_list_microseconds(lines_are_new=False):.0f} µs")
    print(f"  the same, no line seen before: {order_list_microseconds(lines_are_new=True):.0f} µs")
    print(f"  passing over small talk: {median_microseconds(checker.reader.may_be_medical, SMALL_TALK):.0f} µs")
    for length in (MAX_CHARS // 10, MAX_CHARS):
        print(f"  slowest of 100 hostile texts of {length} characters: {slowest_hostile_milliseconds(length):.0f} ms")
    timings, before = [], os.times()
    with tempfile.TemporaryDirectory() as empty:
        for _ in range(5):
            started = time.perf_counter()
            command = [Path(sys.executable).with_name("xinglin"), "check", TEN_DRUGS, "--json"]
            done = subprocess.run(
                command, check=True, capture_output=True, env=os.environ | {"XINGLIN_STATE_DIR": empty}
            )
            timings.append(time.perf_counter() - started)
            assert json.loads(done.stdout)["findings"]
    after = os.times()
    cpu = (after.children_user + after.children_system - before.children_user - before.children_system) / len(timings)
    print(f"  xinglin check from cold: {statistics.median(timings):.2f} s, and {cpu:.2f} s of CPU time on average")


def main() -> None:
    knowledge = loader.load()
    with_pack = Checker(knowledge, ddinter.apply(knowledge, ddinter.convert(DRUGS / "ddinter").data))
    given = [Path(argument) for argument in sys.argv[1:] if argument != "-v"]
    for path in given or [
        SHARED / "cases/medication.jsonl",
        SHARED / "cases/doses.jsonl",
        *sorted(CASES.glob("*.jsonl")),
    ]:
        score(path, with_pack)
    if not given:
        coverage()
        speed(with_pack)


if __name__ == "__main__":
    main()
