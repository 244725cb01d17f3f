"""The morning alert and the weekly report."""

import asyncio
import csv
import re
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.deployment import eventually, person
from tests.support.fakes.http import FakeServer
from tests.support.fakes.model import call, hang
from tests.support.fakes.redcap import TOKEN

EXAMPLE = Path(__file__).parents[3] / "docs/examples/cdiscpilot01.toml"


class HangingRedcap(FakeServer):
    def routes(self):
        return [web.post("/api/", hang)]


def alerts(bot, who):
    return [text for text in bot.wecom.texts(who) if re.search(r"】\d+月\d+日 周", text)]


@pytest.fixture
def cdisc(shared, tmp_path):
    """The study's file, and the visits that need attention on 2013-06-03."""
    data, study = shared / "trial/data/cdiscpilot01", tmp_path / "cdisc.toml"
    study.write_text(re.sub(r"(?m)^path = .*", f"path = '{data}'", EXAMPLE.read_text()))
    with (data / "derived_asof_2013-06-03.csv").open() as file:
        return study, sorted(row["USUBJID"] for row in csv.DictReader(file))


async def test_two_workers_and_a_restart_deliver_the_cdisc_alert_once(deploy, cdisc):
    study, expected = cdisc
    staff = [person("crc", "王芳", "crc", "CDISCPILOT01"), person("crc701", "李静", "crc", "CDISCPILOT01", ["701"])]
    first = await deploy(staff=staff, worker=True, now="2013-06-03 08:00", trial={"studies": [study]}, model=None)
    await deploy(staff=(), worker=True, trial={"studies": [study]}, model=None)
    sent = "SELECT count(*) FROM outbox WHERE kind = 'morning-alert' AND state = 'sent'"
    await eventually(lambda: first.db.fetchval(f"SELECT ({sent}) = 2"), seconds=60)
    await first.restart()
    first.clock.advance(minutes=20)
    await first.work()
    assert await first.db.fetchval(sent) == 2
    text = await first.db.fetchval("SELECT text FROM outbox WHERE kind = 'morning-alert' AND staff_id = 'crc'")
    _, clock, visits = text.split("\n", 2)
    assert sorted(re.findall(r"01-\d{3}-\d{4}", visits)) == expected
    assert "01-718-1371 疑似SAE" in clock  # it began the day before; older ones are only listed
    assert "今天最后一天：01-716-1160" in text
    assert len(alerts(first, "crc")) == 1
    assert [re.findall(r"01-\d{3}-\d{4}", text) for text in alerts(first, "crc701")] == [["01-701-1146"]]
    assert await first.db.fetchval("SELECT count(*) FROM trial_clock") == 1
    assert await first.db.fetchval("SELECT count(*) FROM outbox WHERE text ~ '首次导入' AND staff_id = 'crc'") == 1


async def test_each_gets_their_own_alert_once_at_their_own_time(trial):
    """A scheduled job that runs again must not repeat its reminder (masslight/ottehr#3980)."""
    await trial.ask("wangfang", "以后7点半发")
    early = await trial.at("2027-01-04 07:30")
    parts = ["P016 疑似SAE", "今天最后一天：P012", "已超窗：P007", "今天：P005", "待约", "待录入", "数据截至"]
    assert sorted(parts, key=alerts(trial, "wangfang")[0].index) == parts
    assert "P046" not in early["wangfang"] and not alerts(trial, "lijing")
    await trial.ask("wangfang", "以后9点发")
    for time in ("08:00", "08:01", "09:00", "15:00"):
        await trial.at(f"2027-01-04 {time}")
    assert [len(alerts(trial, who)) for who in ("wangfang", "lijing", "zhangmingyuan", "zhaomin")] == [1, 1, 1, 0]
    (exceptions,) = alerts(trial, "zhangmingyuan")
    assert "P046" in exceptions and "P012" in exceptions and "P005" not in exceptions


async def test_the_alert_is_built_when_it_is_sent(trial, export):
    """Rescheduling must not leave the old reminder in place (calcom/cal.diy#6905)."""
    trial.model.script(call("book_visit", id="P005", when="下周一"))
    await trial.ask("wangfang", "P005改到下周一")
    export.enter("P012", "v3", visit_date="2027-01-03", weight="60", alt="20", visit_complete="2")
    await trial.at("2027-01-04 11:00")
    (alert,) = alerts(trial, "wangfang")
    assert "今天：P005" not in alert and "已约1/11" in alert and "P012" not in alert


