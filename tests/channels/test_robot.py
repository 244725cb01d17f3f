"""The smart robot: its streams, its events and its one connection."""

import asyncio
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.channels.markup import as_markdown
from bot.channels.robot import connection, link, stream
from bot.channels.robot.stream import FOLLOWS
from bot.channels.split import split
from engine.db.pool import Outage
from engine.errors import UserError
from engine.queues.outbox import Outgoing, queue
from engine.turn import gate
from tests.support import processes
from tests.support.deployment import eventually
from tests.support.fakes import model
from tests.support.fakes.model import Pieces, call
from tests.support.fakes.robot import EXPIRED, NOT_SUBSCRIBED, TOO_OFTEN, FakeRobot, displayed


def held_until(event, step):
    async def answer(_):
        await event.wait()
        return step

    return answer


async def test_the_first_frame_does_not_wait_for_an_earlier_message(robot):
    go = asyncio.Event()
    robot.model.script(held_until(go, "一"), "二")
    await robot.write("doc", "第一个")
    await robot.write("doc", "第二个")
    await eventually(lambda: robot.fake.frames("doc") == ["正在思考…"] * 2)
    assert await robot.bot.db.fetchval("SELECT count(*) FROM inbox") == 2
    go.set()
    await eventually(lambda: robot.texts("doc") == ["一", "二"])


async def test_a_call_by_wecoms_own_assistant_is_not_taken_for_the_persons_words(robot):
    body = {"msgtype": "text", "text": {"content": "明早8点提醒我查房"}, "compat_info": {"source": "ai_assistant"}}
    await robot.fake._callback("aibot_msg_callback", "doc", None, body)
    assert "直接问杏林" in (await eventually(lambda: robot.texts("doc")))[0]


async def test_a_verdict_streams_before_the_model_answers_and_its_words_never_do(robot):
    go = asyncio.Event()
    robot.model.script(held_until(go, "布洛芬可以放心服用。"))
    await robot.write("doc", "患者消化性溃疡活动期，要用布洛芬，帮我写一段给家属的说明")
    await eventually(lambda: any("禁" in frame for frame in robot.fake.frames("doc")))
    assert not robot.texts("doc")
    go.set()
    [answer] = await eventually(lambda: robot.texts("doc"))
    assert "禁" in answer and not any("放心" in frame for frame in robot.fake.frames("doc"))


async def test_what_a_tool_finds_streams_while_the_model_is_still_at_work(robot):
    robot.model.script(call("check_graph_conflict", entities=["硝酸甘油", "西地那非"]), model.hang)
    await robot.write("doc", "昨天说的那两样一起吃行不行")
    await eventually(lambda: any("西地那非" in frame for frame in robot.fake.frames("doc")))
    assert not robot.texts("doc")
    await robot.model.stop()
    await robot.model.start()


@pytest.mark.parametrize("fault", ["drop", NOT_SUBSCRIBED, -1])
async def test_b9_a_final_frame_that_fails_is_sent_again_to_the_same_stream(robot, fault):
    robot.fake.faults.append(fault)
    assert await robot.ask("doc", "你好") == "好的。"
    assert len(robot.fake.bubbles) == 1
    assert robot.fake.subscriptions == (1 if fault == -1 else 2)


async def test_being_told_to_slow_down_delays_the_answer(robot, monkeypatch):
    monkeypatch.setitem(link.RETRY_AFTER, TOO_OFTEN, 0.1)
    robot.fake.faults.append(TOO_OFTEN)
    assert await robot.ask("doc", "你好") == "好的。"


async def test_b8_a_stream_that_the_platform_has_expired_is_answered_by_a_push(robot):
    robot.fake.faults.extend([EXPIRED, None, EXPIRED])
    assert await robot.ask("doc", "你好") == "好的。"
    assert robot.fake.bubbles[-1].kind == "markdown"


@pytest.mark.parametrize(("set_back", "shown"), [(0, [FOLLOWS, "终于好了"]), (301, ["终于好了"])])
async def test_b8_a_stream_ends_only_once_its_answer_is_shown(robot, set_back, shown):
    go = asyncio.Event()
    robot.model.script(held_until(go, "终于好了"))
    await robot.write("doc", "慢慢来")
    await eventually(lambda: robot.model.requests)
    robot.bot.clock.advance(seconds=301)
    await eventually(lambda: FOLLOWS in robot.fake.frames("doc"))
    robot.bot.clock.advance(seconds=-set_back)
    go.set()
    await eventually(lambda: robot.texts("doc") == shown)
    assert robot.fake.finals[0][1].endswith("终于好了")


