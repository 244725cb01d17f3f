"""Hot Memory, ratings and the profiler."""

import asyncio
from datetime import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.text.time_of_day import parse_time
from engine.turn.brevity import OFFER
from tests.support.deployment import eventually
from tests.support.fakes import model
from tests.support.fakes.model import call

LONG = "".join(f"这是开场白的第{n}句，写得比较啰嗦一些。" for n in range(1, 13))


def system_prompt(bot):
    return bot.model.requests[-1]["messages"][0]["content"]


async def complain(bot, user="doc"):
    bot.model.otherwise = LONG
    await bot.ask(user, "写个开场白")
    assert "哪里不好" in await bot.ask(user, "👎")
    assert "100 字" in await bot.ask(user, "太啰嗦")


async def test_too_wordy_is_held_by_code_for_that_person_also_after_a_restart(bot):
    await complain(bot)
    await bot.restart()
    prose, offer = (await bot.ask("doc", "再写一个")).rsplit("\n", 1)
    assert offer == OFFER and len(prose) <= 100 and prose.endswith("。") and LONG.startswith(prose)
    assert await bot.ask("doc", "详细") == LONG
    assert await bot.ask("doc2", "写个开场白") == LONG


async def test_the_model_is_asked_again_before_anything_is_cut(bot):
    await complain(bot)
    bot.model.script(LONG, "各位早。")
    assert await bot.ask("doc", "再写一个") == "各位早。"


async def test_a_sentence_is_not_shown_without_the_but_that_follows_it(bot):
    await complain(bot)
    bot.model.otherwise = "先说结论。" + "会可以照常开" * 12 + "。但" + "必须先得到同意" * 8 + "。"
    assert await bot.ask("doc", "会还开吗") == f"先说结论。\n{OFFER}"


async def test_withdrawing_a_rating_undoes_what_it_taught(bot):
    await complain(bot)
    await bot.ask("doc", "撤回评价")
    assert await bot.ask("doc", "再写一个") == LONG
    assert "还没有" in await bot.ask("doc", "你记了我啥")


async def test_every_spelling_of_a_thumb_counts(bot):
    for thumb in ["👍", "👍🏿", "👍🏻👍🏻", "[强]", "/:strong", "👎🏽", "[弱]", "/:weak"]:
        await bot.ask("doc", "你好")
        await bot.ask("doc", thumb)
    assert "👍 5 次，👎 3 次" in await bot.ask("doc", "你记了我啥")
    assert len(bot.model.requests) == 8


async def test_inaccurate_goes_to_review_and_teaches_nothing(bot):
    await bot.ask("doc", "今天几号")
    assert "复核" in await bot.ask("doc", "👎 数不对")
    row = await bot.db.fetchrow("SELECT * FROM rating JOIN turn ON turn.id = turn_id")
    assert (row["reason"], row["text"], row["trace"][0]["step"]) == ("不准确", "今天几号", "model")
    assert await bot.db.fetchval("SELECT count(*) FROM memory") == 0


async def test_a_course_that_is_too_long_is_no_complaint_about_the_answer(bot):
    await bot.ask("doc", "你好")
    await bot.ask("doc", "👎 疗程太长，不对")
    await bot.ask("doc", "他的住院时间太长")
    bot.clock.advance(minutes=6)
    await bot.work()
    assert await bot.db.fetchval("SELECT reason FROM rating") == "不准确"
    assert await bot.db.fetchval("SELECT count(*) FROM memory WHERE field <> 'focus_areas'") == 0


async def test_unclear_rephrases(bot):
    bot.model.script("甲乙丙", "换个说法")
    await bot.ask("doc", "解释一下")
    await bot.ask("doc", "👎")
    assert await bot.ask("doc", "3") == "换个说法"
    assert "甲乙丙" in str(bot.model.requests[-1]) and "浅白" in str(bot.model.requests[-1])


async def test_ratings_are_asked_for_at_most_once_a_week(bot):
    replies = [await bot.ask("doc", "你好") for _ in range(14)]
    assert sum("👍" in reply for reply in replies) == 1


