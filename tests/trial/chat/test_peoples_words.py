"""Requests in the words that people use, and replies that leave nothing out."""

import shutil
from datetime import date
from pathlib import Path

import pytest

from engine.errors import Unclear
from engine.masking.masker import Masker
from engine.text.dates import parse_span
from skills.medication.checker import CHECKER
from skills.trial.chat.drugs import without_cautions
from tests.support.deployment import person
from tests.support.fakes.model import call
from tests.trial.chat.conftest import MONDAY
from tests.trial.chat.test_query import CHIEF, query
from tests.trial.data.support import EXAMPLES


@pytest.fixture
async def oncology(start_trial, export, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "files" / "LC07跟踪表.xlsx", tmp_path)
    studies = [export.study, shutil.copy(EXAMPLES / "oncology.toml", tmp_path)]
    return await start_trial(CHIEF, person("lina", "李娜", "crc", "LC07"), trial={"studies": studies})


async def test_a_visit_is_resolved_or_the_stored_values_are_named(oncology):
    for typed in ("6周", "第六周", "w6"):
        reply = await query(oncology, "lina", "访视", f"访视 = {typed}", "疗效 = PD")
        assert "访视=肿评W6" in reply and "P005" in reply
    assert "访视没有“2周”，有：" in await query(oncology, "lina", "访视", "访视 = 2周")
    assert "转归没有“恢复”，有：" in await query(oncology, "lina", "不良事件", "转归 = 恢复")
    assert "示例研究" not in await query(oncology, "chief", "访视", "编号 = P001|P002", study="LC07")
    assert "鳞癌" not in await query(oncology, "chief", "访视", "编号 = P045")


async def test_a_test_by_its_other_name_and_rows_in_order(trial):
    reply = await query(trial, "wangfang", "检查", "项目 = 谷丙", sort_by="-结果")
    assert "项目=ALT" in reply and reply.split("\n· ")[1].startswith("P002 ALT，135")
    reply = await query(trial, "wangfang", "受试者", sort_by="年龄")
    ages = [int(line.split("年龄 ")[1]) for line in reply.splitlines() if line.startswith("· P")]
    assert len(ages) > 5 and ages == sorted(ages)


async def test_a_mapped_value_is_queried_by_visit(start_trial, export):
    lines = [line for line in export.study.read_text().splitlines() if '"weight"' not in line]
    export.study.write_text("\n".join(lines).replace("[fields]", '[fields]\nvalues = { "体重" = "weight" }'))
    export.enter("P005", "v1", weight=70)
    export.enter("P005", "v3", weight=67.5)
    reply = await query(await start_trial(), "wangfang", "检查", "项目 = 体重", "编号 = P005", show=["较基线变化"])
    assert "较基线变化 -2.5" in reply


async def test_the_query_tool_is_at_hand_without_a_cue(trial):
    trial.model.script("好的。")
    await trial.ask("wangfang", "有脱落的吗，啥原因")
    tools = {tool["function"]["name"]: str(tool) for tool in trial.model.requests[0]["tools"]}
    assert "知情同意日期" in tools["query_data"]


async def test_a_dictated_id_is_read_only_in_an_ids_shape(start_trial):
    bot = await start_trial(model=None)
    assert "P003 疑似SAE" in await bot.ask("wangfang", "P零零三住院了")
    assert "P013" not in await bot.ask("chenli", "P零零一三天前住院了")


def test_days_in_a_row_are_a_span():
    for text in ("周四周五", "这周四、周五", "7号和8号"):
        assert parse_span(text, MONDAY) == (date(2027, 1, 7), date(2027, 1, 8))
    assert parse_span("明天周二", MONDAY) == (date(2027, 1, 5),) * 2
    with pytest.raises(Unclear, match="不是连着的"):
        parse_span("周三周五", MONDAY)


def test_a_disease_is_not_masked_as_a_name():
    assert Masker(CHECKER.get().spans).mask("患者克罗恩10年") == "患者克罗恩10年"


def test_a_studys_code_is_no_diagnosis():
    assert not CHECKER.get().read("DM02谁还没来").entities and CHECKER.get().read("DM10年").entities


@pytest.mark.parametrize(
    "advice",
    [
        "避免空腹服用布洛芬",
        "不能耐受就用布洛芬",
        "不要停布洛芬",
        "超过38.5给布洛芬",
        "别用萘普生改布洛芬",
        "分别用布洛芬",
    ],
)
def test_advice_is_not_taken_for_a_caution(advice):
    assert "布洛芬" in without_cautions(advice)


async def test_a_caution_raises_no_warning_and_a_rescue_is_not_forbidden(oncology):
    oncology.model.script("选灭活针剂，避免鼻喷减毒活疫苗。激素和抗组胺药不能代替休息。")
    assert "⛔" not in await oncology.ask("lina", "P003要注意些啥")
    oncology.model.script("肾上腺素之后可加用地塞米松。")
    reply = await oncology.ask("lina", "P015输液时过敏性休克，正在抢救")
    assert "抢救需要的药照用" in reply and "⛔ 涉及" not in reply


async def test_an_anticancer_patent_medicine_is_known_by_its_class(oncology):
    oncology.model.script("")
    assert "属于方案禁用药“抗肿瘤中成药”" in await oncology.ask("lina", "P010能吃复方斑蝥胶囊吗")


async def test_a_booking_an_end_date_and_a_reason_on_file_are_used(oncology):
    assert "已过4天，已约1/5" in await oncology.ask("lina", "超窗")
    oncology.model.script(call("read_clinical_data", id="P008", part="adverse_events"), "")
    assert "2026-12-14 至 2026-12-21" in await oncology.ask("lina", "P008那次持续了几天")
    oncology.model.script(call("change_visit", id="P002", change="delayed", visit="C3D1", when="1月6号"), "")
    assert "C3D8 1/13" in await oncology.ask("lina", "P002 C3D1延到1月6号了")


async def test_a_draft_tells_the_event_and_not_the_request(start_trial):
    bot = await start_trial(model=None)
    await bot.ask("wangfang", "P005住院了")
    await bot.ask("wangfang", "P005的SAE缝了三针，帮我起草一下")
    await bot.ask("wangfang", "P005的SAE首次报告帮我起草一下")
    draft = await bot.ask("wangfang", "#2 首次报告")
    assert "P005住院了" in draft and "缝了三针" in draft and "起草" not in draft


async def test_without_a_contact_unblinding_goes_to_the_pi(start_trial, export):
    lines = export.study.read_text().splitlines()
    export.study.write_text("\n".join(line for line in lines if not line.startswith("contact")))
    assert "紧急揭盲请立即找 PI" in await (await start_trial()).ask("wangfang", "P005在哪个组")
