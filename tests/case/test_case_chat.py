import asyncio
import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.channels.base import Message
from engine.errors import UserError
from engine.turn.router import route
from engine.turn.store import open_turn
from engine.turn.turn import Request
from skills.case.chat import answers, codes
from skills.case.coding.packs import ICD
from skills.case.skill import CaseSkill
from skills.medication.checker import CHECKER
from tests.case.script import ASKING, DIAGNOSIS, IDENTIFIERS, INPATIENT, QUESTION, Script, held, plan
from tests.support.deployment import eventually
from tests.support.fakes.model import call, down

CASE = f"病例 {INPATIENT}"


def stages(text):
    return "".join(re.findall(r"】(\d)/5", text))


async def test_a_question_a_restart_an_hour_and_an_answer(bot):
    Script(bot.model, diagnosis=[ASKING, DIAGNOSIS], treatment=[plan("阿莫西林"), plan("氨溴索")])
    asked = await bot.chat(CASE)
    assert stages(asked) == "12" and asked.index("已收到") < asked.index("摘要") < asked.index(QUESTION)
    await bot.restart()
    bot.clock.advance(hours=1)
    rest = await bot.chat("都没有")
    assert stages(rest) == "12345" and f"问：{QUESTION}\\n答：都没有" in bot.model.seen
    treatment = rest[rest.index("3/5") :]
    assert treatment.index("【已拦下】") < treatment.index("【模型生成，请核对】") < treatment.index("· 氨溴索")
    assert "预分组（出院前的预测）：ES35" in rest and "姓名 1" in rest and "合规" not in rest
    assert not any(value in bot.model.seen for value in IDENTIFIERS)


async def test_without_the_pack_a_chinese_case_is_shown_no_american_codes(clinic):
    await asyncio.to_thread(ICD.remove)
    bot = await clinic()
    Script(bot.model)
    reply = await bot.chat(CASE)
    assert "还没有安装医保版编码表" in reply and "ICD-10-CM" not in reply


async def test_later_messages_are_not_held_up_and_a_restart_repeats_no_stage(bot):
    script = Script(bot.model, treatment=(treatment := held(plan("氨溴索"))))
    await bot.say("doc", CASE)
    await eventually(lambda: script.calls["treatment"])
    assert "青霉素过敏" in await bot.ask("doc", "能用阿莫西林吗")
    await bot.restart()
    treatment.release.set()
    await bot.finish()
    assert stages("\n".join(bot.wecom.texts("doc"))) == "12345"
    assert script.calls["diagnosis"] == 1


async def test_other_talk_is_not_swallowed(bot):
    Script(bot.model, diagnosis=[ASKING, DIAGNOSIS])
    await bot.chat(CASE)
    assert "⛔" in await bot.chat("另一个病人胃溃疡能用布洛芬吗")
    assert "J15.902" in await bot.chat("编码 社区获得性肺炎")
    assert "没有算作回答" in await bot.chat("没有")
    assert stages(await bot.chat("没有胸痛", who="doc2")) == ""
    assert stages(await bot.chat("没有胸痛")) == "12345"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (text, True)
        for text in ["没有", "有", "不清楚", "39度", "黄色", "三天前开始的", "结核菌素试验阴性", "no", "在吃华法林"]
    ]
    + [
        (text, False)
        for text in [
            "布洛芬和华法林",
            "能用布洛芬吗",
            "提醒我3点开会",
            "谢谢",
            "今天天气不错",
            "帮我写个请假条",
            "👍",
            "稍等",
        ]
    ],
)
def test_what_counts_as_an_answer(text, expected):
    taken = not answers.is_about_something_else(text)
    assert (taken and answers.answers(CHECKER.get(), QUESTION, text, interrupted=False)) == expected


async def test_going_on_cancelling_and_several_cases(bot):
    Script(bot.model, diagnosis=ASKING)
    await bot.chat(CASE)
    await bot.chat("病例：女，30岁，咳嗽三天")
    assert "请带上编号" in await bot.chat("没有")
    assert "没有编号为 #1" in await bot.chat("继续 #1", who="doc2")
    assert "已取消" in await bot.chat("取消 #2")
    assert stages(await bot.chat("继续")) == "345"
    assert (await bot.chat("继续")).startswith("好的。")


