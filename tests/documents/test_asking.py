"""Asking about documents in chat."""

from tests.support.fakes.model import call

USAGE = "1-7"  # the sample protocol's section 3.1


async def test_passages_need_no_model(team):
    bot = await team(model=None)
    reply = await bot.ask("wangfang", "方案 脑转移")
    assert reply.startswith("《示例研究方案 V1.0》【2 研究人群 › 2.2 排除标准】")
    assert "已根治的皮肤基底细胞癌除外" in reply
    assert "没有查到" in await bot.ask("wangfang", "方案 zzz")
    assert "示例研究方案" not in await bot.ask("chenli", "方案 脑转移")


async def test_a_search_does_not_hide_a_verdict(team):
    bot = await team(model=None)
    assert "禁忌" in await bot.ask("wangfang", "方案 胃溃疡能用布洛芬吗")


async def test_the_model_searches_reads_and_quotes(team):
    bot = await team()
    bot.model.script(
        [call("search_documents", queries=["心电图 访视"]), call("read_document", place="1")],
        call("read_document", place=USAGE),
        call("quote_document", place=USAGE, text="次日 不得加倍"),
        "不要加倍。",
    )
    reply = await bot.ask("wangfang", "昨天忘吃了，今天能吃双份吗")
    searched, contents, section, _ = bot.model.observations
    assert "1《示例研究方案》V1.0" in bot.model.requests[0]["messages"][0]["content"]
    assert "心电图 | V1 / 周 0：X | V4 / 周 24 / 访视窗（天） ±7：X" in searched
    assert f"[{USAGE}] 3.1 用法" in contents
    assert "避光保存" in section and "剂量调整" not in section
    assert "《示例研究方案 V1.0》【3 研究治疗 › 3.1 用法】" in reply
    assert "“漏服不足 12 小时的应尽快补服；超过 12 小时不再补服，次日不得加倍。”" in reply
    assert reply.endswith("不要加倍。")


async def test_an_invented_quotation_is_not_shown(team):
    bot = await team()
    bot.model.script(call("quote_document", place=USAGE, text="漏服后次日可以加倍"), "按方案处理。")
    reply = await bot.ask("wangfang", "忘吃了怎么办")
    assert "不在原文里" in bot.model.observations[0]
    assert "加倍" not in reply and "没有引到文件原文" in reply


async def test_a_long_section_is_read_in_parts(team):
    bot = await team()
    await bot.add("# 附录\n" + "\n".join(f"第{n}项内容，" + "字" * 90 for n in range(80)), "手册.docx")
    bot.model.script([call("read_document", place="2-1", part=n) for n in (1, 2)], "")
    await bot.ask("wangfang", "手册的附录写了啥")
    first, second = bot.model.observations
    assert "part=2" in first and "part=" not in second
    assert all((f"第{n}项" in first) != (f"第{n}项" in second) for n in range(80))


async def test_a_study_document_stays_with_its_team(team):
    bot = await team()
    await bot.add("# 采血\n采血前核对腕带。", "采血SOP.docx", study="")
    bot.model.script(
        [
            call("search_documents", queries=["漏服 采血"]),
            call("read_document", place=USAGE),
            call("quote_document", place=USAGE, text="次日不得加倍"),
        ],
        "",
    )
    await bot.ask("chenli", "那项研究漏服怎么办")
    assert "核对腕带" in bot.model.seen
    assert "示例研究方案" not in bot.model.seen and "补服" not in bot.model.seen

    await bot.ask("wangfang", "方案 漏服")
    for name in ("陈立", "吴桐"):
        bot.model.script(call("send_wechat_msg", to=name, content="漏服不得加倍"), "")
        await bot.ask("wangfang", f"跟{name}说漏服不得加倍")
    assert not any("加倍" in text for text in bot.wecom.texts("chenli"))
    assert any("加倍" in text for text in bot.wecom.texts("site2"))


async def test_only_the_version_in_force_is_read(team):
    bot = await team()
    await bot.add("# 用法\n漏服的一律不再补服。", "示例研究方案_V2.0.docx")
    reply = await bot.ask("wangfang", "方案 漏服")
    assert "V2.0" in reply and "V1.0" not in reply
    bot.model.script(call("quote_document", place=USAGE, text="次日不得加倍"), "")
    assert "加倍" not in await bot.ask("wangfang", "旧版怎么写的")
    assert await bot.ask("wangfang", "文件列表") == "现行的文件：\nXL01《示例研究方案》V2.0"


async def test_reading_and_quoting_are_offered_after_a_search(team):
    bot = await team()
    bot.model.script(call("search_documents", queries=["漏服"]), "")
    await bot.ask("wangfang", "帮我想个办法")
    first, second = ({tool["function"]["name"] for tool in request["tools"]} for request in bot.model.requests)
    assert "search_documents" in first and second - first == {"read_document", "quote_document"}
