"""Dates as people type them: 后天, 下周三, 11号上午, 上个月, 过年期间. Weeks start on Monday."""

import calendar
import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from engine.clock import weekday
from engine.errors import UserError
from engine.text.time_of_day import NUMBER, PERIODS, TIME_OF_DAY, parse_time, small_number

if TYPE_CHECKING:
    from holidays import HolidayBase

MAX_CHARS = 60
_COUNT = rf"\d{{1,3}}|{NUMBER}"
_WEEK = "(?:周|星期|礼拜)"
_SHIFT = "上上|下下|上|下|这|本"
_SHIFTS = {"上上": -2, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2, "去年": -1, "今年": 0, "明年": 1}
_NAMED_DAYS = {"大前": -3, "前": -2, "昨": -1, "今": 0, "明": 1, "后": 2, "大后": 3}
_HOLIDAYS = {"过年": "春节", "五一": "劳动节", "十一": "国庆节", "元旦": "元旦"}
_HOLIDAYS |= {name: name.removesuffix("节") + "节" for name in ("春节", "清明", "劳动节", "端午", "中秋", "国庆")}
_SHORTHAND = re.compile("([今明昨前])(?=[早晚夜])")
_UNAMBIGUOUS = rf"{PERIODS}|[0零]|\d+:"  # a time that says which half of the day
_CLOCK = re.compile(rf"(?:{TIME_OF_DAY}|{PERIODS})(?:左右|多)?$")
_CLOCK_AFTER_A_DATE = re.compile(rf"(.*(?:{_WEEK}[一二三四五六日天1-7]|\d[ T]))\s*(.*[点时:].*)")


class Span(NamedTuple):
    """Both ends included."""

    first: date
    last: date

    def holds(self, day: date | None) -> bool:
        return day is not None and self.first <= day <= self.last

    def __str__(self) -> str:
        return spell(self.first) + ("" if self.first == self.last else f" 至 {spell(self.last)}")


class _Asked(NamedTuple):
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
    try:
        start, *end = re.split("到|至|~", phrase) if phrase else ["今天"] if text.strip() else [""]
        span = _span(start or "今天", _Asked(today, past))
        if not end:
            return span
        # In 下周一到周五 and 1月28号到3号 the end counts from the start; in 周三到下周五, from today.
        (rest,) = end
        relative = re.match(rf"{_SHIFT}|[大今明后昨前]", rest)
        last = _span(rest, _Asked(today, past) if relative else _Asked(span.first, past=False)).last
        if last >= span.first:
            return Span(span.first, last)
    except (ValueError, OverflowError):
        pass
    raise UserError(f"没看懂日期“{text[:MAX_CHARS]}”。可以说 明天、下周三、1月11号。")


def parse_day(text: str, today: date, *, past: bool = False) -> date:
    span = parse_span(text, today, past=past)
    if span.first != span.last:
        raise UserError(f"“{text}”是 {span}，具体是哪一天？")
    return span.first


def parse_moment(text: str, now: datetime, *, past: bool = False) -> datetime:
    """A day with a time, a time alone, or a delay such as 半小时后."""
    if (delay := _delay(unicodedata.normalize("NFKC", text[:MAX_CHARS]).replace(" ", ""))) is not None:
        return now + delay
    phrase, clock = split_clock(text)
    if (time := parse_time(clock)) is None:
        raise UserError(f"“{text[:MAX_CHARS]}”是几点？可以说 明早8点、下午3点半、2小时后。")
    moment = datetime.combine(parse_day(phrase or "今天", now.date(), past=past), time, now.tzinfo)
    if phrase:
        if time.hour < 7 and not re.match(_UNAMBIGUOUS, clock):  # nobody books 周三3点 for the night
            return moment + timedelta(hours=12)
        # The small hours of 今晚 fall on tomorrow's date.
        return moment + timedelta(days=1) if re.match("[晚夜]", clock) and time.hour < 5 else moment
    # 3点, said at noon, is this afternoon.
    step = timedelta(hours=12 if time.hour < 12 and not re.match(_UNAMBIGUOUS, clock) else 24)
    candidates = [moment + step * number for number in range(-2, 3)]
    return max(at for at in candidates if at <= now) if past else min(at for at in candidates if at > now)


def split_clock(text: str) -> tuple[str, str]:
    """The date, and the time or part of the day that follows it: 明早8点 is 明天 and 早8点."""
    if len(text) > MAX_CHARS:
        raise UserError("日期太长了。可以说 明天、下周三、1月11号。")
    text = (
        _SHORTHAND.sub(r"\1天", unicodedata.normalize("NFKC", text).strip())
        .replace("天夜里", "天夜")
        .replace("天夜", "天夜里")
    )
    if (both := _CLOCK_AFTER_A_DATE.fullmatch(text)) and _CLOCK.fullmatch(both[2]):
        phrase, clock = both[1].removesuffix("T"), both[2]
    else:
        found = _CLOCK.search(text)
        phrase, clock = (text[: found.start()], found[0]) if found else (text, "")
    return "".join(phrase.split()).removesuffix("的"), clock.strip()