async def test_a_booking_changed_in_the_source_outranks_an_older_one_from_chat(trial, export):
    trial.model.script(call("book_visit", id="P005", when="下周一"))
    await trial.ask("wangfang", "P005改到下周一")
    export.enter("P005", "v5", booked_date="2027-01-08")
    await trial.sync()
    assert "已约1/8" in await trial.ask("wangfang", "P005")


async def test_friday_looks_across_the_weekend_and_a_rest_day_keeps_only_safety(trial):
    await trial.ask("wangfang", "周末别发")
    await trial.at("2027-01-08 08:00")
    assert "下个工作日前到期：P018" in alerts(trial, "wangfang")[-1]
    await trial.at("2027-01-09 08:00")
    assert "P016 疑似SAE" in alerts(trial, "wangfang")[-1] and "P018" not in alerts(trial, "wangfang")[-1]
    await trial.close_sae("P016", "4")
    await trial.at("2027-01-10 08:00")
    assert len(alerts(trial, "wangfang")) == 2 and "1月10日" in alerts(trial, "lijing")[-1]


async def test_an_alert_before_the_first_sync_waits_and_then_says_that_it_has_no_data(deploy, export, monkeypatch):
    monkeypatch.setenv("REDCAP_TOKEN", TOKEN)
    async with HangingRedcap() as redcap:
        source = f'[source]\nkind = "redcap"\nurl = "{redcap.url}/api/"\n'
        await asyncio.to_thread(export.study.write_text, f'id = "XL01"\nname = "示例"\n{source}')
        bot = await deploy(staff=export.staff, worker=True, now="2027-01-04 08:00", trial={"studies": [export.study]})
        put_off = "SELECT count(*) FROM job WHERE kind = 'definition' AND done_at IS NULL AND due_at > $1"
        await eventually(lambda: bot.db.fetchval(put_off, bot.clock.now()))
        assert not alerts(bot, "wangfang")
        bot.clock.advance(minutes=11)
        (alert,) = await eventually(lambda: alerts(bot, "wangfang"))
        assert "还没有读到研究数据" in alert and "没有要处理" not in alert
        await bot.stop()


async def test_a_hand_over_moves_the_list_for_its_days_only(start_trial):
    bot = await start_trial(person("sun", "孙丽", "crc", "XL01", ["02"]))
    await bot.close_sae("P016", "4")
    bot.model.script(call("hand_over", to="小孙", when="明天"))
    assert "没有交接" in await bot.ask("wangfang", "明天转给小孙")
    bot.model.script(call("hand_over", to="张医生", when="明天"))
    await bot.ask("wangfang", "明天转给张医生")
    sent = await bot.at("2027-01-05 08:00")
    assert not alerts(bot, "wangfang") and "你在代王芳" in sent["zhangmingyuan"] and "待约" in sent["zhangmingyuan"]
    await bot.at("2027-01-06 08:00")
    assert len(alerts(bot, "wangfang")) == 1


async def test_an_old_weekly_report_comes_back_as_issued_and_a_new_one_leads_with_the_focus(trial, export):
    await trial.at("2027-01-04 08:30")
    issued = await trial.db.fetchval(
        "SELECT text FROM outbox WHERE kind = 'weekly-report' AND staff_id = 'zhaomin' ORDER BY id"
    )
    assert issued.index("■ 入组") < issued.index("■ 安全性")
    trial.model.script(call("remember_preference", kind="focus", value="AE"))
    await trial.ask("zhaomin", "我主要关心安全")
    export.enter("P020", enrol_date="2027-01-05", status="2")
    latest = (await trial.at("2027-01-11 08:30"))["zhaomin"]
    assert "已入组 26/60" in latest and latest.index("■ 安全性") < latest.index("■ 入组")
    assert issued in await trial.ask("zhaomin", "上期周报")
    await trial.add_staff(person("zhaomin", "赵敏", "cra", "XL01", ["01"]))
    assert "没有给你发过" in await trial.ask("zhaomin", "上期周报")
