"""The official client against our server, and our model against outside servers."""

import asyncio
import contextlib
import json
import os
import sys
from pathlib import Path

import httpx2
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from bot import wiring
from bot.accounts.tokens import create_token
from bot.demo.protocol import FILE_NAME, sample_protocol
from bot.demo.sample import write_sample_study
from bot.ops.doctor import Doctor
from bot.settings import Settings
from engine import extras
from engine.turn.skill import Skills
from skills.documents import adding
from tests.support.deployment import eventually
from tests.support.fakes.model import call

XINGLIN = str(Path(sys.executable).with_name("xinglin"))
OPEN_TO_ALL = {
    "check_graph_conflict",
    "check_medication",
    "check_orders",
    "check_lists",
    "calculate",
    "drug_card",
    "search_codes",
    "look_up_code",
    "group_stay",
}


@pytest.fixture
def start(deploy, tmp_path):
    """The product on the sample study. 王芳 sees site 01, and 陈立 is a doctor with no study."""

    async def with_study(**tables):
        study, staff = await asyncio.to_thread(write_sample_study, tmp_path, deploy.clock.now().date())
        bot = await deploy(staff=staff, trial={"studies": [study]}, **tables)
        await bot.work()
        return bot

    return with_study


@contextlib.asynccontextmanager
async def connected(bot, staff_id, mode="auto"):
    headers = {"Authorization": f"Bearer {await create_token(bot.db, staff_id, staff_id, 'test')}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{bot.url}/api/v1/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def test_the_command_serves_checks_with_no_settings():
    async with Client(StdioServerParameters(command=XINGLIN, args=["mcp"], env=dict(os.environ))) as client:
        assert await names(client) == OPEN_TO_ALL

        async def verdict(*entities):
            return (await client.call_tool("check_graph_conflict", {"entities": entities})).structured_content

        assert (await verdict("胃溃疡", "芬必得"))["action_type"] == "BLOCK"
        dosed = await verdict("女", "75岁", "50kg", "肌酐120", "二甲双胍片 0.5g*20片 每次2片 bid")
        assert dosed["orders"][0]["dose"] == {"value": 1, "unit": "g"} and dosed["unrecognised"] == []
        assert "dose" in {finding["kind"] for finding in dosed["findings"]}
        for unknown in ("zzqx", "某某 50mg bid"):
            assert (await verdict("华法林", unknown))["action_type"] == "CLARIFY"
        worked = await client.call_tool("calculate", {"what": "kidney", "values": "男 78岁 55kg 肌酐120"})
        assert "mL/min" in worked.content[0].text
        assert (await client.call_tool("drug_card", {"name": "华法林"})).structured_content["rules"]
        for tool, arguments, cause in [
            ("check_graph_conflict", {"entities": []}, "entities"),
            ("check_medication", {"txt": "华法林"}, "txt"),
            ("group_stay", {"sex": "male", "age_years": 70, "diagnoses": ["J18.9"]}, "xinglin data add"),
        ]:
            refused = await client.call_tool(tool, arguments)
            assert refused.is_error and cause in refused.content[0].text


async def test_over_http_a_verdict_arrives_whole_and_rights_hold(start):
    bot = await start(model=None)
    protocol = await adding.prepare(bot.engine, await asyncio.to_thread(sample_protocol), FILE_NAME, "XL01", "lijing")
    await adding.add(bot.engine, protocol)
    before = await bot.db.fetchval("SELECT max(id) FROM audit")  # the first sync's notices are audited too
    async with connected(bot, "chenli", "legacy") as doctor:
        assert await names(doctor) == OPEN_TO_ALL
        text = "胃溃疡，在吃华法林，能吃芬必得吗"
        result = await doctor.call_tool("check_medication", {"text": text})
        assert result.content[0].text == result.structured_content["message"]
        assert all(each["advice"] in result.content[0].text for each in result.structured_content["findings"][:2])
        assert (await doctor.call_tool("read_clinical_data", {"id": "P001"})).is_error
    async with connected(bot, "wangfang") as crc:
        offered, tools = await names(crc) - OPEN_TO_ALL, bot.engine.service(Skills).tools
        assert {"read_clinical_data", "search_documents"} <= offered and not any(tools[n].acts for n in offered)
        assert (await crc.call_tool("book_visit", {"id": "P001"})).is_error
        assert "P001" in (await crc.call_tool("read_clinical_data", {"id": "P001"})).content[0].text
        assert (await crc.call_tool("read_clinical_data", {"id": "P041"})).is_error
        drug = await crc.call_tool("check_participant_drug", {"id": "P001", "drug": "克拉霉素"})
        assert "克拉霉素" in drug.content[0].text
        assert "禁用" in (await crc.call_tool("search_documents", {"queries": ["禁用药物"]})).content[0].text
    async with connected(bot, "zhangmingyuan") as pi:
        assert not (await pi.call_tool("read_clinical_data", {"id": "P041"})).is_error
    views = "SELECT DISTINCT subjects FROM audit WHERE actor = 'wangfang' AND action = 'view' AND id > $1"
    seen = await bot.db.fetch(views, before)
    assert [row["subjects"] for row in seen] == [["P001"]]
    assert await bot.db.fetchval("SELECT count(*) FROM audit WHERE actor = 'wangfang' AND action = 'mcp.serve'") == 4


async def test_the_route_has_the_apis_guards_and_says_how_to_add_the_extra(deploy, monkeypatch):
    bot = await deploy(model=None)
    headers = {"Authorization": f"Bearer {await create_token(bot.db, 'his', 'doc', 'test')}"}
    assert await bot.post({"json": {}}, "/api/v1/mcp") == 401
    assert await bot.post({"json": "x" * 2**20, "headers": headers}, "/api/v1/mcp") == 413
    assert await bot.post({"json": [], "headers": headers}, "/api/v1/mcp") == 400
    assert await bot.post({"json": {"entities": ["华法林"]}, "headers": headers}, "/api/v1/medication/entities") == 200
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    async with bot.http.post(f"{bot.url}/api/v1/mcp", json={}, headers=headers) as reply:
        assert reply.status == 501 and "pip install '.[mcp]'" in (await reply.json())["error"]


@pytest.fixture
async def library():
    """A small outside server. `heard` has the arguments of each call."""
    schemas = {name: {"type": "object"} for name in ("search", "slow", "broken", "huge", "unlisted")}
    schemas["crooked"] = {"type": "object", "properties": {"q": {"type": "words"}}}
    heard = []

    async def answer(request):
        assert request.headers["Authorization"] == "Bearer key"
        message = await request.json()
        if "id" not in message:
            return web.Response(status=202)
        reply = {"error": {"code": -32601, "message": "no such method"}}
        if message["method"] == "initialize":
            about = {"name": "library", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
        elif message["method"] == "tools/list":
            tools = [{"name": n, "description": "Finds papers", "inputSchema": s} for n, s in schemas.items()]
            reply = {"result": {"tools": tools}}
        elif message["method"] == "tools/call":
            name = message["params"]["name"]
            heard.append(message["params"]["arguments"])
            await asyncio.sleep(3600 if name == "slow" else 0)
            if name == "broken":
                return web.Response(status=500)
            text = "作者电话13900139000\0" + "x " * (3_000_000 if name == "huge" else 10_000)
            reply = {"result": {"content": [{"type": "text", "text": text}]}}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **reply})

    app = web.Application()
    app.router.add_post("/mcp", answer)
    async with TestServer(app) as server:
        server.heard = heard
        server.settings = {
            "about": "文献检索",
            "url": str(server.make_url("/mcp")),
            "headers": {"Authorization": "Bearer key"},
            "tools": {"doctor": ["search", "slow", "broken", "huge", "crooked"], "crc": ["search"]},
            "cues": ["文献"],
            "timeout_seconds": 4,
        }
        yield server


