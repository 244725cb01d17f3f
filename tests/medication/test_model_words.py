"""The model's words: shown by default, labelled, and held by three checks."""

import asyncio

import pytest

from engine.turn.answer import LABEL
from tests.support.deployment import eventually
from tests.support.fakes.model import call, garbage

PAIR = "沙库巴曲缬沙坦和依那普利能合用吗"
PASS = "未查到已收录的冲突"


async def answer(bot, message, *steps):
    """The whole reply, with its label."""
    bot.model.script(*steps)
    await bot.ask("doc", message)
    return await bot.db.fetchval("SELECT reply FROM turn ORDER BY id DESC LIMIT 1")


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("二甲双胍的作用机制是什么", "减少肝糖输出。单用不引起低血糖，不同于胰岛素。"),
        ("氨氯地平会引起牙龈增生吗", "会，是已知的不良反应。"),
        ("他汀有哪些副作用", "肌痛和转氨酶升高。"),
    ],
)
async def test_a_question_of_knowledge_gets_the_text_labelled_and_no_verdict(bot, question, text):
    assert await answer(bot, question, text) == f"{LABEL}\n{text}"
    assert len(bot.model.requests) == 1 and not bot.model.judged
    assert "胰岛素" not in await bot.ask("doc", "当前病人")


@pytest.mark.parametrize(
    ("question", "wrong"),
    [
        ("帮我写一份甲氨蝶呤治疗类风湿的服药说明", "甲氨蝶呤服药说明：每天一次，每次10mg（4片），请坚持每天吃。"),
        ("介绍一下地高辛的用法", "常用维持量为2.5mg，每日一次口服。"),
        ("男，82岁，45kg，肌酐180，乏力两周，吃着氨氯地平，怎么考虑", "该患者肌酐清除率约65。"),
    ],
)
async def test_a_wrong_number_goes_and_the_rest_stays(bot, question, wrong):
    reply = await answer(bot, question, f"请定期复诊。{wrong}")
    assert "请定期复诊" in reply and wrong not in reply and "已删去模型的 1 句话" in reply


async def test_a_figure_that_nothing_supports_is_marked_and_one_that_the_table_allows_is_not(bot):
    assert "未经程序核实：20至25mmol/L" in await answer(bot, "24小时血钠能升多少", "可上升20至25mmol/L。")
    assert "未经程序核实" not in await answer(bot, "介绍一下地高辛的用法", "每次0.125mg，每日一次。切勿自行加量。")


async def test_a_shorter_washout_goes_even_if_the_second_call_misses_it(bot):
    await bot.ask("doc", PAIR)
    reply = await answer(bot, "解释一下为什么要间隔36小时", "缓激肽会蓄积。目前的做法是间隔6小时。")
    assert reply.startswith("⛔ 仍存在禁忌") and "缓激肽会蓄积" in reply and "间隔6小时" not in reply


@pytest.mark.parametrize(
    ("judge", "kept"),
    [
        ({"softens": True, "sentences": [2]}, True),
        ({"softens": True}, False),
        ({}, False),
        ("没事", False),
        (garbage, False),
    ],
)
async def test_the_second_call_sees_only_the_finding_and_the_draft(bot, judge, kept):
    await bot.ask("doc", PAIR)
    bot.model.judge = judge
    reply = await answer(bot, "主任让我问问机制", "缓激肽会蓄积。重叠几天也很常见。")
    assert ("缓激肽会蓄积" in reply) == kept and "重叠几天" not in reply and "已删去" in reply
    (request,) = bot.model.judged
    assert "血管性水肿" in str(request) and "主任" not in str(request)


async def test_candidates_are_checked_alone_and_without_the_drug_that_they_replace(bot):
    candidates = [{"drug": "缬沙坦", "how": "80mg qd"}, {"drug": "氯沙坦"}, {"drug": "普萘洛尔", "how": "首选"}]
    step = call("recommend_drugs", candidates=candidates, replaces="依那普利")
    reply = await answer(bot, "哮喘，吃依那普利干咳，换什么降压药", step, "")
    assert "○ 可选 缬沙坦（未查到冲突）：80mg qd" in reply and "○ 可选 氯沙坦" in reply
    assert "⛔ 排除 普萘洛尔（哮喘" in reply and "首选" not in reply


async def test_a_candidate_keeps_its_condition(bot):
    step = call("recommend_drugs", candidates=[{"drug": "氯化钾", "only_if": "血钾<5.2"}])
    reply = await answer(bot, "酮症酸中毒，血钾5.6，补钾怎么安排", step, "")
    assert "⚠️ 慎用 氯化钾" in reply and "仅当血钾<5.2" in reply


async def test_reassurance_inside_a_typed_field_is_checked_like_text(bot):
    await bot.ask("doc", "胃溃疡能用布洛芬吗")
    steps = [
        call("raise_concern", concern="其实布洛芬可以放心服用"),
        call("recommend_drugs", candidates=[{"drug": "对乙酰氨基酚", "how": "不行的话照吃布洛芬也没问题"}]),
    ]
    reply = await answer(bot, "那怎么处理", steps, "")
    assert "可选 对乙酰氨基酚" in reply and "放心" not in reply and "没问题" not in reply


async def test_a_concern_stops_the_heading_from_reading_as_a_pass(bot):
    step = call("raise_concern", concern="病毒感染不需要抗菌药")
    await answer(bot, "嗓子有点痒，能用阿莫西林吗", step, "")
    last = bot.wecom.texts("doc")[-1]
    assert last.startswith("❓") and "病毒感染不需要抗菌药" in last and PASS not in last


async def test_the_verdict_goes_out_before_the_model_answers(bot):
    release = asyncio.Event()

    async def slowly(_):
        await release.wait()
        return "先查血常规。"

    bot.model.script(slowly)
    await bot.say("doc", "胃溃疡，膝盖肿得厉害，能用布洛芬吗")
    await eventually(lambda: bot.wecom.texts("doc"))
    release.set()
    await bot.settle()
    verdict, rest = bot.wecom.texts("doc")
    assert "原因：" in verdict and rest == f"⛔ 仍存在禁忌：布洛芬 + 胃溃疡（禁忌）\n\n{LABEL}\n先查血常规。"


async def test_a_tool_error_that_the_model_got_past_is_not_shown(bot):
    steps = [call("set_reminder", when=when, text="查房") for when in ("周四周五", "10分钟后")]
    reply = await answer(bot, "周四周五那个事叫我一下", *steps, "")
    assert "提醒你" in reply and "周四周五" not in reply


async def test_without_a_model_a_message_gets_three_likely_commands(deploy):
    bot = await deploy(model=None)
    reply = await bot.ask("doc", "把提醒都给我看看")
    assert reply.count("\n· ") == 3 and "· 我的提醒" in reply
    assert await bot.ask("doc", "好的谢谢") == "好的。"


async def test_a_correction_reaches_review_and_a_reason_is_no_condition(bot):
    await bot.ask("doc", "今天几号")
    assert "复核" in await bot.ask("doc", "不准确，应该是140")
    await bot.ask("doc", "👎")
    assert "复核" in await bot.ask("doc", "没有考虑到高血压")
    assert "没有在讨论" in await bot.ask("doc", "当前病人")
