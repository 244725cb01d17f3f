"""Syncing, data findings, and the definitions that they and other systems fire."""

import asyncio
import json

import pytest

from bot.accounts.tokens import create_token
from engine.definitions.schema import parse_definition
from engine.definitions.store import save_definition
from engine.errors import UserError
from skills.trial.sources.read import ReadFailed
from tests.support.deployment import eventually, person
from tests.support.fakes.model import call
from tests.support.workbooks import sheets_in

SECRET = "a-long-random-secret"
UPCOMING = {
    "name": "即将到期访视提醒",
    "description": "扫描未来3天内需要访视的患者",
    "trigger_type": "cron",
    "cron_schedule": "0 9 * * *",
    "hard_rules": [],
    "soft_instructions": [
        {
            "instruction": "请调用 `get_upcoming_visits(days=3)` 工具。如果有数据，请根据【用户偏好】生成一条提醒消息。"
            "如果没有数据，什么都不做。",
            "tools": ["get_upcoming_visits", "send_wechat_msg"],
        }
    ],
}


async def define(bot, **body):
    await save_definition(bot.engine, parse_definition(json.dumps(body), bot.engine), "test")


async def sent(bot, name):
    rows = await bot.db.fetch("SELECT staff_id, text FROM outbox WHERE kind = $1 AND state = 'sent' ORDER BY 1", name)
    return [tuple(row) for row in rows]


async def test_a_failed_read_keeps_the_data_and_tells_people_once(trial, export):
    await asyncio.to_thread(export.path.write_text, "")
    told = await trial.at("2027-01-04 07:20")
    assert "同步失败" in told["wangfang"] and "原因" in told["heping"] and not told["chenli"]
    assert not any((await trial.at("2027-01-04 07:40")).values())
    answer = await trial.ask("wangfang", "P005")
    assert "在组" in answer and "同步失败，数据截至今日07:00" in answer
    export.save()
    await trial.at("2027-01-04 07:50")
    assert "同步失败" not in await trial.ask("wangfang", "P005")


async def test_a_file_that_was_cut_short_is_refused_until_forced(trial, export):
    export.rows = [row for row in export.rows if row["record_id"] < "P010"]
    export.save()
    with pytest.raises(ReadFailed, match="少了 21 人"):
        await trial.sync()
    assert "在组" in await trial.ask("wangfang", "P012")
    await trial.sync(force=True)
    assert "没找到" in await trial.ask("wangfang", "P012")


async def test_another_server_sees_a_sync_at_once(trial, deploy, export):
    other = await deploy(staff=(), trial={"studies": [export.study]})
    assert "在组" in await other.ask("wangfang", "P005")
    export.enter("P005", status="4", exit_date="2027-01-03")
    await trial.sync()
    await trial.stop()
    assert "已退出" in await other.ask("wangfang", "P005")


async def test_a_finding_is_sent_once_closes_when_fixed_and_is_sent_again_if_it_returns(trial, export):
    first = await trial.at("2027-01-04 14:00")
    assert "P009 V3 体重（weight）" in first["wangfang"] and "芬必得" not in first["wangfang"]
    assert "P045 合并用药：芬必得 属于方案禁用药" in first["lijing"]
    assert "weight" not in (await trial.at("2027-01-05 14:00"))["wangfang"]
    export.enter("P009", "v3", weight="65")
    await trial.sync()
    assert "P009" not in await trial.ask("wangfang", "数据核查")
    export.enter("P009", "v3", weight="6.5")
    again = (await trial.at("2027-01-06 14:00"))["wangfang"]
    assert "P009 V3 体重（weight）" in again and "P017 V2 ALT" not in again


async def test_deviations_come_as_a_workbook(trial):
    await trial.ask("wangfang", "导出超窗")
    (content,) = trial.wecom.files("wangfang").values()
    rows = sheets_in(content, "file.xlsx")[0].rows
    assert [(row[0], row[2], row[7], row[8]) for row in rows[1:]] == [
        ("P007", "V4", "未做或未录入", "5"),
        ("P003", "V3", "推迟", "2"),
    ]


async def test_the_seeds_skill_runs_and_is_silent_when_nothing_is_due(start_trial):
    bot = await start_trial(person("idle", "孙丽", "crc", "XL01", ["03"]))
    await define(bot, **UPCOMING, recipients=["wangfang", "idle"])

    def follow(request):
        results = sum(message["role"] == "tool" for message in request["messages"])
        steps = [call("get_upcoming_visits", days=3), call("send_wechat_msg", to="我", content="记得联系。"), "无"]
        return steps[results]

    bot.model.otherwise = follow
    await bot.at("2027-01-04 09:00")
    ((who, text),) = await sent(bot, UPCOMING["name"])
    assert who == "wangfang" and "P005" in text and "P012" in text and "记得联系" in text
    assert bot.wecom.texts("idle") == []


async def test_an_event_skill_fires_once_for_those_who_may_see_the_site(trial, export):
    rule = {"logic": {"==": [{"var": "site"}, "02"]}, "message": "{subject} 完成了 {visit}（{date}）"}
    await define(trial, name="held", trigger_type="event", event="visit.held", hard_rules=[rule])
    export.enter("P046", "v3", visit_date="2027-01-03")
    for _ in range(2):
        await trial.sync()
    assert await sent(trial, "held") == [("lijing", "【held】\nP046 完成了 V3（2027-01-03）")]


