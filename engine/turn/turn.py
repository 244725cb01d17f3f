"""One message being thought through, or one scheduled run: what hooks and tools are given."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from engine.db import audit
from engine.db.pool import Connection
from engine.masking.masker import Masker
from engine.people.profile import Profile
from engine.people.staff import Caller, Scope
from engine.queues.outbox import Destination, File, Outgoing
from engine.turn.skill import Reading
from engine.turn.tools import Receipt

if TYPE_CHECKING:
    from engine.turn.core import Engine

Effect = Callable[[Connection], Awaitable[object]]


@dataclass(frozen=True)
class Rating:
    """A platform's own thumbs. `helpful` is None when the rating is withdrawn."""

    turn_id: int
    helpful: bool | None
    reason: str | None = None


@dataclass(frozen=True)
class Exchange:
    """An earlier turn of the conversation, masked."""

    id: int
    text: str
    reply: str


@dataclass
class Turn:
    engine: "Engine"
    id: int  # the same when the turn is run again after a crash
    caller: Caller
    chat: str
    text: str
    now: datetime
    profile: Profile
    masker: Masker
    origin: Destination | None = None  # none for a scheduled run, a background job or a request over HTTP
    quote: str = ""  # the message that this one quotes
    rating: Rating | None = None
    tokens_left: int = 0  # of this person's allowance for the day
    first_turn: int = 0  # where the conversation began
    awaited_by: Sequence[str] = ()  # the skills that wait for an answer from this person
    history: list[Exchange] = field(default_factory=list)
    # JSON that lasts as long as the conversation, under each skill's name.
    state: dict[str, Any] = field(default_factory=dict)
    # The participant data that this conversation has read. Passing any of it on needs these rights.
    scopes: set[Scope] = field(default_factory=set)
    personal: bool = False  # the reply is for the asker's eyes only, also when asked in a group
    secret: bool = False  # the reply holds a credential: personal, and kept out of history and traces
    readings: dict[str, Reading] = field(default_factory=dict)
    receipts: list[Receipt] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    # Messages to others, and writes, are committed with the reply: a turn that is run again repeats none of them.
    outgoing: list[Outgoing] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    trace: list[dict[str, Any]] = field(default_factory=list)
    tokens: int = 0
    on_progress: Callable[[str], None] | None = None

    @property
    def in_group(self) -> bool:
        return self.origin is not None and self.origin.in_group

    @property
    def private(self) -> bool:
        """Whether the reply must be kept from a group."""
        return self.personal or self.secret or bool(self.scopes)

    @property
    def findings(self) -> list[str]:
        """All that code has to say so far."""
        texts = [reading.text for reading in self.readings.values()] + [receipt.text for receipt in self.receipts]
        return [text for text in dict.fromkeys(texts) if text]

    def saw(self, study: str, sites: Iterable[str], subjects: Iterable[str] = ()) -> None:
        """Call for all participant data that is read, counts included."""
        self.scopes.update(Scope(study, site) for site in sites)
        if seen := set(subjects):
            self.effects.append(lambda db: audit.record(db, self.caller.id, "view", study=study, subjects=seen))

    def explain(self, basis: str) -> None:
        """How this answer's figures were counted. It is shown if the person calls them wrong."""
        self.state["basis"] = {"turn": self.id, "text": basis}

    def progress(self, activity: str) -> None:
        """Shows the findings so far on a channel that streams. The model's words never go this way."""
        if self.on_progress:
            shown = [] if self.in_group and self.private else self.findings
            self.on_progress("\n\n".join([*shown, activity]))

    def note(self, step: str, **facts: object) -> None:
        self.trace.append({"step": step, **facts})
