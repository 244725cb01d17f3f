"""A study file in the making, with what its author still has to decide."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

import tomli_w

from engine.text.folding import narrow
from engine.text.numerals import whole_number

Table = dict[str, Any]

_NUMBER = r"(\d{1,4}|[一二两三四五六七八九十]{1,3})"
_TIMES = (
    ("week", 1, rf"{_NUMBER}\s*(?:周|weeks?\b|w\b)|\b(?:week|wk|w)[ _]*(\d+)"),
    ("month", 1, rf"{_NUMBER}\s*个?(?:月|months?\b|m\b)|\b(?:month|m)[ _]*(\d+)"),
    ("month", 12, rf"{_NUMBER}\s*(?:年|years?\b)"),
    ("day", 1, rf"第{_NUMBER}[天日]|\b(?:day|d)[ _]*(-?\d+)"),
    ("days_after", 1, rf"{_NUMBER}\s*(?:天|日|days?\b|d\b)"),
)


@dataclass
class Draft:
    source: Table
    name: str = ""
    fields: Table = field(default_factory=dict)
    sites: list[str] = field(default_factory=list)
    visits: list[Table] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def to_toml(self, study_id: str, blinded: bool) -> str:
        doubts = ["以下内容是从数据猜的，请对照方案逐项核对。", *self.doubts]
        study: Table = {"id": study_id, "name": self.name or study_id}
        if any("day" in visit for visit in self.visits):
            study["first_day"] = 1
            doubts.append("first_day = 1 把起点当天算作第 1 天；方案若从第 0 天算起，改为 0。")
        if untimed := [visit["id"] for visit in self.visits if not visit.keys() & {unit for unit, *_ in _TIMES}]:
            doubts.append(f"没有时间（week、month 或 day）：{'、'.join(untimed)}。")
        if unbounded := [visit["id"] for visit in self.visits if not visit.keys() & {"window", "before", "after"}]:
            doubts.append(f"没有窗口（window），不会报超窗：{'、'.join(unbounded)}。")
        if blinded:
            doubts.append("按盲法处理，不读取分组；请填写紧急揭盲联系人。开放研究可改为 blinded = false。")
        study |= {"source": self.source, "blinding": {"blinded": blinded, "contact": ""}}
        if self.fields:
            study["fields"] = self.fields
        parts = ["".join(f"# {' '.join(doubt.split())}\n" for doubt in doubts), tomli_w.dumps(study)]
        parts += (f"[[sites]]\n{tomli_w.dumps({'id': site})}" for site in self.sites)
        parts += (f"[[visits]]\n{_visit_toml(visit)}" for visit in self.visits)
        return "\n".join(parts)


def _visit_toml(visit: Table) -> str:
    text = tomli_w.dumps({key: value for key, value in visit.items() if key != "repeat"})
    if "repeat" not in visit:
        return text
    return f"{text}repeat = {{ {', '.join(tomli_w.dumps(visit['repeat']).splitlines())} }}\n"


def usual_gap(gaps: list[int]) -> int | None:
    """The usual number of days between two visits, in whole weeks from a week up. Delays only ever lengthen it."""
    if not (gaps := [gap for gap in gaps if gap > 0]):
        return None
    days = median_low(gaps)
    return days if days < 6 else round(days / 7) * 7


def timing_in(label: str) -> Table:
    """What a label such as V2（4周±3天） or Month 3 says of a visit's time and window."""
    label = re.sub(r"\b(?:v|visit ?|访视)\d+|c\d+d\d+", " ", narrow(label).casefold())
    timing: Table = {}
    window = re.search(r"(±|\+/?-|\+)\s*(\d{1,3})\s*(周|w)?[天日a-z]*", label)
    label = label.replace(window[0], " ") if window else label
    for unit, factor, pattern in _TIMES:
        if match := re.search(pattern, label.replace("半年", "6月")):
            with suppress(ValueError):  # 两三周 is left for the author to decide
                timing[unit] = factor * whole_number(match[match.lastindex or 1])
            break
    if timing.get("day") == 0:
        timing = {"days_after": 0}
    if window:
        timing["after" if window[1] == "+" else "window"] = int(window[2]) * (7 if window[3] else 1)
    return timing
