"""Checks with the inserts pack: python -m benchmarks.inserts [-v] [--scale] [CASES.jsonl ...]

It installs the shared inserts in a temporary state folder. --scale installs 100,000 instead, and measures cost.
"""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil

from benchmarks.medication import CASES, TEN_DRUGS, VERBOSE, share
from benchmarks.medication_references import SHARED
from skills.medication import packs
from skills.medication.checker import Checker, build
from tests.medication.scoring import all_found, read_cases

INSERTS = SHARED / "labels/data/inserts/inserts.jsonl.gz"
SAMPLES = [SHARED / "cases/labels.jsonl", SHARED / "cases/medication.jsonl", CASES.with_name("insert_cases.jsonl")]
MANY = 100_000


def records() -> list[dict[str, str]]:
    with gzip.open(INSERTS, "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def score(label: str, paths: list[Path], checker: Checker) -> None:
    print(label)
    cases = [case for path in paths for case in read_cases(path)]
    verdicts = {case["text"]: checker.check(case["text"]).to_json() for case in cases}
    action = {text: verdict["action_type"] for text, verdict in verdicts.items()}
    alerts, quiet = ([case for case in cases if case["expect"] == kind] for kind in ("alert", "quiet"))
    share("found", {c["text"]: all_found(c, verdicts[c["text"]]) and action[c["text"]] != "PASS" for c in alerts})
    for name, actions in (("false alarms", ("WARN", "BLOCK")), ("quiet, but asked", ("CLARIFY",))):
        share(name, {c["text"] + why(verdicts[c["text"]]): action[c["text"]] in actions for c in quiet}, wanted=False)
    texts: dict[str, str] = {}
    for record in records():
        texts[record["name"]] = texts.get(record["name"], "") + "\0".join(map(str, record.values()))
    quotes = [quote for verdict in verdicts.values() for each in verdict["findings"] for quote in each["quotes"]]
    share("verbatim", {(quote["title"], quote["text"]): quote["text"] in texts[quote["title"]] for quote in quotes})


def why(verdict: dict[str, Any]) -> str:
    own = (each for each in verdict["findings"] if each["rule"] == "insert" and each["severity"] != "minor")
    return "".join(f" ← {each['subjects'][1]['text']} {each['quotes']}" for each in own) if VERBOSE else ""


def milliseconds(checker: Checker, texts: list[str]) -> float:
    started = time.process_time()
    for text in texts:
        checker.check(text)
    return (time.process_time() - started) * 1000 / len(texts)


def cold_seconds() -> float:
    command = [str(Path(sys.executable).with_name("xinglin")), "check", "胃溃疡能用布洛芬吗"]
    times = []
    for _ in range(3):
        before = sum(os.times()[2:4])
        subprocess.run(command, check=True, capture_output=True)
        times.append(sum(os.times()[2:4]) - before)
    return statistics.median(times)


def scale(folder: Path) -> None:
    """The real inserts over and over. After the first round each has a name and a text of its own."""
    real = records()
    with (source := folder / "many.jsonl").open("w", encoding="utf-8") as file:
        for number, record in enumerate(islice(cycle(real), MANY)):
            mark = f"（{number}）" if number >= len(real) else ""
            print(json.dumps(record | {key: record[key] + mark for key in ("name", "contraindications")}), file=file)
    texts = [case["text"] for path in [*SAMPLES, *CASES.glob("*.jsonl")] for case in read_cases(path)]
    for label in ("no pack", f"{MANY} inserts"):
        checker, held = build(), psutil.Process().memory_info().rss
        first, again, ten = (milliseconds(checker, each) for each in (texts, texts, [TEN_DRUGS] * 200))
        print(f"{label}: a check {first:.2f} ms at first and {again:.2f} ms again; ten drugs {ten:.2f} ms")
        print(f"  grew by {(psutil.Process().memory_info().rss - held) / 2**20:.0f} MiB; cold {cold_seconds():.2f} s")
        if not packs.INSERTS.installed():
            before = sum(os.times()[2:4])
            subprocess.run([Path(sys.executable).with_name("xinglin"), "data", "add", "inserts", source], check=True)
            print(f"  in {sum(os.times()[2:4]) - before:.0f} s, {packs.INSERTS.path.stat().st_size / 2**20:.0f} MiB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XINGLIN_STATE_DIR"] = folder
        if "--scale" in sys.argv:
            return scale(Path(folder))
        print(packs.INSERTS.add(INSERTS).summary)
        checker = build()
        named = [Path(argument) for argument in sys.argv[1:] if not argument.startswith("-")]
        for path in named or SAMPLES:
            score(path.name, [path], checker)
        if not named:
            score(CASES.name, sorted(CASES.glob("*.jsonl")), checker)


if __name__ == "__main__":
    main()
