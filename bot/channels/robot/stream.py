"""An answer that grows in place. Each frame replaces the one before, so sending a frame again shows nothing twice."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from bot.channels.api import Refused
from bot.channels.base import TryAgain
from bot.channels.markup import as_markdown
from bot.channels.robot.link import Link
from bot.channels.split import split
from engine.clock import Clock

TEXT_BYTES = 20480
# The platform allows six minutes or ten, depending on the source.
LIFETIME_SECONDS = 300
# New findings go at once. Other frames are spaced, in case they count towards the chat's 30 a minute.
PACE_SECONDS = 2
PROGRESS_ACK_SECONDS = 5  # the answer waits no longer than this behind a frame of progress
THINKING = "正在思考…"
HELD = "系统暂时不可用，你的消息还没有处理，恢复后会回答。急事请不要等。"
FOLLOWS = "处理时间较长，回答会另发一条。"


class Stream:
    def __init__(self, handle: Mapping[str, Any], clock: Clock) -> None:
        """`handle` holds the question's `req_id`, the stream's `id` and when it `began`."""
        self._handle = handle
        self._clock = clock
        self._text = THINKING
        self._changed = asyncio.Event()
        self._closed = False

    @property
    def too_old(self) -> bool:
        return bool(self._clock.now().timestamp() - self._handle["began"] > LIFETIME_SECONDS)

    def show(self, text: str) -> None:
        """`text` is the findings so far, then a paragraph on what is being done."""
        if text.rpartition("\n\n")[0] != self._text.rpartition("\n\n")[0]:
            self._changed.set()
        self._text = text

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def paint(self, link: Link, turn_id: int) -> None:
        """Shows progress until the stream is closed or the link breaks.

        It never finishes the stream: a process with another clock may yet write the answer there.
        """
        shown = None
        while not (self._closed or link.broken.is_set()):
            self._changed.clear()
            if shown != (text := FOLLOWS if self.too_old else self._text):
                shown = text
                with contextlib.suppress(TryAgain, Refused):  # the answer holds all that progress does
                    await self._frame(link, split(shown, TEXT_BYTES, as_markdown)[0], turn_id, finish=False)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), PACE_SECONDS)

    async def say_held(self, link: Link) -> None:
        with contextlib.suppress(TryAgain, Refused):
            await self._frame(link, HELD, None, finish=False)

    async def end_after_push(self, link: Link) -> None:
        with contextlib.suppress(TryAgain, Refused):  # the platform ends it in time
            await self.finish(link, FOLLOWS, None)

    async def finish(self, link: Link, markdown: str, turn_id: int | None) -> None:
        await self._frame(link, markdown, turn_id, finish=True)

    async def _frame(self, link: Link, markdown: str, turn_id: int | None, *, finish: bool) -> None:
        # Thumbs are asked for in the first frame, and after a crash any frame may be the first.
        stream = {"id": self._handle["id"], "finish": finish, "content": markdown, **thumbs(turn_id)}
        seconds = None if finish else PROGRESS_ACK_SECONDS
        await link.call("aibot_respond_msg", {"msgtype": "stream", "stream": stream}, self._handle["req_id"], seconds)


def thumbs(turn_id: int | None) -> dict[str, Any]:
    return {"feedback": {"id": str(turn_id)}} if turn_id else {}
