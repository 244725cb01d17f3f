"""Dates as people type them: 后天, 下周三, 11号上午, 上个月, 过年期间. Weeks start on Monday."""

import calendar
import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from engine.clock import weekday
from engine.errors import Unclear
from engine.text.folding import fold
from engine.text.numerals import NUMERALS, number_range, whole_number
from engine.text.state_calendar import is_state_working_day, state_year
from engine.text.time_of_day import NUMBER, PERIODS, TIME_OF_DAY

MAX_CHARS = 60
COUNT = rf"(?:\d{{1,3}}(?:\.\d)?|[{NUMERALS}]{{1,5}})(?:[-~到至](?:{NUMBER}))?"
_WEEK = "(?:周|星期|礼拜)"
_SHIFT = "上上|下下|上|下|这|本"
_SHIFTS = {"上上": -2, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2, "去年": -1, "今年": 0, "明年": 1}
_NAMED_DAYS = {"大前": -3, "前": -2, "昨": -1, "今": 0, "明": 1, "后": 2, "大后": 3}
_HOLIDAYS = {"过年": "春节", "五一": "劳动节", "十一": "国庆节", "元旦": "元旦"}
_HOLIDAYS |= {name: name.removesuffix("节") + "节" for name in ("春节", "清明", "劳动节", "端午", "中秋", "国庆")}
_SHORTHAND = re.compile("([今明昨前])(?=[早晚夜])")
_MONTH_END = re.compile("月份?的?(?:月?[底末]|最后一天)")
_LUNAR_MONTHS = {"正": "1", "冬": "11", "腊": "12"}
_FROM = rf"(?:{TIME_OF_DAY}|(?:{PERIODS})?(?<![-\d周期拜])(?:{NUMBER})(?=.(?:{NUMBER})点))[-~到至]"  # 2点到3点, 2-3点
_CLOCK = re.compile(rf"(?:(?:{_FROM})?{TIME_OF_DAY}|{PERIODS})(?:左右|多|之间)?$")
_CLOCK_AFTER_A_DATE = re.compile(rf"(.*(?:{_WEEK}[一二三四五六日天1-7]|\d[ t]))\s*(.*[点时:].*)")
_WEEKDAY = f"(?:{_SHIFT})??个?{_WEEK}([一二三四五六日天])"

# Days of one kind may be listed: 周四周五. Two kinds name one day twice: 明天周二.
_LISTED_DAYS = [
    re.compile(f"({day})(?:[、,和跟]?({day}))+")
    for day in (f"(?:(?:{_SHIFT})个?)?{_WEEK}[一二三四五六日天]", "大?[今明后昨前]天", r"(?:\d\d?月)?\d\d?[号日]")
]


class Span(NamedTuple):
    """Both ends included."""

    first: date
    last: date

    def holds(self, day: date | None) -> bool:
        return day is not None and self.first <= day <= self.last

    def __str__(self) -> str:
        return spell(self.first) + ("" if self.first == self.last else f" 至 {spell(self.last)}")


class _Viewpoint(NamedTuple):
    today: date
    past: bool  # a date without its week, month or year is the latest such, and otherwise the next

    def nearest(self, candidates: list[Span]) -> Span:
        if self.past:
            return max(span for span in candidates if span.first <= self.today)
        return min(span for span in candidates if span.last >= self.today)


def spell(day: date) -> str:
    """A date in full, for echoing what was understood."""
    return f"{day} {weekday(day)}"


def parse_span(text: str, today: date, *, past: bool = False) -> Span:
    """The days that the whole phrase means. A time of day at its end is ignored."""
    phrase = split_clock(text)[0].removeprefix("从").removesuffix("期间")
    phrase = _MONTH_END.sub("月底", phrase)
    if listed := next(filter(None, (pattern.fullmatch(phrase) for pattern in _LISTED_DAYS)), None):
        return _run_of_days(listed, today, past)
    try:
        start, *end = re.split("到|至|~", phrase) if phrase else ["今天"] if text.strip() else [""]
        span = _span(start or "今天", _Viewpoint(today, past))
        if not end:
            return span
        # In 下周一到周五 and 1月28号到3号 the end counts from the start; in 周三到下周五, from today.
        (rest,) = end
        relative = re.match(rf"{_SHIFT}|[大今明后昨前]", rest)
        last = _span(rest, _Viewpoint(today, past) if relative else _Viewpoint(span.first, past=False)).last
        if last >= span.first:
            return Span(span.first, last)
    except (ValueError, OverflowError):
        pass
    raise Unclear(f"没看懂日期“{text[:MAX_CHARS]}”。可以说 明天、下周三、1月11号。")


