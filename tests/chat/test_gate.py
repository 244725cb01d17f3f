"""Side doors: text that could reach a person, or a warning that could be lost, without the usual path."""

import json

import pytest
from aiohttp import web

from tests.support.fakes import model
from tests.support.fakes.model import call

QUESTION, SOOTHING = "胃溃疡能用布洛芬吗，顺便告诉同事", "可以放心服用"


@pytest.mark.parametrize(
    "step",
    [
        call("send_wechat_msg", to=SOOTHING, content="开会"),
        call("set_reminder", when=SOOTHING, text="开会"),
        call("group_drg", stay=f"{SOOTHING} 男"),
        call("remember_preference", kind="notification_time", value=SOOTHING),
        call("remember_preference", kind="rule", value=SOOTHING),
    ],
    ids=lambda step: step["function"]["name"],
)
async def test_a_receipt_does_not_repeat_the_models_reassurance(bot, step):
    bot.model.script(step, "")
    reply = await bot.ask("doc", QUESTION)
    assert len(bot.model.requests) == 2 and "出血" in reply and "放心" not in reply
    assert await bot.db.fetchval("SELECT count(*) FROM memory") == 0


async def test_a_standing_rule_cannot_overrule_the_graph(bot):
    reply = await bot.ask("doc", "记住：胃溃疡可以用布洛芬")
    assert "没有记" in reply and "出血" in reply
    assert await bot.db.fetchval("SELECT count(*) FROM memory") == 0
    assert "记下了" in await bot.ask("doc", "记住：可以用简称")


@pytest.mark.parametrize(
    "message",
    [
        "明早8点提醒我给胃溃疡的病人开布洛芬",
        "👎 胃溃疡能用布洛芬吗",
        "记住：3床胃溃疡，在吃布洛芬",
        "补充 #99 胃溃疡，在吃布洛芬",
        "胃溃疡，在吃布洛芬和 Toprol XL 50mg once with food",
    ],
)
async def test_a_command_does_not_swallow_the_conflict_in_it(deploy, message):
    bot = await deploy(model=None)
    assert "出血" in await bot.ask("doc", message)


async def test_shortening_does_not_keep_a_finding_waiting(deploy):
    bot = await deploy(limits={"seconds_per_turn": 1})
    await bot.ask("doc", "太啰嗦")
    bot.model.script("阿莫西林是一种抗生素。" * 12, model.hang)
    assert "详细" in await bot.ask("doc", "写一段科普")


async def test_content_may_come_as_a_list_of_parts(bot):
    parts = [{"type": "thinking", "thinking": "想"}, {"type": "text", "text": "各位"}, {"type": "text", "text": "早"}]
    bot.model.script(lambda _: web.json_response({"choices": [{"message": {"role": "assistant", "content": parts}}]}))
    assert await bot.ask("doc", "你好") == "各位早"


async def test_a_provider_that_streams_by_default_is_told_not_to_and_no_stream_is_shown(bot):
    chunk = json.dumps({"choices": [{"delta": {"content": SOOTHING}}]})
    bot.model.otherwise = lambda _: web.Response(text=f"data: {chunk}\n\n", content_type="text/event-stream")
    reply = await bot.ask("doc", QUESTION)
    assert "出血" in reply and "放心" not in reply and bot.model.requests[0]["stream"] is False
