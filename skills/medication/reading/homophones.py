"""Names typed with the wrong characters for the right sounds, as a pinyin keyboard does."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

from ahocorasick_rs import AhoCorasick

from skills.medication import words

_CHINESE_NAME = re.compile("[一-鿿]{3,}")
_OFTEN_CONFUSED = re.compile(r"(?<=[zcs])h|(?<=n)g$")
_STOPS = frozenset(words.listed("stop_characters")[0])


@lru_cache(maxsize=8192)
def sound_of(character: str) -> str:
    """Its pinyin, without what people often confuse: zh for z, and ng for n. Empty for what is not Chinese."""
    return _OFTEN_CONFUSED.sub("", "".join(_pinyin()(character, errors="ignore")).replace("v", "u"))


@cache
def _pinyin() -> Callable[..., list[str]]:
    # Only single characters are looked up, and pypinyin's phrases would cost 0.1 s and 45 MB.
    os.environ.setdefault("PYPINYIN_NO_PHRASES", "true")
    from pypinyin import lazy_pinyin

    return lazy_pinyin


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
