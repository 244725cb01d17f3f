"""An oncology study in chat: cycles that slip, holds, and taking back what was recorded."""

import shutil
from pathlib import Path

import pytest

from engine.db.pool import transaction
from engine.errors import UserError
from skills.trial.store.notes import save_note
from skills.trial.store.studies import Studies
from skills.trial.store.view import open_views
from skills.trial.study.notes import Note
from skills.trial.sync.sync import sync
from tests.support.deployment import person
from tests.support.fakes.model import call
from tests.trial.data.support import EXAMPLES, day

CRC, CRA = person("crc", "王芳", "crc", "LC07"), person("cra", "赵监", "cra", "LC07")
TRACKER = Path(__file__).parents[1] / "files" / "LC07跟踪表.xlsx"


@pytest.fixture
def start(deploy, tmp_path):
    async def run(edit=lambda text: text):
        shutil.copy(TRACKER, tmp_path)
        (tmp_path / "lc.toml").write_text(edit((EXAMPLES / "oncology.toml").read_text()))
        bot = await deploy(staff=[CRC, CRA], now="2027-01-04 07:00", trial={"studies": [tmp_path / "lc.toml"]})
        await bot.work()

        async def say(text, tool, **arguments):
            bot.model.script(call(tool, **arguments), "")
            return await bot.ask("crc", text)

        bot.say_with = say
        return bot

    return run


async def test_the_week_as_the_protocol_has_it(start):
    bot = await start()
    assert "下次访视 C7D1：目标 2027-01-05" in await bot.ask("crc", "P001")
    assert "下次访视 C3D1：目标 2027-01-11" not in await bot.ask("crc", "P013")
    assert "C3D1 原定12/28（暂停(免疫性肺炎G2)）" in await bot.ask("crc", "P013")
    assert "安全性随访：目标 2027-01-08" in await bot.ask("crc", "P012")
    assert "下次访视 生存随访1" in await bot.ask("crc", "P005")
    today = await bot.ask("crc", "今天")
    assert today.count("P013") == 1 and "暂停中，不催访视：P013" in today and "排不出访视" not in today
    weekly = await bot.ask("crc", "周报")
    assert "这一周入组 1 人" in weekly and "已入组 13/30" in weekly and "死亡：P007（2026-11-20）" in weekly
    assert "P002 C12D1" in await bot.say_with("7月谁来", "get_upcoming_visits", when="7月12号")


async def test_enrolment_without_dates_is_unknown(start, xinglin, tmp_path):
    bot = await start(
        lambda text: text.replace('first_dose = "C1D1 实际日期", ', "").replace('"first_dose"', '"consent"')
    )
    weekly = await bot.ask("crc", "周报")
    assert "这一周入组人数不详" in weekly and "入组 0 人" not in weekly and "另有 1 人已退出" in weekly
    assert "每周入组人数和入组速度不详" in await bot.ask("crc", "数据核查")


async def test_the_visit_that_was_named_is_marked_and_can_be_taken_back(start):
    bot = await start()
    for named in ({"visit": "C3D1"}, {}):
        said = await bot.say_with("P011今天来了，C3D1给药了", "record_contact", id="P011", outcome="held", **named)
        assert "P011 C3D1" in said and "C3D8 1/11，C4D1 1/25" in said and "偏离" not in said
        assert "P011 C3D1" in await bot.ask("crc", "待录入")
        assert "已撤销：C3D1 据报已来" in await bot.ask("crc", "撤销")
        assert "P011" not in await bot.ask("crc", "待录入")
    assert "没有可以撤销" in await bot.ask("crc", "撤销")
    assert "哪次访视" in await bot.say_with("P003今天来了，C3D1约25号", "record_contact", id="P003", outcome="held")


async def test_later_visits_follow_a_booking_until_it_is_cancelled(start):
    bot = await start()
    assert "C2D8 1/13" in await bot.say_with("P003改到6号", "book_visit", id="P003", when="1月6号")
    assert "P003 C2D8，目标1/13" in await bot.ask("crc", "下周")
    assert "肿评W6" in await bot.say_with("P003的CT约25号", "book_visit", id="P003", when="1月25号", visit="肿评CT")
    assert "哪个预约" in await bot.say_with("P003的预约取消", "change_visit", id="P003", change="unbooked")
    assert "已取消1/6" in await bot.say_with(
        "取消P003 6号的", "change_visit", id="P003", change="unbooked", when="1月6号"
    )
    assert "P003 C2D8，目标1/11" in await bot.ask("crc", "下周")
    assert "C1D8 1/14" in await bot.say_with("P009 C1D1约7号", "book_visit", id="P009", when="1月7号", visit="C1D1")


async def test_an_allowed_delay_is_no_deviation_and_a_hold_is_not_chased(start):
    bot = await start()
    assert "P015 C2D1" in await bot.ask("crc", "超窗")
    delay = {"id": "P015", "change": "delayed", "visit": "C2D1", "when": "1月8号"}
    assert "原因是什么" in await bot.say_with("P015延到8号", "change_visit", **delay)
    assert "不算方案偏离" in await bot.say_with("P015血小板低，延到8号", "change_visit", **delay, reason="血小板低")
    await sync(bot.engine, bot.engine.service(Studies).studies["LC07"])
    assert "P015" not in await bot.ask("crc", "超窗")
    await bot.say_with("P001皮疹，暂停", "change_visit", id="P001", change="on_hold", visit="C7D1", reason="皮疹")
    assert "P001" not in await bot.ask("crc", "本周") and "P001 C7D1 原定1/5（皮疹）" in await bot.ask("crc", "今天")
    await bot.say_with("P001约8号", "book_visit", id="P001", when="1月8号", visit="C7D1")
    assert "P001 C7D1" in await bot.ask("crc", "本周")
    skip = {"id": "P010", "change": "skipped", "visit": "C1D8", "reason": "粒细胞低"}
    assert "偏离" not in await bot.say_with("P010 D8不打了", "change_visit", **skip)
    assert "P010" not in await bot.ask("crc", "今天")


async def test_a_booking_is_recorded_outside_a_chat_by_those_who_may(start):
    bot, note = await start(), Note("booked", "C2D1", day("2027-01-06"), "上午")
    (mine,), (monitors,) = await open_views(bot.engine, CRC), await open_views(bot.engine, CRA)
    async with transaction(bot.engine.db) as db:
        with pytest.raises(UserError, match="只有查看权限"):
            await save_note(db, monitors, mine.data.people["P003"], note)
        await save_note(db, mine, mine.data.people["P003"], note)
    assert "已约1/6 上午" in await bot.ask("crc", "P003")
