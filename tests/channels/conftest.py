"""Each channel as its users meet it. `chat` runs a test on all of them."""

import pytest

from bot import wiring
from bot.accounts.binding import create_code
from engine.queues.outbox import File
from engine.turn.answer import Receipt
from engine.turn.skill import Skill
from tests.support.deployment import STAFF, Extra, eventually, person
from tests.support.fakes import wecom
from tests.support.fakes.kf import OPEN_KFID, FakeKf
from tests.support.fakes.official import FakeOfficial
from tests.support.fakes.robot import FakeRobot

TEAM = [*STAFF, person("crc", "林悦", "crc", "S1", ["01"]), person("pi", "王岚", "pi", "S1")]


class ParticipantsSkill(Skill):
    """Stands for any skill that reads participant data."""

    name = "participants"

    async def read(self, turn):
        if not turn.request.text.startswith("受试者"):
            return False
        turn.saw("S1", ["01"], ["01-007"])
        if "表格" in turn.request.text:
            turn.answer.files.append(File("访视.xlsx", b"01-007" * 200_000))
        turn.answer.add(Receipt("01-007 的 V3 访视窗口 1~3 日截止\n请尽快联系"))
        return "再" not in turn.request.text


class Chat:
    """People go by their staff ids; `account` is what the platform calls them."""

    def __init__(self, bot, fake):
        self.bot, self.fake, self.model = bot, fake, bot.model

    def account(self, user):
        return user

    def texts(self, user):
        return self.fake.texts(self.account(user))

    async def admit(self, *users):
        """Nothing is needed where the platform's ids are the staff list's."""

    async def stored(self, action):
        count = "SELECT count(*) FROM inbox"
        before = await self.bot.db.fetchval(count)
        result = await action
        await eventually(lambda: self.bot.db.fetchval(f"SELECT ({count}) > $1", before))
        return result

    async def answer_to(self, user, action):
        before = len(self.texts(user))
        await self.stored(action)
        await self.bot.settle()
        return "\n".join(self.texts(user)[before:])

    async def ask(self, user, text, **details):
        return await self.answer_to(user, self.write(user, text, **details))

    async def show(self, user, kind, content, name=""):
        return await self.answer_to(user, self.attach(user, kind, content, name))

    @property
    def fetched(self):
        return self.fake.media.fetched

    async def choose(self, user, choice):
        """Presses the button where there is one."""
        return await self.ask(user, choice)

    async def restart(self):
        await self.bot.restart()


class AppChat(Chat):
    async def write(self, user, text):
        return await self.deliver(wecom.text_callback(user, text))

    async def deliver(self, callback):
        assert await self.bot.post(callback) == 200
        return callback

    async def attach(self, user, kind, content, name=""):
        media_id = self.fake.media.put(content, name)
        await self.deliver(wecom.callback(FromUserName=user, MsgType=kind, MediaId=media_id, MsgId=media_id))

    async def choose(self, user, choice):
        return await self.answer_to(user, self.deliver(wecom.press_callback(user, self.fake.cards(user)[-1], choice)))


class RobotChat(Chat):
    @property
    def fetched(self):
        return self.fake.fetched

    async def connected(self):
        await eventually(lambda: self.fake.socket is not None and self.bot.process.channels["wecom_robot"].ready)
        return self

    async def write(self, user, text, **details):
        return await self.fake.write(user, text, **details)

    async def deliver(self, frame):
        await self.fake.deliver(frame)

    async def attach(self, user, kind, content, name=""):
        await self.fake.write(user, **self.fake.item(kind, content, name))

    async def choose(self, user, choice):
        card = self.fake.cards(user)[-1]
        assert choice in [button["key"] for button in card["button_list"]]
        press = self.fake.event(user, "template_card_event", event_key=choice, task_id=card["task_id"])
        return await self.answer_to(user, press)

    async def restart(self):
        await self.bot.restart()
        await self.connected()


class PersonalChat(Chat):
    def account(self, user):
        return f"wx-{user}"

    async def admit(self, *users):
        for user in users:
            assert "已绑定" in await self.ask(user, await create_code(self.bot.db, user, "test"))


class KfChat(PersonalChat):
    async def write(self, user, text=None, **payload):
        self.fake.write(self.account(user), text, **payload)
        await self.deliver()
        return self.fake.log[-1]

    async def deliver(self, item=None):
        self.fake.log += [item] if item else []
        assert await self.bot.post(self.fake.signal()) == 200

    async def attach(self, user, kind, content, name=""):
        await self.write(user, **self.fake.item(kind, content, name))

    async def choose(self, user, choice):
        menu = [shown.body["msgmenu"] for shown in self.fake.shown if "msgmenu" in shown.body][-1]
        [click] = [item["click"] for item in menu["list"] if item["click"]["content"] == choice]
        return await self.ask(user, click["content"])


class OfficialChat(PersonalChat):
    async def write(self, user, text=None, **fields):
        return await self.deliver(self.fake.write(self.account(user), text, **fields))

    async def deliver(self, callback):
        assert await self.bot.post(callback, "/wechat/official") == 200
        return callback

    async def attach(self, user, kind, content, name=""):
        await self.write(user, MsgType=kind, MediaId=self.fake.media.put(content, name))


@pytest.fixture
async def platforms(deploy, monkeypatch):
    """Starts the product with the named channels, each on a fake of its own, and returns a Chat for each."""

    def now():
        return deploy.clock.now().timestamp()

    features = wiring.features
    monkeypatch.setattr(wiring, "features", lambda: [Extra(ParticipantsSkill), *features()])

    async def start(*names, **tables):
        bot = await deploy(
            staff=TEAM,
            wecom={
                "app": start.wecom.settings if {"app", "kf"} & set(names) else None,
                "robot": start.robot.settings if "robot" in names else None,
                "kf": {"open_kfid": OPEN_KFID} if "kf" in names else None,
            }
            | tables.pop("wecom", {}),
            wechat={"official": start.official.settings if "official" in names else None},
            **tables,
        )
        chats = {
            "app": AppChat(bot, start.wecom),
            "robot": RobotChat(bot, start.robot),
            "kf": KfChat(bot, start.wecom),
            "official": OfficialChat(bot, start.official),
        }
        started.append(bot)
        if "robot" in names and len(started) == 1:
            await chats["robot"].connected()
        return [chats[name] for name in names]

    started = []
    async with FakeKf(now) as start.wecom, FakeRobot(now) as start.robot, FakeOfficial(now) as start.official:
        yield start
        for bot in started:
            await bot.stop()


@pytest.fixture(params=["app", "robot", "kf", "official"])
async def chat(request, platforms):
    [chat] = await platforms(request.param)
    await chat.admit("doc", "doc2")
    return chat


@pytest.fixture
async def robot(platforms):
    [chat] = await platforms("robot")
    return chat
