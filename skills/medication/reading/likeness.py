"""Scores how much a stretch of leftover words looks like a drug's name, by its spelling and by its place.

A score is the logarithm of the odds that the stretch is a name. The weights come from a logistic regression on real
questions and notes, with a third of our names hidden in turn. Those for foods, organs, test results and questions
were then set from its mistakes. `python -m benchmarks.unknown_names` measures the result.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from heapq import nlargest
from itertools import pairwise
from math import inf, log2
from operator import itemgetter

from skills.medication import words
from skills.medication.reading import forms, places
from skills.medication.reading.tokens import Token, tags

_ENOUGH = -0.5
_TRIED = 8  # the best-spelt stretches of a run
_HOPELESS = -3.0  # for spelling alone: no place makes up for it
_LONGEST = 10  # characters
_LONGEST_RUN = 24  # tokens: more without a mark or a cue are no sentence
MAX_RUNS = 600  # several pages of notes
_FOODS = tuple(words.listed("food_characters")[0])
_NOT_A_DRUG = tuple(words.listed("not_a_drug") + words.listed("disease_endings"))
_PARTS, _BARRIERS = tags("word form"), tags("not dose condition drug value ignored medicine end pause ask done and")


class Likeness:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = f" {' '.join(names)} "
        self._counts = Counter(self._names)
        self._pairs = Counter(map(str.__add__, self._names, self._names[1:]))
        self._spelling = lru_cache(maxsize=8192)(self._spell)

    def name_in(self, run: list[Token]) -> list[Token]:
        """The likeliest name among words that touch, if any is likely."""
        best = nlargest(_TRIED, self._spelt(run), key=itemgetter(0))
        scored = [(spelling + _place(parts), parts) for spelling, parts in best if spelling > _HOPELESS]
        score, parts = max(scored, key=itemgetter(0), default=(_ENOUGH, []))
        return parts if score > _ENOUGH else []

    def _spelt(self, run: list[Token]) -> Iterator[tuple[float, list[Token]]]:
        """Each stretch whose spelling gives it a chance. One word of the dictionary is no unknown name."""
        own = [self._spelling(token.text, token.tags) for token in run]
        joints = [0.9 * (before.text[-1] + token.text[0] in self._pairs) for before, token in pairwise(run)]
        for j, last in enumerate(run[1:], 1):
            spelling = own[j] + self._ending(last)
            for i in range(j - 1, -1, -1):
                spelling += own[i] + joints[i]
                if spelling < _HOPELESS or last.end - run[i].start > _LONGEST:
                    break
                stem = (last.start if last("form") else last.end - 1) - run[i].start
                yield spelling + self._beginning(run[i]) - 2.4 * (stem == 1), run[i : j + 1]

    def _spell(self, text: str, kinds: frozenset[str]) -> float:
        """How much commoner its characters are in our names than in ordinary text. A whole word counts against."""
        if "form" in kinds:
            return 0.0
        odds = sum(log2((self._counts[each] + 0.5) / len(self._names)) + words.rarity(each) + 0.2 for each in text)
        whole = 0.45 if len(text) == 1 else 1.8 if text[:2] in self._pairs else 2.6
        return 0.3 * odds - whole - 0.8 * ("word" not in kinds)

    def _beginning(self, token: Token) -> float:
        return 0.35 * self._at_an_edge(token.text[0], f" {token.text[0]}") - 2.1 * token("form")

    def _ending(self, token: Token) -> float:
        if token("form"):
            return 1.0 if forms.FORMS.get(token.text) == "any" else 2.1  # 液 and 粉 end much else
        return 0.5 * self._at_an_edge(token.text[-1], f"{token.text[-1]} ")

    def _at_an_edge(self, character: str, with_the_edge: str) -> float:
        usual = self._counts[" "] / len(self._names)
        return log2((self._pairs[with_the_edge] / usual + 2) / (self._counts[character] + 2))


def runs(tokens: list[Token]) -> Iterator[list[Token]]:
    """Words that touch and that nothing has explained. A cue of one character may be a syllable among them."""
    covered = 0
    for word in tokens:
        if "word" not in word.tags or word.start < covered:
            continue
        first = word
        while first.touches and _is_a_part(first.previous) and word.start - first.start < _LONGEST:
            first = first.previous
        run = [first]
        while run[-1].next.touches and _is_a_part(run[-1].next):
            run.append(run[-1].next)
        covered = run[-1].end
        if 1 < len(run) <= _LONGEST_RUN:
            yield run


def _is_a_part(token: Token) -> bool:
    syllable = len(token.text) == 1 and token.text >= "一"
    return _BARRIERS.isdisjoint(token.tags) and (syllable or not _PARTS.isdisjoint(token.tags))


def _place(parts: list[Token]) -> float:
    following = parts[-1].next
    if following.touches and following("drug") and any("酸" in token.text for token in parts):
        return -inf  # a misspelt salt
    return _place_before(parts[0]) + _place_after(parts[-1]) - _anatomy(parts)


def _anatomy(parts: list[Token]) -> float:
    """中成药 are named after organs, but so are findings: 肝左叶. Such a name needs a verb or a form."""
    of_the_body = any(token("body") for token in parts)
    return 2.5 if of_the_body and not (parts[-1]("form") or places.is_taken(parts[0])) else 0.0


def _place_before(first: Token) -> float:
    talk = first.earlier("drug take medicine", until="end") or first.later("drug take medicine property", until="end")
    opens = not first.touches or first.previous("end pause and colon open")
    edge = 1.6 if opens else -0.9 * first.previous("word drug")
    return edge - 2.3 + 2.1 * places.is_taken(first) + 1.5 * places.follows_a_drug(first) + 0.6 * bool(talk)


def _place_after(last: Token) -> float:
    following = last.next
    runs_on = following.touches and following("word drug condition form")
    another_thing = last.text.endswith(_NOT_A_DRUG) or following.text.startswith(_NOT_A_DRUG)
    a_food = last.text.endswith(_FOODS) or (len(last.text) == 1 and last.previous.text.endswith(_FOODS))
    place = 1.3 * places.is_dosed(last) + 1.5 * places.precedes_a_drug(last) + places.is_asked_about(last)
    number = last.after("number", over="colon")
    a_result = bool(number) and not (last("form") or number.next("dose route"))
    return place - 1.4 * (runs_on + another_thing) - 2.5 * (a_food or a_result)
