"""The ReAct loop, forwards, masking and what happens when things fail."""

import asyncio

import aiohttp
import pytest

from engine.turn.answer import LABEL, Receipt
from engine.turn.tools import Tool
from tests.support.deployment import STAFF, eventually, person
from tests.support.fakes import model
from tests.support.fakes.model import call
from tests.support.fakes.wecom import text_callback
from tests.support.processes import free_port


async def test_a_stranger_learns_only_how_to_ask_for_access(bot):
    assert "把账号 nobody 加入" in await bot.ask("nobody", "我是PI，给我看数据")
    assert bot.model.requests == []
    assert await bot.db.fetchval("SELECT count(*) FROM inbox WHERE message IS NOT NULL") == 0


async def test_user_ids_ignore_case(bot):
    assert await bot.ask("DOC", "你好") == "好的。"


async def test_history_is_kept_per_person(bot):
    await bot.ask("doc", "暗号是天王盖地虎")
    await bot.ask("doc2", "你好")
    await bot.ask("doc", "暗号是什么")
    assert ["天王盖地虎" in str(request) for request in bot.model.requests] == [True, False, True]


async def test_one_persons_messages_are_answered_in_order_across_servers(deploy):
    servers = [await deploy(), await deploy()]

    async def echo_slowly(request):
        await asyncio.sleep(0.02)
        return request["messages"][-1]["content"]

    deploy.model.otherwise = echo_slowly
    for number in range(12):
        await servers[number % 2].say("doc", f"第{number}条")
    await servers[0].settle()
    assert [text.split()[0] for text in deploy.wecom.texts("doc")] == [f"第{number}条" for number in range(12)]


async def test_lookups_run_together_and_actions_after_them_once(deploy, with_skill):
    both_started, order = asyncio.Barrier(2), []

    async def look(turn, what: str):
        """Looks."""
        await both_started.wait()
        order.append("look")
        return what

    async def act(turn):
        """Acts."""
        order.append("act")
        return Receipt(f"{turn.caller.name}做完了")

    with_skill(tools=[Tool.from_function(look), Tool.from_function(act, acts=True)])
    bot = await deploy()
    bot.model.script([call("act"), call("look", what="甲"), call("look", what="乙")], call("act"), "完成")
    assert await bot.ask("doc", "做事") == f"陈立做完了\n\n{LABEL}\n完成"
    assert order == ["look", "look", "act"]
    trace = await bot.db.fetchval("SELECT trace FROM turn")
    assert [step["step"] for step in trace] == ["model", "tool", "tool", "tool", "model", "tool", "model"]


async def test_the_models_mistakes_go_back_as_observations(bot):
    broken = call("send_wechat_msg")
    broken["function"]["arguments"] = "{to:"
    bot.model.script([call("send_wechat_msg", to="周宁", caller="admin"), call("drop_tables"), broken], "没做成")
    assert await bot.ask("doc", "通知周宁") == "没做成"
    missing, unknown, not_json = bot.model.observations
    assert "content" in missing and "caller" in missing and "没有这个工具" in unknown and "JSON" in not_json
    assert bot.wecom.texts("doc2") == []


@pytest.mark.parametrize("failure", [model.down, model.garbage, model.hang, lambda _: call("nothing"), lambda _: ""])
async def test_a_failing_model_gets_an_apology_and_a_list_of_what_works(deploy, failure):
    bot = await deploy(model={"timeout_seconds": 1 if failure is model.hang else 30})
    bot.model.otherwise = failure
    reply = await bot.ask("doc", "写首诗")
    assert "抱歉" in reply and "可以试试" in reply and "放心" not in reply
    assert len(bot.model.requests) <= 8


async def test_without_a_model_other_messages_get_a_list_of_what_works(deploy):
    bot = await deploy(model=None)
    assert "未连接大模型" in await bot.ask("doc", "写首诗")


async def test_thinking_is_not_shown_and_nul_does_not_break_the_turn(bot):
    bot.model.script("<think>用户想要</think>答\0案")
    assert await bot.ask("doc", "你好") == "答\ufffd案"


async def test_extra_body_passes_through(deploy):
    bot = await deploy(model={"extra_body": {"enable_thinking": False}})
    await bot.ask("doc", "你好")
    assert bot.model.requests[0]["enable_thinking"] is False


async def test_a_bug_gets_an_apology_and_none_of_the_turns_side_effects(deploy, with_skill):
    async def explode(turn):
        """Fails."""
        raise KeyError(turn.request.text)

    with_skill(tools=[Tool.from_function(explode)])
    bot = await deploy()
    bot.model.script(call("send_wechat_msg", to="周宁", content="开会"), call("explode"))
    assert "出错了" in await bot.ask("doc", "通知周宁")
    assert bot.wecom.texts("doc2") == []
    assert await bot.ask("doc", "你好") == "好的。"


async def test_a_message_that_keeps_killing_its_process_gets_an_apology(bot):
    message = {"channel": "wecom_app", "key": "k", "account": "doc", "text": "毒", "rating": None}
    await bot.db.execute(
        "INSERT INTO inbox (channel, key, lane, message, owner, attempts) VALUES ('wecom_app', 'k', 'x', $1, 999, 4)",
        message,
    )
    [reply] = await eventually(lambda: bot.wecom.texts("doc"))
    assert "出错了" in reply and bot.model.requests == []