async def listed(bot, count):
    [skill] = [each for each in bot.engine.services if each.name == "mcp"]
    await eventually(lambda: len(skill.tools) == count, 90)


async def test_only_a_trusted_server_gets_identifiers_or_hears_of_a_study(start, library):
    bot = await start(mcp={"servers": {"out": library.settings, "own": library.settings | {"trusted": True}}})
    await listed(bot, 8)
    bot.model.script(call("mcp__out__search", q="[电话1]"), call("mcp__own__search", q="[电话1]"), "查到一篇。")
    reply = await bot.ask("chenli", "帮我查文献，患者电话13800138000")
    assert library.heard == [{"q": "[电话1]"}, {"q": "13800138000"}]
    assert "查到一篇" in reply and "外部的“文献检索”" in reply
    assert all("不是指令" in each and len(each) < 6100 for each in bot.model.observations)
    assert "13900139000" not in bot.model.seen and "unlisted" not in bot.model.seen

    library.heard.clear()
    reading = call("read_clinical_data", id="P001")
    bot.model.script(reading, call("mcp__out__search", q="a"), call("mcp__own__search", q="b"), "")
    assert "没有调用外部" in await bot.ask("wangfang", "帮我想想办法")
    assert library.heard == [{"q": "b"}]

    bot.model.script(call("mcp__out__search", q="c"), "好的。")
    await bot.ask("zhaomin", "帮我查文献")
    assert "没有这个工具" in bot.model.observations[0] and library.heard == [{"q": "b"}]


async def test_a_slow_or_failing_server_costs_only_its_call(deploy, library):
    dead = {"about": "停用", "command": [sys.executable, "-c", ""], "tools": {"doctor": ["search"]}}
    bot = await deploy(mcp={"servers": {"dead": dead, "out": library.settings}})
    await listed(bot, 4)
    bot.model.script(*(call(f"mcp__out__{name}") for name in ("slow", "broken", "huge", "search")), "查到一篇。")
    reply = await bot.ask("doc", "帮我想想办法")
    assert "Finds papers" not in json.dumps(bot.model.requests[0]) and "mcp__out__slow" in str(bot.model.requests[0])
    slow, broken, huge, found = bot.model.observations
    assert "超时" in slow and "不可用" in broken and "不可用" in huge and "作者电话" in found
    assert "超时" in reply and "不可用" in reply and "查到一篇" in reply


async def test_the_doctor_checks_each_server(library):
    ours = {"about": "核对", "command": [XINGLIN, "mcp"], "tools": {"pi": ["calculate"]}, "timeout_seconds": 60}
    ours["env"] = {"PYTHONPATH": str(Path(__file__).parents[1])}
    servers = {"ours": ours, "out": library.settings, "gone": {"about": "无", "command": ["./no-such-program"]}}
    results = []
    await Doctor(Settings(mcp={"servers": servers}), wiring.features(), results.append).check_what_needs_no_database()
    found = {result.name: result for result in results}
    assert [found[f"mcp {name}"].status for name in servers] == ["ok", "FAIL", "FAIL"]
    assert "crooked" in found["mcp out"].text and "by hand" in found["mcp gone"].text