def parse_day(text: str, today: date, *, past: bool = False) -> date:
    span = parse_span(text, today, past=past)
    if span.first != span.last:
        raise Unclear(f"“{text}”是 {span}，具体是哪一天？")
    return span.first


def split_clock(text: str) -> tuple[str, str]:
    """The date, and the time or part of the day that follows it: 明早8点 is 明天 and 早8点."""
    if len(text) > MAX_CHARS:
        raise Unclear("日期太长了。可以说 明天、下周三、1月11号。")
    text = _SHORTHAND.sub(r"\1天", fold(text).strip())
    if (both := _CLOCK_AFTER_A_DATE.fullmatch(text)) and _CLOCK.fullmatch(both[2]):
        phrase, clock = both[1].removesuffix("t"), both[2]
    else:
        found = _CLOCK.search(text)
        phrase, clock = (text[: found.start()], found[0]) if found else (text, "")
    return "".join(phrase.split()).removesuffix("的"), clock.strip()


def _run_of_days(listed: re.Match[str], today: date, past: bool) -> Span:
    """Listed days are a span only if none between them is left out."""
    span = parse_span(f"{listed[1]}到{listed[2]}", today, past=past)
    if (span.last - span.first).days + 1 != len(re.findall(rf"{_WEEK}.|[天号日]", listed[0])):
        raise Unclear(f"“{listed[0]}”不是连着的几天，请分开说。")
    return span


def _span(phrase: str, view: _Viewpoint) -> Span:
    for pattern, read in _FORMS:
        if found := pattern.fullmatch(phrase):
            return read(view, *found.groups())
    raise ValueError(phrase)


def _one(day: date) -> Span:
    return Span(day, day)


def _month(today: date, shift: int) -> Span:
    year, month = divmod(today.year * 12 + today.month - 1 + shift, 12)
    return Span(date(year, month + 1, 1), date(year, month + 1, calendar.monthrange(year, month + 1)[1]))


def _in_week(view: _Viewpoint, shift: str | None, day: str | None) -> Span:
    if day is None:
        first, last = 0, 6
    else:
        first = last = "一二三四五六日天1234567末".index(day) % 8
        first, last = (5, 6) if day == "末" else (min(first, 6), min(last, 6))
    monday = view.today - timedelta(view.today.weekday())
    weeks = [_SHIFTS[shift]] if shift else [-1, 0, 1]
    spans = [Span(monday + timedelta(week * 7 + first), monday + timedelta(week * 7 + last)) for week in weeks]
    return spans[0] if shift else view.nearest(spans)


def _within(month: Span, day: str | None) -> list[Span]:
    """Nothing where the month has no such day."""
    if day is None:
        return [month]
    number = month.last.day if day == "底" else whole_number(day)
    return [_one(month.first.replace(day=number))] if 0 < number <= month.last.day else []


def _in_month(view: _Viewpoint, shift: str | None, day: str | None) -> Span:
    if shift:
        (span,) = _within(_month(view.today, _SHIFTS[shift]), day)
        return span
    return view.nearest([span for step in range(-2, 3) for span in _within(_month(view.today, step), day)])


def _in_year(view: _Viewpoint, year: str | None, month: str | None = None, day: str | None = None) -> Span:
    def within(number: int) -> list[Span]:
        if month is None:
            return [Span(date(number, 1, 1), date(number, 12, 31))]
        return _within(_month(date(number, whole_number(month), 1), 0), day)

    if year:
        (span,) = within(view.today.year + _SHIFTS[year] if year in _SHIFTS else int(year.removesuffix("年")))
        return span
    spans = [span for step in (-1, 0, 1) for span in within(view.today.year + step)]
    # 1月2号, said on the 4th, is two days ago and not next year.
    close = [span for span in spans if abs((span.first - view.today).days) <= 31]
    return close[0] if close else view.nearest(spans)


