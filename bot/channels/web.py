"""The console's chat page. The page reads the outbox, so a message is delivered once it is stored."""

import asyncio
import base64
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from bot.channels.base import Abilities, Attachment, Channel, Parcel
from engine.queues.outbox import Destination, File

log = logging.getLogger(__name__)

NAME = "web"
PACE_SECONDS = 0.15


def attached(name: str, content: bytes) -> Attachment:
    """An upload travels inside its message, so that any server can answer it, and is gone once one has."""
    return Attachment("file", base64.b64encode(content).decode(), name=name)


class WebChat(Channel):
    name = NAME

    def __init__(self, keep_progress: Callable[[int, str], Awaitable[None]], *, push: bool = False) -> None:
        """Nobody watches a page for an alert: outside the demo, a push must reach a phone or be reported as lost."""
        self.abilities = Abilities(text_bytes=2**24, files=True, push=push)
        self._keep_progress = keep_progress
        self._unwritten: dict[int, str] = {}  # by turn
        self._writer: asyncio.Task[None] | None = None

    def progress(self, to: Destination, turn_id: int) -> Callable[[str], None]:
        return partial(self._show, turn_id)

    def _show(self, turn_id: int, text: str) -> None:
        self._unwritten[turn_id] = text
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())

    async def _write(self) -> None:
        """Each turn's latest text goes to the database, where any server finds it."""
        while self._unwritten:
            latest, self._unwritten = self._unwritten, {}
            try:
                for turn_id, text in latest.items():
                    await self._keep_progress(turn_id, text)
            except Exception:  # the answer holds all that progress does
                log.warning("progress was not stored", exc_info=True)
            await asyncio.sleep(PACE_SECONDS)

    async def fetch(self, attachment: Attachment) -> File:
        return File(attachment.name, await asyncio.to_thread(base64.b64decode, attachment.source))

    async def send(self, parcel: Parcel) -> None:
        """Nothing is left to do."""
