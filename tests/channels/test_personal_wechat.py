"""微信客服 and the Official Account: the quota, the cursor and safe mode."""

import asyncio
import re

import pytest

from bot.channels.personal import LAST_ONE
from engine.errors import UserError
from engine.queues.outbox import Outgoing, queue
from tests.support.deployment import eventually
from tests.support.fakes import wecom

VERY_LONG = "".join(f"第{n}句话要完整地到达。" for n in range(400))


@pytest.fixture(params=["kf", "official"])
async def wechat(request, platforms):
    """The app is there for administrators, and cannot reach `doc`."""
    platforms.wecom.outside_range.add("doc")
    chat, chat.app = await platforms(request.param, "app")
    await chat.admit("doc")
    return chat


@pytest.fixture
async def kf(platforms):
    chat, chat.app = await platforms("kf", "app")
    await chat.admit("doc")
    return chat


async def remind(chat, text="该随访了"):
    await queue(chat.bot.db, Outgoing("doc", text, "reminder"))
    await chat.bot.settle()


async def test_an_answer_longer_than_the_quota_says_so_and_goes_on_when_asked(wechat):
    wechat.model.script(VERY_LONG)
    start = await wechat.ask("doc", "写长一点")
    assert start.endswith(LAST_ONE) and "(5/7)" in start
    rest = await wechat.ask("doc", "继续")
    assert re.sub(r"\(\d/7\)|\n", "", start.removesuffix(LAST_ONE) + rest) == VERY_LONG
    assert len(wechat.model.requests) == 1


async def test_a_rest_that_is_never_asked_for_is_reported(wechat):
    wechat.model.script(VERY_LONG)
    await wechat.ask("doc", "写长一点")
    await wechat.bot.db.execute("UPDATE outbox SET failing_since = now() - interval '1 hour', due_at = now()")
    await eventually(lambda: "未送达" in "".join(wechat.app.texts("admin")))


async def test_b14_a_reminder_past_the_quota_or_the_window_is_reported(wechat):
    await wechat.ask("doc", "你好")
    for number in range(5):
        await remind(wechat, f"提醒{number}")
    assert wechat.texts("doc")[-1] == f"提醒3\n\n{LAST_ONE}"
    await wechat.ask("doc", "你好")
    wechat.bot.clock.advance(hours=48)
    await remind(wechat)
    assert wechat.texts("doc")[-1] == "好的。"
    assert ["未送达" in notice for notice in wechat.app.texts("admin")] == [True, True]


async def test_a_quota_that_something_else_has_spent_holds_the_answer(wechat):
    async def spend(_):
        while not wechat.fake.quota.spend("wx-doc"):
            pass
        return "被挡住的回答"

    wechat.model.script(spend)
    assert await wechat.ask("doc", "你好") == ""
    assert await wechat.ask("doc", "在吗") == "被挡住的回答\n好的。"


async def test_kf_the_notice_of_a_large_picture_is_not_taken_for_a_question(kf):
    assert "原图" in await kf.ask("doc", "[图片大小超过限制，无法显示]")
    assert "原图" in await kf.ask("doc", "任何措辞", origin=4) and not kf.model.requests
    assert await kf.ask("doc", "图片太大怎么发给你？") == "好的。"


async def test_kf_an_unknown_outcome_shows_once(kf):
    kf.fake.kf_faults.append("drop")
    assert await kf.ask("doc", "你好") == "好的。"


async def test_kf_b14_a_send_that_fails_after_it_was_accepted_goes_another_way(kf):
    kf.fake.kf_faults.append(("bounce", 10))
    assert await kf.ask("doc", "你好") == ""
    await kf.deliver()
    await eventually(lambda: kf.app.texts("doc")[-1] == "好的。")


async def test_kf_b13_neither_the_backlog_nor_a_restart_replays_messages(platforms):
    platforms.wecom.page_size = 2
    for number in range(5):
        platforms.wecom.write("wx-doc", f"前天的第{number}条", ago=2 * 86400)
    [kf] = await platforms("kf")
    await kf.admit("doc")
    kf.fake.write("wx-doc", "人工客服说的", origin=5)
    kf.fake.empty_pages = 2
    assert await kf.ask("doc", "你好") == "好的。"

    await kf.bot.stop()
    kf.fake.write("wx-doc", "停机时发的")
    kf.bot.clock.advance(minutes=11)  # the last callback's token has expired
    await kf.bot.start()
    await eventually(lambda: len(kf.model.requests) == 2)
    assert "前天" not in kf.model.seen and "人工" not in kf.model.seen
    assert kf.fake.fetched == [item["msgid"] for item in kf.fake.log]


async def test_kf_has_one_fetcher(platforms):
    [one], [other] = await platforms("kf"), await platforms("kf")
    await one.admit("doc")
    await asyncio.gather(*(chat.write("doc", "你好") for chat in (one, other, one)))
    await eventually(lambda: one.texts("doc").count("好的。") == 3)
    assert one.fake.fetched == [item["msgid"] for item in one.fake.log]


async def test_kf_sends_files_and_the_official_account_says_that_it_cannot(platforms):
    platforms.wecom.outside_range.add("crc")
    [official] = await platforms("official")
    await official.admit("crc")
    assert "文件没能发给你" in await official.ask("crc", "受试者表格")
    await official.bot.stop()
    [kf] = await platforms("kf")
    await kf.admit("crc")
    await kf.ask("crc", "受试者表格")
    assert list(kf.fake.files("wx-crc")) == ["访视.xlsx"]


async def test_kf_a_file_that_would_be_the_fifth_message_waits_behind_the_notice(kf):
    await kf.admit("crc")
    kf.model.script(VERY_LONG[:2400])
    assert (await kf.ask("crc", "受试者表格，再写一段")).endswith(f"\n{LAST_ONE}")
    assert not kf.fake.files("wx-crc")
    await kf.ask("crc", "继续")
    assert list(kf.fake.files("wx-crc")) == ["访视.xlsx"]


async def test_the_official_account_takes_safe_mode_only(platforms):
    [official] = await platforms("official")
    query = wecom.signed_query("")
    query |= {"signature": query.pop("msg_signature"), "echostr": "123"}
    url = f"{official.bot.url}/wechat/official"
    async with official.bot.http.get(url, params=query) as response:
        assert await response.text() == "123"
    async with official.bot.http.get(url, params=query | {"signature": "0"}) as response:
        assert response.status == 403
    plain = "<xml><FromUserName>wx-doc</FromUserName><MsgType>text</MsgType><Content>你好</Content></xml>"
    for params in (query, query | {"encrypt_type": "aes"}):
        assert await official.bot.post({"params": params, "data": plain}, "/wechat/official") == 403
    assert await official.bot.db.fetchval("SELECT count(*) FROM inbox") == 0


async def test_a_diagnosis_names_the_setting_that_is_wrong(platforms):
    wrong = {"app": platforms.wecom.settings | {"agent_id": 1}, "kf": {"open_kfid": "wkother"}}
    [chat] = await platforms("app", wecom=wrong)
    for name, advice in {"wecom_app": "agent_id 不对", "wecom_kf": "现有：wktestaccount"}.items():
        with pytest.raises(UserError, match=advice):
            await chat.bot.process.channels[name].diagnose()
