"""Whose facts are whose, from one message to the next, with no model."""

import json
import random
from itertools import count

import pytest

from engine.queues.outbox import Destination
from engine.turn.store import commit, open_turn
from engine.turn.think import think
from engine.turn.turn import Request

BLOCK, CLARIFY, PASS = "存在禁忌", "还需确认", "未查到已收录的冲突"
ULCER = "3床胃溃疡，在吃华法林，能用布洛芬吗"
TWELVE = """男，78岁，58kg，房颤，2型糖尿病，肌酐96
1.阿司匹林肠溶片 100mg qd
2.利伐沙班片 15mg qd
3.瑞舒伐他汀钙片 10mg qn
4.琥珀酸美托洛尔缓释片 47.5mg qd
5.沙库巴曲缬沙坦钠片 100mg bid
6.螺内酯片 20mg qd
7.呋塞米片 20mg qd
8.盐酸二甲双胍片 0.5g bid
9.艾司奥美拉唑肠溶片 20mg qd
10.塞来昔布胶囊 200mg qd
11.地高辛片 0.125mg qd
12.格列美脲片 2mg qd"""


@pytest.fixture
async def chat(deploy):
    """Says each message in one conversation, and returns the last reply."""
    bot = await deploy(model=None)

    async def say(*messages):
        return [await bot.ask("doc", message) for message in messages][-1]

    say.bot = bot
    return say


def heading(reply):
    return reply.partition("\n")[0]


@pytest.mark.parametrize(
    "messages",
    [
        ["青霉素过敏，肺炎，能用左氧氟沙星吗", "那阿奇霉素呢", "他扁桃体炎，阿莫西林行吗"],
        ["胃溃疡，在吃华法林，能用布洛芬吗", "那用什么代替", "他痛风犯了，能用依托考昔吗"],
        [TWELVE, "那再加个氨溴索呢", "再加个依那普利呢"],
    ],
)
async def test_the_same_patient_is_not_forgotten(chat, messages):
    assert BLOCK in heading(await chat(*messages))


async def test_another_patient_inherits_nothing(chat):
    openings = "下一个 下一位 换一个 12床 另外一个是 再问一个 还有个老太太 隔壁床的病人 第二个病人 别的病人"
    for opening in openings.split():
        reply = await chat(ULCER, f"{opening}，高血压，能用塞来昔布吗")
        assert "胃溃疡" not in reply and "已换为新病人" in reply, opening


@pytest.mark.parametrize(
    "message", ["下一个也想用异维A酸", "还有个姑娘也是痤疮，异维A酸能开吗", "门口那位也想用异维A酸"]
)
async def test_one_womans_answer_does_not_clear_the_next(chat, message):
    assert PASS in await chat("28岁女，想用异维A酸", "没怀孕")
    assert "是否怀孕" in await chat(message)


@pytest.mark.parametrize(("button", "blocks"), [("同一位", True), ("另一位", False), ("1", True)])
async def test_in_doubt_it_answers_both_ways(chat, button, blocks):
    reply = await chat("胃溃疡，在吃奥美拉唑，能用阿莫西林吗", "痛风，能用依托考昔吗")
    assert heading(reply).startswith(f"若仍是上一位（胃溃疡）：⛔ {BLOCK}") and f"若是另一位：{PASS}" in reply
    assert (BLOCK in await chat(button)) == blocks


async def test_an_old_chart_that_changes_nothing_is_not_mentioned(chat):
    assert "上一位" not in await chat("青光眼，能用阿莫西林吗", "高血压，能用氨氯地平吗")


async def test_the_question_takes_natural_answers_and_is_asked_again_if_unsure(chat):
    answers = {
        BLOCK: ["怀了", "有了，两个月"],
        PASS: ["肯定没有", "没有没有", "问了，没有", "查了尿妊娠试验，阴性"],
        "是否怀孕": ["应该没有吧", "月经刚来", "我再问问"],
    }
    for expected, replies in answers.items():
        for reply in replies:
            assert expected in await chat("换个病人，28岁女，想用异维A酸", reply), reply


async def test_the_heading_is_about_what_was_asked_and_the_rest_is_not_reprinted(chat):
    reply = await chat(ULCER, "对乙酰氨基酚呢")
    assert heading(reply).startswith(f"对乙酰氨基酚：{PASS}")
    assert "不再考虑布洛芬" in reply and "仍未解决：⛔ 华法林 + 胃溃疡" in reply and "原因" not in reply


