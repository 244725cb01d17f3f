"""Questions about the data, and what one person sets up for themselves."""

import asyncio
import re
import shutil
import statistics
from datetime import date
from pathlib import Path

import icalendar
import pytest

from engine.people.roster import read_roster
from engine.people.staff import Caller, Role
from skills.trial.query import readings
from tests.support.deployment import person
from tests.support.fakes.model import call
from tests.support.workbooks import sheets_in
from tests.trial.data.support import EXAMPLES, write_csv

CHIEF = Caller("chief", "林岚", person("", "", "pi", "XL01").grants + person("", "", "pi", "LC07").grants)


def where(*conditions):
    return [dict(zip(("field", "op", "value"), each.split(), strict=False)) for each in conditions]


async def query(bot, who, table, *conditions, **more):
    bot.model.script(call("query_data", table=table, enrolled_only=True, where=where(*conditions), **more), "")
    return await bot.ask(who, "统计一下")


def last_file(bot):
    return next(each for each in reversed(bot.wecom.shown) if each.file)


@pytest.fixture
async def both(start_trial, export, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "files" / "LC07跟踪表.xlsx", tmp_path)
    return await start_trial(
        CHIEF, trial={"studies": [export.study, shutil.copy(EXAMPLES / "oncology.toml", tmp_path)]}
    )


async def test_mean_and_change_from_baseline_agree_with_the_export(trial, export):
    def weights(event):
        rows = (row for row in export.rows if row["redcap_event_name"] == f"{event}_arm_1" and row["weight"])
        return {row["record_id"]: float(row["weight"]) for row in rows if row["record_id"] < "P041"}

    first, third = weights("v1"), weights("v3")
    reply = await query(trial, "wangfang", "检查", "项目 = 体重", "访视 = v3", summarise=["结果", "较基线变化"])
    means = [float(each) for each in re.findall(r"均值 (-?[\d.]+)", reply)]
    expected = statistics.mean(third.values()), statistics.mean(third[code] - first[code] for code in third)
    assert means == pytest.approx(expected, abs=0.006), reply
    assert f"n={len(third)}" in reply and "基线是" in reply
    await trial.ask("wangfang", "导出结果")
    sheets = await asyncio.to_thread(sheets_in, last_file(trial).file, "a.xlsx")
    assert {row[0] for row in sheets[0].rows[1:]} == set(third)


async def test_events_by_grade_and_cause_responses_and_one_study_only(both):
    reply = await query(both, "chief", "不良事件", "分级 >= 3", "药物相关 = 是", study="lc07")
    assert "P002 中性粒细胞计数降低，分级 3，很可能有关" in reply and "P013" not in reply and "示例研究" not in reply
    assert "· PR：" in await query(both, "chief", "受试者", group_by=["最佳疗效"], study="鳞癌")
    reply = await query(both, "chief", "不良事件", "药物相关 = 是")
    assert "的药物相关空缺或读不出，没有计入：P001" in reply
    reply = await both.ask("chief", "只看LC07，本周谁来")
    assert "鳞癌" in reply and "示例研究" not in reply
    assert "示例研究" in await both.ask("chief", "本周")
    assert "鳞癌" not in await query(both, "wangfang", "受试者", study="LC07")


async def test_a_word_that_the_data_lack_is_not_answered_with_a_bare_zero(trial):
    assert "有：男、女" in await query(trial, "wangfang", "受试者", "性别 = female")
    assert "有：肺炎" in await query(trial, "wangfang", "不良事件", "名称 包含 肺部感染")
    assert "可以查：编号" in await query(trial, "wangfang", "受试者", "身高 > 1")
    assert "盲" in await query(trial, "zhangmingyuan", "不良事件", group_by=["分组"])
    assert "P016 晕厥" in await query(trial, "wangfang", "不良事件", "开始日期 期间 上周")
    assert "P007 V4，已超窗" in await query(trial, "wangfang", "访视", "访视状态 = 已超窗")


def test_grades_and_causality_as_they_are_entered():
    grades = ["3", "3级", "Grade 3", "Ⅲ级", "G3", "重度", "SEVERE", "2-3", ""]
    assert [readings.grade(each) for each in grades] == [3] * 7 + [None] * 2
    assert all(map(readings.is_related, ["很可能有关", "可能相关", "PROBABLE", "不能排除"]))
    assert {readings.is_related(each) for each in ("可能无关", "不太可能相关", "NOT RELATED", "NONE")} == {False}
    assert {readings.is_related(each) for each in ("无法判定", "", "Not assessable")} == {None}


