"""What every turn and job of one process shares."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from engine.clock import Clock
from engine.db.batching import Batching
from engine.db.pool import Pool
from engine.llm.model import Model
from engine.people.staff import Caller
from engine.settings import Limits
from engine.text import numerals
from engine.turn.skill import Skill

AnySkill = TypeVar("AnySkill", bound=Skill)


class Engine:
    def __init__(self, db: Pool, clock: Clock, model: Model | None, skills: Sequence[Skill], limits: Limits) -> None:
        self.db = db
        self.batched = Batching(db)
        self.clock = clock
        self.model = model
        self.skills = skills
        self.limits = limits
        self.tools = {tool.name: tool for skill in skills for tool in skill.tools}
        self.jobs = {kind: handler for skill in skills for kind, handler in skill.jobs.items()}
        self.actions = {name: action for skill in skills for name, action in skill.actions.items()}
        self.rows = {name: rows for skill in skills for name, rows in skill.rows.items()}
        self.topics = {topic: words for skill in skills for topic, words in skill.topics.items()}
        self.started = asyncio.Event()
        self.on_message_queued: Callable[[], None] = lambda: None
        self.on_job_scheduled: Callable[[], None] = lambda: None
        self._model_turns: defaultdict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=limits.model_turns_per_minute)
        )

    async def start(self) -> None:
        """Loads the skills, unless that is done. No turn or job may run before it."""
        if not self.started.is_set():
            await asyncio.to_thread(numerals.converter)
            for skill in self.skills:
                await skill.start(self)
            self.started.set()

    def skill(self, kind: type[AnySkill]) -> AnySkill:
        return next(skill for skill in self.skills if isinstance(skill, kind))

    def wake(self, *, jobs: bool = True) -> None:
        """Call after committing messages or jobs, so that they need not wait for the next sweep."""
        self.on_message_queued()
        if jobs:
            self.on_job_scheduled()

    def spared(self, text: str) -> Iterator[tuple[int, int]]:
        for skill in self.skills:
            yield from skill.spared(text)

    def may_ask_model(self, caller: Caller) -> bool:
        if not self.limits.throttle:
            return True
        recent, now = self._model_turns[caller.id], time.monotonic()
        if len(recent) == recent.maxlen and now - recent[0] < 60:
            return False
        recent.append(now)
        return True
