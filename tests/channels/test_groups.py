"""What a group may see, and what a quote carries."""

import pytest

from bot.channels.robot.reading import without_mention
from engine.people.staff import Scope
from engine.queues.outbox import Destination, Outgoing, queue
from tests.support.deployment import person
from tests.support.fakes.model import call

GROUP = "wrGroup"


async def ask_in_group(robot, user, text, **details):
    return await robot.answer_to(GROUP, robot.write(user, f"@Study Bot\u2005{text}", group=GROUP, **details))


def all_the_group_saw(robot):
    return str([*robot.fake.frames(GROUP), robot.fake.files(GROUP), robot.fake.cards(GROUP)])


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("@Study Bot /help", "/help"),
        ("@张三 @Study Bot /help", "/help"),
        ("1/2 片 https://example.org/@a @study bot", "1/2 片 https://example.org/@a"),
        ("@张三 患者胃溃疡 @Study Bot 能用布洛芬吗", "@张三 患者胃溃疡 能用布洛芬吗"),
        ("@改了名 /help", "/help"),
    ],
)
def test_b10_only_the_mention_is_stripped(typed, meant):
    assert without_mention(typed, "Study Bot") == meant


async def test_a_command_works_in_a_group_and_so_does_a_bare_mention(robot):
    assert "可以这样问" in await ask_in_group(robot, "doc", "/help")
    assert "可以这样问" in await ask_in_group(robot, "doc", "")


async def test_participant_data_its_files_and_personal_memory_go_to_the_asker_alone(robot):
    await robot.ask("crc", "记住：称呼我小林")
    assert "已私发" in await ask_in_group(robot, "crc", "你记了我啥")
    assert "已私发" in await ask_in_group(robot, "crc", "受试者表格，再写一句话")
    *_, memory, visits = robot.texts("crc")
    assert "小林" in memory and "01-007" in visits and list(robot.fake.files("crc")) == ["访视.xlsx"]
    assert not any(secret in all_the_group_saw(robot) for secret in ("01-007", "小林", "xlsx"))


async def test_participant_data_addressed_to_a_group_by_mistake_goes_to_its_owner(robot):
    await robot.ask("crc", "你好")
    await ask_in_group(robot, "crc", "你好")
    to = Destination("wecom_robot", GROUP, in_group=True)
    await queue(robot.bot.db, Outgoing("crc", "01-007", "late", scopes=[Scope("S1", "01")], destination=to))
    await robot.bot.settle()
    assert robot.texts("crc")[-1] == "01-007" and "01-007" not in all_the_group_saw(robot)


async def test_an_asker_who_cannot_be_reached_in_private_is_told_how(robot):
    assert "林悦，刚才的回答没能私发给你" in await ask_in_group(robot, "crc", "受试者表格")
    assert len(robot.texts(GROUP)) == 2 and "01-007" not in all_the_group_saw(robot)


async def test_the_app_carries_the_private_answer_where_the_robot_cannot(platforms):
    robot, app = await platforms("robot", "app")
    await ask_in_group(robot, "crc", "受试者")
    assert "01-007" in app.texts("crc")[0]


async def test_a_thumbs_down_in_a_group_is_followed_up_in_private(robot):
    await robot.ask("doc2", "你好")
    await ask_in_group(robot, "doc", "你好")
    rating = robot.fake.event("doc2", "feedback_event", GROUP, id=robot.fake.bubbles[-1].feedback_id, type=2)
    assert "哪里不好" in await robot.answer_to("doc2", rating)
    assert robot.texts(GROUP) == ["好的。"]


@pytest.mark.parametrize("form", ["displayed", "markdown", "shortened"])
async def test_a_quoted_answer_needs_the_rights_that_it_needed(robot, form):
    await robot.ask("pi", "你好")
    answer = await robot.ask("crc", "受试者")
    quote = {"displayed": answer, "markdown": robot.fake.bubbles[-1].frames[-1], "shortened": answer[:9] + "…"}[form]
    robot.bot.clock.advance(hours=1)

    robot.model.script([call("send_wechat_msg", to=name, content="01-007 快到期了") for name in ("陈立", "王岚")])
    assert "陈立无权查看" in await robot.ask("crc", "发给陈立和王岚", quote=quote)
    assert "01-007" in robot.texts("pi")[-1]
    assert "已私发" in await ask_in_group(robot, "crc", "解释一下", quote=quote)

    await robot.bot.add_staff(person("crc", "林悦"))
    asked = len(robot.model.requests)
    assert "已无权查看" in await robot.ask("crc", "解释一下", quote=quote)
    assert len(robot.model.requests) == asked
    assert await robot.ask("crc", "解释一下", quote="别人说的一句不相干的话") == "好的。"
