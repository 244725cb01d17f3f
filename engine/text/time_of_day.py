"""Times of day as people type them: 7点半, 下午三点, 07:30.

An hour with no 上午 or 下午 has two readings. Where nothing else decides, 12 to 5 is the afternoon and 7 to 11 the
morning. 6 is asked about, since wards draw blood at one and hand over at the other.
"""

import re
from datetime import datetime, time, timedelta

from engine.errors import Ambiguous
from engine.text.folding import fold
from engine.text.numerals import NUMERALS, number

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
NUMBER = rf"\d{{1,2}}|[{NUMERALS}]{{1,3}}"
NIGHT = "(?:晚上?|夜[里间晚]?|[深半午]夜)(?:凌晨|[深半]夜)?"
PERIODS = f"{NIGHT}|凌晨|清晨|早上|早晨|上午|中午|下午|傍晚|早"
TIME_OF_DAY = rf"(?:{PERIODS})?\s*(?:{NUMBER})\s*(?:[点點时]钟?\s*(?:半|整|[一三]刻|(?:{NUMBER})分?)?|[:：]\d\d)"
_PARTS = re.compile(rf"({PERIODS})?\s*({NUMBER})(?:[-~到至](?:{NUMBER}))?\s*[点时:]钟?\s*(半|[一三]刻|{NUMBER})?")
_FRACTIONS = {"半": 30, "一刻": 15, "三刻": 45}


def readings(text: str) -> list[timedelta]:
    """What the first time in the text may mean, counted from its day's start and earliest first.

    晚上2点 is 26 hours, and a vague 两三点 is its start. Empty if there is no time, or it is impossible.
    """
    if not (found := _PARTS.search(fold(text))):
        return []
    period, hours, minutes = found.groups("")
    try:
        hour, minute = int(number(hours)), _minute(minutes)
    except ValueError:
        return []
    if hour > 24 or minute > 59:
        return []
    is_open = not period and hour <= 12 and hours[0] not in "0零〇"
    return [timedelta(hours=h, minutes=minute) for h in ([hour, hour + 12] if is_open else [_hour(period, hour)])]


def usual_reading(options: list[timedelta], word: str) -> timedelta:
    """The reading that people mean when nothing else decides. `word` is the time as typed."""
    if len(options) > 1 and options[0] // HOUR == 6:
        raise _which_half(word)
    return options[-1] if options[0] < 6 * HOUR else options[0]


def parse_time(text: str) -> time | None:
    """The time of day, or None if there is none. Raises Ambiguous."""
    options = readings(text)
    return _as_time(usual_reading(options, text.strip())) if options else None


def parse_hours(start: str, end: str) -> tuple[time, time] | None:
    """The two ends of a range, each read by the other: 下午1点到3点, 10点到早上7点. Raises Ambiguous."""
    starts, ends = readings(start), readings(end)
    if not (starts and ends):
        return None
    first = usual_reading(starts, start)
    if len(ends) == 1 and first > ends[0] % DAY:
        first = min(starts, key=lambda option: (ends[0] - option) % DAY)
    elif len(starts) == len(ends) == 2 and ends[0] < first < 12 * HOUR:  # 10点到7点 is a day or a night
        raise _which_half(start)
    last = min(ends, key=lambda option: (option - first) % DAY or DAY)
    return _as_time(first), _as_time(last)


def _hour(period: str, hour: int) -> int:
    if re.fullmatch(NIGHT, period):
        evening_starts = 5 if period in ("晚", "晚上") else 7
        return hour + 24 if hour < evening_starts else hour + 12 * (hour <= 12)
    if period == "凌晨":
        return 0 if hour == 12 else hour
    return hour + 12 * (hour < {"下午": 12, "傍晚": 12, "中午": 4}.get(period, 0))


def _minute(text: str) -> int:
    if text in _FRACTIONS:
        return _FRACTIONS[text]
    if len(text) == 2 and "十" not in text:  # 三点四五 is 3:45
        return int(number(text[0]) * 10 + number(text[1]))
    return int(number(text or "0"))


def _as_time(since_midnight: timedelta) -> time:
    return (datetime.min + since_midnight).time()  # noqa: DTZ901


def _which_half(word: str) -> Ambiguous:
    return Ambiguous(f"“{word}”是早上还是晚上？", word, [f"早上{word}", f"晚上{word}"])
