"""The gate that every word of the model passes before a person sees it."""

import re
from collections.abc import Iterable

from engine.turn.skill import Prose, Reading
from engine.turn.turn import Turn

LABEL = "【模型生成，请核对】"
QUOTED = re.compile("“([^”]*)”")


def review(turn: Turn, prose: str) -> dict[str, Reading]:
    reviews = {skill.name: skill.review(turn, prose) for skill in turn.engine.skills} if prose else {}
    return {name: reading for name, reading in reviews.items() if reading}


def strictest(readings: Iterable[Reading]) -> Prose:
    return max((reading.prose for reading in readings), default=Prose.FREE)


def admit(prose: str, rule: Prose) -> str:
    if not prose or rule is Prose.WITHHELD:
        return ""
    return f"{LABEL}\n{prose}" if rule is Prose.LABELLED else prose


def screened(turn: Turn, prose: str) -> str:
    """What may be sent in place of model-written text that is not the reply itself: a forward, a reminder."""
    readings = review(turn, prose).values()
    return "\n\n".join(filter(None, [*(reading.text for reading in readings), admit(prose, strictest(readings))]))


def without_echo(turn: Turn, refusal: str) -> str:
    """A tool that refuses an argument quotes it, and the argument is the model's: 没看懂时间“可以放心服用”."""
    return QUOTED.sub(lambda said: said[0] if said[1] in turn.text or not review(turn, said[1]) else "“…”", refusal)
