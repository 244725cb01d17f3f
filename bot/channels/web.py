"""The console's chat page. The page reads the outbox, so a message is delivered once it is stored."""

import asyncio
import base64

from bot.channels.base import Abilities, Attachment, Channel, Parcel
from engine.queues.outbox import File

NAME = "web"


def attached(name: str, content: bytes) -> Attachment:
    """An upload travels inside its message, so that any server can answer it, and is gone once one has."""
    return Attachment("file", base64.b64encode(content).decode(), name=name)


class WebChat(Channel):
    name = NAME

    def __init__(self, *, push: bool = False) -> None:
        """Nobody watches a page for an alert: outside the demo, a push must reach a phone or be reported as lost."""
        self.abilities = Abilities(text_bytes=2**24, files=True, push=push)

    async def fetch(self, attachment: Attachment) -> File:
        return File(attachment.name, await asyncio.to_thread(base64.b64decode, attachment.source))

    async def send(self, parcel: Parcel) -> None:
        """Nothing is left to do."""
