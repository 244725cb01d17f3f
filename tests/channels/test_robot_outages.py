"""The robot as the only channel, when the platform is slow or away, or the database is."""

import asyncio

import aiohttp
import pytest
from aiohttp import web

from bot.channels.robot import link, stream
from bot.messaging.inbox import Inbox
from engine.db.pool import Outage
from engine.queues.outbox import Outgoing, queue, tell_admins
from tests.support.deployment import eventually
from tests.support.fakes.http import FakeServer
from tests.support.fakes.robot import TOO_OFTEN

STRAND = "UPDATE outbox SET due_at = now() - interval '6 minutes' WHERE state = 'pending' AND channel IS NOT NULL"


async def test_late_acknowledgements_cost_neither_the_link_nor_a_double(robot, monkeypatch):
    monkeypatch.setattr(stream, "PROGRESS_ACK_SECONDS", 0.05)
    robot.fake.ack_delay = 0.5
    robot.fake.faults.append(-1)  # the first frame's late acknowledgement must not pass for the answer's
    assert await robot.ask("doc", "你好") == "好的。"
    await queue(robot.bot.db, Outgoing("doc", "该随访了", "reminder"))
    await robot.bot.settle()
    assert (robot.texts("doc"), robot.fake.subscriptions) == (["好的。", "该随访了"], 1)


async def test_a_refusal_that_overtakes_a_late_acknowledgement_still_counts_against_the_answer(robot, monkeypatch):
    monkeypatch.setattr(stream, "PROGRESS_ACK_SECONDS", 0.1)

    def delay_the_first_frame(frame):
        robot.fake.ack_delay = 0 if frame.get("body", {}).get("stream", {}).get("finish") else 0.5

    robot.fake.on_frame = delay_the_first_frame
    robot.fake.faults.append(-1)
    assert await robot.ask("doc", "你好") == "好的。"


async def test_a_push_that_is_never_acknowledged_is_reported_after_three_tries(robot, monkeypatch):
    await robot.ask("doc", "你好")
    monkeypatch.setattr(link, "ACK_SECONDS", 0.1)
    robot.fake.ack_delay = 1
    await queue(robot.bot.db, Outgoing("doc", "该随访了", "reminder"))
    why = await eventually(lambda: robot.bot.db.fetchval("SELECT error FROM outbox WHERE state = 'failed' ORDER BY id"))
    assert "可能已收到" in why and robot.texts("doc").count("该随访了") == 3 and robot.fake.subscriptions == 1


async def test_pushes_and_notices_wait_for_the_only_channel(robot):
    for user in ("doc", "admin"):
        await robot.ask(user, "你好")
    await robot.fake.stop()
    db = robot.bot.db
    await queue(db, Outgoing("doc", "该随访了", "reminder"))
    await tell_admins(db, "同步失败", "sync")
    await eventually(lambda: db.fetchval("SELECT count(channel) = 2 FROM outbox WHERE state = 'pending'"))
    await db.execute(STRAND)
    await eventually(lambda: db.fetchval("SELECT min(due_at) > now() - interval '1 minute' FROM outbox"))
    await robot.fake.start(robot.fake.port)
    await eventually(lambda: (robot.texts("doc")[-1], robot.texts("admin")[-1]) == ("该随访了", "同步失败"))


async def test_messages_that_could_not_be_stored_survive_a_restart(platforms, state_dir):
    async def away(*_, **__):
        raise Outage

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Inbox, "receive", away)
        [robot] = await platforms("robot")
    robot.model.script("一", "二")
    for text in ("第一个", "第二个"):
        await robot.write("doc", text)
    await eventually(lambda: robot.fake.frames("doc") == [stream.HELD] * 2)
    await robot.restart()
    await eventually(lambda: robot.texts("doc") == ["一", "二"])
    assert not await asyncio.to_thread(lambda: list(state_dir.glob("spool/*/*")))


async def test_a_push_that_stays_refused_as_too_frequent_is_reported(robot, monkeypatch):
    monkeypatch.setitem(link.RETRY_AFTER, TOO_OFTEN, 0.1)
    monkeypatch.setattr(link, "TOO_OFTEN_FOR", link.TOO_OFTEN_FOR * 0)
    for user in ("doc", "admin"):
        await robot.ask(user, "你好")
    robot.fake.faults.extend([TOO_OFTEN] * 2)
    await queue(robot.bot.db, Outgoing("doc", "该随访了", "reminder"))
    await eventually(lambda: "未送达" in robot.texts("admin")[-1])


async def test_having_written_to_an_earlier_robot_does_not_count(robot):
    await robot.ask("doc", "你好")
    await robot.bot.db.execute("UPDATE contact SET bot_id = 'the test robot'")
    assert await robot.bot.process.channels["wecom_robot"].address_of("doc") is None


class Proxy(FakeServer):
    """Notes where each request was meant to go, and passes none on."""

    def routes(self):
        self.asked = []
        return [web.route("*", "/{path:.*}", self._note)]

    async def _note(self, request):
        self.asked.append(request.headers[aiohttp.hdrs.HOST])
        return web.Response(status=502)


async def test_channels_go_through_the_outbound_proxy(platforms, monkeypatch):
    async with Proxy() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        [app] = await platforms("app", wecom={"robot": platforms.robot.settings})
        await queue(app.bot.db, Outgoing("doc", "该随访了", "reminder"))
        wanted = {f"127.0.0.1:{fake.port}" for fake in (platforms.robot, platforms.wecom)}
        await eventually(lambda: wanted <= set(proxy.asked))
