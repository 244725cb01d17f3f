"""A document sent in chat."""

import asyncio

from bot.demo.protocol import word_file
from tests.support.deployment import person
from tests.support.fakes import wecom


async def test_a_file_is_added_only_straight_after_someone_who_may_has_said_so(team):
    bot = await team()
    await bot.add_staff(person("doc", "陈立"))
    data = await asyncio.to_thread(word_file, "# 药房手册\n试验药物应在二到八摄氏度的冰箱里避光保存。")

    async def send(user):
        media_id = bot.wecom.media.put(data, "药房手册v2.docx")
        await bot.post(wecom.callback(FromUserName=user, MsgType="file", MediaId=media_id, MsgId=media_id))
        await bot.settle()
        return bot.wecom.texts(user)[-1]

    assert "由它的 PI 或 CRC 添加" in await bot.ask("doc", "添加文件 XL01")
    assert "没有读" in await send("doc")
    await bot.ask("site2", "添加文件")
    assert "药房手册" not in await bot.ask("site2", "文件列表")
    assert "请先发“添加文件 XL01”" in await send("site2")
    assert "加到哪里" in await bot.ask("site2", "添加文件 全院")
    assert "请接着发" in await bot.ask("site2", "添加文件 xl01")
    assert (await send("site2")).startswith("已添加《药房手册》")
    assert "避光保存" in await bot.ask("site2", "文件 冰箱")