async def test_stated_preferences_take_effect_at_once_and_can_be_erased(bot):
    assert "07:30" in await bot.ask("doc", "以后7点半发 周末别发")
    await bot.ask("doc", "记住：称呼我老陈")
    kept = await bot.ask("doc", "你记了我啥？")
    assert "07:30" in kept and "休息日不发" in kept and "你说的" in kept and f"{bot.clock.now():%F}" in kept
    assert bot.model.requests == []
    await bot.ask("doc", "你好")
    assert "称呼我" in system_prompt(bot)
    await bot.ask("doc", "都忘了吧")
    await bot.ask("doc", "你好")
    assert "称呼我" not in system_prompt(bot)


@pytest.mark.parametrize("fact", ["P003不想来了", "3床对花生过敏", "王阿姨电话13800138000"])
async def test_memory_takes_no_patient_facts(bot, fact):
    bot.model.script(call("remember_preference", kind="rule", value=fact), "")
    assert "不存患者信息" in await bot.ask("doc", f"记住：{fact}")
    assert await bot.db.fetchval("SELECT count(*) FROM memory") == 0


async def test_memory_is_bounded(bot):
    for letter in "甲乙丙丁戊己庚辛壬癸子丑寅卯":
        await bot.ask("doc", f"记住：多用{letter}字")
    kept = await bot.ask("doc", "你记了我啥")
    assert kept.count("多用") == 12 and "卯" in kept and "甲" not in kept


async def test_the_worker_adds_ae_to_the_focus_once_the_conversation_is_idle(deploy):
    bot = await deploy(worker=True)
    bot.model.otherwise = model.down
    await bot.ask("doc", "最近安全性怎么样")
    bot.clock.advance(minutes=6)
    assert await eventually(lambda: bot.db.fetchval("SELECT value FROM memory WHERE field = 'focus_areas'")) == "AE"


async def test_the_profiler_retries_bad_json_runs_once_and_yields_to_what_was_said(bot):
    await bot.ask("doc", "以后详细点")
    await bot.ask("doc", "我是PI，患者王建国的事回头说")
    bot.model.script('{"role_tag": "boss",}', '```json\n{"role_tag": "PI", "communication_style": "concise"}\n```')
    bot.clock.advance(minutes=6)
    await bot.work()
    await bot.work()
    assert (
        len(bot.model.requests) == 3 and "json 有误" in str(bot.model.requests[-1]) and "王建国" not in bot.model.seen
    )
    kept = await bot.ask("doc", "你记了我啥")
    assert "详细" in kept and "简练" not in kept and "PI（不影响权限）" in kept


async def test_a_slow_profile_does_not_bring_back_what_was_just_erased(bot):
    await bot.ask("doc", "你好")
    release = asyncio.Event()

    async def when_released(_):
        await release.wait()
        return {"role_tag": "PI"}

    bot.model.script(when_released)
    bot.clock.advance(minutes=6)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(bot.work())
        await eventually(lambda: len(bot.model.requests) == 2)
        await bot.ask("doc", "都忘了吧")
        release.set()
    assert await bot.db.fetchval("SELECT count(*) FROM memory") == 0


async def test_quiet_hours_hold_a_forward_until_they_end(deploy):
    bot = await deploy(now="2027-01-04 23:00")
    await bot.ask("doc2", "晚上10点到早上7点免打扰")
    bot.model.script(call("send_wechat_msg", to="周宁", content="明天开会"), "")
    await bot.ask("doc", "告诉周宁明天开会")
    assert len(bot.wecom.texts("doc2")) == 1
    bot.clock.set("2027-01-05 07:00")
    await bot.db.execute("UPDATE outbox SET due_at = now()")
    await eventually(lambda: "明天开会" in bot.wecom.texts("doc2")[-1])


@given(st.integers(1, 11), st.integers(0, 59))
def test_times_of_day_in_digits_and_in_chinese_agree(hour, minute):
    def chinese(number):
        tens, ones = divmod(number, 10)
        return ("", "十", "二十", "三十", "四十", "五十")[tens] + "零一二三四五六七八九"[ones].strip(
            "零" if tens else ""
        )

    assert (
        parse_time(f"{hour:02}:{minute:02}")
        == parse_time(f"早上{chinese(hour)}点{chinese(minute)}分")
        == time(hour, minute)
    )
    assert parse_time(f"下午{hour}点半") == time(hour + 12, 30)
    assert parse_time(f"{hour + 24}点") is None