async def test_an_allergy_added_while_the_case_runs_overtakes_it(bot):
    script = Script(bot.model, treatment=(treatment := held(plan("阿莫西林"))))
    await bot.say("doc", "病例 男，40岁，咳嗽发热三天")
    await eventually(lambda: script.calls["treatment"])
    assert "已补充" in await bot.ask("doc", "补充：青霉素过敏")
    treatment.release.set()
    await bot.finish()
    said = "\n".join(bot.wecom.texts("doc"))
    assert said.count("3/5") == 1 and "已拦下：阿莫西林" in said and "· 阿莫西林" not in said
    assert stages(await bot.chat("补充 体温39度")) == "12345"


async def test_every_server_knows_of_the_question_in_any_private_chat(clinic):
    one, other = await clinic(), await clinic()
    Script(one.model, diagnosis=[ASKING, DIAGNOSIS])
    await one.chat(CASE)
    for bot in (one, other):
        turn = await open_turn(bot.engine, "doc", Request("elsewhere", "没有"))
        assert await route(turn) and "已补充" in turn.answer.render()


async def test_a_message_that_is_none_of_ours_costs_no_query(bot, monkeypatch):
    turn = await open_turn(bot.engine, "doc", Request("chat", "病例报告表怎么填"))
    with monkeypatch.context() as patch:
        patch.setattr(bot.engine, "db", None)
        assert not await route(turn)


async def test_a_case_in_a_group_goes_to_the_asker(bot):
    Script(bot.model)
    await bot.process.inbox.receive(
        Message(next(n for n in bot.process.channels if "app" in n), "1", "doc", CASE, group="g")
    )
    await eventually(lambda: stages("\n".join(bot.wecom.texts("doc"))) == "12345")
    in_group = await bot.db.fetch("SELECT text FROM outbox WHERE in_group OR address = 'g'")
    assert not any("病例" in row["text"] for row in in_group)


async def test_without_a_model_conflicts_codes_and_groups_still_come(clinic):
    bot = await clinic(model=None)
    reply = await bot.chat("病例 男，70岁，胃溃疡活动期，正在吃布洛芬")
    assert "⛔" in reply and "未连接大模型" in reply
    assert "I10.x00 特发性(原发性)高血压［灰码］" in await bot.chat("编码 高血压")
    assert "预分组（出院前的预测）：ES31" in await bot.chat("drg 男，68岁，j15.902、J96.000")
    assert "分组：GE29" in await bot.chat("DRG 女 30岁 已出院 K35.800x001 47.0100")
    assert "缺少性别" in await bot.chat("DRG 68岁 J15.902")
    assert "没有读懂“呼衰”" in await bot.chat("DRG 男 68岁 J15.902 呼衰")
    assert "请在“病例”后面" in await bot.chat("病例")


@given(st.text("男女 68岁天gJ15.902x,，47诊断", max_size=30))
def test_any_stay_is_read_or_explained(text):
    try:
        assert codes._read_stay(text).diagnoses
    except UserError as error:
        assert codes.DRG_USAGE in str(error)


async def test_the_tools_use_the_doctors_own_words(bot):
    Script(bot.model, treatment=plan("阿莫西林"), chat="好的。")
    await bot.chat("有个老先生张建国咳了三天，打青霉素过敏")
    steps = [
        call("work_up_case", earlier=1),
        call("find_codes", name="房颤"),
        call("group_drg", stay="男 68岁 J15.902"),
    ]
    bot.model.script(steps, "好的。")
    reply = await bot.chat("帮我理一理诊断思路")
    assert "已拦下：阿莫西林" in reply and "I48.900x004" in reply and stages(reply) == "12345"


async def test_failure_gets_an_apology(bot):
    Script(bot.model, intake=down, diagnosis=down)
    assert "抱歉，这个病例没有做完" in await bot.chat(CASE)


async def test_a_case_that_keeps_taking_its_process_down_is_given_up(bot):
    script = Script(bot.model, intake=held({}))
    await bot.say("doc", CASE)
    await eventually(lambda: script.calls["intake"])
    await bot.db.execute("UPDATE clinical_case SET attempts = 4")
    await bot.restart()
    await bot.finish()
    assert "分析多次中断" in bot.wecom.texts("doc")[-1]


async def test_retention_deletes_old_cases(bot):
    Script(bot.model)
    await bot.chat(CASE)
    for days, left in ((-1, 1), (1, 0)):
        await bot.engine.service(CaseSkill).expire(bot.db, bot.clock.now() + timedelta(days=days))
        assert await bot.db.fetchval("SELECT count(*) FROM clinical_case") == left
