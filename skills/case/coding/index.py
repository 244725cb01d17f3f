"""Finds the names that best match a text.

A shortlist comes from adding up one byte per name. For a common term those bytes are one huge integer, so that Python
adds all of them in a single operation. Only the shortlist is scored exactly.
"""

import base64
import math
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import TypedDict

from skills.case.coding.terms import SIDES, readings, search_form, terms

# A term weighs more the rarer it is, except that the side of the body never decides much.
PAIR_WEIGHT = 0.5
SIDE_WEIGHT = 1.5
UNKNOWN_WEIGHT = 1.0
# A score is a weighted mean of how much of the name is in the text, and how much of the text is in the name.
NAME_SHARE = 0.6
PART_FACTOR = 0.85
# Terms that better names have used count for less, which makes room for a second diagnosis.
REUSE_FACTOR = 0.85
NOVELTY_POWER = 0.4

SHORTLIST = 80
COMMON = 150  # past this many names, a term is quicker as an integer than as a set
HEADROOM = 85  # of each byte, for favouring short names
LENGTH_PENALTY = 0.3
MAX_PARTS = 40
MAX_TERMS = 100


class StoredIndex(TypedDict):
    """An index as JSON. `postings` holds, for each term, the numbers of the names that have it."""

    names: list[str]
    postings: dict[str, str]
    sizes: str


def build(names: Sequence[str]) -> StoredIndex:
    postings: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
    for number, name in enumerate(names):
        for term in terms(search_form(name)):
            postings[term].append(number)
    sizes = [0.0] * len(names)
    for term, numbers in postings.items():
        weight = _weight(term, len(numbers), len(names))
        for number in numbers:
            sizes[number] += weight
    return {
        "names": list(names),
        "postings": {term: base64.b64encode(numbers).decode() for term, numbers in postings.items()},
        "sizes": base64.b64encode(array("f", sizes)).decode(),
    }


class Index:
    def __init__(self, stored: StoredIndex, expansions: str) -> None:
        self.names = stored["names"]
        self._postings = stored["postings"]
        self._sizes = array("f", base64.b64decode(stored["sizes"]))
        self._expansions = expansions
        self._holders = lru_cache(20_000)(self._read_holders)
        self._flags = lru_cache(400)(self._read_flags)
        self._whole_sizes = bytes(min(255, int(size)) for size in self._sizes)

    def search(self, text: str) -> dict[int, float]:
        """Scores by name number, 1 for a full match. Each diagnosis in the text gets its best names near the top."""
        scores: dict[int, float] = {}
        for place, queries in enumerate(islice(readings(text, self._expansions), MAX_PARTS)):
            factor = PART_FACTOR if place else 1
            for query in queries:
                for number, score in self._rank(query):
                    scores[number] = max(scores.get(number, 0), score * factor)
        return scores

    def _rank(self, query: frozenset[str]) -> Iterator[tuple[int, float]]:
        known = sorted(term for term in query if term in self._postings)[:MAX_TERMS]
        if not known:
            return
        weights = {term: _weight(term, len(self._holders(term)), len(self.names)) for term in known}
        total = sum(weights.values()) + UNKNOWN_WEIGHT * (len(query) - len(known))
        shortlist = set(islice(self._likeliest(weights), SHORTLIST))
        shared = defaultdict(list)
        for term in known:
            for number in shortlist & self._holders(term):
                shared[number].append(term)
        ranked = []
        for number, held in shared.items():
            common = sum(map(weights.__getitem__, held))
            score = (common / self._sizes[number]) ** NAME_SHARE * (common / total) ** (1 - NAME_SHARE)
            ranked.append((round(score, 4), number, common))
        unused = dict(weights)
        for score, number, common in sorted(ranked, reverse=True):
            novelty = sum(map(unused.__getitem__, shared[number])) / common
            yield number, score if score == 1 else score * novelty**NOVELTY_POWER
            for term in shared[number]:
                unused[term] *= REUSE_FACTOR

    def _likeliest(self, weights: dict[str, float]) -> Iterator[int]:
        """Names by the weight that they share with the query, less a part of their size."""
        scale = min(4, (255 - HEADROOM) / sum(weights.values()))
        head_start = bytes(max(0, HEADROOM - int(size * scale * LENGTH_PENALTY)) for size in range(256))
        rare_sums, common_sums = bytearray(self._whole_sizes.translate(head_start)), 0
        for term, weight in weights.items():
            step, holders = int(weight * scale), self._holders(term)
            if len(holders) > COMMON:
                common_sums += self._flags(term) * step
            else:
                for number in holders:
                    rare_sums[number] += step
        sums = (int.from_bytes(rare_sums) + common_sums).to_bytes(len(rare_sums))
        for value in range(255, 0, -1):
            number = -1
            while (number := sums.find(value, number + 1)) >= 0:
                yield number

    def _read_holders(self, term: str) -> frozenset[int]:
        return frozenset(array("I", base64.b64decode(self._postings[term])))

    def _read_flags(self, term: str) -> int:
        flags = bytearray(len(self.names))
        for number in self._holders(term):
            flags[number] = 1
        return int.from_bytes(flags)


def _weight(term: str, holders: int, names: int) -> float:
    if term in SIDES:
        return SIDE_WEIGHT
    return math.log(1 + names / holders) * (PAIR_WEIGHT if " " in term else 1)
