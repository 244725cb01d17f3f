"""A command is a message of a fixed form, which code answers without the model."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from engine.turn.answer import Part
from engine.turn.turn import Turn


@dataclass(frozen=True)
class Words:
    """What a command's groups matched, as it was typed. A group that matched nothing is ""."""

    match: re.Match[str]
    typed: str

    def __getitem__(self, group: int | str) -> str:
        return self.typed[slice(*self.match.span(group))].strip()


@dataclass(frozen=True)
class Command:
    """`pattern` must match the whole message, which is folded and has lost its closing punctuation.

    `run` returns the part that answers it, or None to let the message go on. A UserError that it raises is shown.
    """

    pattern: str
    run: Callable[[Turn, Words], Awaitable[Part | None]]
    group: str = ""  # the line of 帮助 that lists the examples
    examples: Sequence[str] = ()
    only_looks: bool = False  # changes nothing, so that its examples may be offered as buttons

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.DOTALL)
