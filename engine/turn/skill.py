"""What a skill offers. Through these hooks the engine keeps its promises without knowing any medicine."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.db.pool import Connection
    from engine.people.staff import Caller
    from engine.queues.jobs import Job
    from engine.turn.core import Engine
    from engine.turn.tools import Tool
    from engine.turn.turn import Turn

JobHandler = Callable[["Engine", "Job"], Awaitable[None]]
# Writes a scheduled message for `turn.caller` by code; "" when there is nothing to say. Gets the trigger's payload.
Action = Callable[["Turn", Mapping[str, Any]], Awaitable[str]]
# The rows that `turn.caller` may see, for a hard rule to test.
Rows = Callable[["Turn"], Awaitable[Sequence[Mapping[str, Any]]]]


class Prose(IntEnum):
    """What becomes of the model's own words. The strictest reading decides."""

    FREE = 0
    LABELLED = 1
    WITHHELD = 2


@dataclass(frozen=True)
class Reading:
    """What a skill made of a message, or of something about to be said."""

    text: str = ""  # rendered by code; shown first and whole
    observation: str = ""  # put into the prompt, so that the model need not call a tool for it
    complete: bool = False  # nothing is left to understand: no later skill reads, and no model is asked
    prose: Prose = Prose.FREE


class Skill:
    name: str
    migrations: Path | None = None  # a folder of NNN_name.sql
    definitions: Path | None = None  # a folder of JSON definitions that ship with the skill
    tools: Sequence["Tool"] = ()
    jobs: Mapping[str, JobHandler] = {}
    actions: Mapping[str, Action] = {}
    rows: Mapping[str, Rows] = {}
    events: Sequence[str] = ()  # those it emits, for which a definition may wait
    topics: Mapping[str, Sequence[str]] = {}  # a focus area of Hot Memory, and the words that show interest in it
    # An SQL condition on `staff`. The query that opens a turn tests it, and lists the skill in `turn.awaited_by`.
    awaits_when: str = ""

    async def start(self, engine: "Engine") -> None:
        """Runs once in each server and worker, before the first turn or job."""

    async def keep_warm(self, engine: "Engine") -> None:
        """Runs beside each server and worker until it stops, to load what turns would otherwise wait for."""

    async def plan(self, engine: "Engine") -> None:
        """Runs in each worker every few seconds, to schedule the jobs that have fallen due. Keep it cheap."""

    async def expire(self, db: "Connection", before: datetime) -> None:
        """Where retention is on: deletes the finished work that is older. A study's records are not subject to it."""

    def help(self, caller: "Caller") -> Sequence[str]:
        """What this person can type that works without a model, a line each."""
        return ()

    def brief(self, caller: "Caller") -> str:
        """What the model should know when it serves this person."""
        return ""

    async def read(self, turn: "Turn") -> Reading | None:
        """Sees every message before the model does, in wiring order.

        The result is kept as `turn.readings[self.name]`, where one of the skill's tools may replace it.
        """
        return None

    def review(self, turn: "Turn", prose: str) -> Reading | None:
        """Checks model-written text before anyone sees it: a reply, a forward, a reminder, scheduled prose.

        Returns all that must stand before that text. In a reply it takes the place of the skill's reading.
        """
        return None

    def spared(self, text: str) -> Iterable[tuple[int, int]]:
        """The spans of words that masking must leave."""
        return ()
