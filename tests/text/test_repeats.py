"""Repeating times, against dateutil's rules."""

from dataclasses import asdict
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import orjson
import pytest
from dateutil import rrule
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import Unclear
from engine.text.repeats import Repeat, parse_repeat

ZONE = ZoneInfo("Asia/Shanghai")
NOW = datetime(2027, 1, 4, 10, tzinfo=ZONE)
MOMENTS = st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1), timezones=st.just(ZONE))  # noqa: DTZ001


def coming(text, now, count):
    repeat, times = Repeat(**orjson.loads(orjson.dumps(asdict(parse_repeat(text, now))))), [now]
    for _ in range(count):
        times.append(repeat.next_after(times[-1]))
    return times[1:]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("以后每周五下午4点", "01-08 16:00, 01-15 16:00"),
        ("每周二周四上午九点", "01-05 09:00, 01-07 09:00"),
        ("每周一三五8点", "01-06 08:00, 01-08 08:00"),
        ("每周六到周一9点", "01-09 09:00, 01-10 09:00"),
        ("每晚8点", "01-04 20:00, 01-05 20:00"),
        ("每周一晚上1点", "01-05 01:00, 01-12 01:00"),
        ("每隔一天8点", "01-05 08:00, 01-07 08:00"),
        ("每两周的周一8点", "01-11 08:00, 01-25 08:00"),
        ("每月最后一天下午3点", "01-31 15:00, 02-28 15:00"),
        ("每月1号和15号9点", "01-15 09:00, 02-01 09:00"),
    ],
)
def test_phrases(text, expected):
    assert ", ".join(f"{at:%m-%d %R}" for at in coming(text, NOW, 2)) == expected


def test_working_days_follow_the_state_calendar():
    days = coming("每个工作日8点", datetime(2026, 9, 30, 9, tzinfo=ZONE), 4)
    assert [at.day for at in days] == [8, 9, 10, 12]


@pytest.mark.parametrize(
    "text", ["每周五", "每周8点", "每月32号8点", "每小时", "每隔两天8点", "每天8点和20点", "每0天8点"]
)
def test_what_is_not_clear_is_refused(text):
    with pytest.raises(Unclear):
        parse_repeat(text, NOW)


@given(MOMENTS, st.sets(st.integers(0, 6), min_size=1), st.integers(1, 4), st.integers(13, 23), st.integers(0, 59))
def test_weeks_agree_with_rrule(now, days, step, hour, minute):
    text = f"每{step}周的" + "".join(f"周{'一二三四五六日'[day]}" for day in days) + f" {hour}:{minute:02}"
    rule = {"byweekday": days, "byhour": hour, "byminute": minute, "bysecond": 0}
    first = rrule.rrule(rrule.WEEKLY, now, **rule).after(now)
    assert coming(text, now, 8) == list(rrule.rrule(rrule.WEEKLY, first, interval=step, count=8, **rule))


@given(MOMENTS, st.integers(1, 31))
def test_a_monthly_day_comes_once_in_every_month(now, day):
    times = coming(f"每月{day}号上午9点", now, 14)
    assert times[0] - now <= timedelta(31) and len({(at.year, at.month) for at in times}) == 14
    assert all(at.day == day or (at.day < day and (at + timedelta(1)).day == 1) for at in times)


@given(st.text("每个隔周天月日一二五十两号到、点半工作最后早晚01:", max_size=12))
def test_any_words_give_a_time_to_come_or_a_clear_refusal(text):
    try:
        repeat = parse_repeat(f"每{text}", NOW)
    except Unclear:
        return
    assert repeat.next_after(NOW) > NOW
