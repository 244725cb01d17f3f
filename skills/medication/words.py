"""The word lists of words.toml, cues.toml and rarity.toml."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

_WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_CUES = tomllib.loads(Path(__file__).with_name("cues.toml").read_text(encoding="utf-8"))
_RARITY = tomllib.loads(Path(__file__).with_name("rarity.toml").read_text(encoding="utf-8"))
_BITS = {character: int(bits) for bits, characters in _RARITY.items() for character in characters}

RAREST = 17  # bits
CUES = {tag: [word.replace("_", " ").replace("\\n", "\n") for word in words.split()] for tag, words in _CUES.items()}


def listed(name: str) -> list[str]:
    return str(_WORDS[name]).split()


def table(name: str) -> dict[str, str]:
    return dict(_WORDS[name])


def headings(name: str) -> dict[str, str]:
    """Each word of a table of lists, with the heading that it stands under."""
    return {word: heading for heading, words in table(name).items() for word in words.split()}


def rarity(character: str) -> int:
    """How seldom ordinary text has it outside the names that we know, in bits."""
    return _BITS.get(character, RAREST)


def any_of(words: Iterable[str]) -> str:
    """A regular expression for the longest of these words."""
    return "(?:" + "|".join(map(re.escape, sorted(words, key=len, reverse=True))) + ")"