def _delay(text: str) -> timedelta | None:
    if text in ("现在", "刚才", "刚刚"):
        return timedelta()
    found = re.fullmatch(rf"({_COUNT})?个?(半)?个?(小时|钟头|分钟)[之以]?([前后])", text)
    if not found or not (found[1] or found[2]):
        return None
    try:
        count = small_number(found[1] or "0") + 0.5 * bool(found[2])
    except ValueError:
        return None
    return timedelta(minutes=count * (1 if found[3] == "分钟" else 60)) * (1 if found[4] == "后" else -1)


def _span(phrase: str, asked: _Asked) -> Span:
    for pattern, read in _FORMS:
        if found := pattern.fullmatch(phrase):
            return read(asked, *found.groups())
    raise ValueError(phrase)


def _one(day: date) -> Span:
    return Span(day, day)


def _month(today: date, shift: int) -> Span:
    year, month = divmod(today.year * 12 + today.month - 1 + shift, 12)
    return Span(date(year, month + 1, 1), date(year, month + 1, calendar.monthrange(year, month + 1)[1]))


def _in_week(asked: _Asked, shift: str | None, day: str | None) -> Span:
    if day is None:
        first, last = 0, 6
    else:
        first = last = "一二三四五六日天1234567末".index(day) % 8
        first, last = (5, 6) if day == "末" else (min(first, 6), min(last, 6))
    monday = asked.today - timedelta(asked.today.weekday())
    weeks = [_SHIFTS[shift]] if shift else [-1, 0, 1]
    spans = [Span(monday + timedelta(week * 7 + first), monday + timedelta(week * 7 + last)) for week in weeks]
    return spans[0] if shift else asked.nearest(spans)


def _within(month: Span, day: str | None) -> list[Span]:
    """Nothing where the month has no such day."""
    if day is None:
        return [month]
    number = month.last.day if day == "底" else small_number(day)
    return [_one(month.first.replace(day=number))] if 0 < number <= month.last.day else []


def _in_month(asked: _Asked, shift: str | None, day: str | None) -> Span:
    if shift:
        (span,) = _within(_month(asked.today, _SHIFTS[shift]), day)
        return span
    return asked.nearest([span for step in range(-2, 3) for span in _within(_month(asked.today, step), day)])


def _in_year(asked: _Asked, year: str | None, month: str | None = None, day: str | None = None) -> Span:
    def within(number: int) -> list[Span]:
        if month is None:
            return [Span(date(number, 1, 1), date(number, 12, 31))]
        return _within(_month(date(number, small_number(month), 1), 0), day)

    if year:
        (span,) = within(asked.today.year + _SHIFTS[year] if year in _SHIFTS else int(year.removesuffix("年")))
        return span
    spans = [span for step in (-1, 0, 1) for span in within(asked.today.year + step)]
    # 1月2号, said on the 4th, is two days ago and not next year.
    close = [span for span in spans if abs((span.first - asked.today).days) <= 31]
    return close[0] if close else asked.nearest(spans)


def _counted(asked: _Asked, side: str | None, count: str, unit: str, suffix: str | None) -> Span:
    """3天后 is a day; 未来3天, 3天内 and 最近两周 are spans that include today."""
    backwards = suffix == "前" or side in ("过去", "前") or (asked.past and suffix != "后" and side != "未来")
    number, today = small_number(count) * (-1 if backwards else 1), asked.today
    if unit == "月":
        month = _month(today, number)
        other = month.first.replace(day=min(today.day, month.last.day))
    else:
        other = today + timedelta(number * (1 if unit == "天" else 7))
    return _one(other) if suffix in ("前", "后") else Span(*sorted((today, other)))


@cache
def state_calendar() -> "HolidayBase":
    """The first call reads files; it learns each year when asked."""
    import holidays

    return holidays.country_holidays("CN", language="zh_CN")


def _holiday(asked: _Asked, name: str) -> Span:
    """The whole run of days off."""
    state, spans = state_calendar(), []
    days = (asked.today + timedelta(step) for step in range(-400, 400))
    for day in (day for day in days if _HOLIDAYS[name] in state.get(day, "")):
        first = last = day
        while not state.is_working_day(first - timedelta(1)):
            first -= timedelta(1)
        while not state.is_working_day(last + timedelta(1)):
            last += timedelta(1)
        spans.append(Span(first, last))
    return asked.nearest(spans)


_PATTERNS: list[tuple[str, Callable[..., Span]]] = [
    (f"({'|'.join(_NAMED_DAYS)})[天日儿]", lambda asked, name: _one(asked.today + timedelta(_NAMED_DAYS[name]))),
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
    (f"(未来|接下来|最近|近|过去|前|这)?({_COUNT})个?(天|周|星期|月)[之以]?([前后内])?", _counted),
    ("最近|近期|[这近]几天|最近几天", lambda asked: _counted(asked, None, "1", "周", None)),
    (f"({'|'.join(_HOLIDAYS)})节?(?:假期|长假)?", _holiday),
]
_FORMS = [(re.compile(pattern), read) for pattern, read in _PATTERNS]
