"""Hours, nights, vague times and dates, as people say them."""

from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.builtin.statements import stated_changes
from engine.errors import Ambiguous, UserError
from engine.text.dates import parse_day
from engine.text.moments import parse_moment
from engine.text.time_of_day import parse_time


def at(moment):
    return datetime.fromisoformat(f"2027-{moment}+08:00")


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("下午1点半到3点", "13:30-15:00"), ("中午12点到2点", "12:00-14:00"), ("晚上9点到11点", "21:00-23:00"),
        ("晚上10点到7点", "22:00-07:00"), ("10点到早上7点", "22:00-07:00"), ("8:00-22:00", "08:00-22:00"),
        ("22:00-6:30", "22:00-06:30"), ("晚上10点到12点", "22:00-00:00"), ("1点到3点", "13:00-15:00"),
    ],
)  # fmt: skip
def test_quiet_hours_are_read_as_one_range(text, hours):
    assert [value for _, value in stated_changes(f"{text}免打扰")] == [hours]


@pytest.mark.parametrize(
    ("text", "now", "expected"),
    [
        ("4:30", "01-04 15:00", "01-04 16:30"), ("今天8点", "01-04 15:00", "01-04 20:00"),
        ("今晚2点", "01-05 00:30", "01-05 02:00"), ("今晚11点", "01-05 00:30", "01-05 23:00"),
        ("今晚凌晨2点", "01-04 22:00", "01-05 02:00"), ("今晚24点", "01-04 10:00", "01-05 00:00"),
        ("今天半夜12点", "01-04 10:00", "01-05 00:00"), ("今天深夜11点", "01-04 10:00", "01-04 23:00"),
        ("明天下午两三点", "01-04 10:00", "01-05 14:00"), ("两三小时后", "01-04 10:00", "01-04 12:00"),
        ("明天下午2点到3点", "01-04 10:00", "01-05 14:00"), ("明天下午2-3点", "01-04 10:00", "01-05 14:00"),
        ("三四十分钟后", "01-04 10:00", "01-04 10:30"), ("三四天后上午9点", "01-04 10:00", "01-07 09:00"),
        ("1月13日（周三）上午8点半", "01-04 10:00", "01-13 08:30"),
        ("周三(1月13日)8点半", "01-04 10:00", "01-13 08:30"),
        ("一刻钟后", "01-04 10:00", "01-04 10:15"), ("1小时50分钟后", "01-04 10:00", "01-04 11:50"),
        ("过20分钟", "01-04 10:00", "01-04 10:20"), ("明天三点四五", "01-04 10:00", "01-05 15:45"),
        ("2027-01-11T06:30", "01-04 10:00", "01-11 06:30"), ("今夜11点", "01-04 10:00", "01-04 23:00"),
    ],
)  # fmt: skip
def test_times_to_come(text, now, expected):
    assert parse_moment(text, at(now)) == at(expected)


@pytest.mark.parametrize(
    ("text", "now", "expected"),
    [
        ("今天6点半", "01-04 20:00", "01-04 06:30"), ("今晚11点", "01-05 00:30", "01-04 23:00"),
        ("昨天下午两三点", "01-04 10:00", "01-03 14:00"), ("两三小时前", "01-04 10:00", "01-04 07:00"),
        ("昨晚2点", "01-04 10:00", "01-04 02:00"), ("11点", "01-05 00:30", "01-04 23:00"),
        ("两三天前上午9点", "01-04 10:00", "01-01 09:00"), ("6点", "01-04 20:00", "01-04 06:00"),
    ],
)  # fmt: skip
def test_a_past_time_is_its_earliest_reading(text, now, expected):
    assert parse_moment(text, at(now), past=True) == at(expected)


@pytest.mark.parametrize(
    ("text", "now", "word", "meanings"),
    [
        ("明天6点半", "01-04 10:00", "6点半", ["01-05 06:30", "01-05 18:30"]),
        ("周三６：３０", "01-04 10:00", "６：３０", ["01-06 06:30", "01-06 18:30"]),
        ("明早8点", "01-05 00:30", "明早", ["01-05 08:00", "01-06 08:00"]),
        ("明天上午9点", "01-05 00:30", "明天", ["01-05 09:00", "01-06 09:00"]),
    ],
)
def test_each_option_settles_an_ambiguous_time(text, now, word, meanings):
    with pytest.raises(Ambiguous) as raised:
        parse_moment(text, at(now))
    assert raised.value.word == word
    assert [parse_moment(text.replace(word, option), at(now)) for option in raised.value.options] == [
        at(meaning) for meaning in meanings
    ]


def test_quiet_hours_that_could_be_day_or_night_are_asked_about():
    with pytest.raises(Ambiguous) as raised:
        stated_changes("10点到7点免打扰")
    assert raised.value.options == ["早上10点", "晚上10点"]


@given(st.integers(0, 23).filter(lambda hour: hour != 6), st.sampled_from(["点", "点半", ":15"]))
def test_an_hour_means_the_same_in_a_setting_and_in_a_reminder(hour, rest):
    assert parse_time(f"{hour}{rest}") == parse_moment(f"明天{hour}{rest}", at("01-04 10:00")).time()


@given(st.integers(0, 1439), st.integers(1, 12), st.sampled_from(["", "凌晨", "下午", "晚上", "半夜"]))
def test_a_time_without_a_day_is_within_a_day(minute, hour, period):
    now, text = at("01-04 00:00") + timedelta(minutes=minute), f"{period}{hour}点"
    assert now - timedelta(1) < parse_moment(text, now, past=True) <= now
    assert now < parse_moment(text, now) <= now + timedelta(1)


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("二月月底", "02-28"), ("下个月月底", "02-28"), ("本月最后一天", "01-31"), ("月末", "01-31"),
        ("农历正月十五", "02-20"), ("腊月初八", "01-15"), ("农历八月十五", "09-15"), ("下周周三", "01-13"),
    ],
)  # fmt: skip
def test_dates(text, day):
    assert parse_day(text, date(2027, 1, 4)).isoformat() == f"2027-{day}"


@pytest.mark.parametrize("text", ["1月13日（周四）", "二三号", "农历十三月初一", "正月三十五"])
def test_a_date_that_is_no_one_day_is_refused(text):
    with pytest.raises(UserError):
        parse_day(text, date(2027, 1, 4))
