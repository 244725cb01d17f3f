"""Repeating times as people type them: 每周五下午4点, 每个工作日8点, 每月最后一天上午9点."""

import calendar
import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import count
from typing import Literal

from engine.errors import Unclear
from engine.text.dates import split_clock
from engine.text.folding import fold
from engine.text.numerals import whole_number
from engine.text.state_calendar import is_state_working_day
from engine.text.time_of_day import NUMBER, readings, usual_reading

LAST = 31  # a day that a month lacks falls on its last
WEEKDAYS = "一二三四五六日"
_OPENING = re.compile("(?:请|帮我|以后|今后|从现在起|从今天起|[, ])*")
_REPEATS = re.compile(f"{_OPENING.pattern}(?:每|天天|工作日|隔[天日周])")
_EVERY = f"(?:每个?|每?(?P<gap>隔))(?P<count>{NUMBER})??个?"
_DAYS = re.compile(f"{_EVERY}[天日]|天天|每")  # 每晚8点 leaves 每
_WEEKS = re.compile(f"{_EVERY}(?:周|星期|礼拜)的?(?P<days>.+)")
_MONTHS = re.compile("每个?月的?(.+)")
_JOINS = "[、,和与及]"


@dataclass(frozen=True)
class Repeat:
    unit: Literal["day", "working_day", "week", "month"]
    days: tuple[int, ...] = ()  # of the week from 0, or of the month from 1
    step: int = 1
    minutes: int = 0  # from the day's start; 晚上1点 is past 24 hours
    first: int = 0  # the ordinal of the day from which steps count

    def __str__(self) -> str:
        every = f"每{self.step}" if self.step > 1 else "每"
        if self.unit == "week":
            return f"{every}周{'的周' * (self.step > 1)}" + "、".join(WEEKDAYS[day] for day in self.days)
        if self.unit == "month":
            return "每月" + "、".join("最后一天" if day == LAST else f"{day}号" for day in self.days)
        return f"{every}天" if self.unit == "day" else "每个工作日"

    def next_after(self, now: datetime) -> datetime:
        """In the zone of `now`. The first call for working days reads files."""
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        days = (midnight + timedelta(step) for step in count(-1))
        times = (day + timedelta(minutes=self.minutes) for day in days if self._falls_on(day.date()))
        return next(at for at in times if at > now)

    def _falls_on(self, day: date) -> bool:
        if self.unit == "working_day":
            return is_state_working_day(day)
        if self.unit == "month":
            return day.day in {min(each, calendar.monthrange(day.year, day.month)[1]) for each in self.days}
        if self.unit == "day":
            return (day.toordinal() - self.first) % self.step == 0
        weeks = (day.toordinal() - 1) // 7 - (self.first - 1) // 7  # day 1 was a Monday
        return day.weekday() in self.days and weeks % self.step == 0


def parse_repeat(text: str, now: datetime) -> Repeat | None:
    """None if the text does not repeat. Steps count from the first time to come. Raises Unclear or Ambiguous."""
    if not _REPEATS.match(folded := fold(text)):
        return None
    phrase, clock = split_clock(_OPENING.sub("", folded, count=1))
    try:
        repeat = _days(phrase.rstrip(",的都"))
    except ValueError:
        raise Unclear(f"没看懂“{text}”。可以说 每天8点、每周二周四上午9点、每个工作日8点、每月1号9点。") from None
    if not (times := readings(clock)):
        raise Unclear(f"{repeat}的几点？可以说 {repeat}上午9点。")
    time = usual_reading(times, text[folded.rfind(clock) :][: len(clock)])
    repeat = replace(repeat, minutes=time // timedelta(minutes=1))
    return replace(repeat, first=(replace(repeat, step=1).next_after(now) - time).toordinal())


def _days(phrase: str) -> Repeat:
    if re.fullmatch("(?:每一?个?)?工作日(?:每天)?", phrase):
        return Repeat("working_day")
    if found := _DAYS.fullmatch(phrase):
        return Repeat("day", step=_step(found))
    if found := _WEEKS.fullmatch(phrase):
        return Repeat("week", _weekdays(found["days"]), _step(found))
    if found := _MONTHS.fullmatch(phrase):
        return Repeat("month", _days_of_month(found[1]))
    raise ValueError(phrase)


def _step(found: re.Match[str]) -> int:
    """隔天 and 每隔一天 skip one. People differ on 每隔两天, so it is refused."""
    number = whole_number(found["count"] or "1")
    if not 0 < number < 100 or (found["gap"] and number > 1):
        raise ValueError(found[0])
    return 2 if found["gap"] else number


def _weekdays(text: str) -> tuple[int, ...]:
    text = re.sub(f"每?(?:周|星期|礼拜)|{_JOINS}", "", text).replace("末", "六日")
    text = text.translate(str.maketrans("1234567天", WEEKDAYS + "日"))

    def spelt_out(ends: re.Match[str]) -> str:
        first, last = WEEKDAYS.index(ends[1]), WEEKDAYS.index(ends[2])
        return (WEEKDAYS * 2)[first : first + (last - first) % 7 + 1]

    if not (days := {WEEKDAYS.index(day) for day in re.sub("(.)[到至~-](.)", spelt_out, text)}):
        raise ValueError(text)
    return tuple(sorted(days))


def _days_of_month(text: str) -> tuple[int, ...]:
    text = re.sub("最后一[天日]|月?[底末]", f"{LAST}号", text).replace("第一天", "1号")
    days = {whole_number(day) for day in re.split(f"[号日]|{_JOINS}", text) if day}
    if not (days and days <= set(range(1, LAST + 1))):
        raise ValueError(text)
    return tuple(sorted(days))
