"""One conversation suite, on every channel."""

import re

from engine.queues.outbox import Outgoing, queue
from engine.turn.answer import LABEL
from engine.turn.brevity import OFFER
from tests.support.deployment import eventually

LONG = "".join(f"这是开场白的第{n}句，写得比较啰嗦一些。" for n in range(1, 13))
ULCER = "患者消化性溃疡活动期，能用布洛芬吗"


async def test_each_message_gets_one_answer_in_order_and_as_written(chat):
    written = "第 1~2 页，第 2~3 段；eGFR<30 时 5*2*3\n第二行"
    chat.model.script(written, "第二个回答")
    before = len(chat.texts("doc"))
    first = await chat.stored(chat.write("doc", "第一个问题"))
    await chat.deliver(first)
    await chat.ask("doc", "第二个问题")
    assert chat.texts("doc")[before:] == [written, "第二个回答"]
    assert len(chat.model.requests) == 2


async def test_a_stranger_learns_only_how_to_join_and_a_video_is_declined(chat):
    assert (await chat.ask("stranger", ULCER)).startswith("你还没有使用权限")
    assert "只能读文字" in await chat.show("doc", "video", b"film")
    assert not chat.model.requests


async def test_b4_a_long_answer_arrives_whole(chat):
    limit = max(channel.abilities.text_bytes for name, channel in chat.bot.process.channels.items() if name != "web")
    answer = "".join(f"第{n}句1~2行要到达。" for n in range(limit // 20))
    chat.model.script(answer)
    shown = await chat.ask("doc", "写长一点")
    assert shown.startswith("(1/")
    assert re.sub(r"\n?\(\d/\d\)\n", "", shown) == answer


async def test_too_wordy_limits_that_persons_prose_but_never_a_contraindication(chat):
    chat.model.otherwise = LONG
    await chat.ask("doc", "写个开场白")
    assert "哪里不好" in await chat.ask("doc", "[弱]")
    assert "100 字" in await chat.choose("doc", "太啰嗦")
    await chat.restart()
    prose, offer = (await chat.ask("doc", "再写一个")).rsplit("\n", 1)
    assert offer == OFFER and len(prose) <= 100
    assert await chat.ask("doc2", "写个开场白") == LONG

    reply = await chat.ask("doc", "患者消化性溃疡活动期，怀孕32周，在用华法林和辛伐他汀，能加布洛芬和克拉霉素吗")
    verdict = reply.partition(LABEL)[0]
    trace = await chat.bot.db.fetchval("SELECT trace FROM turn ORDER BY id DESC LIMIT 1")
    findings = next(step for step in trace if step["step"] == "verdict")["findings"]
    forbidden = [finding for finding in findings if finding["severity"] == "contraindicated"]
    assert len(forbidden) >= 2 and len(verdict) > 100 and OFFER not in verdict
    assert all(finding["mechanism"] in verdict for finding in forbidden)


async def test_a_reminder_reaches_someone_who_has_written(chat, platforms):
    if chat.account("doc") != "doc":
        platforms.wecom.outside_range.add("doc")  # or the app, which 微信客服 needs, would carry it
    await chat.ask("doc", "你好")
    await queue(chat.bot.db, Outgoing("doc", "该随访了", "reminder"))
    await eventually(lambda: chat.texts("doc")[-1] == "该随访了")


async def test_a_healthy_channel_passes_its_diagnosis_without_a_word_to_anyone(chat):
    await chat.ask("doc", "你好")
    before = chat.texts("doc")
    for channel in chat.bot.process.channels.values():
        assert await channel.diagnose() is None
    assert chat.texts("doc") == before
    assert await chat.ask("doc", "你好") == "好的。"


async def test_what_a_thumb_taught_on_one_channel_holds_on_the_others(platforms):
    robot, *others = await platforms("robot", "app", "kf", "official")
    robot.model.otherwise = LONG
    await robot.ask("doc", "写个开场白")
    rating = {"id": robot.fake.bubbles[0].feedback_id, "type": 2}
    assert "哪里不好" in await robot.answer_to("doc", robot.fake.event("doc", "feedback_event", **rating))
    await robot.choose("doc", "太啰嗦")
    for chat in others:
        await chat.admit("doc")
        assert len((await chat.ask("doc", "再写一个")).removesuffix(f"\n{OFFER}")) <= 100

    assert await robot.answer_to("doc", robot.fake.event("doc", "feedback_event", **rating | {"type": 3})) == ""
    assert await robot.ask("doc", "再写一个") == LONG
