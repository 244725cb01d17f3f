"""The points that the words around a name earn it, and how surely a word ends at some place."""

from functools import lru_cache

from engine.masking import name_cues as cues
from engine.masking import name_words as words
from engine.masking.dictionary import is_word

HAN = "[一-鿿]"
ENOUGH = 6
LABEL_POINTS, PERSON_POINTS, BOUNDARY_POINTS = 5, 3, 1
DEMOGRAPHIC_POINTS, TOPIC_POINTS = 4, 2
# How surely a word ends at some place.
END_OF_HAN, NEXT_WORD = 3, 2
OPENING = 4  # characters, the longest in AFTER_NAME


def break_strength(text: str, at: int) -> int:
    return _opening(text[at : at + OPENING])[0]


@lru_cache(5000)
def _opening(following: str) -> tuple[int, bool]:
    """How surely a word starts here, and whether it is one that only follows a person."""
    if not is_han(following[:1]):
        return END_OF_HAN, False
    word = cues.AFTER_NAME.match(following)
    topic = bool(word and word["topic"])
    if topic or (word and len(word[0]) > 1) or is_word(following[:2]):
        return NEXT_WORD, topic
    return int(bool(word) or following[0] in words.NOT_IN_NAMES), False


def points_after(text: str, end: int) -> int:
    if cues.DEMOGRAPHICS.match(text, end):
        return DEMOGRAPHIC_POINTS
    strength, topic = _opening(text[end : end + OPENING])
    if topic:
        return TOPIC_POINTS
    return BOUNDARY_POINTS if strength >= NEXT_WORD or (strength and not is_word(text[end - 1 : end + 1])) else 0


def is_han(character: str) -> bool:
    return "一" <= character <= "鿿"
