"""What lasts from one message to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict

from engine.masking.masker import Masker
from engine.people.profile import Profile
from engine.people.staff import Scope
from engine.turn.questions import Question

CONVERSATION_GAP = timedelta(minutes=30)
HISTORY_CHARS = 1500  # of one earlier message


class State(BaseModel):
    """What one skill remembers for as long as the conversation lasts. Every field needs a default."""

    model_config = ConfigDict(defer_build=True, ser_json_inf_nan="strings")
    key: ClassVar[str]


AnyState = TypeVar("AnyState", bound=State)


class TurnText(BaseModel):
    """A text that belongs to one turn."""

    turn: int = 0
    text: str = ""


class LastAnswer(State):
    """What kind an answer was, and what it left out, for when the person asks."""

    key = "answer"
    advice: int = 0  # the last turn that the model or a calculation answered
    basis: TurnText = TurnText()  # how its figures were counted
    full_text: TurnText = TurnText()  # the model's words before they were shortened


class Exchange(NamedTuple):
    """An earlier turn. Its text is masked; a model gets its reply only from `masked_reply`."""

    id: int
    text: str
    stored_reply: str
    is_masked: bool

    def masked_reply(self, masker: Masker) -> str:
        if self.is_masked:
            return self.stored_reply
        # Only the lines that can be shown are masked. No identifier runs over the end of a line.
        end = self.stored_reply.find("\n", HISTORY_CHARS)
        return masker.mask(self.stored_reply[: end if end > 0 else None])[:HISTORY_CHARS]


@dataclass
class Conversation:
    first_turn: int
    profile: Profile
    masker: Masker
    history: Sequence[Exchange] = ()
    questions: Sequence[Question] = ()  # newest first
    # The participant data that it has read. Passing any of it on needs these rights.
    scopes: set[Scope] = field(default_factory=set)
    stored: dict[str, Any] = field(default_factory=dict)  # each State as JSON; use `recall` and `keep`
    is_heavy: bool = False  # a skill sets it for this turn when its state takes long to work on

    def recall(self, kind: type[AnyState]) -> AnyState:
        """A copy of that state. Changes to it last only if it is passed to `keep`."""
        return kind.model_validate(self.stored.get(kind.key, {}))

    def keep(self, state: State) -> None:
        self.stored[state.key] = state.model_dump(mode="json", exclude_defaults=True)

    def update(self, kind: type[State], **changes: object) -> None:
        self.keep(self.recall(kind).model_copy(update=changes))

    def holds(self, kind: type[State]) -> bool:
        return bool(self.stored.get(kind.key))

    def was_last(self, turn_id: int) -> bool:
        """Whether that turn came straight before the present one."""
        return bool(self.history) and self.history[-1].id == turn_id

    @property
    def follows_advice(self) -> bool:
        return self.was_last(self.recall(LastAnswer).advice)

    def question(self, topic: str) -> Question | None:
        return next((question for question in self.questions if question.topic == topic), None)
