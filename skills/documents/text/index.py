"""Search by BM25. A sentence scores by its own words, by those around it, and by its headings."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skills.documents.text.body import Body, Span
from skills.documents.text.terms import terms

PASSAGE_CHARS = 500
STRIDE = 120  # a neighbourhood is two of these, so each sentence is in two
SATURATION, LENGTH_EFFECT = 1.2, 0.4
OWN_SHARE = 0.5
CANDIDATES = 300


class Passage(NamedTuple):
    span: Span
    focus: int  # where its best sentence starts
    score: float


class _Bm25:
    def __init__(self, units: Sequence[Sequence[str]]) -> None:
        usual = sum(map(len, units)) / len(units) or 1
        self._count = len(units)
        self._postings: dict[str, dict[int, float]] = {}
        for number, unit in enumerate(units):
            damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * len(unit) / usual)
            worth = [count / (count + damping) for count in range(20)]
            for term, count in Counter(unit).items():
                self._postings.setdefault(term, {})[number] = worth[min(count, 19)]

    def scores(self, query: Mapping[str, float]) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for term, weight in query.items():
            held = self._postings.get(term, {})
            rarity = weight * math.log(1 + (self._count - len(held) + 0.5) / (len(held) + 0.5))
            for number, worth in held.items():
                scores[number] += rarity * worth
        return scores


class Index:
    def __init__(self, body: Body) -> None:
        self.body = body
        self._sentences = body.sentences
        own = [terms(body.cut(span)) for span in self._sentences]
        self._strides = [span.start // STRIDE for span in self._sentences]
        around: list[list[str]] = [[] for _ in range(self._strides[-1] + 2)]
        headed = set()
        for span, stride, words in zip(self._sentences, self._strides, own, strict=True):
            for number in (stride, stride + 1):
                around[number] += words
                if (number, section := body.section(span.start)) not in headed:
                    headed.add((number, section))
                    around[number] += terms(section.title)
        self._own, self._around = _Bm25(own), _Bm25(around)

    def search(self, query: Mapping[str, float], top: int, size: int = PASSAGE_CHARS) -> list[Passage]:
        """The best passages for weighted terms. They do not overlap, and each is whole sentences."""
        own, around = self._own.scores(query), self._around.scores(query)

        def score(number: int) -> float:
            stride = self._strides[number]
            near = max(around.get(stride, 0), around.get(stride + 1, 0))
            return OWN_SHARE * own.get(number, 0) + (1 - OWN_SHARE) * near

        passages: list[Passage] = []
        taken: set[int] = set()
        for best in sorted(heapq.nlargest(CANDIDATES + top, own, key=own.__getitem__), key=score, reverse=True):
            if len(passages) < top and best not in taken:
                first, last = self._grown(best, size, taken, own)
                taken.update(range(first, last + 1))
                span = Span(self._sentences[first].start, self._sentences[last].end)
                passages.append(Passage(span, self._sentences[best].start, score(best)))
        return passages

    def _grown(self, best: int, size: int, taken: set[int], own: Mapping[int, float]) -> tuple[int, int]:
        """Adds neighbours while they fit: those that match first, and what follows sooner than what precedes."""
        spans, first, last = self._sentences, best, best
        section = self.body.section_number(spans[best].start)

        def appeal(number: int) -> float:
            distance = abs(spans[number].start - spans[best].start) * (1 if number > best else 1.7)
            elsewhere = self.body.section_number(spans[number].start) != section
            return own.get(number, 0) / own[best] - distance / size - elsewhere

        while options := [
            number
            for number in (last + 1, first - 1)
            if 0 <= number < len(spans)
            and number not in taken
            and spans[max(last, number)].end - spans[min(first, number)].start <= size
        ]:
            chosen = max(options, key=appeal)
            first, last = min(first, chosen), max(last, chosen)
        return first, last
