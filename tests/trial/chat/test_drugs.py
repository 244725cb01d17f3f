"""Concomitant medication."""

import pytest

from tests.support.fakes.model import call


@pytest.fixture
async def bot(start_trial):
    return await start_trial(model=None)


async def test_the_protocol_leads_and_binds_when_the_graph_finds_nothing(bot):
    reply = await bot.ask("wangfang", "P005能用芬必得吗")
    assert reply.startswith("【杏林示例研究·01中心】P005\n⛔ 芬必得（布洛芬）属于方案禁用药")
    assert "方案禁用药" in await bot.ask("wangfang", "真的不能用吗")
    assert "利福平属于方案禁用药" in await bot.ask("wangfang", "那利福平呢")


async def test_one_participants_drugs_do_not_carry_over_to_the_next(bot):
    assert "华法林" in await bot.ask("wangfang", "P011能用阿司匹林吗")
    reply = await bot.ask("wangfang", "P005能用氯雷他定吗")
    assert "不等于可以用" in reply and "华法林" not in reply and "胃溃疡" not in reply


async def test_an_excepted_route_and_a_prohibited_drug_already_on_file(bot):
    assert "⛔" not in await bot.ask("wangfang", "P005能用扶他林乳膏外用吗")
    assert "芬必得 属于方案禁用药" in await bot.ask("lijing", "P045能用氯雷他定吗")


@pytest.mark.parametrize(
    ("name", "start", "end", "expected"),
    [
        ("利福平", "2026-12-01", "2026-12-14", None),
        ("利福平", "2026-12-01", "2026-12-15", "利福平 属于"),
        ("RIFAMPICIN", "", "", "RIFAMPICIN 属于"),
        ("利福平胶囊", "2026-11", "2026-12", "日期不全"),
        ("祖传神油丸", "", "", "不认识“祖传神油丸”"),
    ],
)
async def test_dates_are_compared_with_the_washout(start_trial, export, name, start, end, expected):
    export.enter("P019", form="medication", instance=1, cm_name=name, cm_start=start, cm_end=end)  # enrolled 12-29
    reply = await (await start_trial()).ask("wangfang", "数据核查")
    assert expected in reply if expected else name not in reply


async def test_a_drug_asked_about_right_after_a_look_up_is_for_that_participant(bot):
    await bot.ask("wangfang", "P011能用氯雷他定吗")
    await bot.ask("wangfang", "P 005")
    reply = await bot.ask("wangfang", "能用布洛芬吗")
    assert "P005\n⛔" in reply and "华法林" not in reply
    await bot.ask("wangfang", "P005")
    assert "P005" not in await bot.ask("wangfang", "患者胃溃疡能用阿托伐他汀吗")


async def test_a_forward_and_the_models_own_advice_are_held_against_the_protocol(trial):
    trial.model.script(call("send_wechat_msg", to="李静", content="P005 头痛，给布洛芬"), "建议用萘普生。")
    assert "方案禁用药" in await trial.ask("wangfang", "P005头痛，跟李静说下怎么办")
    assert "方案禁用药：非甾体抗炎药" in trial.wecom.texts("lijing")[-1]
