"""Cuts an order's folded words into tokens: amounts, frequencies, lengths of time, routes, diluents and manners."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from engine.text.numerals import number, number_range
from skills.medication import words
from skills.medication.orders import MINUTES_A_DAY, PIECES, Amount, Rate, Strength


class Token(NamedTuple):
    kind: str
    value: Any
    start: int
    end: int


_Read = Callable[[re.Match[str]], tuple[str, Any]]

_ROUTES = words.headings("routes")
_DILUENTS = words.headings("fluids")
_MANNERS = words.headings("manners")
_UNITS = words.headings("units")
_TIMES_A_DAY = {"qd": 1, "qn": 1, "qm": 1 / 30, "qam": 1, "qpm": 1, "hs": 1, "qhs": 1, "od": 1, "daily": 1}
_TIMES_A_DAY |= {"nightly": 1, "bid": 2, "bd": 2, "tid": 3, "tds": 3, "qid": 4, "qds": 4, "qh": 24, "qod": 1 / 2}
_TIMES_A_DAY |= {"qw": 1 / 7, "weekly": 1 / 7, "biw": 2 / 7, "tiw": 3 / 7, "monthly": 1 / 30, "yearly": 1 / 365}
_TIMES_A_DAY |= {"every other day": 1 / 2, "隔日": 1 / 2, "隔天": 1 / 2, "隔周": 1 / 14, "天天": 1, "日一剂": 1}
_DAYS_IN = dict.fromkeys(["分钟", "分", "min", "mins", "minute", "minutes"], 1 / MINUTES_A_DAY)
_DAYS_IN |= dict.fromkeys(["小时", "钟头", "h", "hr", "hrs", "hour", "hours"], 1 / 24)
_DAYS_IN |= dict.fromkeys(["秒", "秒钟"], 1 / MINUTES_A_DAY / 60)
_DAYS_IN |= dict.fromkeys(["天", "日", "d", "day", "days"], 1)
_DAYS_IN |= dict.fromkeys(["周", "星期", "礼拜", "w", "wk", "week", "weeks"], 7)
_DAYS_IN |= dict.fromkeys(["月", "month", "months"], 30) | dict.fromkeys(["年", "year", "years"], 365)
_SPELT = {"once": 1, "twice": 2, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_DROPS_A_ML = 20
_WEEK, _WEEKDAYS = "(?:周|星期|礼拜)", "一二三四五六日"

_ONE = (
    r"(?:\d{1,3}(?:,\d{3}){1,2}(?![\d.])|\d{1,9}(?:\.\d{1,6})?|\.\d{1,4}"
    "|[零一二两三四五六七八九十百][零一二两三四五六七八九十百千]{0,7}(?:点[零一二三四五六七八九]{1,4})?|半)"
)
_N = rf"{_ONE}(?: ?[-~到至] ?{_ONE})?"
_END = "(?:(?<![a-z])|(?![a-z])|(?=x ?\\d|q[\\ddnwo]|[bt]id|po|i[vmh]|st))"
_UNIT = f"{words.any_of(_UNITS)}{_END}"
_PERIOD = f"{words.any_of(_DAYS_IN)}{_END}(?!期)"
_PIECE = f"(?:[{PIECES}](?![注入完速定眼鼻耳])|(?:tab(?:let)?|cap(?:sule)?|puff|pill|drop)s?(?![a-z]))"
_SIZE = r"kg|公斤|千克|m\^?2|㎡|平方米"
_VERB = "(?:口?服用?|来?[吃用打滴喷给输]药?|静滴|注射|皮下注射|肌注|给予)?"
_ONCE = f"(?: ?{_VERB}[一1]次)?"
_OVER = rf"(?:/\(?|[·.*•]|每(?={_SIZE}|小时(?!.次)|分钟)|per )"
_PER = rf"(?: ?{_OVER} ?(?:{_SIZE}|24 ?h|{_PERIOD}|次|剂|dose|{_PIECE})(?:-1)?\)?){{0,3}}"
_DENOMINATOR = re.compile(rf"(?P<size>{_SIZE})|(?P<period>24 ?h|{_PERIOD})|(?P<each>次|剂|dose)|(?P<piece>{_PIECE})")


def _most(text: str) -> float:
    return float(text) if text.isdecimal() else number_range(text.replace(",", "").replace(" ", ""))[1]


def _quantity(count: str, unit: str) -> Amount:
    name, _, factor = _UNITS[unit].partition("*")
    return Amount(_most(count) * float(factor or 1), name)


def _amount(match: re.Match[str]) -> tuple[str, Any]:
    """An amount is a dose, a day's total, a rate or a strength, by what it is divided by."""
    amount, kind, days = _quantity(match["count"], match["unit"]), "amount", 0.0
    if size := match["size"]:
        amount = amount._replace(per="kg" if size in ("kg", "公斤", "千克") else "m2")
    for part in _DENOMINATOR.finditer(match["per"]):
        if part["size"]:
            amount = amount._replace(per="kg" if part[0] in ("kg", "公斤", "千克") else "m2")
        elif part["period"]:
            days = _DAYS_IN.get(part[0], 1)
        else:
            kind = "each" if part["each"] else "strength"
    if days:
        return ("rate", Rate(amount, round(days * MINUTES_A_DAY))) if days < 1 else ("total", (amount, days))
    return kind, Strength(amount) if kind == "strength" else amount


