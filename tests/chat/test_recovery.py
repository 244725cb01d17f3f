"""Faults that could make a turn, a job or a message go round for ever, or be done twice."""

import asyncio
import contextlib
from urllib.parse import parse_qs, urlsplit

import pytest

from bot.channels.wecom.app import WeComApp
from engine.db import pool as db
from engine.queues import jobs
from engine.turn.tools import Tool
from tests.support.deployment import eventually
from tests.support.fakes.model import call


class Relay:
    """A way to the test's PostgreSQL that can go silent without closing anything, as a failed host does."""

    def __init__(self, database_url, path):
        parts = urlsplit(database_url)
        self._target = f"{parse_qs(parts.query)['host'][0]}/.s.PGSQL.5432"
        self._socket = path / ".s.PGSQL.5432"
        self.url = parts._replace(query=f"host={path}&port=5432").geturl()
        self._era = 0
        self._writers = []

    def go_silent(self):
        """On the connections made so far."""
        self._era += 1

    @contextlib.asynccontextmanager
    async def listening(self):
        server = await asyncio.start_unix_server(self._serve, self._socket)
        try:
            yield self
        finally:
            for each in (server, *self._writers):
                each.close()

    async def _serve(self, reader, writer):
        from_server, to_server = await asyncio.open_unix_connection(self._target)
        self._writers += [writer, to_server]
        await asyncio.gather(self._copy(reader, to_server), self._copy(from_server, writer), return_exceptions=True)

    async def _copy(self, reader, writer):
        era = self._era
        with contextlib.closing(writer):
            while data := await reader.read(2**16):
                if era == self._era:
                    writer.write(data)


@pytest.fixture
def relay(database_url, tmp_path_factory):
    return Relay(database_url, tmp_path_factory.mktemp("r"))


async def test_a_database_that_goes_silent_is_dialled_again(deploy, relay, monkeypatch):
    monkeypatch.setattr(db, "SILENT_SECONDS", 2)
    async with relay.listening():
        bot = await deploy(database={"url": relay.url})

        def answer_as_it_fails(_):
            relay.go_silent()
            return "好的。"

        bot.model.script(answer_as_it_fails)
        await bot.say("doc", "你好")
        assert await eventually(lambda: bot.wecom.texts("doc")) == ["好的。"]
        await bot.stop()


async def test_a_start_waits_for_a_database_that_is_briefly_away(relay):
    async def ask():
        async with db.connect(relay.url) as pool:
            return await pool.fetchval("SELECT 1")

    asking = asyncio.create_task(ask())
    await asyncio.sleep(0.3)
    async with relay.listening():
        assert await asking == 1


@pytest.mark.parametrize("error", [TimeoutError, FileNotFoundError, ConnectionRefusedError])
async def test_a_tools_own_failure_is_no_outage(deploy, with_skill, error):
    runs = []

    async def look(turn):
        """Looks."""
        runs.append(turn.id)
        raise error

    with_skill(tools=[Tool.from_function(look)])
    bot = await deploy()
    bot.model.script(*[call("look")] * (1 if error is TimeoutError else 4), "")  # a call for each attempt
    assert ("超时" if error is TimeoutError else "抱歉") in await bot.ask("doc", "查一下")
    assert len(runs) == 1


async def test_an_outage_in_a_look_up_runs_the_turn_again(deploy, with_skill):
    queries = ["SELECT 1", "SELECT pg_terminate_backend(pg_backend_pid())"]

    async def look(turn):
        """Looks."""
        await turn.engine.db.execute(queries.pop())
        return "查到了"

    with_skill(tools=[Tool.from_function(look)])
    bot = await deploy()
    bot.model.script(call("look"), call("look"), "查到了")
    assert await bot.ask("doc", "查一下") == "查到了"


async def test_a_fault_that_only_looks_like_an_outage_does_not_cost_the_warning(deploy, with_skill):
    async def save(turn):
        """Fails."""
        raise PermissionError

    with_skill(tools=[Tool.from_function(save, acts=True)])
    bot = await deploy()
    bot.model.otherwise = call("save")
    reply = await bot.ask("doc", "胃溃疡能用布洛芬吗，顺便告诉同事")
    assert "出血" in reply and "出错了" in reply


async def test_a_send_that_meets_a_bug_is_given_up_and_reported(bot, monkeypatch):
    send = WeComApp.send

    async def broken_for_doc(self, parcel):
        if parcel.to.address == "doc":
            raise KeyError("media_id")
        await send(self, parcel)

    monkeypatch.setattr(WeComApp, "send", broken_for_doc)
    await bot.say("doc", "你好")
    age = "UPDATE outbox SET failing_since = now() - interval '1 hour' WHERE failing_since IS NOT NULL RETURNING 1"
    await eventually(lambda: bot.db.fetchval(age), seconds=8)
    assert "未送达" in (await eventually(lambda: bot.wecom.texts("admin")))[0]


async def test_a_process_that_is_server_and_worker_runs_a_job_once(deploy, with_skill):
    runs = []

    async def slow(engine, job):
        runs.append(job.id)
        await asyncio.sleep(1.5)

    with_skill(jobs={"slow": slow})
    bot = await deploy(worker=True)
    await jobs.schedule(bot.db, "slow", "1", bot.clock.now(), immediate=True)
    await eventually(lambda: bot.db.fetchval("SELECT done_at FROM job WHERE kind = 'slow'"))
    assert len(runs) == 1
