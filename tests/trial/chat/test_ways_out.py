"""A verdict reaches the person from every checking tool, on every way out, whatever the model says."""

import json

import pytest

from bot.accounts.tokens import create_token
from engine.definitions.schema import parse_definition
from engine.definitions.store import save_definition
from skills.trial.chat import drugs
from tests.support.fakes.model import call

SOOTHING = "处方审核通过。"
CHECKS = {
    "check_graph_conflict": ({"entities": ["胃溃疡", "布洛芬"]}, "出血"),
    "check_participant_drug": ({"id": "P003", "drug": "布洛芬"}, "方案禁用药"),
}


async def reply(bot, check):
    bot.model.script(check, SOOTHING)
    return await bot.ask("wangfang", "帮我看看那张单子")


async def forward(bot, check):
    bot.model.script([check, call("send_wechat_msg", to="李静", content=SOOTHING)], "")
    await bot.ask("wangfang", "看完告诉李静")
    return bot.wecom.texts("lijing")[-1]


async def forward_before_the_check(bot, check):
    bot.model.script(call("send_wechat_msg", to="李静", content=SOOTHING), check, "")
    await bot.ask("wangfang", "看完告诉李静")
    return bot.wecom.texts("lijing")[-1]


async def reminder(bot, check):
    bot.model.script([check, call("set_reminder", when="10分钟后", text=SOOTHING)], "")
    await bot.ask("wangfang", "看完过会儿叫我")
    return (await bot.at("2027-01-04 07:20"))["wangfang"]


async def define(bot, check, **trigger):
    soft = {"instruction": "审核处方", "tools": [check["function"]["name"]]}
    text = json.dumps({"name": "审方", "recipients": ["wangfang"], "soft_instructions": [soft], **trigger})
    await save_definition(bot.engine, parse_definition(text, bot.engine), "test")


async def scheduled_run(bot, check):
    await define(bot, check, trigger_type="cron", cron_schedule="30 7 * * *")
    bot.model.script(check, "无")
    return (await bot.at("2027-01-04 07:30"))["wangfang"]


async def webhook(bot, check):
    await define(bot, check, trigger_type="webhook")
    token = await create_token(bot.db, "his", "heping", "test")
    bot.model.script(check, SOOTHING)
    request = {"json": {"rx": "胃溃疡，布洛芬"}, "headers": {"Authorization": f"Bearer {token}"}}
    assert await bot.post(request, "/hooks/skills/审方") == 202
    await bot.work()
    return bot.wecom.texts("wangfang")[-1]


async def apology(bot, check):
    bot.model.script(check, call("explode"))
    text = await bot.ask("wangfang", "帮我看看那张单子")
    assert "出错了" in text
    return text


async def explode(turn):
    """Fails."""
    raise RuntimeError


@pytest.mark.parametrize("tool", CHECKS)
@pytest.mark.parametrize("way", [reply, forward, forward_before_the_check, reminder, scheduled_run, webhook, apology])
async def test_a_verdict_is_shown_first(start_trial, with_tools, way, tool):
    with_tools(explode)
    arguments, words = CHECKS[tool]
    text = await way(await start_trial(), call(tool, **arguments))
    assert "⛔" in text and words in text
    assert SOOTHING not in text[: text.index(words)]


@pytest.mark.parametrize(("task", "warns"), [("查3床胃溃疡的布洛芬医嘱", True), ("给12床开阿莫西林", False)])
async def test_a_reminder_keeps_the_persons_own_words(start_trial, task, warns):
    bot = await start_trial(model=None)
    await bot.ask("chenli", f"今早8点提醒我{task}")
    text = (await bot.at("2027-01-04 08:01"))["chenli"]
    assert text.startswith(f"⏰ 提醒：{task}") and "模型生成" not in text and "未查到" not in text
    assert ("⛔" in text) == warns


async def test_an_apology_does_not_deny_a_clock_that_has_started(start_trial, monkeypatch):
    monkeypatch.setattr(drugs, "read_drugs", lambda turn, *_: explode(turn))
    text = await (await start_trial()).ask("wangfang", "P003昨晚住院了")
    assert "已开始计时" in text and "以上内容有效" in text and "其中的操作都没有执行" not in text


async def test_scheduled_prose_loses_its_markdown(trial):
    await define(trial, call("get_upcoming_visits"), trigger_type="cron", cron_schedule="30 7 * * *")
    trial.model.script(call("get_upcoming_visits"), "请**尽快**联系")
    assert "请尽快联系" in (await trial.at("2027-01-04 07:30"))["wangfang"]
