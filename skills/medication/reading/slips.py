"""Finds the two-character names of conditions that have one wrong character: 哮踹, 癫娴, 怀运.

Two sounds are easily met by chance. So the pair must be no word, and its characters must be rare.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from rapidfuzz.distance import OSA

from skills.medication import words
from skills.medication.reading.homophones import sound_of

_BITS_NEEDED = (22, 31)  # where the wrong character has the right sound, and where it is a letter away


class Slips:
    def __init__(self, names: Iterable[str]) -> None:
        self._with: dict[tuple[int, str], list[str]] = defaultdict(list)
        for name in names:
            if len(name) == 2 and min(name) >= "一":
                self._with[0, name[0]].append(name)
                self._with[1, name[1]].append(name)
        self.meant_by = lru_cache(maxsize=4096)(self._meant_by)

    def _meant_by(self, pair: str) -> str:
        """The name that two characters are a slip for, if any."""
        bits = sum(map(words.rarity, pair))
        allowed = sum(bits >= needed for needed in _BITS_NEEDED)
        if not allowed:
            return ""
        near = [
            (OSA.distance(sound_of(pair[1 - right]), sound_of(name[1 - right])), name)
            for right in (0, 1)
            for name in self._with.get((right, pair[right]), ())
            if name != pair
        ]
        if not near:
            return ""
        distance, name = min(near)
        # A sound that is only near says little, unless the right character is hardly used outside the name.
        shared = max(words.rarity(each) for each in pair if each in name)
        return name if distance < allowed and (not distance or shared >= words.RAREST) else ""