def _solution(match: re.Match[str]) -> tuple[str, Any]:
    return "strength", Strength(_quantity(match["count"], match["unit"]), _most(match["ml"] or "1"))


def _pieces(match: re.Match[str]) -> tuple[str, Any]:
    count = int(match["over"]) / int(match["under"]) if match["over"] else _SPELT.get(match["n"]) or _most(match["n"])
    amount = Amount(count + (0.5 if match["half"] else 0), match["piece"] if match["piece"] in PIECES else "片")
    if match["by"] in (None, "次"):
        return "each" if match["by"] else "amount", amount
    days = _DAYS_IN[match["by"]]
    if days < 1:
        return "rate", Rate(Amount(count / _DROPS_A_ML, "ml"), round(days * MINUTES_A_DAY))
    return "total", (amount, days)


def _every(match: re.Match[str]) -> tuple[str, Any]:
    """So many times in so many periods."""
    parts = match.groupdict()
    times = parts.get("times") or "1"
    count = _SPELT.get(times) or number(times.replace(" ", ""))
    periods = parts.get("n") or "1"
    days = (_SPELT.get(periods) or _most(periods)) * _DAYS_IN[
        {"m": "月", "晚": "日"}.get(parts["period"], parts["period"])
    ]
    return "frequency", count / days


def _weekdays(match: re.Match[str]) -> tuple[str, Any]:
    """周一到周五 is five times a week."""
    return "frequency", ((_WEEKDAYS.index(match["last"]) - _WEEKDAYS.index(match["first"])) % 7 + 1) / 7


def _length(match: re.Match[str]) -> tuple[str, Any]:
    days = (_most(match["n"]) + (0.5 if match["half"] else 0)) * _DAYS_IN[match["period"]]
    return ("days", days) if _DAYS_IN[match["period"]] >= 1 else ("minutes", round(days * MINUTES_A_DAY, 6))


def _word(choices: Iterable[str]) -> str:
    return f"(?:(?<![a-z])|(?![a-z])|(?<=[\\dm][glu])){words.any_of(choices)}{_END}"


