"""Points in time as people type them: 明早8点, 今晚2点, 半小时后."""

import re
from datetime import datetime, timedelta

from engine.errors import Ambiguous, Unclear
from engine.text.dates import COUNT, MAX_CHARS, parse_day, split_clock
from engine.text.folding import fold, key
from engine.text.numerals import number_range
from engine.text.time_of_day import DAY, HOUR, NIGHT, readings, usual_reading

NIGHT_ENDS = 6  # until this hour, 今晚 may be the night that began yesterday
BEDTIME_ENDS = 4  # until this hour, 明早 may be the morning that is about to come
_MINUTES_IN = {"小时": 60, "钟头": 60, "刻钟": 15, "分钟": 1, "分": 1}
_LENGTH = re.compile(f"(?:({COUNT})个?(半)?|(半)个?)多?({'|'.join(_MINUTES_IN)})(半)?")
_DELAY = re.compile("再?过(?P<wait>.+?)[之以]?后?|(?P<length>.+?)[之以]?(?P<side>[前后])")


def parse_moment(text: str, now: datetime, *, past: bool = False) -> datetime:
    """A day with a time, a time alone, or a delay. A vague time gives its earliest end.

    Deadlines hang on `past` times, so of several readings they take the earliest. Others may raise Ambiguous.
    """
    phrase, clock = split_clock(text)
    if (delay := _delay(key(text))) is not None:
        return now + delay
    if not (times := readings(clock)):
        raise Unclear(f"“{text[:MAX_CHARS]}”是几点？可以说 明早8点、下午3点半、2小时后。")
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if not phrase:
        return _nearest([today + DAY * step + time for step in range(-2, 2) for time in times], now, past)
    day = today + (parse_day(phrase, now.date(), past=past) - now.date())
    if day == today and re.match(NIGHT, clock) and (now.hour < NIGHT_ENDS or (past and times[0] >= DAY)):
        last_night = day - DAY + times[0]
        if (last_night <= now) == past:
            return last_night
    if past:
        return day + times[0]
    to_come = [time for time in times if day + time > now] or times[:1]
    time = usual_reading(to_come, text[fold(text).rfind(clock) :][: len(clock)])
    if phrase == "明天" and now.hour < BEDTIME_ENDS and day - DAY + time > now and time < 12 * HOUR:
        raise _which_morning(text, day)
    return day + time


def _nearest(candidates: list[datetime], now: datetime, past: bool) -> datetime:
    """The next of these. In the past, today's first, or else the last before today."""
    if not past:
        return min(at for at in candidates if at > now)
    gone = [at for at in candidates if at <= now]
    return min((at for at in gone if at.date() == now.date()), default=max(gone))


def _which_morning(text: str, tomorrow: datetime) -> Ambiguous:
    word = text[text.index("明") :][:2]
    date = f"{tomorrow.month}月{tomorrow.day}日"
    options = [f"今{word[1]}", date + word[1].strip("天")]
    return Ambiguous(f"已经过了零点，“{word}”是今天天亮后，还是{date}？", word, options)


def _delay(text: str) -> timedelta | None:
    if text in ("现在", "刚才", "刚刚"):
        return timedelta()
    found = _DELAY.fullmatch(text)
    if not found or _LENGTH.sub("", lengths := found["wait"] or found["length"]):
        return None
    ago, minutes = found["side"] == "前", 0.0
    for count, and_a_half, half, unit, half_after in _LENGTH.findall(lengths):
        try:
            low, high = number_range(count or "0")
        except ValueError:
            return None
        minutes += ((high if ago else low) + 0.5 * bool(and_a_half or half or half_after)) * _MINUTES_IN[unit]
    return timedelta(minutes=-minutes if ago else minutes)
