"""Numbers, grades and verdicts read from cells as they were entered. None is "cannot tell"."""

import re
from datetime import date
from functools import lru_cache

from engine.text.folding import label_key, narrow
from skills.trial.study.records import ENROLLED, Lab, Participant

_NUMBER = re.compile(r"[<>≤≥]?=?\s*(-?\d{1,15}(?:\.\d+)?)\s*(?:[↑↓%]|[A-Za-zμ][A-Za-zμ/]*)?")
_GRADES = {
    word: grade
    for grade, words in enumerate(
        ("1 一 i 轻 mild", "2 二 ii 中 moderate", "3 三 iii 重 severe", "4 四 iv", "5 五 v"), start=1
    )
    for word in words.split()
}
_GRADE = re.compile(r"(?:ctcae)?(?:grade|g)?(\d|[iv]+|[一二三四五轻中重]|mild|moderate|severe)(?:\.0)?(?:[级度(].*)?")
_UNDECIDED = re.compile("无法|待|不详|不明|未知|不确定|unknown|assess")
_NOT_EXCLUDED = re.compile("不能?(?:排除|除外)")
_UNRELATED = re.compile("无关|不.*[相有]关|不太?可能|^[否无n]$|^no|unrelated|unlikely|remote|notrelated")
_RELATED = re.compile("[有相]关|肯定|可能|^[是y]$|^yes|related|possibl|probabl|definit|certain|likely")
_BASELINE = re.compile("基线|baseline", re.IGNORECASE)
RESPONSES = {
    "CR": "完全缓解",
    "PR": "部分缓解",
    "SD": "稳定",
    "PD": "进展",
}


@lru_cache(65_536)
def number(text: str) -> float | None:
    """<0.5 counts as its bound."""
    return float(found[1]) if (found := _NUMBER.fullmatch(narrow(text).strip())) else None


@lru_cache(1024)
def grade(text: str) -> int | None:
    return _GRADES.get(found[1]) if (found := _GRADE.fullmatch(label_key(text))) else None


@lru_cache(1024)
def is_related(causality: str) -> bool | None:
    text = label_key(causality)
    if _NOT_EXCLUDED.search(text):
        return True
    if _UNDECIDED.search(text):
        return None
    return False if _UNRELATED.search(text) else True if _RELATED.search(text) else None


def best_response(person: Participant) -> str | None:
    """The best up to the first progression. A word that is not one of the four stands only if there is no other."""
    scans = sorted((v for v in person.visits.values() if v.response), key=lambda visit: visit.actual or date.max)
    seen = [_response(scan.response) for scan in scans]
    counted = seen[: seen.index("PD") + 1] if "PD" in seen else seen
    return next((each for each in RESPONSES if each in counted), seen[-1] if seen else None)


@lru_cache(1024)
def _response(text: str) -> str:
    plain = narrow(text).upper()
    return next((code for code, word in RESPONSES.items() if re.match(rf"{code}\b|(?:疾病)?{word}", plain)), text)


def latest(person: Participant, name: str) -> Lab | None:
    labs = [lab for lab in person.results if lab.name == name]
    return max(reversed(labs), key=lambda lab: lab.on or date.min, default=None)


def baseline(person: Participant, name: str) -> Lab | None:
    """The last value up to the first dose or else enrolment; failing that, the one of a visit called baseline."""
    start = person.dates.get("first_dose") or person.dates.get(ENROLLED) or date.min
    labs = [lab for lab in person.results if lab.name == name]
    before = [lab for lab in labs if lab.on and lab.on <= start] or [lab for lab in labs if _BASELINE.search(lab.visit)]
    return max(reversed(before), key=lambda lab: lab.on or date.min, default=None)
