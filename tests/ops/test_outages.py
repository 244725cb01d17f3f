"""Silence means nothing to do, whichever part has stopped."""

import asyncio
import os
import signal

import asyncpg
import pytest

from bot.runtime import embedded, monitoring, watch
from engine.db.pool import connect
from tests.support.deployment import eventually
from tests.support.processes import CONDA_CHANNEL

MISSED = "的“晨报”没有发出"


@pytest.fixture
async def trial(sample, deploy):
    study, staff = sample
    bot = await deploy(staff=staff, now="2027-01-04 07:00", trial={"studies": [study]})
    await at(bot, "2027-01-04 07:01")
    return bot


async def at(bot, moment):
    bot.clock.set(moment)
    await bot.engine.plan(by_worker=True)
    await bot.work()
    bot.clock.advance(seconds=3)  # an alert waits that long for the day's first sync
    await bot.work()


def having(bot, user, words):
    return [text for text in bot.wecom.texts(user) if words in text]


async def alerts_to(bot, user):
    rows = await bot.db.fetch(
        "SELECT text FROM outbox WHERE kind = 'morning-alert' AND staff_id = $1 ORDER BY id", user
    )
    return [row["text"] for row in rows]


async def test_a_server_does_a_lost_workers_jobs_and_says_so(sample, deploy, monkeypatch):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.05)
    monkeypatch.setattr(watch, "PATIENCE_SECONDS", 0.2)
    study, staff = sample
    bot = await deploy(staff=staff, now="2027-01-04 08:00", trial={"studies": [study]})
    await eventually(lambda: having(bot, "wangfang", "P005") and having(bot, "heping", "由服务器代办"), 60)


async def test_the_first_alert_after_a_gap_names_the_missed_days_and_a_past_days_job_is_dropped(trial):
    trial.clock.set("2027-01-04 08:00")
    await trial.engine.plan(by_worker=True)  # and then everything stops, with Monday's jobs not run
    await at(trial, "2027-01-07 06:00")
    assert not await alerts_to(trial, "wangfang") and having(trial, "heping", f"1月5日、1月6日{MISSED}")
    for moment in ("2027-01-07 08:00", "2027-01-08 08:00"):
        await at(trial, moment)
    thursday, friday = await alerts_to(trial, "wangfang")
    assert f"1月4日、1月5日、1月6日{MISSED}" in thursday and "P005" in thursday and MISSED not in friday


async def test_what_ran_while_the_time_was_ahead_runs_again_when_it_is_due(trial):
    await trial.ask("wangfang", "1月20日10点提醒我交报告")
    await at(trial, "2027-02-08 09:00")
    await at(trial, "2027-01-04 07:05")
    assert await trial.db.fetchval("SELECT state FROM outbox WHERE key LIKE 'time-jump:%:heping'") == "sent"
    await at(trial, "2027-01-04 08:00")
    assert MISSED not in (await alerts_to(trial, "wangfang"))[1]
    await at(trial, "2027-02-08 08:00")
    await at(trial, "2027-02-08 09:01")
    assert len(await alerts_to(trial, "wangfang")) == 3 and len(having(trial, "wangfang", "⏰")) == 2


async def test_a_bad_study_file_stops_that_study_alone(sample, deploy):
    study, staff = sample
    study.write_text("id = ")
    bot = await deploy(staff=staff, trial={"studies": [study]})
    assert "禁" in await bot.ask("chenli", "胃溃疡能吃芬必得吗")
    assert having(bot, "heping", "TOML") and having(bot, "wangfang", "没有晨报")


async def test_a_changed_study_is_read_again_at_the_start(trial, sample):
    study, _ = sample
    before = await trial.db.fetchval("SELECT read_at FROM trial_source")
    study.write_text(study.read_text().replace("window = 3", "window = 4"))
    await trial.restart()
    await eventually(lambda: trial.db.fetchval("SELECT read_at > $1 FROM trial_source", before))


async def readiness(bot):
    async with bot.http.get(f"{bot.url}/readyz") as reply:
        return reply.status, (await reply.json())["status"]


async def test_a_worker_that_is_alive_without_redis_counts_as_none(bot):
    await bot.db.execute("INSERT INTO planning (planned_at, worker_at) VALUES (now(), now() - interval '2 minutes')")
    assert await readiness(bot) == (200, "no worker")


async def test_readiness_and_the_admins_follow_the_free_space(deploy, monkeypatch):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.05)
    bot = await deploy()
    for module in (watch, monitoring):
        monkeypatch.setattr(module, "LOW_BYTES", 2**60)
    assert await readiness(bot) == (200, "low disk")
    await eventually(lambda: having(bot, "admin", "磁盘只剩"))
    monkeypatch.setattr(monitoring, "FULL_BYTES", 2**60)
    assert await readiness(bot) == (503, "disk full")


@pytest.mark.parametrize(
    ("broken", "mended", "status"),
    [
        ("SET default_transaction_read_only = on", "RESET ALL", "cannot write"),
        ("ALLOW_CONNECTIONS false", "ALLOW_CONNECTIONS true", "no database"),
    ],
)
async def test_a_database_that_turns_read_only_or_closed_is_ridden_out(bot, servers, broken, mended, status):
    name = await bot.db.fetchval("SELECT current_database()")
    owner = await asyncpg.connect(servers.database)
    await owner.execute(f"ALTER DATABASE {name} {broken}")
    await owner.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", name)

    async def is_(wanted):
        return (await readiness(bot))[1] == wanted

    await eventually(lambda: is_(status))
    await asyncio.sleep(1)  # for each pump to meet it
    await owner.execute(f"ALTER DATABASE {name} {mended}")
    await owner.close()
    await eventually(lambda: is_("ready"))
    assert await bot.ask("doc", "你好") == "好的。"


async def test_embedded_servers_that_are_killed_come_back_past_a_stale_lock_file(tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "LOOK_SECONDS", 0.2)
    files = [tmp_path / "servers" / name for name in ("postgres/postmaster.pid", embedded.VALKEY_PID)]

    def pids():
        return {int(word) for file in files if file.exists() for word in file.read_text().split()[:1]}

    with embedded.embedded_servers(tmp_path, CONDA_CHANNEL) as urls:
        killed = pids()
        for pid in killed:
            os.kill(pid, signal.SIGKILL)
        files[0].write_text("")
        await eventually(lambda: len(pids() - killed) == 2, 60)
        async with connect(urls.database) as db:
            assert await db.fetchval("SELECT 1")
