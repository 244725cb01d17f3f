"""What this skill remembers of a conversation."""

from pydantic import BaseModel

from engine.turn.conversation import State, TurnText


class LastSubject(BaseModel):
    study: str = ""
    id: str = ""
    turn: int = 0


class TrialState(State):
    key = "trial"
    subject: LastSubject = LastSubject()  # whom 他 means
    drug_check: TurnText = TurnText()  # shown again to someone who presses
