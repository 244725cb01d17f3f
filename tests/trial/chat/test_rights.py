"""Nothing of another site, and nothing of allocation, whatever a tool is asked."""

import random
import re

import pytest

from engine.errors import UserError
from engine.people.roster import read_roster, remove_staff
from engine.people.staff import Caller
from engine.turn.conversation import LastAnswer
from engine.turn.store import open_turn
from engine.turn.turn import Request
from skills.trial.skill import TrialSkill
from tests.support.deployment import person
from tests.support.fakes.model import call
from tests.support.workbooks import sheets_in
from tests.trial.data.support import write_csv

CONDITIONS = [("中心", "02"), ("编号", "P046"), ("名称", "低血糖"), ("分组", "试验组"), ("性别", "女")]
WORDS = {
    "id": ["P005", "p11", "P042", "P046", "P04", "46", "45号", "PO46", "XL01/P043", "P050", "他", "张三", "", "%"],
    "when": ["", "今天", "明天", "下周", "上个月", "过年", "1月11号", "2026-01-01到2027-12-31", "瞎写"],
    "site": ["", "", "01", "02", "2", "02中心", "*"],
    "visit": ["", "", "V3"],
    "item": ["体重", "arm", "分组"],
    "drug": ["芬必得", "二甲双胍"],
    "to": ["李静", "张医生", "我"],
    "what": ["", "住院"],
    "learned": ["", "昨晚9点"],
    "remark": [""],
    "days": [0, 3, 366],
    "times": [1],
    "weeks_ago": [0, 1],
    "study": ["", "", "XL01"],
    "text": ["体重没填"],
    "owner": ["", "李静", "王芳"],
    "number": [1, 2, 3, 4],
    "hour": [-1],
    "where": [
        [],
        [],
        *([{"field": field, "op": "=", "value": value}] for field, value in CONDITIONS),
    ],
    **{name: [[], [], ["中心"], ["年龄"], ["分组"], ["状态"]] for name in ("group_by", "summarise", "show")},
}


def arguments_for(tool, chance):
    return {
        name: chance.choice(WORDS.get(name) or field.get("enum") or [True, False])
        for name, field in tool.parameters["properties"].items()
    }


async def outcome(bot, who, tool, arguments):
    """All that the call shows to the person or the model, sends, or keeps for later."""
    turn = await open_turn(bot.engine, who, Request("test"))
    try:
        result = await tool.call(turn, arguments)
    except UserError as error:
        result = error
    cells = [sheet.rows for file in turn.answer.files for sheet in sheets_in(file.content, file.name)]
    text = repr(
        [result, turn.answer.parts, cells, turn.conversation.recall(LastAnswer).basis.text, turn.answer.choices]
    )
    return re.sub(r"\d\d:\d\d|T\d{6}Z|\d+小时\d+分|#\d+", "", text), turn.conversation.scopes


async def test_no_tool_shows_a_site_limited_person_any_trace_of_another_site_or_of_allocation(trial, export):
    """Their answers are the same once the other site's people are gone and everyone has changed arms."""
    chance = random.Random(4)
    await trial.ask("lijing", "P046住院了")
    for who, text in (("lijing", "记偏离 P046 漏做"), ("zhaomin", "发质疑 P042 没填"), ("zhaomin", "发质疑 P005 没填")):
        assert "已记下" in await trial.ask(who, text)
    tools = trial.engine.service(TrialSkill).tools
    calls = [(tool, arguments_for(tool, chance)) for tool in tools for _ in range(25)]

    async def answers():
        await trial.db.execute("DELETE FROM trial_clock WHERE opened_by = 'wangfang'")
        await trial.db.execute("SELECT setval('trial_record_id', 100)")
        trial.clock.set("2027-01-04 07:05")
        return [await outcome(trial, "wangfang", tool, arguments) for tool, arguments in calls]

    before = await answers()
    export.rows = [row for row in export.rows if row["record_id"] < "P041"]
    for row in export.rows:
        row["arm"] = row["arm"] and str(3 - int(row["arm"]))
    export.save()
    await trial.sync(force=True)
    await trial.db.execute("DELETE FROM trial_clock WHERE site = '02'")
    await trial.db.execute("DELETE FROM trial_record WHERE subject > 'P040'")
    for asked, first, second in zip(calls, before, await answers(), strict=True):
        assert first == second, asked
        assert all(scope.site == "01" for scope in first[1]), asked
        assert first[1] or not re.search("P0[01]", first[0].replace(str(asked[1].get("id")), "")), asked
    assert sum("P005" in text for text, _ in before) > 20
    assert not await trial.db.fetchval("SELECT count(*) FROM trial_participant WHERE body ~ '\"arm\"|试验组|安慰剂'")


