"""Pictures, voice, files, forwarded chats and stickers, on the channels that carry them."""

import asyncio
import io
import json
import sys
import wave

import pytest
from aiohttp import web

from bot.channels.downloads import MAX_BYTES
from engine.db.pool import transaction
from tests.support.deployment import eventually
from tests.support.fakes.http import FakeServer
from tests.support.sheets import needs_fonts, picture

AMR = b"#!AMR\n" + (b"\x3c" + bytes(31)) * 50  # a second, at 12.2 kbit/s
ULCER = "胃溃疡能用布洛芬吗"


@pytest.fixture(scope="module")
def prescription():
    needs_fonts()
    return picture("姓名：孙丽华\t临床诊断：胃溃疡", "布洛芬缓释胶囊\t0.3g*20粒", "用法：每次0.3g\t每日两次")


class FakeSpeech(FakeServer):
    def __init__(self):
        self.answer, self.seconds = {"text": ULCER}, []

    def routes(self):
        return [web.post("/v1/audio/transcriptions", self._transcribe)]

    async def _transcribe(self, request):
        form = await request.post()
        assert (form["model"], request.headers["Authorization"]) == ("asr", "Bearer speech-key")
        with wave.open(io.BytesIO(await asyncio.to_thread(form["file"].file.read))) as wav:
            self.seconds.append(wav.getnframes() / wav.getframerate())
        return web.json_response(self.answer)


async def test_a_photo_gets_a_verdict_and_only_its_text_is_kept(chat, prescription):
    reply = await chat.show("doc", "image", prescription)
    assert reply.startswith("⛔")
    assert "布洛芬缓释胶囊 0.3g*20粒 用法：每次0.3g 每日两次" in reply.partition("从图片读到")[2]
    assert "手写" in reply
    await chat.ask("doc", "你怎么看")
    assert "布洛芬" in chat.model.seen
    assert "孙丽华" not in chat.model.seen
    assert not await chat.bot.db.fetchval("SELECT count(message) FROM inbox")


async def test_nothing_of_a_strangers_is_fetched(chat):
    assert (await chat.show("stranger", "image", b"\x89PNG")).startswith("你还没有使用权限")
    assert not chat.fetched


@pytest.mark.parametrize("name", ["app", "robot"])
async def test_what_cannot_be_read_is_refused_in_words(platforms, name):
    [chat] = await platforms(name)
    assert "超过 20 MB" in await chat.show("doc", "file", bytes(MAX_BYTES + 1))
    assert "已损坏" in await chat.show("doc", "image", b"\x89PNG and no more")
    assert "这种文件我读不了" in await chat.show("doc", "file", b"MZ", "../setup.exe")
    assert not chat.model.requests


async def test_without_the_extra_the_reply_says_how_to_add_it(robot, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    assert "pip install '.[photos]'" in await robot.show("doc", "image", b"\x89PNG")


async def test_a_download_gets_a_new_token_when_it_needs_one(platforms, prescription):
    [app] = await platforms("app")
    await app.ask("doc", "帮助")
    app.fake.revoke_tokens()
    assert "布洛芬" in await app.show("doc", "image", prescription)


async def test_a_caption_does_not_pass_when_its_picture_was_lost(robot):
    lost = robot.fake.item("image", b"\x89PNG")
    robot.bot.clock.advance(minutes=6)
    caption = {"msgtype": "text", "text": {"content": "高血压能用对乙酰氨基酚吗"}}
    reply = await robot.ask("doc", None, msgtype="mixed", mixed={"msg_item": [caption, lost]})
    assert reply.startswith("❓")
    assert reply.count("附件没能下载") == 1


async def test_a_mention_under_a_quoted_photo_reads_it(robot, prescription):
    body = {"msgtype": "text", "text": {"content": "@Study Bot"}, "quote": robot.fake.item("image", prescription)}
    await robot.stored(robot.fake._callback("aibot_msg_callback", "doc", "ward", body))
    await robot.bot.settle()
    assert robot.texts("ward")[0].startswith("⛔")


async def test_the_robots_photo_outlasts_a_long_wait(robot, prescription):
    async with transaction(robot.bot.db) as db:
        await db.execute("LOCK TABLE turn IN SHARE MODE")
        await robot.stored(robot.write("doc", "帮助"))
        await robot.attach("doc", "image", prescription)
        await eventually(lambda: robot.fetched)
        robot.bot.clock.advance(minutes=6)
    await robot.bot.settle()
    assert any(text.startswith("⛔") for text in robot.texts("doc"))


async def test_voice_is_off_unless_it_is_set_up(platforms):
    [app] = await platforms("app")
    assert "没有开通语音识别" in await app.show("doc", "voice", AMR)
    assert not app.fetched


@pytest.mark.parametrize("name", ["app", "kf", "official"])
async def test_voice_is_answered_as_typed_and_shown_as_heard(platforms, name):
    async with FakeSpeech() as speech:
        [chat] = await platforms(name, speech={"base_url": f"{speech.url}/v1", "api_key": "speech-key", "name": "asr"})
        await chat.admit("doc")
        reply = await chat.show("doc", "voice", AMR)
        assert reply.startswith("⛔")
        assert f"听到的是：{ULCER}" in reply
        assert speech.seconds == [pytest.approx(1, abs=0.05)]
        assert "语音格式" in await chat.show("doc", "voice", b"\x02#!SILK_V3")
        for speech.answer in ({"text": " "}, {"text": None}, []):
            assert "没能识别" in await chat.show("doc", "voice", AMR)


async def test_the_platforms_transcript_is_shown_too(robot):
    assert f"听到的是：{ULCER}" in await robot.ask("doc", None, msgtype="voice", voice={"content": ULCER})


async def test_a_forwarded_chat_is_read_without_its_speakers(platforms, prescription):
    [kf] = await platforms("kf")
    await kf.admit("doc")

    def forward(*items):
        entries = [
            {"sender_name": "钱大勇", "msgtype": each["msgtype"], "msg_content": json.dumps(each)} for each in items
        ]
        return kf.ask("doc", None, msgtype="merged_msg", merged_msg={"title": "钱大勇的聊天记录", "item": entries})

    def said(text):
        return {"msgtype": "text", "text": {"content": text}}

    reply = await forward(said("患者有胃溃疡"), {"msgtype": "video"}, said("能用布洛芬吗"))
    assert reply.startswith("⛔")
    assert "没有读" in reply
    assert "从图片读到" in await forward(kf.fake.item("image", prescription))
    assert await forward(said("帮助")) != await kf.ask("doc", "帮助")
    assert "钱大勇" not in kf.model.seen


async def test_a_sticker_is_not_text(platforms):
    [official] = await platforms("official")
    await official.admit("doc")
    assert "只能读文字" in await official.ask("doc", "【收到不支持的消息类型，暂无法显示】")
    assert not official.model.requests


async def test_a_message_that_the_first_release_stored_is_answered(platforms):
    [app] = await platforms("app")
    stored = {"channel": "wecom_app", "key": "old", "account": "doc", "text": ULCER, "kind": "text"}
    stored |= {"group": "", "quote": "", "rating": None, "handle": {}}
    sql = "INSERT INTO inbox (channel, key, lane, message) VALUES ('wecom_app', 'old', 'wecom_app:doc', $1)"
    assert (await app.answer_to("doc", app.bot.db.execute(sql, stored))).startswith("⛔")
