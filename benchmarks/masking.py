"""What masking finds, what it damages and what it costs: python -m benchmarks.masking"""

import json
import re
import time
from collections import Counter
from pathlib import Path

from engine.masking.masker import Masker
from engine.masking.names import SURNAME
from skills.medication.checker import CHECKER
from tests.masking.labelled import masked_offsets, read_notes

NER = Path(__file__).resolve().parents[2] / "shared/coding/eval/ner"
KINDS = {"s": "structured identifiers", "n": "names", "a": "addresses", "d": "personal dates and great ages"}
SETTINGS = [
    "患者{}今天发烧",
    "3床{}",
    "{}，男，45岁",
    "姓名：{}",
    "家属{}表示理解",
    "病人{}饭量小",
    "{}电话多少",
    "{}今天发烧",
]
MESSAGES = ["患者有消化道溃疡史，能用布洛芬吗", "布洛芬 200mg bid 可以吗", "查一下 P001 的状态，然后通知张医生", "你好"]
HOSTILE = [
    "1",
    "1 ",
    "1.",
    "a",
    "a@",
    "A-",
    "Aa ",
    "张",
    "张伟",
    "患者",
    "家住",
    "路1",
    "3月5日",
    "电话:",
    "www.",
    "[姓名1]",
    "北京市",
    "扎西",
    "患者卡拉",
    "号12345 ",
]

spared = CHECKER.get().spans


def notes() -> None:
    labelled, masked, stray, clean = Counter[str](), Counter[str](), 0, 0
    for text, spans in read_notes("held_out"):
        offsets = masked_offsets(text, spared)
        for kind, start, end in spans:
            labelled[kind] += 1
            masked[kind] += offsets.issuperset(range(start, end))
        wanted = {at for _, start, end in spans for at in range(start, end)}
        stray, clean = stray + len(offsets - wanted), clean + len(text) - len(wanted)
    for kind, title in KINDS.items():
        print(f"held-out notes, {title}: {masked[kind]} of {labelled[kind]} wholly masked")
    print(f"held-out notes, other characters masked: {stray} of {clean}")


def sentences(name: str) -> list[tuple[str, list[tuple[int, int, str]]]]:
    rows = map(json.loads, (NER / f"{name}.jsonl").read_text(encoding="utf-8").splitlines())
    return [(row["text"], row["spans"]) for row in rows]


def real_names() -> None:
    """CLUENER's names that begin with a Chinese surname, some of them foreign. The other half was used for tuning."""
    found = {text[start:end] for text, spans in sentences("cluener_dev") for start, end, kind in spans if kind == "PER"}
    names = sorted(name for name in found if len(name) in (2, 3) and re.match(f"{SURNAME}[一-鿿]", name))[1::2]
    for setting in SETTINGS:
        start = setting.index("{")
        hits = sum(
            masked_offsets(setting.format(name), spared).issuperset(range(start, start + len(name))) for name in names
        )
        print(f"CLUENER names in {setting}: {hits} of {len(names)}")


def damage() -> None:
    """Every second sentence was used for tuning, and is left out."""
    terms = damaged = 0
    for text, spans in sentences("cmeee_dev_medical")[1::2]:
        offsets = masked_offsets(text, spared)
        touched = [not offsets.isdisjoint(range(start, end)) for start, end, kind in spans if kind in ("dis", "dru")]
        terms, damaged = terms + len(touched), damaged + sum(touched)
    print(f"CMeEE drug and disease terms damaged: {damaged} of {terms} ({damaged / terms:.2%})")


def seconds(text: str, repeats: int = 1) -> float:
    started = time.process_time()
    for _ in range(repeats):
        Masker(spared).mask(text)
    return (time.process_time() - started) / repeats


def speed() -> None:
    for message in MESSAGES:
        print(f"{min(seconds(message, 2000) for _ in range(3)) * 1e6:.1f} µs: {message}")
    note = "\n".join(text for text, _ in read_notes("held_out"))
    print(f"{seconds(note, 10) * 1e3:.1f} ms: {len(note)} characters dense with identifiers")
    for length in (8000, 100_000):
        cost, unit = max((min(seconds(unit * (length // len(unit))) for _ in range(3)), unit) for unit in HOSTILE)
        print(
            f"{cost * 1e3:.0f} ms: the worst of {len(HOSTILE)} hostile texts of {length} characters ({unit!r} repeated)"
        )


if __name__ == "__main__":
    notes()
    if NER.is_dir():
        real_names()
        damage()
    else:
        print("../shared is absent: skipped CLUENER and CMeEE")
    speed()
