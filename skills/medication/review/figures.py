"""Finding every quantity and schedule in a text, whether or not the reader of orders understands it."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from engine.text.clauses import clauses
from engine.text.folding import fold
from engine.text.numerals import DECIMAL, NUMERALS
from skills.medication.orders import PIECES, Amount
from skills.medication.reading.regimen_tokens import tokens

_SPELT = (
    r"\b(?:(?:half(?: an?)?|a (?:couple|few|handful)(?: of)?|several|whole|"
    r"one|two|three|four|five|six|seven|eight|nine|ten"
    r"|eleven|twelve|[a-z]{3,5}teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand)\b[ -]?){1,4}"
)
_ONE = rf"(?:(?<![\d.a-z]){DECIMAL}|[{NUMERALS}半][{NUMERALS}千点几]{{0,7}}|{_SPELT})"
_COUNT = rf"{_ONE}(?: ?(?:[-~至到]|to) ?{_ONE})? ?[万个多整大小]{{0,2}}?"
_DOSE_UNIT = (
    rf"(?:[mμun]|mc)?g|毫?克|微克|ml|毫升|i?u|单位|[mμu]mol|meq|[{PIECES}针板盒剂把勺匙张倍番]|patch(?:es)?"
    "|(?:(?:milli|micro)?(?:gram|lit(?:er|re))|unit|tab|tablet|pill|capsule|puff|drop|dose|shot|vial"
    "|pen|bottle|time|[a-z]*spoon)s?"
)
_TIME = "(?:分钟|小时|钟头|[天日周月年]|星期|礼拜|h|hr|min|(?:minute|hour|day|week|month|year)s?)"
_PER = r"(?![a-z])(?:/(?:\d*小时|[a-z\d²]+(?:\.\d+m[2²])?|[日天次周]))*"
_TIMES = rf"[^\W\d]{{0,4}}?(?:{_COUNT}[次回顿遍趟]|不落)"
_SCHEDULES = (
    f"(?:每隔?|隔)(?:{_COUNT}|个)?(?:{_TIME}|[早晚晨餐顿])(?:{_TIMES})?",
    f"{_COUNT}(?:{_TIME}{_TIMES}|次 ?/ ?(?:{_TIME}|d))",
    "早[中、]*晚|[早晚]上?[一1]次|三餐|天天|顿顿|周周|月月",
    r"(?<![a-z])(?:q ?[\d~-]+ ?[hdwm]|q[dnwh]|qod|[btq]i[dw])(?![a-z])",
    rf"\b(?:(?:once|twice|{_COUNT}(?:times|days)) (?:an? |per )?|{_COUNT}(?:an?|per) )(?:{_TIME}|daily|weekly)\b",
    rf"\b(?:every|each) (?:other |{_COUNT})?(?:{_TIME}|morning|evening|night|meal)\b",
    r"\b(?:hour|dai|night|week|month)ly\b|\bbedtime|as (?:many|much|often) as",
)
_AMOUNTS = (
    f"(?<![第这那哪下上另]){_COUNT}(?:{_DOSE_UNIT}){_PER}",
    r"(?<![不别勿])(?<!不[要可能得])[加双翻]倍|(?<!not )\b(?:doubl|tripl)e",
)
_FIGURE = re.compile(
    f"(?P<schedule>{'|'.join(_SCHEDULES)})|(?P<amount>{'|'.join(_AMOUNTS)})"
    f"|(?<!第){_COUNT}(?:{_TIME}|mmhg|%|ms|m2|分(?![之泌子析型类别布解次])){_PER}"
)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")
_MONITORS = re.compile(r"[查测]|复[诊评]|随访|评估|观察|\b(?:(?:re)?check|monitor|measure|review|test)")
_GIVES = re.compile(r"[吃服打注滴用贴给]|\b(?:take|give|inject|use|apply)")
_OF_BLOOD = re.compile(r"/d?l$|[np]g/ml$|ml/min")


class Figure(NamedTuple):
    text: str
    doses: bool  # it says how much or how often, and is no level, score or length of time


def meanings(text: str, *, doses: bool = True) -> set[object]:
    """Of the figures that may support another text's. A schedule means nothing apart from its drug, and is left out."""
    found = (each for _, in_clause in _found(text) for each in in_clause)
    return {_meaning(each[0]) for each in found if not each["schedule"] and (doses or not _doses(each))}


def unsupported(text: str, supported: Container[object]) -> Iterator[Figure]:
    """The text's figures that have none of these meanings. Neighbours are one figure: 每日6～9g."""
    for clause, in_clause in _found(text):
        runs: list[list[re.Match[str]]] = []
        for each in (each for each in in_clause if _meaning(each[0]) not in supported):
            joins = runs and not clause[runs[-1][-1].end() : each.start()].strip()
            runs.append([*(runs.pop() if joins else ()), each])
        yield from (Figure(clause[run[0].start() : run[-1].end()], any(map(_doses, run))) for run in runs)


def _found(text: str) -> Iterator[tuple[str, list[re.Match[str]]]]:
    for clause in clauses(_THOUSANDS.sub("", text)):
        monitors = only_monitors(folded := fold(clause))
        yield clause, [each for each in _FIGURE.finditer(folded) if not (monitors and each["schedule"])]


def _doses(found: re.Match[str]) -> bool:
    return bool(found.lastgroup) and not _OF_BLOOD.search(found[0])


def only_monitors(folded: str) -> bool:
    """Whether a clause tells how often to look, and not how often to give."""
    return bool(_MONITORS.search(folded)) and not _GIVES.search(folded)


def _meaning(folded: str) -> object:
    """The same for 0.5克 and 500mg, and for bid and 每日2次. What the reader of orders cannot read means its words."""
    token = next(tokens(folded), None)
    if token is None or (token.start, token.end) != (0, len(folded)):
        return folded.replace(" ", "")
    if token.kind in ("amount", "each", "total"):
        return size_of(token.value[0] if token.kind == "total" else token.value)
    if token.kind in ("frequency", "period", "hour"):
        return token.value if token.kind == "frequency" else 1 / (token.value or 1)
    return token.value if token.kind == "rate" else (token.kind, token.value)


def size_of(amount: Amount) -> object:
    return round(amount.base, 9), amount.dimension, amount.per
