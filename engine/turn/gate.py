"""The gate that the model's words pass before a person sees them."""

import re

from engine.text.markdown import plain
from engine.turn.answer import Answer, Check, ModelText, OwnWords, Part
from engine.turn.skill import Skills
from engine.turn.turn import Turn

QUOTED = re.compile("“([^”]*)”")


def review(turn: Turn, text: str) -> list[Part]:
    """What the skills say must stand with these words."""
    skills = turn.engine.service(Skills).all if text else []
    return [part for skill in skills if (part := skill.review(turn, text))]


def admit(turn: Turn, answer: Answer, text: str) -> None:
    """Puts the model's words into an answer, in place of any earlier draft, with what the skills find in them."""
    text = plain(text)
    for part in review(turn, text):
        # A review may tighten what a skill said about the message, never loosen it.
        if not (earlier := answer.find(part.key)) or part.prose >= earlier.prose:
            answer.add(part)
    if text:
        answer.add(ModelText(text))


def screened(turn: Turn, text: str) -> Answer:
    """The model's words as a message of their own, such as a forward, with the warnings of this turn."""
    answer = Answer()
    admit(turn, answer, text)
    answer.carry(turn.answer.warnings)
    return answer


def own_words(turn: Turn, text: str) -> Answer:
    """A person's words, which are kept whole, with any warning about them."""
    answer = Answer([OwnWords(text), *(part for part in review(turn, text) if isinstance(part, Check) and part.warns)])
    answer.carry(turn.answer.warnings)
    return answer


def without_echo(turn: Turn, refusal: str) -> str:
    """Hides an argument that a tool's refusal quotes, where it is the model's: 没看懂时间“可以放心服用”."""
    typed = turn.request.text
    return QUOTED.sub(lambda said: said[0] if said[1] in typed or not review(turn, said[1]) else "“…”", refusal)