async def test_a_later_message_to_the_chat_does_not_overwrite_the_answer(robot):
    await robot.ask("crc", "受试者表格")
    await robot.ask("crc", "👎")
    assert [bubble.kind for bubble in robot.fake.bubbles] == ["stream", "file", "stream", "template_card"]
    assert robot.fake.files("crc") == {"访视.xlsx": b"01-007" * 200_000}


async def test_a_stream_is_finished_when_its_answer_is_withdrawn(robot):
    go = asyncio.Event()
    robot.model.script(held_until(go, "好"))
    await robot.write("crc", "受试者，再写一句话")
    await eventually(lambda: robot.model.requests)
    await robot.bot.db.execute("UPDATE staff SET grants = '[]' WHERE id = 'crc'")
    go.set()
    [answer] = await eventually(lambda: robot.texts("crc"))
    assert "没有发出" in answer


async def test_voice_mixed_messages_and_quotes_are_read(robot):
    await robot.ask("doc", None, msgtype="voice", voice={"content": "这是语音"})
    await robot.ask("doc", "什么意思\x00\ud83d", quote="被引用的话")
    items = [{"msgtype": "text", "text": {"content": "图旁的字"}}, {"msgtype": "image", "image": {"url": "unused"}}]
    assert "没有读" in await robot.ask("doc", None, msgtype="mixed", mixed={"msg_item": items})
    assert all(words in robot.model.seen for words in ("这是语音", "【引用】被引用的话", "图旁的字"))


async def test_b12_a_file_is_declined_aloud(robot):
    assert "只能读文字" in await robot.ask("doc", None, msgtype="file", file={"url": "unused"})


async def test_frames_that_make_no_sense_do_not_cost_the_connection(robot):
    for junk in ["not json", "[]", '{"cmd": "aibot_msg_callback"}', '{"cmd": "x", "headers": {}, "body": 1}']:
        await robot.fake.socket.send_str(junk)
    await robot.fake.event("doc", "feedback_event", id="not ours", type=2)
    assert await robot.ask("doc", "你好") == "好的。"
    assert robot.fake.subscriptions == 1


async def test_entering_the_chat_is_welcomed(robot):
    await robot.fake.event("doc", "enter_chat")
    [welcome] = await eventually(lambda: robot.fake.in_chat("doc", "welcome"))
    assert "帮助" in welcome.text


async def test_native_thumbs_get_no_response_and_a_reason_goes_to_review(robot):
    await robot.ask("doc", "你好")
    answer = robot.fake.bubbles[0].feedback_id
    assert await robot.answer_to("doc", robot.fake.event("doc", "feedback_event", id=answer, type=1)) == ""
    wrong = robot.fake.event("doc", "feedback_event", id=answer, type=2, inaccurate_reason_list=[3], content="日期")
    assert "复核" in await robot.answer_to("doc", wrong)
    assert robot.fake.received[-1]["cmd"] == "aibot_send_msg"
    row = await robot.bot.db.fetchrow("SELECT turn_id, reason, comment FROM rating")
    assert tuple(row) == (int(answer), "不准确", "日期")


async def test_b14_a_push_to_someone_who_never_wrote_is_reported(robot):
    await robot.ask("admin", "你好")
    await queue(robot.bot.db, Outgoing("doc", "该随访了", "reminder"))
    await eventually(lambda: "未送达" in robot.texts("admin")[-1])
    assert "该随访了" not in str(robot.fake.received)


async def test_an_encrypted_user_id_is_converted_through_the_app(platforms):
    robot, app = await platforms("robot", "app")
    app.fake.encrypted_ids = {"woDoc": "Doc", "woNew": "newcomer"}
    assert await robot.ask("woDoc", "你好") == "好的。"
    assert "账号 newcomer" in await robot.ask("woNew", "你好")
    app.fake.outside_range.add("doc")
    await queue(robot.bot.db, Outgoing("doc", "该随访了", "reminder"))
    await eventually(lambda: robot.texts("woDoc")[-1] == "该随访了")


async def test_a_message_waits_out_a_database_outage(robot):
    async def away(*_, **__):
        monkeypatch.undo()
        raise Outage

    channel = robot.bot.process.channels["wecom_robot"]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(vars(channel._host), "receive", away)
        assert await robot.ask("doc", "你好") == "好的。"


async def test_a_silent_socket_is_replaced(platforms, monkeypatch):
    monkeypatch.setattr(link, "PING_SECONDS", 0.05)
    [robot] = await platforms("robot")
    robot.fake.socket = None  # pings now meet 846609
    await robot.connected()
    assert await robot.ask("doc", "你好") == "好的。"


