"""The base of every table in the settings file."""

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True, defer_build=True
    )


class Limits(Section):
    throttle: bool = True
    model_turns_per_minute: int = Field(20, gt=0)
    tokens_per_day: int = Field(2_000_000, gt=0)
    steps_per_turn: int = Field(8, gt=0)
    tokens_per_turn: int = Field(80_000, gt=0)
    seconds_per_turn: float = Field(90, gt=0)
    seconds_with_findings: float = Field(10, gt=0)
    turns_at_once: int = Field(400, gt=0)
    idle_seconds: float = Field(300, gt=0)
