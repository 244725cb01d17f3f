"""Which strings are ordinary words. jieba's dictionary knows most; it takes some (过敏, 安静) for names."""

from functools import lru_cache
from pathlib import Path

from engine.text.segmenter import jieba

# Words that are never to pass for a name without a label. Model-written.
ORDINARY_WORDS = frozenset(Path(__file__).with_name("ordinary_words.txt").read_text(encoding="utf-8").split())
PERSON_TAGS = ("nr", "nrt", "nrfg")
PLACE_TAG = "ns"


@lru_cache(20_000)
def is_word(text: str) -> bool:
    """A word of two characters or more that is not the name of a person or a place."""
    if len(text) < 2 or not is_listed(text):
        return False
    return text in ORDINARY_WORDS or _tags(text)[0][1] not in (*PERSON_TAGS, PLACE_TAG)


def holds_word(name: str) -> bool:
    return is_word(name) or any(is_word(name[at : at + 2]) for at in range(len(name) - 1))


def is_listed(text: str) -> bool:
    """Whether the dictionary has it at all, be it as a name."""
    return text in ORDINARY_WORDS or jieba().has_word(text)


def is_person(text: str) -> bool:
    """Whether the text is made of listed names: 玛丽, 约翰史密斯."""
    return all(len(word) > 1 and tag in PERSON_TAGS and word not in ORDINARY_WORDS for word, tag in _tags(text))


def names_a_place(text: str) -> bool:
    return any(len(word) > 1 and tag == PLACE_TAG for word, tag in _tags(text))


def _tags(text: str) -> list[tuple[str, str]]:
    tagged: list[tuple[str, str]] = jieba().tag(text, hmm=False)
    return tagged
