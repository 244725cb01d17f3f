"""Guessing which commands a message that nothing understood was after."""

from rapidfuzz import fuzz

from engine.text.folding import fold
from engine.turn.answer import Footnote
from engine.turn.skill import Skills
from engine.turn.turn import Turn

SUGGESTED = 3
HELP = "帮助"


def suggest(turn: Turn, why: str) -> None:
    """Offers the likeliest examples. Those that only look something up are also buttons."""
    text = turn.request.folded[:100]
    examples = turn.engine.service(Skills).examples(turn.caller)
    ranked = sorted(examples, key=lambda example: -_likeness(text, fold(example.text), example.group))[:SUGGESTED]
    lines = [f"{why}，这条消息没能处理。可以试试：", *(f"· {example.text}" for example in ranked)]
    turn.answer.add(Footnote("\n".join([*lines, f"发“{HELP}”看全部用法。"])))
    turn.answer.choices = turn.answer.choices or [*(each.text for each in ranked if each.is_button), HELP][:SUGGESTED]


def _likeness(text: str, example: str, group: str) -> float:
    return fuzz.partial_ratio(text, example) + fuzz.ratio(text, example) + (50 if group in text else 0)
