"""The model's client against the habits of real providers."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from bot.ops import model_checks
from engine.errors import UserError
from engine.llm import visible
from engine.llm.model import Model, ModelSettings, ModelUnavailable
from tests.support.fakes.model import Ending, FakeModel, Pieces, call, down, hang, throttled

HELLO = [{"role": "user", "content": "你好"}]
TOOLS = [{"type": "function", "function": {"name": "set_reminder", "parameters": {"type": "object"}}}]
ARGUMENTS = '{"when": "明早8点", "text": "查房"}'
LEAD = "好的，我来设置。"
WRITTEN_CALLS = [
    f"set_reminder{ARGUMENTS}",
    'set_reminder(when="明早8点", text="查房")',
    f'<tool_call>\n{{"name": "set_reminder", "arguments": {ARGUMENTS}}}\n</tool_call>',
    "<function=set_reminder>\n<parameter=when>明早8点</parameter>\n</function>",
    f'{{"name": "set_reminder", "parameters": {ARGUMENTS}}}',
    f'```json\n{{"name": "remind_me", "arguments": {ARGUMENTS}}}\n```',
    '<｜DSML｜function_calls>\n<｜DSML｜invoke name="set_reminder">',
    f"<|tool_calls_section_begin|>functions.set_reminder:0{ARGUMENTS}",
    f"[TOOL_CALLS]set_reminder[ARGS]{ARGUMENTS}",
    "<set_reminder><when>明早8点</when></set_reminder>",
]
either_way = pytest.mark.parametrize("always_stream", [False, True])


class Age(BaseModel):
    years: int


@pytest.fixture
async def fake():
    async with FakeModel() as server:
        yield server


@pytest.fixture
async def connect(fake):
    models = []

    def make(**settings):
        models.append(Model(ModelSettings(**fake.settings | settings)))
        return models[-1]

    yield make
    for model in models:
        await model.close()


@pytest.fixture
def meter():
    return SimpleNamespace(tokens=0)


def events(*deltas, end="data: [DONE]"):
    text = "".join(f"data:{json.dumps({'choices': [{'delta': delta}]})}\r\n\r\n" for delta in deltas)
    return lambda _: web.Response(text=text + end)


async def test_a_provider_that_wants_its_reasoning_back_answers_a_whole_chat(bot):
    bot.model.thinks = True
    bot.model.script("第一句。", "第二句。", "第三句。")
    for ordinal in "一二三":
        assert f"第{ordinal}句。" in await bot.ask("doc", f"讲第{ordinal}个故事")
    assert len(bot.model.requests) == 4


async def test_a_call_written_as_text_is_asked_for_again_and_then_runs(bot):
    bot.model.script(LEAD + WRITTEN_CALLS[0], call("set_reminder", **json.loads(ARGUMENTS)), "")
    assert "set_reminder" not in await bot.ask("doc", "帮我记一下，明早8点叫我去查房")
    assert "查房" in await bot.ask("doc", "我的提醒")


@pytest.mark.parametrize("written", WRITTEN_CALLS)
async def test_a_call_that_stays_text_fails_and_is_never_shown(fake, connect, meter, written):
    fake.otherwise, shown = LEAD + written, []
    with pytest.raises(ModelUnavailable, match="as text"):
        await connect().complete(HELLO, meter, on_text=shown.append, tools=TOOLS)
    assert shown[-1] == LEAD and len(fake.requests) == 3


@given(st.sampled_from([*WRITTEN_CALLS, "<think>想</think>"]), st.integers(0, 120))
def test_no_start_of_markup_is_visible(written, length):
    assert visible.before_any_call(visible.without_thinking(LEAD + written[:length]), ("set_reminder",)) in (LEAD, "")


@pytest.mark.parametrize("text", ["eGFR<30 或 ALT<ULN 时减量 (见说明书)", "[姓名1] 用 5 mg", '{"years": 62}', "Take 2"])
async def test_prose_that_resembles_markup_arrives_whole(fake, connect, meter, text):
    fake.otherwise, shown = text, []
    assert (await connect().complete(HELLO, meter, on_text=shown.append, tools=TOOLS)).text == shown[-1] == text
    assert all(text.startswith(each) for each in shown) and len(set(shown)) == len(shown)


async def test_text_is_heard_while_it_arrives_and_thinking_is_not(fake, connect, meter):
    heard, shown = asyncio.Event(), []
    fake.thinks = True
    fake.script(Pieces("<thi", "nk>秘密</th", "ink>\n第一句。", heard, "第二句。"))
    await connect().complete(HELLO, meter, on_text=lambda text: (shown.append(text), heard.set()))
    assert shown == ["第一句。", "第一句。第二句。"] and meter.tokens == 120


async def test_thinking_with_no_opening_tag_is_held_back_once_it_is_known(fake, connect, meter):
    fake.otherwise, model, shown = "让我想一想这个问题</think>答案", connect(), []
    assert (await model.complete(HELLO, meter)).text == "答案"
    await model.complete(HELLO, meter, on_text=shown.append)
    assert shown[-1] == "答案" and "想" not in str(shown)


@either_way
async def test_calls_and_reasoning_go_back_as_they_came(fake, connect, meter, always_stream):
    calls = [call("set_reminder", text="查\0房"), call("set_reminder", text="交班") | {"signature": "x"}]
    fake.script(calls)
    answer = await connect(always_stream=always_stream).complete(HELLO, meter, tools=TOOLS)
    assert [json.loads(each.arguments)["text"] for each in answer.calls] == ["查\ufffd房", "交班"]
    assert answer.message["tool_calls"][1] == calls[1] and answer.message["reasoning_content"] == "先查。"


@pytest.mark.parametrize("marks", [[{}, {}], [{"index": 0, "id": "a"}, {"index": 0, "id": "b"}]])
async def test_an_unasked_stream_is_read_and_its_calls_kept_apart(fake, connect, meter, marks):
    calls = [mark | {"function": {"name": "set_reminder", "arguments": {"n": n}}} for n, mark in enumerate(marks)]
    fake.script(events(*({"tool_calls": [each]} for each in calls)))
    first, second = (await connect().complete(HELLO, meter, tools=TOOLS)).calls
    assert (first.arguments, second.arguments) == ('{"n":0}', '{"n":1}') and first.id != second.id and meter.tokens


async def test_a_whole_answer_is_read_when_a_stream_was_asked_for(fake, connect, meter):
    fake.script(lambda _: web.json_response({"choices": [{"message": {"content": "早"}}]}))
    shown = []
    await connect().complete(HELLO, meter, on_text=shown.append)
    assert shown == ["早"]


@either_way
@pytest.mark.parametrize("reason", ["length", "insufficient_system_resource", "sensitive", "network_error"])
async def test_half_an_answer_is_no_answer(fake, connect, meter, reason, always_stream):
    fake.script(Ending("没有什么特别的，但是", reason))
    with pytest.raises(ModelUnavailable, match=f"cut off .{reason}"):
        await connect(always_stream=always_stream).complete(HELLO, meter)


@pytest.mark.parametrize("end", ["", 'data: {"choi', 'data: {"error": {"code": 1301}}\n\ndata: [DONE]'])
async def test_a_stream_that_breaks_off_is_no_answer(fake, connect, meter, end):
    fake.script(events({"content": "可以，但是"}, end=end))
    with pytest.raises(ModelUnavailable):
        await connect().complete(HELLO, meter)


async def test_a_rate_limit_is_waited_out_and_a_fault_is_tried_twice(fake, connect, meter):
    fake.script(throttled, throttled, "早", throttled, down, down, "unreached")
    assert (await connect().complete(HELLO, meter)).text == "早"
    with pytest.raises(ModelUnavailable, match=r"HTTP 429 \(limit_requests\)"):
        await connect(retry_seconds=0).complete(HELLO, meter)
    with pytest.raises(ModelUnavailable, match="HTTP 503"):
        await connect().complete(HELLO, meter)


async def test_a_refusal_keeps_its_codes_and_quotes_nothing(fake, connect, meter):
    error = {"code": 1210, "type": "患者 王建国", "message": "bad input: 王建国"}
    fake.script(lambda _: web.json_response({"error": error}, status=400))
    with pytest.raises(ModelUnavailable, match=r"^HTTP 400 \(1210\)$"):
        await connect().complete(HELLO, meter)


async def test_an_oversized_response_is_refused(fake, connect, meter):
    fake.script("长" * 2**19)
    with pytest.raises(ModelUnavailable, match="too large"):
        await connect().complete(HELLO, meter)


async def test_a_model_that_always_thinks_and_streams_gives_json(fake, connect, meter):
    fake.thinks = fake.only_streams = True
    fake.script("", '```json\n{"years": 62}\n```')
    assert (await connect(always_stream=True, json_mode=False).structured(Age, "年龄", "62岁", meter)).years == 62


async def test_structured_keeps_to_its_attempts_and_seconds(fake, connect, meter):
    fake.script("不是", hang)
    with pytest.raises(ModelUnavailable, match="1 attempts"):
        await connect().structured(Age, "年龄", "62岁", meter, attempts=1)
    with pytest.raises(ModelUnavailable, match="in time"):
        await connect().structured(Age, "年龄", "62岁", meter, seconds=0.05)


async def test_the_proxy_of_the_environment_is_used(fake, connect, meter, monkeypatch):
    async with FakeModel() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        await connect().complete(HELLO, meter)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        await connect().complete(HELLO, meter)
    assert len(proxy.requests) == len(fake.requests) == 1


async def test_doctor_notices_a_window_that_drops_the_start(fake, connect):
    fake.otherwise = lambda body: body["messages"][1]["content"]
    assert "kept its start" in await model_checks.holds_a_long_chat(connect(), [])
    fake.window = 6000
    with pytest.raises(UserError, match="OLLAMA_CONTEXT_LENGTH"):
        await model_checks.holds_a_long_chat(connect(), [])


async def test_doctor_quotes_the_provider_but_not_the_key(fake, connect):
    fake.script(lambda _: web.json_response({"error": "s3cr3t only supports stream mode"}, status=400))
    with pytest.raises(UserError, match=r"always_stream.*: \*\*\* only supports stream mode"):
        await model_checks.answers(connect(api_key="s3cr3t"))
