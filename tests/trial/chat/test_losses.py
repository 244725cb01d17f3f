"""What a read loses is named to the team, and a corrected or returning event keeps its clock."""

import asyncio

import pytest

from engine.files.tables import write_workbook
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import sync
from tests.support.deployment import person
from tests.support.workbooks import sheets_in

PI, CRC = "zhangmingyuan", "wangfang"


def losses(bot, who):
    return [text for text in bot.wecom.texts(who) if "比之前少了" in text]


async def keep_rows(bot, export, rows):
    export.rows = rows
    export.save()
    await bot.sync()


async def test_a_participant_who_vanishes_is_named_daily_until_someone_confirms(trial, export):
    await keep_rows(trial, export, [row for row in export.rows if row["record_id"] not in ("P012", "P046")])
    (notice,) = losses(trial, CRC)
    assert "P012 整个人不见了" in notice and "P046" not in notice and "P046" in losses(trial, PI)[0]
    assert "P012 整个人" in (await trial.at("2027-01-05 09:01"))[CRC]
    button = notice.split("“")[-1].split("”")[0]
    assert "已确认" not in await trial.ask("zhaomin", button)
    assert "已确认 1 项" in await trial.ask(CRC, button)
    later = await trial.at("2027-01-06 09:01")
    assert "整个人" not in later[CRC] and "P046 整个人" in later[PI] and "P012 整个人" not in later[PI]


@pytest.mark.parametrize(
    "lost",
    [lambda row: row["redcap_repeat_instrument"] == "adverse_event", lambda row: row["record_id"] in ("P016", "P001")],
)
async def test_events_that_come_back_start_no_clock(trial, export, lost):
    await trial.close_sae("P016")
    whole = export.rows
    await keep_rows(trial, export, [row for row in whole if not lost(row)])
    assert "P016" in losses(trial, PI)[0] and "P001" in losses(trial, PI)[0]
    await keep_rows(trial, export, whole)
    assert await trial.db.fetchval("SELECT count(*) FROM trial_clock") == 1
    assert "没有待确认" in await trial.ask(PI, "数据缺失")


async def test_a_long_list_of_lost_visits_comes_whole_as_a_file(trial, export):
    await keep_rows(trial, export, [row for row in export.rows if row["redcap_event_name"] < "v2"])
    assert "已做的访视 V2 不见了" in losses(trial, PI)[0]
    ((name, content),) = trial.wecom.files(PI).items()
    assert len(sheets_in(content, name)[0].rows) > 21


async def test_an_exit_or_a_seriousness_that_is_taken_back_is_a_loss(trial, export):
    export.enter("P005", status="4", exit_date="2027-01-03")
    await trial.sync()
    export.enter("P005", status="", exit_date="")
    export.enter("P016", form="adverse_event", instance=1, ae_serious="0", ae_hospital="0")
    await trial.sync()
    assert "P005 “已退出”的状态不见了" in losses(trial, CRC)[0] and "不再是严重事件" in losses(trial, CRC)[0]


async def test_correcting_an_event_in_a_tracker_keeps_its_clock(deploy, tmp_path):
    def save(*events):
        people = [["筛选号", "入组日期"], ["T01", "2026-12-01"]]
        rows = [["筛选号", "不良事件名称", "开始日期", "是否SAE"], *(["T01", *event, "是"] for event in events)]
        (tmp_path / "t.xlsx").write_bytes(write_workbook({"受试者": people, "不良事件": rows}))

    (tmp_path / "t.toml").write_text('id = "T"\nname = "T"\n[source]\nkind = "tracker"\npath = "t.xlsx"', "utf-8")
    save(("脑梗死", "2027-01-03"))
    staff = [person("pi", "林岚", "pi", "T")]
    bot = await deploy(staff=staff, now="2027-01-04 09:00", trial={"studies": [tmp_path / "t.toml"]})
    await bot.work()
    for event, count in [
        (("急性脑梗死", "2027-01-03"), 1),
        (("急性脑梗死", "2027-01-02"), 1),
        (("肺炎", "2027-01-04"), 2),
    ]:
        await asyncio.to_thread(save, event)
        await sync(bot.engine, bot.engine.service(Studies).studies["T"])
        await bot.work()
        assert await bot.db.fetchval("SELECT count(*) FROM trial_clock") == count
        assert len(losses(bot, "pi")) == count - 1
    assert "改为 急性脑梗死（2027-01-02" in await bot.ask("pi", "#1")
