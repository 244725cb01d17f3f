"""Search by BM25. A sentence scores by its own words, and by those near it and further off, with their headings."""

import heapq
import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skills.documents.text.body import Body, Span
from skills.documents.text.terms import abbreviations, terms

PASSAGE_CHARS = 500
NEAR, FAR = 120, 400  # a neighbourhood is two strides of so many characters, so each sentence is in two
NEAR_SHARE, FAR_SHARE = 0.7, 0.7
SATURATION, LENGTH_EFFECT = 1.2, 0.4
SHARPNESS = 6  # how much likelier a better sentence is to hold the answer
CANDIDATES = 200


class Passage(NamedTuple):
    span: Span
    focus: int  # where its best sentence starts
    score: float


class _Bm25:
    def __init__(self, units: Sequence[Sequence[str]]) -> None:
        usual = sum(map(len, units)) / len(units) or 1
        self._count = len(units)
        # An entry is a unit's number, with the term's worth there in its last byte. It takes a tenth of a dict's room.
        self._postings: dict[str, array[int]] = defaultdict(lambda: array("I"))
        for number, unit in enumerate(units):
            damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * len(unit) / usual)
            worth = [number << 8 | int(255 * count / (count + damping)) for count in range(20)]
            for term, count in Counter(unit).items():
                self._postings[term].append(worth[min(count, 19)])

    def scores(self, query: Mapping[str, float]) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for term, weight in query.items():
            held = self._postings.get(term, ())
            rarity = weight * math.log(1 + (self._count - len(held) + 0.5) / (len(held) + 0.5))
            for entry in held:
                scores[entry >> 8] += rarity * (entry & 255)
        return scores


class Index:
    def __init__(self, body: Body) -> None:
        self.body = body
        self._spans = body.sentences
        self._sections = [body.section_number(span.start) for span in self._spans]
        spelt_out = abbreviations(body.text)
        own = [terms(body.cut(span)) for span in self._spans]
        own = [[*words, *(term for word in set(words) for term in spelt_out.get(word, ()))] for words in own]
        self._own = _Bm25(own)
        self._around = {stride: _Bm25(self._neighbourhoods(own, stride)) for stride in (NEAR, FAR)}

    def search(self, query: Mapping[str, float], top: int, size: int = PASSAGE_CHARS) -> list[Passage]:
        """The passages that most likely hold the answer to weighted terms. They are whole sentences, and disjoint."""
        scores = self._scores(query)
        best = max(scores.values(), default=0)
        chances = {number: math.exp(SHARPNESS * (score / best - 1)) for number, score in scores.items()}
        passages: list[Passage] = []
        taken: set[int] = set()
        while len(passages) < top and (left := [number for number in chances if number not in taken]):
            focus = max(left, key=chances.__getitem__)
            window = self._window(focus, size, taken, chances)
            taken.update(window)
            span = Span(self._spans[window[0]].start, self._spans[window[-1]].end)
            passages.append(Passage(span, self._spans[focus].start, scores[focus]))
        return passages

    def _neighbourhoods(self, own: Sequence[list[str]], stride: int) -> list[list[str]]:
        units: list[list[str]] = [[] for _ in range(self._spans[-1].start // stride + 2)]
        headed = set()
        for span, section, words in zip(self._spans, self._sections, own, strict=True):
            for number in (span.start // stride, span.start // stride + 1):
                units[number] += words
                if (number, section) not in headed:
                    headed.add((number, section))
                    units[number] += terms(self.body.sections[section].title)
        return units

    def _scores(self, query: Mapping[str, float]) -> dict[int, float]:
        """Of the best sentences and their neighbours."""
        own = self._own.scores(query)
        best = heapq.nlargest(CANDIDATES, own, key=own.__getitem__)
        numbers = sorted({near for each in best for near in range(max(each - 2, 0), min(each + 4, len(self._spans)))})
        scores = {number: own.get(number, 0) for number in numbers}
        for stride, share in ((NEAR, NEAR_SHARE), (FAR, FAR_SHARE)):
            around = self._around[stride].scores(query)
            for number in numbers:
                at = self._spans[number].start // stride
                scores[number] += share * max(around.get(at, 0), around.get(at + 1, 0))
        return scores

    def _window(self, focus: int, size: int, taken: set[int], chances: Mapping[int, float]) -> range:
        """Of the runs of sentences that hold this one and fit, the likeliest. Its own section counts for more."""
        spans, windows, first = self._spans, [range(focus, focus + 1)], focus
        while first >= 0 and first not in taken and spans[focus].end - spans[first].start <= size:
            end = focus + 1
            while end < len(spans) and end not in taken and spans[end].end - spans[first].start <= size:
                end += 1
            windows.append(range(first, end))
            first -= 1

        def worth(number: int) -> float:
            return chances.get(number, 0) + 0.02 * chances[focus] * (self._sections[number] == self._sections[focus])

        return max(windows, key=lambda window: sum(map(worth, window)))
