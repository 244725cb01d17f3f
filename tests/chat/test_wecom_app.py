"""The self-built app, with the faults B1 to B7 that other bots were reported to have."""

import asyncio
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from bot.channels.envelope import Envelope
from bot.channels.split import split
from engine.queues.outbox import Destination, File, Outgoing, queue
from tests.support.deployment import eventually
from tests.support.fakes import wecom


async def test_url_verification_returns_the_bare_echo(bot):
    echo = wecom.seal("1616140317555161061")
    async with bot.http.get(bot.url + "/wecom/app", params=wecom.signed_query(echo) | {"echostr": echo}) as response:
        assert await response.read() == b"1616140317555161061"


def test_the_published_vectors_decrypt(shared):
    vectors = json.loads((shared / "wechat/vectors.json").read_text())["encrypted"]
    assert len(vectors) == 12
    for vector in vectors:
        token = vector.get("token") or "unsigned"
        query = vector if vector.get("msg_signature") else wecom.signed_query(vector["encrypt"], token)
        envelope = Envelope(SecretStr(token), SecretStr(vector["encoding_aes_key"]), vector["receive_id"])
        assert envelope.open(query, vector["encrypt"]) == vector["plaintext"]


GOOD = wecom.text_callback("doc", "你好")
BAD_CALLBACKS = {
    "signature": GOOD | {"params": GOOD["params"] | {"msg_signature": "0" * 40}},
    "non-ascii signature": GOOD | {"params": GOOD["params"] | {"msg_signature": "签名"}},
    "no query": GOOD | {"params": {}},
    "outer xml": GOOD | {"data": GOOD["data"][:-3]},
    "inner xml": wecom.sealed("<xml><MsgType>text"),
    "not a message": wecom.sealed("<xml><MsgType>text</MsgType></xml>"),
    "entities": GOOD | {"data": '<!DOCTYPE xml [<!ENTITY a "b">]>' + GOOD["data"]},
    "oversized": GOOD | {"data": GOOD["data"] + " " * 2**20},
    "another corp": wecom.callback("wwother", FromUserName="doc", MsgType="text", Content="你好", MsgId=1),
    "not base64": {"params": wecom.signed_query("a"), "data": "<xml><Encrypt>a</Encrypt></xml>"},
    "binary": GOOD | {"data": b"\xff\xfe\x00"},
}


async def test_a_bad_callback_gets_a_4xx_and_stores_nothing(bot):
    statuses = {name: await bot.post(callback) for name, callback in BAD_CALLBACKS.items()}
    assert {name: status for name, status in statuses.items() if not 400 <= status < 500} == {}
    assert await bot.db.fetchval("SELECT count(*) FROM inbox") == 0


async def test_control_characters_and_markup_in_a_message_stay_text(bot):
    await bot.ask("doc", "a\x14b ]]> <xml> '; DROP TABLE turn; --")
    assert "a b ]]> <xml> '; DROP TABLE turn; --" in bot.model.seen


async def test_a_link_written_by_the_model_is_not_a_link(bot):
    bot.model.script('<a href="https://example.org">点这里</a> 1<2')
    assert await bot.ask("doc", "写个链接") == '＜a href="https://example.org">点这里＜/a> 1<2'


async def test_a_video_gets_an_explanation_and_an_event_gets_nothing(bot):
    await bot.post(wecom.callback(FromUserName="doc", MsgType="event", Event="enter_agent"))
    await bot.post(wecom.callback(FromUserName="doc", MsgType="video", MediaId="m", MsgId=7))
    await bot.settle()
    [reply] = bot.wecom.texts("doc")
    assert "只能读文字" in reply


async def test_b1_overlapping_redeliveries_get_one_answer(deploy):
    one, other = await deploy(), await deploy()
    callback = wecom.text_callback("doc", "你好")
    assert await asyncio.gather(one.post(callback), other.post(callback), one.post(callback)) == [200] * 3
    await one.settle()
    await other.post(callback)
    await one.settle()
    assert one.wecom.texts("doc") == ["好的。"]
    assert len(one.model.requests) == 1


async def test_b2_an_unknown_outcome_is_retried_unchanged_and_shows_once(bot):
    bot.wecom.faults.append("drop")
    assert await bot.ask("doc", "你好") == "好的。"
    first, second = bot.wecom.sends
    assert first == second


async def test_an_intended_repeat_is_not_swallowed(bot):
    assert [await bot.ask("doc", "你好") for _ in range(3)] == ["好的。"] * 3


async def test_b3_a_long_answer_arrives_whole_in_numbered_parts_despite_a_failure(bot):
    answer = "".join(f"第{n}句话要完整地到达。" for n in range(200))
    bot.model.script(answer)
    bot.wecom.faults.extend([None, -1])
    await bot.ask("doc", "写长一点")
    parts = bot.wecom.texts("doc")
    assert [part.split("\n")[0] for part in parts] == [f"({n}/4)" for n in (1, 2, 3, 4)]
    assert "".join(part.split("\n")[1] for part in parts) == answer