async def test_one_connection_however_many_processes_and_a_clean_hand_over(platforms):
    [first], [second] = await platforms("robot"), await platforms("robot")
    await second.bot.process.channels["wecom_robot"].diagnose()
    assert await second.ask("doc", "你好") == "好的。"
    assert first.fake.subscriptions == 1
    await first.bot.stop()
    await second.connected()
    assert await second.ask("doc", "你好") == "好的。"
    assert (first.fake.subscriptions, first.fake.evictions) == (2, 0)


async def test_a_rival_outside_our_database_is_not_fought_for_ever(platforms, monkeypatch):
    monkeypatch.setattr(connection, "PAUSES_AFTER_EVICTION", (0, 0))
    robot, app = await platforms("robot", "app")
    for _ in range(3):
        await robot.connected()
        await robot.fake.evict()
    [notice] = await eventually(lambda: app.texts("admin"))
    assert "同一个 bot_id" in notice and robot.fake.subscriptions == 3
    with pytest.raises(UserError, match="同一个 bot_id"):
        await robot.bot.process.channels["wecom_robot"].diagnose()


async def test_a_wrong_secret_is_reported_and_not_tried_over_and_over(platforms):
    [app] = await platforms("app", wecom={"robot": platforms.robot.settings | {"secret": "wrong"}})
    [notice] = await eventually(lambda: app.texts("admin"))
    assert "secret 不对" in notice and platforms.robot.subscriptions == 1


async def test_killing_the_holder_loses_no_stored_message(deploy, config_file, tmp_path):
    async with FakeRobot() as fake, contextlib.AsyncExitStack() as stack:
        await (await deploy(wecom={"app": None})).stop()  # leaves the staff list
        config = config_file(model=deploy.model.settings, wecom={"robot": fake.settings})
        holder = await asyncio.to_thread(processes.launch, "serve", "--config", config, log=tmp_path / "log")
        stack.callback(holder.wait)
        stack.callback(holder.kill)
        await eventually(lambda: fake.socket is not None, 120)
        standby = await deploy(wecom={"app": None, "robot": fake.settings})
        deploy.model.script(model.hang, "一", "二")
        await fake.write("doc", "第一个")
        await fake.write("doc", "第二个")
        await eventually(lambda: len(fake.bubbles) == 2 and deploy.model.requests)

        holder.kill()
        await eventually(lambda: fake.subscriptions == 2, 15)
        await standby.settle()
        assert fake.texts("doc") == ["一", "二"]
        assert (len(fake.bubbles), fake.evictions) == (2, 0)
        await standby.stop()


LINES = st.text("药a1 *_~<>[]()#-+=.`|&\\!:/$", min_size=1, max_size=20).map(str.strip).filter(bool)
TEXTS = st.lists(st.lists(LINES, min_size=1, max_size=4).map("\n".join), min_size=1, max_size=4).map("\n\n".join)


@given(TEXTS)
def test_any_text_displays_as_typed(text):
    assert displayed(as_markdown(text)) == text


@given(TEXTS, st.integers(60, 200))
def test_b4_escaping_never_takes_a_part_past_the_limit(text, limit):
    parts = split(text, limit, as_markdown)
    assert all(len(part.encode()) <= limit for part in parts)
    shown = [displayed(part) for part in parts]
    whole = "".join(part.partition(")")[2] for part in shown) if len(parts) > 1 else shown[0]
    assert "".join(whole.split()) == "".join(text.split())


@pytest.mark.parametrize(("message", "streams"), [("讲讲洗手", True), ("胃溃疡，膝盖肿得厉害，能用布洛芬吗", False)])
async def test_text_streams_by_the_sentence_unless_a_warning_holds(robot, monkeypatch, message, streams):
    monkeypatch.setattr(stream, "PACE_SECONDS", 0.01)
    monkeypatch.setattr(gate, "PREVIEW_SECONDS", 0)
    go = asyncio.Event()
    robot.model.script(Pieces("先用流水。", "再用肥", go, "皂。"))
    await robot.write("doc", message)
    await eventually(lambda: any(("先用流水" if streams else "⛔") in frame for frame in robot.fake.frames("doc")))
    await eventually(lambda: robot.model.requests)
    assert not any("再用肥" in frame or ("先用流水" in frame) > streams for frame in robot.fake.frames("doc"))
    go.set()
    assert "先用流水。再用肥皂。" in (await eventually(lambda: robot.texts("doc")))[0]