async def test_the_chart_can_be_seen_and_corrected(chat):
    assert "没有在讨论" in await chat("当前病人")
    chart = await chat("3床，青霉素过敏，eGFR 22，在吃二甲双胍0.5g tid，能用阿莫西林吗", "当前病人")
    assert all(words in chart for words in ("3床", "过敏：青霉素", "二甲双胍0.5g tid", "拟用：阿莫西林"))
    reply = await chat("删除 青霉素过敏", "eGFR 82")
    assert PASS in heading(reply) and "不再按eGFR 22核对" in reply


async def test_a_changed_regimen_is_checked_again(chat):
    assert "⛔" in await chat("类风湿，甲氨蝶呤10mg qd")
    assert "⛔" in await chat("甲氨蝶呤真的不能用吗")
    assert PASS in await chat("改成每周一次")


async def test_an_earlier_patient_who_is_not_on_record_is_asked_for(chat):
    assert "没有那位病人的记录" in await chat("上次那个病人能用布洛芬吗")


async def test_twelve_orders_fit_one_message_and_the_rest_is_one_word_away(chat):
    short = await chat(TWELVE)
    assert len(chat.bot.wecom.texts("doc")) == 1 and "\n1. " in short and "\n4. " not in short
    assert (await chat("详细")).count("建议：") > 3


async def test_code_offers_alternatives_checked_one_by_one(chat):
    reply = await chat(ULCER, "那用什么代替")
    assert "○ 可选 对乙酰氨基酚" in reply and "⛔ 排除 塞来昔布" in reply and "可选 布洛芬" not in reply


@pytest.mark.parametrize(
    "message", ["病人一次吃了30片对乙酰氨基酚，4小时了，怎么解毒", "过敏性休克肾上腺素用多少 怎么给"]
)
async def test_an_emergency_gets_no_pass(chat, message):
    reply = await chat(message)
    assert reply.startswith("🚨") and PASS not in reply


async def test_an_exposure_is_not_worded_as_a_ban(chat):
    reply = await chat("不知道怀孕吃了三天左氧氟沙星，现在孕5周，孩子能要吗")
    assert "已经发生的用药" in heading(reply) and "⛔" not in reply


async def test_a_quoted_verdict_brings_back_its_patient_and_not_its_advice(chat):
    verdict = await chat("胃溃疡能用布洛芬吗")
    reply = await chat(f"「杏林：{verdict}」\n- - - - - - - - - -\n那对乙酰氨基酚呢")
    assert PASS in heading(reply) and "出血" not in reply


async def test_a_bare_name_gets_its_card_and_a_verdict_its_grounds(chat):
    assert "eGFR<" in await chat("二甲双胍")
    assert "pain-" in await chat("胃溃疡能用布洛芬吗", "依据是什么")


RISKS = {"胃溃疡": "布洛芬", "青霉素过敏": "阿莫西林", "哮喘": "普萘洛尔", "重症肌无力": "庆大霉素"}
BETWEEN = [
    "那氨溴索呢",
    "再加个氯雷他定呢",
    "他还有高血压",
    "痛风，能用非布司他吗",
    "那用什么代替",
    "好的谢谢",
    "当前病人",
    "今天天气不错",
    "糖尿病，在吃阿卡波糖",
    "失眠怎么治",
    "详细",
    "叶酸和维生素C能一起吃吗",
]
SOMEONE = ["下一个", "还有个姑娘", "门口那位", "26岁的", "刚进来的学生", "7床", "痤疮，", "她朋友"]


async def test_no_risk_is_dropped_and_no_reassurance_passed_on_in_silence(deploy):
    engine, chance, chats = (await deploy(model=None)).engine, random.Random(12), map(str, count())

    async def converse(messages):
        chat, replies = next(chats), []
        for text in messages:
            turn = await open_turn(engine, "doc", Request(chat, text, Destination("web", "doc")))
            await think(turn)
            replies.append(turn.answer.render())
            await commit(turn, replies[-1], [])
        return replies

    for _ in range(60):
        risk, drug = chance.choice(list(RISKS.items()))
        messages = [f"{risk}，能用氨氯地平吗", *chance.sample(BETWEEN, chance.randrange(5))]
        messages.append(chance.choice(["那{}呢", "他能用{}吗", "发烧，能用{}吗", "{}可以吗"]).format(drug))
        replies = await converse(messages)
        assert f"{drug} + {risk}" in replies[-1], json.dumps([messages, replies], ensure_ascii=False)

        messages = ["3床28岁女，想用异维A酸", "没怀孕", *chance.sample(BETWEEN, chance.randrange(3))]
        replies = await converse([*messages, f"{chance.choice(SOMEONE)}也想用异维A酸"])
        assert "是否怀孕" in replies[-1] or "沿用上文" in replies[-1], json.dumps(replies, ensure_ascii=False)
