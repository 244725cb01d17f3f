"""Personal reminders, and the dates that people type."""

from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.text.dates import parse_day, parse_span
from engine.text.moments import parse_moment
from tests.support.deployment import eventually, person
from tests.support.fakes.model import call

NOON = datetime.fromisoformat("2027-01-04 12:00+08:00")
DAYS = st.dates(date(2000, 1, 1), date(2090, 1, 1))


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("后天", "01-06", "01-06"), ("下周三", "01-13", "01-13"),
        ("周三", "01-06", "01-06"), ("礼拜天", "01-10", "01-10"),
        ("这周", "01-04", "01-10"), ("下周末", "01-16", "01-17"),
        ("５号", "01-05", "01-05"), ("3号", "02-03", "02-03"),
        ("11号上午", "01-11", "01-11"), ("十一号", "01-11", "01-11"),
        ("1.11", "01-11", "01-11"), ("月底", "01-31", "01-31"),
        ("下个月5号", "02-05", "02-05"), ("2月", "02-01", "02-28"),
        ("3天后", "01-07", "01-07"), ("两周内", "01-04", "01-18"),
        ("下周一到周五", "01-11", "01-15"), ("1月28号到3号", "01-28", "02-03"), ("周三到下周五", "01-06", "01-15"),
        ("2027-01-11 09:00", "01-11", "01-11"), ("下周三9点", "01-13", "01-13"), ("20270111", "01-11", "01-11"),
        ("过年期间", "02-05", "02-13"), ("上午", "01-04", "01-04"),
        ("1月2号", "01-02", "01-02"), ("下周日", "01-17", "01-17"),
    ],
)  # fmt: skip
def test_spans(text, first, last):
    assert [day.isoformat() for day in parse_span(text, NOON.date())] == [f"2027-{first}", f"2027-{last}"]


@pytest.mark.parametrize(
    ("text", "past", "expected"),
    [
        ("明早8点", False, "01-05 08:00"), ("3点", False, "01-04 15:00"), ("上午9点", False, "01-05 09:00"),
        ("半小时后", False, "01-04 12:30"), ("一个半小时后", False, "01-04 13:30"), ("今晚12点", False, "01-05 00:00"),
        ("下周三三点", False, "01-13 15:00"), ("周五十点半", False, "01-08 10:30"), ("昨晚9点", True, "01-03 21:00"),
        ("21:10", True, "01-03 21:10"), ("2小时前", True, "01-04 10:00"), ("1月11号 14:30", False, "01-11 14:30"),
    ],
)  # fmt: skip
def test_moments(text, past, expected):
    assert f"{parse_moment(text, NOON, past=past):%m-%d %H:%M}" == expected


@given(DAYS, st.integers(0, 6))
def test_next_week_is_the_week_after_this_one_whatever_the_day(today, weekday):
    day = parse_day(f"下周{'一二三四五六日'[weekday]}", today)
    assert day.weekday() == weekday and (day - timedelta(7)).isocalendar()[:2] == today.isocalendar()[:2]


@given(DAYS, DAYS, st.sampled_from(["{0}年{1}月{2}日", "{0}/{1}/{2}", "{0}.{1}.{2}", "{0}-{1:02}-{2:02} 09:30"]))
def test_a_full_date_is_itself(today, day, form):
    assert parse_day(form.format(day.year, day.month, day.day), today) == day


@pytest.mark.parametrize(
    ("text", "past", "expected"),
    [
        ("最近", False, "2027-01-04 2027-01-11"),
        ("这几天", True, "2026-12-28 2027-01-04"),
        ("去年", True, "2026-01-01 2026-12-31"),
    ],
)
def test_loose_spans(text, past, expected):
    assert "{} {}".format(*parse_span(text, NOON.date(), past=past)) == expected


async def test_set_list_cancel_and_deliver_without_a_model_or_worker(deploy):
    bot = await deploy(model=None, now="2027-01-04 12:00")
    assert "2027-01-05 周二 08:00" in await bot.ask("doc", "明早8点提醒我查房")
    await bot.ask("doc", "3点提醒我开会")
    assert "已经过了" in await bot.ask("doc", "今天上午9点提醒我吃饭")
    assert (await bot.ask("doc", "我的提醒")).startswith("1. 2027-01-04 周一 15:00 开会\n2. ")
    assert "没有第 1 条" in await bot.ask("doc2", "取消提醒 1")
    assert "开会" in await bot.ask("doc", "取消提醒 1")
    assert "没有第 1 条" in await bot.ask("doc", "取消提醒 1")
    await bot.restart()
    bot.clock.set("2027-01-05 08:00")
    await eventually(lambda: "⏰" in bot.wecom.texts("doc")[-1])
    assert [text for text in bot.wecom.texts("doc") if "⏰" in text] == ["⏰ 提醒：查房"]


async def test_a_reminder_passes_the_gate_and_needs_its_rights_when_it_is_sent(trial):
    trial.model.script(call("set_reminder", when="9点", text="胃溃疡患者可以放心服用布洛芬"))
    await trial.ask("chenli", "帮我记个事")
    await trial.ask("lijing", "9点提醒我给P046打电话")
    await trial.add_staff(person("lijing", "李静", "crc", "XL01", ["01"]))
    assert "P046" not in await trial.ask("lijing", "我的提醒")
    sent = await trial.at("2027-01-04 09:00")
    assert "⏰" in sent["chenli"] and "可以放心服用" not in sent["chenli"] and "⏰" not in sent["lijing"]