DILUENT = rf"(?:\d{{1,2}}(?:\.\d{{1,3}})? ?% ?)?({_word(_DILUENTS)})(?!酸)(?:注射液|溶液|液)?"
ROUTE = "(?<!呼)" + _word(_ROUTES) + "(?![性氧烟毒曲血收])"
# The first that matches at a place wins.
_RULES: list[tuple[str, _Read]] = [
    (DILUENT, lambda m: ("diluent", _DILUENTS[m[1]])),
    (r"(\d{1,2}(?:\.\d{1,3})?) ?%", lambda m: ("strength", Strength(Amount(float(m[1]) * 10, "mg"), 1))),
    (r"1:(10{3,5})(?!\d)", lambda m: ("strength", Strength(Amount(1000 / int(m[1]), "mg"), 1))),
    (rf"(?P<ml>{_ONE}) ?(?:ml|毫升) ?[:∶含] ?(?P<count>{_ONE}) ?(?P<unit>{_UNIT})", _solution),
    (rf"(?P<count>{_ONE}) ?(?P<unit>{_UNIT}) ?[/:∶] ?(?P<ml>{_ONE})? ?(?:ml|毫升)(?!/)", _solution),
    (rf"{_ONE} ?(?:[mμu]?g)?(?:[/:∶]{_ONE} ?(?:[mμu]?g)?){{1,3}}(?<=g)(?<!kg)", lambda m: ("other", None)),  # 80mg/5mg
    # A pulse, and a day that runs into a dose (d1200mg), which nothing can part for sure.
    (rf"{_N} ?次/(?:分|min)|(?<![a-z])d\d[\d-]{{2,8}}(?:mg|毫克)", lambda m: ("other", None)),
    (rf"{_N} ?[np]g/ml", lambda m: ("other", None)),  # a blood level
    (rf"{_ONE} ?{_UNIT}/d?l(?![a-z])|{_ONE} ?(?:kg|公斤|斤|岁|盒|板|mmhg)", lambda m: ("other", None)),
    (rf"(?:每(?P<size>{_SIZE})(?:体重)? ?)?(?P<count>{_N}) ?个?(?P<unit>{_UNIT})(?P<per>{_PER})", _amount),
    (
        rf"(?:(?P<over>[1-3])/(?P<under>[2-8])|(?P<n>{_N}|one|two|three|four)) ?(?P<piece>{_PIECE})(?P<half>半)?"
        rf"(?:(?:/|每(?=分))(?P<by>次|{_PERIOD}))?",
        _pieces,
    ),
    (rf"每?{_WEEK}(?P<first>[{_WEEKDAYS}])[-~到至]{_WEEK}?(?P<last>[{_WEEKDAYS}])", _weekdays),
    (rf"每个?{_WEEK}(?:[^,。;\d]{{0,4}}一天|[{_WEEKDAYS}]{_VERB}[一1]次)", lambda m: ("frequency", 1 / 7)),
    (rf"q ?(?P<n>{_N}) ?(?P<period>{_PERIOD}|m(?![a-z]))", _every),
    (rf"(?P<times>{_N}) ?(?:次 ?[/每]|/(?=[日天周])) ?(?P<n>{_ONE})?(?P<period>{_PERIOD}|晚)", _every),
    (
        rf"(?:每隔?|每? ?(?P<n>{_N}) ?个?|(?=[日周]))(?P<period>{_PERIOD}|晚)(?:睡前|早晨|晨起|空腹)? ?{_VERB} ?"
        rf"(?P<times>{_N}) ?[次回顿遍]",
        _every,
    ),
    (rf"(?:每隔?|间隔|every) ?(?P<n>{_N}|two|three|four|six) ?个?(?P<period>{_PERIOD}){_ONCE}", _every),
    (rf"(?P<times>once|twice|three|four|five|six|\d)(?: times)? (?:a|per|every) (?P<period>{_PERIOD})", _every),
    (r"(?P<times>twice|three|four|five|six|\d)(?: times)? (?P<period>d|w)(?:aily|eekly)", _every),
    (f"(?:once )?({_word(_TIMES_A_DAY)}){_ONCE}", lambda m: ("frequency", _TIMES_A_DAY[m[1]])),
    (f"(?:早中晚|三餐[前后时中]?|每餐[前后时]?)各?{_ONCE}", lambda m: ("frequency", 3)),
    (f"早、?晚(?:餐[前后])?各?{_ONCE}", lambda m: ("frequency", 2)),
    (f"分为?(?P<n>{_N}) ?次|in (?P<m>\\d) (?:divided )?doses", lambda m: ("divided", _most(m["n"] or m["m"]))),
    (
        rf"(?:每个?|every |一(?=[天日周]{_VERB}(?:总?量|共)? ?{_ONE}))(?P<period>{_PERIOD})(?:总?剂?量|共)?|日总?剂?量",
        lambda m: ("period", _DAYS_IN[m["period"] or "日"]),
    ),
    ("每[晚早晨]|睡前|晨起|at bedtime", lambda m: ("hour", None)),
    (r"(?:d|第)(\d\d?) ?[-~至] ?d?(\d\d?)(?![\d.])[天日]?", lambda m: ("run", int(m[2]) - int(m[1]) + 1)),
    (r"(?<![a-z])d\d\d?(?:[,、] ?d?\d\d?(?![\d.]| ?[mg]))*", lambda m: ("other", None)),
    (rf"(?:[x×*共]|连用) ?(?P<n>{_ONE}) ?[次剂]", lambda m: ("doses", _most(m["n"]))),
    (rf"{_N} ?个?半?多?(?:小时|钟头|分钟)多?(?:了|[以之]?前)", lambda m: ("other", None)),  # since it was taken
    (rf"(?P<n>{_N}) ?个?(?P<half>半)?多?(?P<period>{_PERIOD})", _length),
    (f"(?:每次|一次|每回|单次剂?量|次剂?量|每顿)(?={_VERB}[ :]{{0,2}}{_ONE})", lambda m: ("at_a_time", None)),
    (ROUTE, lambda m: ("route", m[0])),
    (_word(_MANNERS), lambda m: (_MANNERS[m[0]], True)),
    (
        r"(?<![a-z])\d{1,2}\.\d{1,3}(?= {0,3}(?:q[\ddnw]|[bt]id|qid|po|iv|im|口服|静滴))",
        lambda m: ("bare", float(m[0])),
    ),
    (_ONE, lambda m: ("other", None)),
]
_NAMED_GROUP = re.compile(r"\(\?P<\w+>")
# An empty group after each rule tells which it was. One around it would slow every rule that fails.
_MARKED = "|".join(f"(?:{_NAMED_GROUP.sub('(?:', rule)})(?P<r{at}>)" for at, (rule, _) in enumerate(_RULES))
# Trying every rule is slow, and none begins with a drug's blanked name, a comma, or a space before a Latin word.
_ANY = re.compile(f"(?![¤,;、+()]| [ a-z])(?:{_MARKED})")
_compiled = cache(re.compile)


def tokens(folded: str) -> Iterator[Token]:
    for found in _ANY.finditer(folded):
        pattern, read = _RULES[int(str(found.lastgroup)[1:])]
        match = _compiled(pattern).match(folded, found.start())
        assert match
        try:
            kind, value = read(match)
        except (ValueError, ZeroDivisionError):  # 十十 is no number and q0h no frequency, so they stay unread
            continue
        if kind != "other":
            yield Token(kind, value, *found.span())
