"""One WebSocket: frames out with their acknowledgements, and callbacks in."""

import asyncio
import json
import logging
import secrets
import weakref
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

import aiohttp

from bot.channels.api import RETRY_AFTER as API_RETRY_AFTER
from bot.channels.api import Refused
from bot.channels.base import UNREADABLE, TryAgain, Unconfirmed
from bot.channels.envelope import clean

log = logging.getLogger(__name__)

ACK_SECONDS = 60  # the platform promises no time, and live accounts have taken over 15 s
PING_SECONDS, PONG_SECONDS = 30, 15
TOO_OFTEN, NOT_SUBSCRIBED = 846607, 846609
RETRY_AFTER = API_RETRY_AFTER | {TOO_OFTEN: 5}
# That code is also given for someone who has never written to this robot. A real limit lifts within a minute.
TOO_OFTEN_FOR = timedelta(seconds=90)

Frame = dict[str, Any]
Ack = tuple[int, Frame]  # its error code and body


class Evicted(Exception):
    """Someone else subscribed to the same robot."""


class Link:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        # By req_id, oldest first. A frame that was given up on keeps its place, and absorbs its late acknowledgement.
        self._acks: dict[str, list[asyncio.Future[Ack | None]]] = {}
        # A stream's frames share one req_id, so each waits for the acknowledgement of the one before.
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self.subscribed = False
        self.broken = asyncio.Event()

    async def subscribe(self, bot_id: str, secret: str) -> None:
        await self.call("aibot_subscribe", {"bot_id": bot_id, "secret": secret}, seconds=2 * PONG_SECONDS)
        self.subscribed = True

    async def call(
        self, command: str, body: Mapping[str, Any] | None = None, req_id: str = "", seconds: float | None = None
    ) -> Frame:
        """Returns the acknowledgement's body. Raises TryAgain or Refused."""
        req_id = req_id or f"{command}_{secrets.token_hex(8)}"
        async with self._turns.setdefault(req_id, asyncio.Lock()):
            frame = {"cmd": command, "headers": {"req_id": req_id}} | ({"body": body} if body else {})
            code, result = await self._exchange(req_id, json.dumps(frame, ensure_ascii=False), seconds)
        if code == NOT_SUBSCRIBED:
            self.broken.set()
            raise TryAgain("机器人的连接已失效")
        if code == TOO_OFTEN and command == "aibot_send_msg":
            raise TryAgain(f"错误码 {code}：限流，或此人没给机器人发过消息", RETRY_AFTER[code], patience=TOO_OFTEN_FOR)
        if code in RETRY_AFTER:
            raise TryAgain(f"错误码 {code}：平台繁忙或限流", RETRY_AFTER[code])
        if code:
            raise Refused(code)
        return result

    async def read(self, on_callback: Callable[[str, Frame], None]) -> None:
        """Passes on each callback's req_id and body until the socket closes. Raises Evicted."""
        try:
            async for received in self._socket:
                try:
                    self._dispatch(json.loads(received.data), on_callback)
                except UNREADABLE:
                    log.warning("the robot was sent a frame that cannot be read", exc_info=True)
        finally:
            self.broken.set()
            for req_id in list(self._acks):
                while req_id in self._acks:
                    self._settle(req_id, None)

    async def ping(self) -> None:
        """Breaks the link when two pings in a row go unanswered."""
        while not self.broken.is_set():
            await asyncio.sleep(PING_SECONDS)
            if not (await self._answers_ping() or await self._answers_ping()):
                self.broken.set()

    async def _answers_ping(self) -> bool:
        try:
            await self.call("ping", seconds=PONG_SECONDS)
        except (TryAgain, Refused) as error:
            return not isinstance(error, Unconfirmed)
        return True

    def _dispatch(self, frame: Frame, on_callback: Callable[[str, Frame], None]) -> None:
        if "cmd" not in frame:
            self._settle(frame["headers"]["req_id"], (int(frame.get("errcode", 0)), dict(frame.get("body") or {})))
        elif frame["body"].get("event", {}).get("eventtype") == "disconnected_event":
            raise Evicted
        else:
            on_callback(clean(frame["headers"]["req_id"]), frame["body"])

    def _settle(self, req_id: str, ack: Ack | None) -> None:
        """Ends the wait of the oldest frame with this req_id. None says that no acknowledgement will come.

        Acknowledgements name no frame and may overtake each other. So a refusal counts against the newest, which may
        hold the answer: at worst that is sent again.
        """
        if waiting := self._acks.get(req_id):
            waiting.pop(-1 if ack and ack[0] else 0).set_result(ack)
            if not waiting:
                del self._acks[req_id]

    async def _exchange(self, req_id: str, frame: str, seconds: float | None) -> Ack:
        if self.broken.is_set():
            raise TryAgain("机器人未连接")
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Ack | None] = loop.create_future()
        self._acks.setdefault(req_id, []).append(answer)
        expiry = loop.call_later(ACK_SECONDS, lambda: None if answer.done() else self._settle(req_id, None))
        answer.add_done_callback(lambda _: expiry.cancel())
        try:
            async with asyncio.timeout(ACK_SECONDS):
                await self._socket.send_str(frame)
        except (OSError, aiohttp.ClientError) as error:
            self.broken.set()
            raise TryAgain(f"连接失败或结果未知（{type(error).__name__}）") from error
        await asyncio.wait([answer], timeout=seconds)
        if answer.done() and (ack := answer.result()):
            return ack
        raise Unconfirmed("平台没有确认收到")