def _counted(view: _Viewpoint, side: str | None, count: str, unit: str, suffix: str | None) -> Span:
    """3天后 is a day; 未来3天 and 3天内 are spans that include today. 两三天 is the earlier day or the longer span."""
    backwards = suffix == "前" or side in ("过去", "前") or (view.past and suffix != "后" and side != "未来")
    low, high = number_range(count)
    if low % 1:
        raise ValueError(count)
    number, today = int(low if suffix == "后" else high) * (-1 if backwards else 1), view.today
    if unit == "月":
        month = _month(today, number)
        other = month.first.replace(day=min(today.day, month.last.day))
    else:
        other = today + timedelta(number * (1 if unit == "天" else 7))
    return _one(other) if suffix in ("前", "后") else Span(*sorted((today, other)))


def _holiday(view: _Viewpoint, name: str) -> Span:
    """The whole run of days off."""
    spans = []
    holidays = (pair for step in (-1, 0, 1) for pair in state_year(view.today.year + step).holidays.items())
    for day in (day for day, names in holidays if _HOLIDAYS[name] in names):
        first = last = day
        while not is_state_working_day(first - timedelta(1)):
            first -= timedelta(1)
        while not is_state_working_day(last + timedelta(1)):
            last += timedelta(1)
        spans.append(Span(first, last))
    return view.nearest(spans)


def _lunar(view: _Viewpoint, month: str, day: str) -> Span:
    from lunar_python import LunarMonth, Solar

    month_number = whole_number(_LUNAR_MONTHS.get(month, month))
    day_number = whole_number(day.removeprefix("初").replace("廿", "二十"))
    spans = []
    for year in range(view.today.year - 2, view.today.year + 2):
        found = LunarMonth.fromYm(year, month_number)
        if found and 0 < day_number <= found.getDayCount():
            solar = Solar.fromJulianDay(found.getFirstJulianDay() + day_number - 1)
            spans.append(_one(date.fromisoformat(solar.toYmd())))
    return view.nearest([span for span in spans if abs((span.first - view.today).days) < 385])


def _with_weekday(view: _Viewpoint, phrase: str, name: str) -> Span:
    """A date given with its weekday, as in 1月13日(周三). The two must agree."""
    span, named = _span(phrase, view), "周" + name.replace("天", "日")
    days = (span.first + timedelta(step) for step in range((span.last - span.first).days + 1))
    matching = [day for day in days if weekday(day) == named]
    if not matching:
        raise Unclear(f"“{phrase}”是 {span}，不是{named}。请再说一次日期。")
    (day,) = matching
    return _one(day)


_PATTERNS: list[tuple[str, Callable[..., Span]]] = [
    (f"({'|'.join(_NAMED_DAYS)})[天日儿]", lambda view, name: _one(view.today + timedelta(_NAMED_DAYS[name]))),
    (f"({_SHIFT})个?{_WEEK}([一二三四五六日天1-7末])?", _in_week),
    (f"(){_WEEK}([一二三四五六日天1-7末])", _in_week),
    (f"({_SHIFT})个?月(?:({NUMBER}|底)[号日]?)?", _in_month),
    (f"()({NUMBER})[号日]", _in_month),
    ("()月(底)", _in_month),
    (rf"(\d{{4}}年|[去今明]年)?({NUMBER})月份?(?:({NUMBER}|底)[号日]?)?", _in_year),
    (r"(\d{4}年|[去今明]年)", _in_year),
    (r"(?:(\d{4})[-/.])?(\d\d?)[-/.](\d\d?)[号日]?", _in_year),
    (r"(\d{4})[-/.](\d\d?)()??", _in_year),
    (r"(\d{4})(\d\d)(\d\d)", _in_year),
    (f"(未来|接下来|最近|近|过去|前|这)?({COUNT})个?(天|周|星期|月)[之以]?([前后内])?", _counted),
    ("最近|近期|[这近]几天|最近几天", lambda view: _counted(view, None, "1", "周", None)),
    (f"({'|'.join(_HOLIDAYS)})节?(?:假期|长假)?", _holiday),
    (f"(?:[农阴]历|(?=[正冬腊]|.+初))([正冬腊]|{NUMBER})月([初廿]?(?:{NUMBER}))[号日]?", _lunar),
    (rf"(.+?)[(,]?{_WEEKDAY}\)?", _with_weekday),
    (rf"{_WEEKDAY}[(,]?(.+?)\)?", lambda view, name, phrase: _with_weekday(view, phrase, name)),
]
_FORMS = [(re.compile(pattern), read) for pattern, read in _PATTERNS]
