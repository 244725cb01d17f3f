"""What a channel is: it turns a platform's bytes into Messages, and Parcels into that platform's bytes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Literal, Protocol

import aiohttp
from aiohttp import web

from engine.clock import Clock
from engine.db.pool import Executor, Pool
from engine.queues.outbox import Destination, File
from engine.turn.turn import Rating

MAX_ID_BYTES = 2000  # all of a message's ids together, which must fit an index
# Within the platform's duplicate check, so that a retry cannot show twice.
GIVE_UP_AFTER = timedelta(minutes=55)
# What reading JSON of an unexpected shape raises.
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


class Malformed(ValueError):
    """What a platform sent cannot be a message."""


@dataclass(frozen=True)
class Attachment:
    """A reference that its channel can fetch. It may open the file, so it stays out of logs."""

    kind: str  # "image", "voice" or "file"
    source: str = field(repr=False)
    key: str = field(default="", repr=False)
    name: str = ""


@dataclass(frozen=True)
class Message:
    channel: str
    key: str  # the same on each redelivery
    account: str
    text: str = ""
    # "partial": text came with something unreadable. "resume": it only asks for what a quota held back.
    # "refused": it holds none of the person's words, and the text is the reply.
    kind: Literal["text", "partial", "unsupported", "resume", "refused"] = "text"
    group: str = ""
    quote: str = ""
    rating: Rating | None = None
    handle: Mapping[str, Any] = field(default_factory=dict)  # comes back with the one message that answers it
    attachments: Sequence[Attachment] = ()
    spoken: bool = False  # the text is the platform's transcript

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Message":
        rating = stored["rating"] and Rating(**stored["rating"])
        attachments = [Attachment(**each) for each in stored.get("attachments", ())]
        return replace(cls(**stored), rating=rating, attachments=attachments)

    def __post_init__(self) -> None:
        ids = "".join((self.key, self.account, self.group))
        if not (self.key and self.account) or "\0" in ids or len(ids.encode()) > MAX_ID_BYTES:
            raise Malformed

    @property
    def origin(self) -> Destination:
        """The chat, for anything else that is sent there."""
        return Destination(self.channel, self.group or self.account, bool(self.group))

    @property
    def reply_to(self) -> Destination:
        return replace(self.origin, handle=self.handle)


@dataclass(frozen=True)
class Parcel:
    """One send: a part of a message's text, or its file, or its card."""

    message_id: int
    number: int  # with the id, the same on every attempt
    to: Destination
    text: str = ""
    file: File | None = None
    choices: Sequence[str] = ()  # on the last part, or alone where buttons need a card
    turn_id: int | None = None  # what a rating of it refers to
    queued_at: int = 0  # in seconds
    media_id: str | None = None  # of its file, if an earlier attempt uploaded that

    @property
    def key(self) -> str:
        """For platforms that refuse an id used before, even by an earlier database."""
        return f"{self.message_id}_{self.number}_{self.queued_at:x}"


@dataclass(frozen=True)
class Abilities:
    text_bytes: int
    cards: bool = False  # buttons are a message of their own
    files: bool = False
    push: bool = False
    rates: Sequence[tuple[int, int]] = ()  # at most so many sends to one chat in so many seconds
    drops_repeats: bool = False  # the platform drops a text that the person was sent in the last hours


class TryAgain(Exception):
    """The send failed for now, or its outcome is unknown. The text is shown to administrators, and holds no secret."""

    def __init__(self, why: str, seconds: float = 0, *, patience: timedelta = GIVE_UP_AFTER) -> None:
        super().__init__(why)
        self.seconds = seconds
        self.patience = patience  # a message that has been failing for this long goes another way


class Unconfirmed(TryAgain):
    """It went out and was not acknowledged, so it may have been shown."""


class QuotaSpent(TryAgain):
    """Nothing more may be sent until the person writes again."""


class Undeliverable(Exception):
    """This channel will not deliver this message. The text is shown to administrators, and holds no secret."""


class Receive(Protocol):
    async def __call__(self, *messages: Message, db: Executor | None = None) -> list[int | None]:
        """Stores them, and only then may they be acknowledged. Returns each turn's id, or None for a redelivery."""


@dataclass(frozen=True)
class Host:
    """What the process lends to its channels."""

    db: Pool
    http: aiohttp.ClientSession
    clock: Clock
    process: int
    receive: Receive
    wake: Callable[[], None] = lambda: None  # for after a transaction that received messages


class Channel:
    name: str
    abilities: Abilities
    has_quota: bool = False  # only a few messages may follow each of the person's
    binds: bool = False  # a binding code can let one of its accounts in

    @property
    def ready(self) -> bool:
        """Whether this process can send now."""
        return True

    def routes(self) -> Sequence[web.RouteDef]:
        return ()

    async def run(self) -> None:
        """Whatever a server must keep doing for this channel. It is cancelled at shutdown."""

    async def diagnose(self) -> None:
        """Raises a UserError that says what to fix. It messages nobody and disturbs no running server."""

    async def staff_id_of(self, account: str) -> str | None:
        """WeCom's user ids are the staff list's ids."""
        return account

    async def address_of(self, staff_id: str) -> str | None:
        """Where a push would reach this person now."""
        return staff_id

    def escape(self, text: str) -> str:
        """Keeps text from being read as the platform's markup."""
        return text

    def progress(self, to: Destination, turn_id: int) -> Callable[[str], None] | None:
        """On a channel that streams: shows the answer so far, without waiting."""
        return None

    async def fetch(self, attachment: Attachment) -> File:
        """Downloads what a member of staff attached. Raises TryAgain, Undeliverable or, for the person, a UserError."""
        raise NotImplementedError

    async def send(self, parcel: Parcel) -> None:
        """Returns once the platform has accepted it. Raises TryAgain or Undeliverable."""
        raise NotImplementedError