@pytest.mark.parametrize("who", ["chenli", "heping"])
async def test_without_a_study_role_nothing_is_offered_or_shown(trial, who):
    trial.model.script(call("read_clinical_data", id="P005"))
    assert "在组" not in await trial.ask(who, "P005")
    offered = {tool["function"]["name"] for tool in trial.model.requests[0]["tools"]}
    assert offered.isdisjoint(tool.name for tool in trial.engine.service(TrialSkill).tools)
    assert "示例研究" not in trial.model.seen


async def test_a_monitor_cannot_record_even_with_a_role_at_another_site(start_trial):
    grants = person("both", "孙丽", "cra", "XL01", ["01"]).grants + person("", "", "crc", "XL01", ["02"]).grants
    bot = await start_trial(Caller("both", "孙丽", grants))
    bot.model.script(call("book_visit", id="P005", when="明天"))
    assert "只有查看权限" in await bot.ask("both", "约P005明天")
    assert await bot.db.fetchval("SELECT count(*) FROM trial_note") == 0


async def test_a_participant_merely_named_is_not_forwarded_to_someone_without_rights(trial):
    trial.model.script(call("send_wechat_msg", to="王芳", content="P046 头晕"))
    assert "无权查看" in await trial.ask("lijing", "告诉王芳 P046 头晕")
    assert not any("P046" in text for text in trial.wecom.texts("wangfang"))


async def test_look_up_then_notify_sends_once(trial):
    send = call("send_wechat_msg", to="张医生", content="P001 在组")
    trial.model.script(call("read_clinical_data", id="P001"), send, {**send, "id": "again"}, "已通知。")
    reply = await trial.ask("wangfang", "查一下 P001 的状态，然后通知张医生")
    assert reply.index("状态：在组") < reply.index("已发给张明远")
    assert sum("P001 在组" in text for text in trial.wecom.texts("zhangmingyuan")) == 1


async def test_a_number_that_fits_two_sites_is_asked_about_only_by_someone_who_sees_both(start_trial, export):
    for row in export.rows:
        number = int(row["record_id"][1:])
        row["record_id"] = f"{1 + number // 40:02}{number % 40:03}"
    export.save()
    bot = await start_trial()
    for who, expected in (("lijing", "01005、02005。是哪一位"), ("wangfang", "】01005\n")):
        bot.model.script(call("read_clinical_data", id="5号"))
        assert expected in await bot.ask(who, "5号最晚哪天来")


async def test_the_model_sees_a_participants_code_but_no_record_number(start_trial, export):
    for row in export.rows:
        row["record_id"] = "01" + row["record_id"][1:]
    export.save()
    bot = await start_trial()
    bot.model.script("好的。")
    await bot.ask("wangfang", "患者编号01005，住院号 20931，下次啥时候")
    assert "患者编号01005" in bot.model.seen and "20931" not in bot.model.seen


def test_a_staff_files_sites_never_widen_or_vanish_by_their_spelling(tmp_path):
    def sites(cell):
        rows = [["id", "name", "role", "study", "sites"], ["a", "王芳", "crc", "XL01", cell]]
        return read_roster(write_csv(tmp_path / "staff.csv", rows))[0].grants[0].sites

    assert [sites(cell) for cell in ("全部中心", "ALL", "01中心、02")] == [(), (), ("01", "02")]
    with pytest.raises(UserError, match="没有填中心"):
        sites("/")


async def test_what_was_kept_for_someone_is_withheld_once_they_lose_the_site_or_leave(start_trial):
    bot = await start_trial(model=None)
    assert "P046" in await bot.ask("lijing", "明早9点提醒我给P046打电话")
    assert "P042" in await bot.ask("lijing", "周报")
    await bot.ask("wangfang", "明早9点提醒我给P005打电话")
    await bot.add_staff(person("lijing", "李静", "crc", "XL01", ["01"]))
    await remove_staff(bot.db, "wangfang", "test")
    shown = [await bot.ask("lijing", "我的提醒")]
    for time in ("2027-01-05 09:01", "2027-01-11 09:00"):
        sent = await bot.at(time)
        assert not sent["wangfang"]
        shown.append(sent["lijing"])
    shown.append(await bot.ask("lijing", "上期周报"))
    assert "P016" in shown[1] and not re.search("P04|02中心", "".join(shown))
