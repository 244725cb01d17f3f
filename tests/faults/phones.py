"""A person on each channel: writing until it is acknowledged, and what their phone then showed."""

import asyncio
import contextlib

import aiohttp

from bot.channels.robot.stream import FOLLOWS
from tests.support.deployment import eventually
from tests.support.fakes.wecom import text_callback


class AppPhone:
    channel = "wecom_app"
    has_quota = False

    def __init__(self, cluster, http, user, rng):
        self.cluster, self.http, self.user, self.rng = cluster, http, user, rng
        self.account = f"wx-{user}" if self.has_quota else user
        self.written = []

    async def write(self, text):
        await self._post("/wecom/app", text_callback(self.account, text))

    def acknowledged(self):
        """The markers of the messages that must be answered."""
        return self.written

    def shown(self):
        return self.cluster.wecom.texts(self.account)

    async def _post(self, path, callback):
        """Delivered until it is acknowledged, and now and then once more."""
        for _ in range(1 + (self.rng.random() < 0.05)):
            await self._deliver(path, callback)

    async def _deliver(self, path, callback):
        for _ in range(600):
            url = f"http://127.0.0.1:{self.rng.choice(list(self.cluster.ports.values()))}{path}"
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with asyncio.timeout(5), self.http.post(url, **callback) as response:
                    if response.status == 200:
                        return
            await asyncio.sleep(0.2)
        raise AssertionError("no server acknowledged")


class KfPhone(AppPhone):
    channel = "wecom_kf"
    has_quota = True

    async def write(self, text):
        self.cluster.wecom.write(self.account, text)
        await self._post("/wecom/app", self.cluster.wecom.signal())


class OfficialPhone(AppPhone):
    channel = "wechat_official"
    has_quota = True

    async def write(self, text):
        await self._post("/wechat/official", self.cluster.official.write(self.account, text))

    def shown(self):
        return self.cluster.official.texts(self.account)


class RobotPhone(AppPhone):
    """The platform takes no acknowledgement and delivers once. What stands for one is any frame of the reply."""

    channel = "wecom_robot"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._frames = []

    async def write(self, text):
        while True:
            await eventually(lambda: self.cluster.robot.socket is not None, 120)
            with contextlib.suppress(ConnectionError):
                return self._frames.append(await self.cluster.robot.write(self.account, text))
            await asyncio.sleep(0.05)  # the fake needs a turn to notice that its socket has closed

    def acknowledged(self):
        pairs = zip(self.written, self._frames, strict=True)
        return [marker for marker, frame in pairs if self.cluster.robot.has_shown_a_reply_to(frame)]

    def shown(self):
        finals = self.cluster.robot.finals
        return [text.replace("\\", "") for chat, text in finals if chat == self.account and text != FOLLOWS]


PHONES = (AppPhone, RobotPhone, KfPhone, OfficialPhone)
