"""The console's chat page. The page reads the outbox, so a message is delivered once it is stored."""

from bot.channels.base import Abilities, Channel, Parcel

NAME = "web"


class WebChat(Channel):
    name = NAME

    def __init__(self, *, push: bool = False) -> None:
        """Nobody watches a page for an alert: outside the demo, a push must reach a phone or be reported as lost."""
        self.abilities = Abilities(text_bytes=2**24, files=True, push=push)

    async def send(self, parcel: Parcel) -> None:
        """Nothing is left to do."""
