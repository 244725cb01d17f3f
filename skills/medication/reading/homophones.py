"""Names typed with the wrong characters for the right sounds, as a pinyin keyboard does."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import orjson
from ahocorasick_rs import AhoCorasick

from skills.medication import words

_CHINESE_NAME = re.compile("[一-鿿]{3,}")
_LAST = "鿿"  # of the characters that a keyboard offers
_OFTEN_CONFUSED = re.compile(r"(?<=[zcs])h|(?<=n)g$")
_STOPS = frozenset(words.listed("stop_characters")[0])


def sound_of(character: str) -> str:
    """Its pinyin, without what people often confuse: zh for z, and ng for n. Empty for what is not Chinese."""
    return _readings()[ord(character)] if character <= _LAST else ""


@cache
def _readings() -> list[str]:
    """By code point. Only the first reading of each is needed, and importing pypinyin would keep 9 MB for good."""
    source = Path(str(distribution("pypinyin").locate_file("pypinyin/pinyin_dict.json")))
    sounds, plain = [""] * (ord(_LAST) + 1), cache(_plain)
    for code, readings in orjson.loads(source.read_bytes()).items():
        if (at := int(code)) < len(sounds):
            sounds[at] = plain(readings.partition(",")[0])
    return sounds


def _plain(reading: str) -> str:
    return _OFTEN_CONFUSED.sub("", unicodedata.normalize("NFD", reading).encode("ascii", "ignore").decode())


class _Sounds(dict[int, str]):
    """A table for `str.translate` that gives characters which sound alike the same stand-in."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    def __missing__(self, code: int) -> str:
        sound = sound_of(chr(code))
        self[code] = self._stand_ins.setdefault(sound, chr(code)) if sound else chr(code)
        return self[code]


class Homophones:
    def __init__(self, names: Iterable[str]) -> None:
        self._sounds = _Sounds()
        self._names = list(filter(_CHINESE_NAME.fullmatch, names))
        self._automaton = AhoCorasick(" ".join(self._names).translate(self._sounds).split())

    def find(self, text: str) -> Iterator[tuple[int, str, int]]:
        """Where a name may have been meant, the name, and how many of its characters are wrong."""
        if not _CHINESE_NAME.search(text):
            return
        for index, start, end in self._automaton.find_matches_as_indexes(
            text.translate(self._sounds), overlapping=True
        ):
            name, typed = self._names[index], text[start:end]
            if typed == name:
                continue
            wrong = [theirs for ours, theirs in zip(name, typed, strict=True) if ours != theirs]
            # Three sounds are easily met by chance: 来的时 is no 来得时.
            by_chance = len(name) == 3 and not _STOPS.isdisjoint(wrong)
            most = len(name) - 1 if len(name) > 3 and _STOPS.isdisjoint(wrong) else len(name) // 2
            if len(wrong) <= most and not by_chance:
                yield start, name, len(wrong)
