import asyncio
import csv
import io
import json
import stat

from bot.accounts import binding
from engine.db import audit
from engine.files.tables import read_sheets
from engine.people.roster import remove_staff
from engine.queues import jobs
from engine.queues.outbox import Outgoing, queue
from tests.ops.contents import contents
from tests.support.fakes import wecom


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


async def test_the_audit_log_is_filtered_by_person_participant_and_day(used, command):
    rows = rows_of(await command("audit", "--person", "王芳", "--participant", "p13"))
    assert {row["person"] for row in rows} == {"wangfang"} and "trial.booked" in {row["action"] for row in rows}
    await used.db.execute(
        """INSERT INTO audit (at, actor, action, subjects, detail)
           SELECT at, 'late', 'view', '{}', ''
           FROM unnest('{2020-03-01 15:59Z, 2020-03-01 16:01Z}'::timestamptz[]) at"""
    )
    [row] = rows_of(await command("audit", "--since", "2020/3/1", "--until", "2020-03-01"))
    assert row["time"] == "2020-03-01 23:59:00+08:00"
    [spent] = rows_of(await command("usage", "--person", "wangfang"))
    assert (spent["day"], spent["name"]) == ("2027-01-04", "王芳") and int(spent["tokens"]) >= 480


async def test_formulas_stay_text_and_no_participant_is_cut_off(bot, command, tmp_path):
    many = [f"SUBJECT-{number:05}" for number in range(5000)]
    await audit.record(bot.db, "doc", "view", study="=1+1", subjects=many, detail="@SUM(A1)")
    for name, study in (("log.csv", "'=1+1"), ("log.xlsx", "=1+1")):
        await command("audit", "--study", "=1+1", "-o", tmp_path / name)
        _, *rows = (await asyncio.to_thread(read_sheets, tmp_path / name))[0].rows
        assert {row[4] for row in rows} == {study} and "; ".join(row[5] for row in rows) == "; ".join(many)
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


async def test_an_export_holds_one_persons_rows_also_after_they_left(used, command, tmp_path):
    await remove_staff(used.db, "wangfang", "test")
    await command("person", "export", "WANGFANG", tmp_path / "hers.jsonl")
    text = (tmp_path / "hers.jsonl").read_text()
    tables = {json.loads(line)["table"] for line in text.splitlines()}
    assert {"turn", "outbox", "token_use", "trial_note", "trial_clock", "audit"} <= tables
    assert "以后7点半发" in text and "芬必得" not in text
    assert "王芳" in (await command("person", "export", "王芳", tmp_path / "none.jsonl", ok=False)).stderr
    assert not (tmp_path / "none.jsonl").exists()


async def test_erasure_leaves_only_the_audit_log_and_the_studys_records(used, command, database_url):
    await binding.bind(used.db, "official", "OpenID-Of-Hers", "wangfang", actor="test")
    await used.db.execute("INSERT INTO contact VALUES ('official', 'OpenID-Of-Hers', now())")
    last_words = wecom.text_callback("wangfang", "帮助")
    await used.post(last_words)
    await used.settle()
    before = await contents(database_url)
    assert "Would erase" in (await command("person", "erase", "wangfang", ok=False)).stdout
    assert (await contents(database_url))["turn"] == before["turn"]

    said = (await command("person", "erase", "wangfang", "--yes")).stdout
    after = await contents(database_url)
    traces = ("wangfang", "openid-of-hers", "下午三点开会", "以后7点半发")
    left = {table for table, rows in after.items() if any(trace in str(rows).lower() for trace in traces)}
    assert left == {"audit", "trial_note", "trial_clock", "trial_sae_entry"} and all(table in said for table in left)
    assert all(after[table] == before[table] for table in ("trial_note", "trial_clock", "trial_participant", "rating"))
    assert "芬必得" in str(after["turn"])

    shown = len(used.wecom.shown)
    await used.post(last_words)
    await used.settle()
    assert len(used.wecom.shown) == shown
    assert "没有使用权限" in await used.ask("wangfang", "今天")


async def test_a_persons_cases_are_exported_and_erased_with_them(bot, command, database_url, tmp_path):
    await bot.ask("doc", "病例 男，45岁，养鸽子，发热3天")
    await bot.ask("doc2", "病例 女，60岁，种花，咳嗽1周")
    await bot.work()
    await command("person", "export", "doc", tmp_path / "his.jsonl")
    rows = map(json.loads, (tmp_path / "his.jsonl").read_text().splitlines())
    [case] = [line["row"] for line in rows if line["table"] == "clinical_case"]
    assert "养鸽子" in case["state"]["narrative"]

    await command("person", "erase", "doc", "--yes")
    after = await contents(database_url)
    assert "养鸽子" not in str(after) and "种花" in str(after["clinical_case"])


async def test_retention_is_off_by_default(bot):
    await bot.ask("doc", "帮助")
    bot.clock.advance(days=4000)
    await bot.work()
    assert await bot.db.fetchval("SELECT count(*) FROM turn")


async def test_retention_deletes_old_words_but_no_pending_work_and_no_key(deploy, database_url):
    bot = await deploy(retention={"days": 10})
    old = wecom.text_callback("doc", "很久以前的话")
    await bot.post(old)
    await bot.ask("doc2", "待复核的话")
    await bot.ask("doc2", "👎 不准确")
    await queue(bot.db, once := Outgoing("doc", "很久以前的提醒", "test", key="once"))
    await bot.settle()
    await bot.db.execute(
        """INSERT INTO outbox (lane, kind, staff_id, in_group, handle, text, choices, scopes, urgent, due_at)
           VALUES ('held', 'test', 'doc', false, '{}', '还没发的提醒', '[]', '[]', false, now() + interval '1 year')"""
    )
    await jobs.schedule(bot.db, "test", "later", bot.clock.now().replace(year=2100), {"text": "还没做的事"})
    bot.clock.advance(days=11)
    await bot.ask("doc2", "今天的话")
    await bot.db.execute("UPDATE outbox SET done_at = $1 WHERE turn_id = (SELECT max(id) FROM turn)", bot.clock.now())
    await bot.work()

    left = str(await contents(database_url))
    assert "很久以前" not in left and all(each in left for each in ("待复核的话", "今天的话", "还没发的", "还没做的"))
    shown = len(bot.wecom.shown)
    await bot.post(old)
    await queue(bot.db, once)
    await bot.settle()
    assert len(bot.wecom.shown) == shown