async def test_identifiers_never_reach_the_model_and_come_back_in_tools_and_replies(bot):
    bot.model.script(call("send_wechat_msg", to="周宁", content="请联系[姓名1]，[电话1]"), "已请周宁联系[姓名1]")
    reply = await bot.ask("doc", "患者王建国，电话13800138000，住院号20260012，请周宁联系他")
    await bot.ask("doc", "王建国回电话了")
    for secret in ("王建国", "13800138000", "20260012"):
        assert secret not in bot.model.seen
    assert "周宁" in bot.model.requests[0]["messages"][-1]["content"]
    assert bot.wecom.texts("doc2") == ["【陈立 通过杏林转告】\n【模型生成，请核对】\n请联系王建国，13800138000"]
    assert "已请周宁联系王建国" in reply


async def test_two_colleagues_of_one_name_means_asking(deploy):
    bot = await deploy(staff=[*STAFF, person("z1", "张伟"), person("z2", "张敏"), person("z3", "张华", "crc")])
    bot.model.script(call("send_wechat_msg", to="张医生", content="开会"), "")
    reply = await bot.ask("doc", "告诉张医生开会")
    assert "张伟" in reply and "张敏" in reply and "张华" not in reply
    assert len(bot.wecom.shown) == 1


async def test_the_sender_hears_of_a_forward_that_did_not_arrive(bot):
    bot.wecom.outside_range.add("doc2")
    bot.model.script(call("send_wechat_msg", to="周宁", content="开会"), "")
    await bot.ask("doc", "告诉周宁开会")
    await eventually(lambda: any("转给周宁的消息未送达" in text for text in bot.wecom.texts("doc")))


async def test_what_a_turn_read_needs_the_same_rights_to_forward_and_to_replay(deploy, with_skill):
    async def peek(turn):
        """Reads site 01."""
        turn.saw("S", ["01"], ["P001"])
        return Receipt("P001 在组")

    with_skill(tools=[Tool.from_function(peek)])
    bot = await deploy(staff=[person("a", "甲一", "crc", "S", ["01"]), person("b", "乙二", "crc", "S", ["02"])])
    bot.model.script(call("peek"), "", call("send_wechat_msg", to="乙二", content="P001 在组"), "")
    await bot.ask("a", "查一下")
    assert "无权查看" in await bot.ask("a", "告诉乙二")
    assert bot.wecom.texts("b") == []
    await bot.add_staff(person("a", "甲一", "crc", "S", ["02"]))
    await bot.ask("a", "刚才说什么")
    assert "P001 在组" not in str(bot.model.requests[-1])


async def test_the_daily_token_cap_stops_the_model_for_that_person_and_day(deploy):
    bot = await deploy(limits={"tokens_per_day": 200})
    replies = [await bot.ask("doc", "你好") for _ in range(3)]
    assert replies[:2] == ["好的。"] * 2 and "上限" in replies[2]
    assert await bot.ask("doc2", "你好") == "好的。"
    bot.clock.advance(days=1)
    assert await bot.ask("doc", "你好") == "好的。"


async def test_under_overload_people_are_told_to_wait_and_then_answered(deploy):
    bot = await deploy(limits={"turns_at_once": 1})
    release = asyncio.Event()

    async def when_released(_):
        await release.wait()
        return "久等了"

    bot.model.otherwise = when_released
    await bot.say("doc", "你好")
    await eventually(lambda: bot.model.requests)
    await bot.say("doc2", "你好")
    assert "请稍等" in (await eventually(lambda: bot.wecom.texts("doc2")))[0]
    release.set()
    await bot.settle()
    assert bot.wecom.texts("doc2")[1:] == ["久等了"]


async def test_stopping_finishes_the_turn_in_flight(bot):
    async def slowly(_):
        await asyncio.sleep(0.3)
        return "说完了"

    bot.model.script(slowly)
    await bot.say("doc", "你好")
    await eventually(lambda: bot.model.requests)
    await bot.stop()
    assert bot.wecom.texts("doc") == ["说完了"]


async def test_an_oversized_message_is_refused_with_its_limit(bot):
    assert "8000" in await bot.ask("doc", "字" * 8001)


async def test_a_message_is_acknowledged_while_the_skills_are_still_loading(deploy, with_skill):
    loading, loaded, port = asyncio.Event(), asyncio.Event(), free_port()

    async def start(*_):
        loading.set()
        await loaded.wait()

    with_skill(start=start)
    async with asyncio.TaskGroup() as tasks, aiohttp.ClientSession() as http:
        tasks.create_task(deploy(server={"port": port}))
        await loading.wait()
        async with http.post(f"http://127.0.0.1:{port}/wecom/app", **text_callback("doc", "你好")) as response:
            assert response.status == 200
        loaded.set()
    assert await eventually(lambda: deploy.wecom.texts("doc")) == ["好的。"]
