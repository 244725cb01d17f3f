"""What a skill offers. Through these hooks the engine keeps its promises without knowing any medicine."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from engine.people.staff import Caller
from engine.queues.outbox import File
from engine.turn.answer import Check, Part
from engine.turn.commands import Command
from engine.turn.drafts import Draft
from engine.turn.engine import Engine, Service
from engine.turn.questions import Question
from engine.turn.tools import Tool
from engine.turn.transcript import Transcript
from engine.turn.turn import Turn

# Returns the part that acknowledges the message as the question's answer, or None to let the message go on.
AnswerHandler = Callable[[Turn, Question], Awaitable[Part | None]]
# Writes a scheduled message for `turn.caller` by code; "" when there is nothing to say. Gets the trigger's payload.
Action = Callable[[Turn, Mapping[str, Any]], Awaitable[str]]
# The rows that `turn.caller` may see, for a hard rule to test.
Rows = Callable[[Turn], Awaitable[Sequence[Mapping[str, Any]]]]

Item = TypeVar("Item")


class Example(NamedTuple):
    group: str
    text: str
    is_button: bool


class Skill(Service):
    commands: Sequence[Command] = ()
    tools: Sequence[Tool] = ()
    shares_look_ups = False  # whether a token's holder may call those of its tools that only read and need no chat
    answers: Mapping[str, AnswerHandler] = {}  # by the topic of the question
    examples: Mapping[str, Sequence[str]] = {}  # for 帮助: what `watch` and `read` understand, by line
    cues: Sequence[str] = ()  # words, in lower case, which show that a message wants this skill's tools
    topics: Mapping[str, Sequence[str]] = {}  # a focus area of Hot Memory, and the words that show interest in it
    # For skills written in JSON:
    definitions: Path | None = None  # a folder of those that ship with this one
    actions: Mapping[str, Action] = {}
    rows: Mapping[str, Rows] = {}
    events: Sequence[str] = ()

    def serves(self, caller: Caller) -> bool:
        """If not, this person gets none of the skill's commands, tools and help, and it reads none of their words."""
        return True

    async def row_fields(self, engine: Engine) -> Mapping[str, Sequence[str]]:
        """The fields of its `rows`, as far as they are known now."""
        return {}

    def brief(self, caller: Caller) -> str:
        """What the model should know when it serves this person."""
        return ""

    async def watch(self, turn: Turn) -> None:
        """Sees every message but the skill's own commands, before anything answers it. For what must not be missed."""

    async def take_file(self, turn: Turn, file: File) -> Transcript | Part | None:
        """Is offered a picture or file before its message is routed. Returns its words, or what was done with it.

        None leaves it to the next skill, and a UserError refuses it. `file.name` is a bare name, and may lack a suffix.
        """
        return None

    async def read(self, turn: Turn) -> bool:
        """Sees a message that no command or open question took. Returns whether it is now answered in full."""
        return False

    def review(self, turn: Turn, draft: Draft) -> None:
        """Checks words of the model's before anyone sees them. It may mark sentences as at fault, and add parts."""

    def warning_about(self, turn: Turn, text: str) -> Check | None:
        """Checks a person's own words before they are kept or passed on."""
        return None


class Skills(Service):
    """All the skills, and what they offer by name."""

    name = "skills"

    def __init__(self, services: Iterable[Service]) -> None:
        self.all = [service for service in services if isinstance(service, Skill)]
        self.tools = _by_name("tools", ((tool.name, tool) for skill in self.all for tool in skill.tools))
        self.answers = _by_name("questions", (pair for skill in self.all for pair in skill.answers.items()))
        self.actions = _by_name("actions", (pair for skill in self.all for pair in skill.actions.items()))
        self.rows = _by_name("rows", (pair for skill in self.all for pair in skill.rows.items()))
        self.topics = {topic: words for skill in self.all for topic, words in skill.topics.items()}
        self._cues = {skill.name: _any_word(skill.cues) for skill in self.all if skill.cues}

    def serving(self, caller: Caller) -> list[Skill]:
        return [skill for skill in self.all if skill.serves(caller)]

    def tools_for(self, caller: Caller) -> list[Tool]:
        return [tool for skill in self.serving(caller) for tool in skill.tools if tool.offered(caller)]

    def wants_another(self, name: str, folded: str) -> bool:
        """Whether the text has a cue of any skill but the named one."""
        return any(cues.search(folded) for other, cues in self._cues.items() if other != name)

    def examples(self, caller: Caller) -> list[Example]:
        """What this person can type that needs no model."""
        examples = []
        for skill in self.serving(caller):
            examples += [Example(group, text, False) for group, texts in skill.examples.items() for text in texts]
            examples += [Example(c.group, text, c.only_looks) for c in skill.commands for text in c.examples]
        return examples

    def help_lines(self, caller: Caller) -> list[str]:
        lines: dict[str, list[str]] = {}
        for example in self.examples(caller):
            lines.setdefault(example.group, []).append(example.text)
        return [f"{group}：{' / '.join(texts)}" for group, texts in lines.items()]


def _by_name(kind: str, pairs: Iterable[tuple[str, Item]]) -> dict[str, Item]:
    named: dict[str, Item] = {}
    for name, item in pairs:
        if name in named:
            raise ValueError(f"two {kind} are named {name}")
        named[name] = item
    return named


def _any_word(words: Iterable[str]) -> re.Pattern[str]:
    """A Latin word must stand alone, so that "ae" is not found in "anaemia"."""
    return re.compile("|".join(f"(?<![a-z]){word}(?![a-z])" if word.isascii() else word for word in words))