async def test_hard_rules_read_the_recipients_rows(trial):
    rules = [
        {"rows": "participants", "logic": {">": [{"var": "ALT"}, 120]}, "message": "{subject} ALT {ALT}"},
        {"rows": "visits", "logic": {"<": [{"var": "days_left"}, 0]}, "message": "{subject} {window_end}"},
        {"rows": "adverse_events", "logic": {"var": "unflagged"}, "message": "{subject} {term}"},
        {"rows": "findings", "logic": {"==": [{"var": "kind"}, "prohibited"]}, "message": "{subject} 禁用药"},
    ]
    await define(trial, name="rules", trigger_type="cron", cron_schedule="30 7 * * *", hard_rules=rules)
    await trial.at("2027-01-04 07:30")
    texts = dict(await sent(trial, "rules"))
    assert texts["wangfang"].split("\n\n")[0].splitlines()[1:] == ["P002 ALT 135", "P007 2026-12-30"]
    assert {"P042 低血糖", "P045 禁用药", "P046 2026-12-27"} < set(texts["lijing"].splitlines())


async def test_a_webhook_skill_fires_once_per_delivery(trial):
    rule = {"logic": {">": [{"var": "celsius"}, 8]}, "message": "冰箱 {celsius} 度"}
    await define(trial, name="冰箱", trigger_type="webhook", hard_rules=[rule])
    admin, doctor = [await create_token(trial.db, who, who, "test") for who in ("heping", "chenli")]

    async def post(body, token=admin, name="冰箱", **headers):
        request = {"data": body, "headers": {"Authorization": f"Bearer {token}", **headers}}
        return await trial.post(request, f"/hooks/skills/{name}")

    warm = '{"celsius": 12, "study": "XL01", "site": "02"}'
    assert [await post(warm, "wrong"), await post(warm, doctor), await post(warm, name="sae-watch")] == [401, 403, 404]
    assert [await post(bad) for bad in ("[1]", "{", '{"a": "\\u0000"}', " " * 70_000)] == [400, 400, 400, 413]
    assert [await post(warm), await post(warm), await post('{"celsius": 5}')] == [202] * 3
    await trial.work()
    assert await sent(trial, "冰箱") == [("lijing", "【冰箱】\n冰箱 12 度")]
    for _ in range(2):
        await post(warm, **{"Idempotency-Key": "second reading"})
    await trial.work()
    assert len(await sent(trial, "冰箱")) == 2


async def test_the_data_entry_trigger_is_only_a_hint(start_trial, export, monkeypatch):
    monkeypatch.setattr("bot.api.hooks.CALLS_PER_MINUTE", 5)
    bot = await start_trial(trial={"trigger_secret": SECRET}, limits={"throttle": True})
    export.enter("P005", "v5", booked_date="2027-01-08")
    saved = {"data": {"record": "P005", "instrument": "booking"}}
    assert [await bot.post(saved, f"/hooks/redcap/{path}") for path in ("XL01/wrong", f"other/{SECRET}")] == [404, 404]
    assert [await bot.post(saved, f"/hooks/redcap/XL01/{SECRET}") for _ in range(6)] == [200] * 5 + [429]
    assert await bot.db.fetchval("SELECT count(*) FROM job WHERE key LIKE '%hint%'") == 1
    await bot.at("2027-01-04 07:01")
    assert "已约1/8" in await bot.ask("wangfang", "P005")


def test_the_sync_command(xinglin, config_file, export):
    config = config_file(trial={"studies": ["study/study.toml"]})
    assert xinglin("study", "sync", "--config", config).stdout == "XL01: 30 participants, 30 changed, 3 new findings\n"
    export.path.unlink()
    assert "records.csv" in xinglin("study", "sync", "XL01", "--config", config, ok=False).stderr


async def test_a_process_follows_a_sync_before_anyone_asks(trial, export):
    export.enter("P039", site="01", enrol_date="2027-01-03")
    await trial.sync()
    await eventually(lambda: list(trial.engine.unmasked_spans("P039")))


async def test_the_weekly_report_comes_with_a_chart_of_ones_own_sites(trial):
    await trial.at("2027-01-04 08:31")
    await trial.ask("wangfang", "导出周报")
    for who, last_row in (("zhangmingyuan", ["2027-01-03", "25", "60"]), ("wangfang", ["2027-01-03", "17", "35"])):
        ((name, content),) = trial.wecom.files(who).items()
        assert sheets_in(content, name)[0].rows[-1] == last_row
        assert b"xl/charts/chart1.xml" in content


async def test_a_rule_words_nested_fields_and_gives_the_datas_age(trial):
    rule = {"rows": "participants", "logic": {"==": [{"var": "subject"}, "P005"]}, "message": "{dates.enrolled} 入组"}
    written = {"name": "one", "trigger_type": "cron", "cron_schedule": "30 7 * * *", "hard_rules": [rule]}
    await save_definition(trial.engine, parse_definition(json.dumps(written), trial.engine), "test")
    sent = (await trial.at("2027-01-04 07:31"))["wangfang"]
    assert "2026-04-28 入组" in sent and "数据截至" in sent


async def test_a_misspelt_event_is_refused(trial):
    written = {"name": "one", "trigger_type": "event", "event": "visit.hold", "action": "morning_alert"}
    with pytest.raises(UserError, match=r"visit\.held"):
        parse_definition(json.dumps(written), trial.engine)
