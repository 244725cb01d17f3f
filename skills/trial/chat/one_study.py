"""只看LC07: narrowing any tool or command to one of the asker's studies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from engine.errors import UserError
from engine.text.folding import label_key
from engine.turn.answer import Part
from engine.turn.commands import Command, Words
from engine.turn.tools import Result, Tool
from engine.turn.turn import Turn
from skills.trial.store.studies import Studies
from skills.trial.store.view import ONLY_STUDY

_PREFIX = r"(?:(?:只看 ?)?(?P<study>[a-z0-9][a-z0-9_.-]{0,63})[ ,:的]*)??"


def tool_with_study(tool: Tool) -> Tool:
    """The tool with one more argument, which the skill's brief explains."""

    async def call(turn: Turn, arguments: Any) -> Result:
        rest = dict(arguments) if isinstance(arguments, dict) else arguments
        called = str(rest.pop("study", "") or "") if isinstance(rest, dict) else ""
        if (study := _study_id(turn, called)) is None:
            own = "、".join(each.id for each in turn.engine.service(Studies).studies_of(turn.caller))
            raise UserError(f"分不清“{called[:64]}”是哪项研究。你参与的有：{own}")
        with _only(study):
            return await tool.call(turn, rest)

    properties = {**tool.parameters["properties"], "study": {"type": "string"}}
    return replace(tool, parameters={**tool.parameters, "properties": properties}, call=call)


def command_with_study(command: Command) -> Command:
    """The command, which a study's id may now precede."""

    async def run(turn: Turn, words: Words) -> Part | None:
        if (study := _study_id(turn, words["study"], in_full=True)) is None:
            return None
        with _only(study):
            return await command.run(turn, words)

    return replace(command, pattern=f"{_PREFIX}(?:{command.pattern})", run=run)


def _study_id(turn: Turn, called: str, *, in_full: bool = False) -> str | None:
    """Blank for no name, and None unless exactly one of their studies fits."""
    if not (key := label_key(called)):
        return ""
    studies = turn.engine.service(Studies).studies_of(turn.caller)
    fitting = [study.id for study in studies if key in (label_key(study.id), label_key(study.name))]
    fitting = fitting or [study.id for study in studies if not in_full and key in label_key(study.name)]
    return fitting[0] if len(fitting) == 1 else None


@contextmanager
def _only(study: str) -> Iterator[None]:
    token = ONLY_STUDY.set(study)
    try:
        yield
    finally:
        ONLY_STUDY.reset(token)