async def test_a_drug_check_uses_the_latest_laboratory_value(start_trial, export):
    export.study.write_text(
        export.study.read_text().replace('ALT = { field = "alt", unit = "U/L",', 'eGFR = { field = "alt",')
    )
    for event, value in (("v1", 20), ("v4", 95)):
        export.enter("P005", event, alt=value)
    export.enter("P002", "v5", alt=28)
    bot = await start_trial(model=None)
    assert "⛔" not in await bot.ask("wangfang", "P005能用二甲双胍吗")
    reply = await bot.ask("wangfang", "P002能用二甲双胍吗")
    assert "⛔" in reply and "eGFR 28（" in reply and "体重" in reply
    assert "⛔" not in await bot.ask("wangfang", "P002今天eGFR 80，能用二甲双胍吗")


async def test_a_watch_starts_on_confirmation_and_tells_its_maker_of_each_hit_once(start_trial, export):
    bot = await start_trial(model=None)
    assert "P002 ALT，135" in await bot.ask("wangfang", "ALT超过3倍就告诉我")
    assert "没有关注" in await bot.ask("wangfang", "我的关注")
    assert "已关注" in await bot.ask("wangfang", "确认关注")
    assert "P002 ALT" in (await bot.at("2027-01-04 09:00"))["wangfang"]
    for subject in ("P005", "P046"):
        export.enter(subject, "v1", alt=200)
    await bot.sync()
    sent = await bot.at("2027-01-04 10:00")
    assert re.findall(r"P\d+ ALT", "".join(sent.values())) == ["P005 ALT"] and "P005 ALT" in sent["wangfang"]
    number = re.search(r"#(\d+)", await bot.ask("wangfang", "我的关注"))[1]
    assert "你没有关注" in await bot.ask("lijing", f"取消关注 {number}")
    assert "已取消" in await bot.ask("wangfang", f"取消关注 {number}")
    export.enter("P007", "v1", alt=200)
    await bot.sync()
    assert "你的关注" not in (await bot.at("2027-01-04 11:00"))["wangfang"]


async def test_a_repeating_reminder_fires_until_cancelled(start_trial):
    bot = await start_trial(model=None)
    assert "每周二、四 09:00（下次 2027-01-05" in await bot.ask("chenli", "每周二周四上午九点提醒我查房")
    fired = [(await bot.at(f"2027-01-{day:02} 09:01"))["chenli"].count("查房") for day in (5, 6, 7)]
    assert fired == [1, 0, 1] and "下次 2027-01-12" in await bot.ask("chenli", "我的提醒")
    await bot.ask("chenli", "取消提醒 1")
    assert not (await bot.at("2027-01-12 09:01"))["chenli"]
    for text, expected in (
        ("提醒我两分钟后查房", "09:03 提醒你：查房"),
        ("提醒我明天8点12床抽血", "08:00 提醒你：12床抽血"),
        ("提醒我下午3点整理病历", "15:00 提醒你：整理病历"),
        ("提醒我明天8点15开会", "08:15 提醒你：开会"),
        ("提醒我每个工作日8点，交班", "每个工作日 08:00（下次 2027-01-13 周三） 提醒你：交班"),
    ):
        assert expected in await bot.ask("chenli", text)


async def test_the_calendar_file_and_plain_requests_need_no_model(start_trial):
    bot = await start_trial(model=None)
    await bot.ask("wangfang", "导出日历")
    events = icalendar.Calendar.from_ical(last_file(bot).file).events
    days = {str(event["summary"]): event.start for event in events}
    assert days["XL01 P018 V2（未约）"] == date(2027, 1, 7) and not any("P04" in name for name in days)
    assert len({event["uid"] for event in events}) == len(events)
    for text, short in (("查下P012", "P012"), ("这周有谁要来", "本周"), ("导出超窗名单", "导出超窗")):
        assert await bot.ask("wangfang", text) == await bot.ask("wangfang", short)


def test_sub_investigators_and_nurses_get_a_coordinators_rights(tmp_path):
    roles = ["Sub-I", "sub-investigator", "Study Nurse", "研究护士", "研究医生"]
    rows = [
        ["id", "name", "role", "study", "sites"],
        *([f"u{n}", "王芳", r, "XL01", "01"] for n, r in enumerate(roles)),
    ]
    assert {each.grants[0].role for each in read_roster(write_csv(tmp_path / "staff.csv", rows))} == {Role.CRC}
