"""One message being answered, or one scheduled run: what commands, tools and hooks are given."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, ParamSpec, TypeVar

from engine.db import audit
from engine.db.pool import Connection
from engine.people.staff import Caller, Scope
from engine.queues.outbox import FORWARD, Destination, Outgoing
from engine.text.folding import fold
from engine.turn import questions
from engine.turn.answer import Answer, Author
from engine.turn.budget import Budget
from engine.turn.conversation import CONVERSATION_GAP, Conversation, LastAnswer, TurnText
from engine.turn.engine import Engine
from engine.turn.questions import Question

SCHEDULED = "scheduled"  # the chat of every scheduled run
LONG_TEXT = 500  # characters; working on more could hold up the event loop

Effect = Callable[[Connection], Awaitable[object]]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Rating:
    """A platform's own thumbs. `helpful` is None when the rating is withdrawn."""

    turn_id: int
    helpful: bool | None
    reason: str | None = None


@dataclass(frozen=True)
class Request:
    """What came in."""

    chat: str
    text: str = ""
    origin: Destination | None = None  # none for a scheduled run or a request over HTTP
    quote: str = ""  # the message that this one quotes
    rating: Rating | None = None
    attached: bool = False  # a picture or a file came with it, and `text` begins with what was read from that
    doubts: Sequence[str] = ()  # about what was read, or could not be. A verdict must ask them

    @cached_property
    def folded(self) -> str:
        """The text in lower case, half width and simplified characters. A span in it holds for `text` too."""
        return fold(self.text)

    @property
    def in_group(self) -> bool:
        return self.origin is not None and self.origin.in_group


@dataclass(frozen=True)
class Forward:
    """Words for a colleague."""

    recipient: Caller
    answer: Answer
    scopes: frozenset[Scope]


@dataclass(frozen=True)
class Turn:
    engine: Engine
    id: int  # the same when the turn is run again after a crash
    caller: Caller
    now: datetime
    request: Request
    conversation: Conversation
    budget: Budget
    answer: Answer = field(default_factory=Answer)
    hints: list[str] = field(default_factory=list)  # what code tells the model and not the person
    # These are committed with the reply, so a turn that is run again repeats none of them.
    forwards: list[Forward] = field(default_factory=list)
    outgoing: list[Outgoing] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    trace: list[dict[str, Any]] = field(default_factory=list)
    on_progress: Callable[[str], None] | None = None  # on a channel that streams
    send_ahead: Callable[[str], Awaitable[None]] | None = None  # on one that can send a second message

    @property
    def private(self) -> bool:
        """Whether the reply must be kept from a group."""
        return self.answer.personal or self.answer.secret or bool(self.conversation.scopes)

    async def compute(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Does work that grows with the message or the conversation. Only a long one is worth the hop to a thread."""
        if self.conversation.is_heavy or len(self.request.text) + len(self.request.quote) > LONG_TEXT:
            return await asyncio.to_thread(work, *args, **kwargs)
        return work(*args, **kwargs)

    def saw(self, study: str, sites: Iterable[str], subjects: Iterable[str] = ()) -> None:
        """Records that participant data were read. Call it for counts too."""
        self.conversation.scopes.update(Scope(study, site) for site in sites)
        if seen := set(subjects):
            self.effects.append(lambda db: audit.record(db, self.caller.id, "view", study=study, subjects=seen))

    def explain(self, basis: str) -> None:
        """Keeps how this answer's figures were counted. It is shown if the person calls them wrong."""
        self.conversation.update(LastAnswer, basis=TurnText(turn=self.id, text=basis))

    def advise(self) -> None:
        """Records that this answer is advice, on which the next message may follow up."""
        self.conversation.update(LastAnswer, advice=self.id)

    def ask(self, question: Question) -> None:
        """Offers the question's buttons, and has later messages of this conversation tried as its answer."""
        self.answer.choices = question.choices
        asked = replace(question, chat=self.request.chat)
        if self.request.origin:
            self.effects.append(
                lambda db: questions.save(db, self.caller.id, asked, self.now, self.now + CONVERSATION_GAP)
            )

    def close(self, topic: str) -> None:
        """Stops waiting for an answer to this topic's questions."""
        closed = [question for question in self.conversation.questions if question.topic == topic]
        self.conversation.questions = [each for each in self.conversation.questions if each.topic != topic]

        async def delete(db: Connection) -> None:
            for question in closed:
                await questions.close(db, self.caller.id, question)

        if closed:
            self.effects.append(delete)

    @property
    def sources(self) -> str:
        """All that the person and code have said so far, against which a figure of the model's can be held."""
        return f"{self.said_openly}\n{self.told_the_model}"

    @property
    def said_openly(self) -> str:
        said = [*(exchange.text for exchange in self.conversation.history), self.request.quote, self.request.text]
        found = [part.text for part in self.answer.parts if part.author is not Author.MODEL]
        grounds = [part.grounds() for part in self.answer.safety]
        return "\n".join([*said, *found, *grounds])

    @property
    def told_the_model(self) -> str:
        return "\n".join([*self.hints, *(step["observation"] for step in self.trace if step["step"] == "tool")])

    def progress(self, activity: str, preview: str = "") -> None:
        """Shows what code has found so far, on a channel that streams. The last paragraph may change at any time."""
        if self.on_progress and self.request.in_group and self.private:
            self.on_progress(activity)
        elif self.on_progress:
            changing = "\n".join(filter(None, [*preview.splitlines(), activity]))
            self.on_progress("\n\n".join(filter(None, [self.answer.render(), changing])))

    def note(self, step: str, **facts: object) -> None:
        self.trace.append({"step": step, **facts})

    def messages_to_others(self) -> list[Outgoing]:
        return [*self.outgoing, *map(self._message, self.forwards)]

    def _message(self, forward: Forward) -> Outgoing:
        """A forward also gets the warnings found after it was written, if its reader may see what they rest on."""
        answer, scopes = Answer(list(forward.answer.parts)), forward.scopes
        if forward.recipient.may_see_all(self.conversation.scopes):
            answer.carry(self.answer.warnings)
            scopes = frozenset(self.conversation.scopes)
        heading = "" if forward.recipient == self.caller else f"【{self.caller.name} 通过杏林转告】\n"
        return Outgoing(forward.recipient.id, heading + answer.render(), FORWARD, scopes=scopes, turn_id=self.id)
