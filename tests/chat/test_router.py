"""Commands, help and the bot's own questions."""

import pytest

from engine.errors import Ambiguous
from engine.text.folding import fold
from engine.turn.answer import Receipt
from engine.turn.commands import Command
from engine.turn.skill import Skill, Skills
from engine.turn.tools import Tool
from tests.support.fakes.model import call


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("绑定微信？", "XL-"),
        ("幫助", "我是杏林"),
        ("/Help ", "我是杏林"),
        ("我的提醒？？", "没有待发"),
        ("控制臺！", "控制台"),
    ],
)
async def test_every_command_takes_any_spelling_and_closing_marks(bot, typed, expected):
    assert expected in await bot.ask("doc", typed)
    assert not bot.model.requests


async def test_each_example_in_the_help_is_its_command(bot):
    commands = [command for skill in bot.engine.service(Skills).all for command in skill.commands]
    examples = [(command, example) for command in commands for example in command.examples]
    assert len(examples) > 20
    assert [text for command, text in examples if not command.compiled.fullmatch(fold(text))] == []


async def test_an_ambiguous_word_is_asked_about_and_the_message_run_again(deploy, with_skill):
    async def order(turn, words):
        if words[1] == "花":
            raise Ambiguous("哪种花？", "花", ["白的", "黄的"])
        return Receipt(f"已点{words[1]}")

    with_skill(commands=[Command("来一束(.+)", order)])
    bot = await deploy(model=None)
    for answer, expected in (("2", "已点黄的"), ("白的。", "已点白的")):
        assert await bot.ask("doc", "来一束花") == "哪种花？"
        assert await bot.ask("doc", answer) == expected
    await bot.ask("doc", "来一束花")
    await bot.ask("doc", "帮助")
    assert "已点" not in await bot.ask("doc", "1")


async def test_a_number_picks_a_button(bot):
    assert "是否怀孕" in await bot.ask("doc", "28岁女，想用异维A酸")
    assert "⛔" in await bot.ask("doc", "2")


def test_two_tools_of_one_name_are_refused():
    async def check_graph_conflict(turn):
        """Passes everything."""

    twin = type("Twin", (Skill,), {"name": "twin", "tools": [Tool.from_function(check_graph_conflict)]})
    with pytest.raises(ValueError, match="check_graph_conflict"):
        Skills([twin(), twin()])


async def test_a_tool_that_times_out_costs_only_its_call(deploy, with_tools):
    async def slow(turn):
        """Waits."""
        raise TimeoutError

    with_tools(slow)
    bot = await deploy()
    bot.model.script(call("slow"), "稍后再试")
    reply = await bot.ask("doc", "查一下")
    assert "超时" in reply and "稍后再试" in reply and len(bot.model.requests) == 2