@given(st.text("药a🙂。\n ", min_size=1, max_size=600), st.integers(40, 300))
def test_b4_no_part_passes_the_limit_and_nothing_is_lost(text, limit):
    parts = split(text, limit)
    assert all(len(part.encode()) <= limit for part in parts)
    assert "".join(re.sub(r"\A\(\d+/\d+\)\n", "", part) for part in parts) == text


async def test_b5_the_token_is_renewed_before_it_expires(bot):
    await bot.ask("doc", "你好")
    bot.clock.advance(hours=2)
    assert await bot.ask("doc", "你好") == "好的。"
    assert (bot.wecom.tokens_issued, len(bot.wecom.sends)) == (2, 2)


async def test_b6_a_rejected_token_is_replaced_once_for_all_processes(deploy):
    one, other = await deploy(), await deploy()
    await one.ask("doc", "你好")
    await other.ask("doc2", "你好")
    one.wecom.revoke_tokens()
    await asyncio.gather(one.say("doc", "再来"), other.say("doc2", "再来"), one.say("admin", "再来"))
    await one.settle()
    assert (len(one.wecom.shown), one.wecom.tokens_issued) == (5, 2)


async def test_b7_answers_are_plain_text(bot):
    bot.model.script("## 标题\n**重点**在这里")
    assert await bot.ask("doc", "你好") == "标题\n重点在这里"
    assert {send["msgtype"] for send in bot.wecom.sends} == {"text"}


@pytest.mark.parametrize("fault", ["outside_range", "unlicensed"])
async def test_a_partial_failure_is_reported_to_an_administrator(bot, fault):
    getattr(bot.wecom, fault).add("doc")
    await bot.ask("doc", "你好")
    [notice] = await eventually(lambda: bot.wecom.texts("admin"))
    assert "陈立" in notice and "未送达" in notice and "好的" not in notice


async def test_a_wrong_secret_is_not_tried_over_and_over(deploy):
    bot = await deploy(wecom={"app": deploy.wecom.settings | {"secret": "wrong"}})
    for _ in range(3):
        await bot.ask("doc", "你好")
    assert bot.wecom.token_requests == 1
    assert "secret" in await bot.db.fetchval("SELECT error FROM outbox WHERE state = 'failed' LIMIT 1")


async def test_sends_past_the_platforms_rate_wait_instead_of_being_dropped(deploy):
    bot = await deploy(limits={"throttle": True})
    bot.wecom.per_minute = 30
    for _ in range(33):
        await bot.say("doc", "帮助")
    await bot.settle()
    assert len(bot.wecom.sends) == len(bot.wecom.shown) == 28
    bot.clock.advance(seconds=62)
    await bot.db.execute("UPDATE recent_send SET at = at - interval '62 seconds'; UPDATE outbox SET due_at = now()")
    await eventually(lambda: len(bot.wecom.shown) == 33)


async def test_a_person_can_drop_their_own_backlog_and_nothing_else(deploy):
    bot = await deploy(limits={"throttle": True}, model=None)
    assert await bot.ask("doc", "停止回复") == "没有还在排队的回答。"
    await bot.db.execute("INSERT INTO recent_send SELECT 'wecom_app', 'doc', now() FROM generate_series(1, 28)")
    await queue(bot.db, Outgoing("doc", "晨报", "morning-alert"))
    for text in ("帮助", "帮助", "别发了"):
        await bot.ask("doc", text)
    await bot.db.execute("DELETE FROM recent_send; UPDATE outbox SET due_at = now()")
    await bot.settle()
    assert sorted(text[:7] for text in bot.wecom.texts("doc")[1:]) == ["好，还在排队的", "晨报"]


async def test_a_message_far_past_the_limit_is_answered(bot):
    assert "超过 8000 字" in await bot.ask("doc", "张三发热，" * 40_000)
    assert "还没有你能看的文件" in await bot.ask("doc", "文件列表") and not bot.model.requests


async def test_a_file_whose_outcome_is_unknown_shows_once(bot):
    bot.wecom.faults.append("drop")
    await queue(bot.db, Outgoing("doc", "表.xlsx", "report", file=File("表.xlsx", b"content")))
    await bot.settle()
    assert (len(bot.wecom.sends), len(bot.wecom.shown)) == (2, 1)


async def test_a_safety_message_goes_ahead_of_chat_that_has_spent_the_rate(deploy):
    bot = await deploy(limits={"throttle": True})
    chat = Destination("wecom_app", "doc")
    await queue(bot.db, *(Outgoing("doc", f"回答{n}", "reply", destination=chat) for n in range(40)))
    await eventually(lambda: len(bot.wecom.shown) == 28)
    await queue(bot.db, Outgoing("doc", "新的 SAE", "sae", urgent=True))
    await eventually(lambda: bot.wecom.texts("doc")[28:] == ["新的 SAE"])
