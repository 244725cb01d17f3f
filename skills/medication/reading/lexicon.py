"""Finds the names, phrases and values in a message, and settles those that overlap."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, LCSseq

from engine.text.segmenter import cut
from skills.medication import words
from skills.medication.concepts import Knowledge, Meaning, Range
from skills.medication.reading import forms, values
from skills.medication.reading.homophones import Homophones
from skills.medication.reading.likeness import Likeness
from skills.medication.reading.slips import Slips
from skills.medication.reading.tokens import is_cue

_JOINERS = re.compile(r"[ *\-]")
# Between two digits a space or hyphen does separate: 维生素B1 2片.
_JOINER = re.compile(r"(?<!\d)[ *\-]|[ *\-](?!\d)")
_LATIN_BEFORE = re.compile(r"[a-z]+\Z")
_LATIN_AFTER = re.compile(r"[a-z]+")
_MAY_TOUCH_A_NAME = frozenset(["mg", "g", "ml", "qd", "bid", "tid", "qid", "qn", "po", "iv", "prn", "s"])
_COUNTED = re.compile(r"\d|\.\d| ?(?:年|个月|天|周|岁)")
_TEST_RESULT = re.compile(
    words.any_of(words.listed("measured"))
    + r"(?:[:是为 ]?[\d.]{1,7} ?[a-zμ]{1,4}/[dm]?l| ?(?:ig[game]|水平|[偏过很][高低]|缺乏))"
)
_EVERYDAY = frozenset(words.CUES["everyday"])
_BEFORE_A_DRUG = "吃用服予加和与及、+,。:\n “"
_CONTEXT = 6  # characters
_DEGREE = "(?:[也还都很太偏较过 ]|特别|非常|有[点些]|比较|明显|一直){0,3}"
_GENERAL_ENDING = re.compile("(?:综合[征症]|性?疾病|功能障碍|缺乏症|毒血症|细胞癌|[症病])$")
_SHORTENED_DISEASE = re.compile("([一-鿿]{4,})(?:综合征|症)")


class Span(NamedTuple):
    """With no meanings and no value, it is a phrase to pass over."""

    start: int
    end: int
    meanings: Sequence[Meaning] = ()
    value: Range | None = None
    stance: str = ""  # the table of words.toml that a phrase is from
    misspelt: bool = False
    penalty: int = 0
    suffix: int = 0  # how much of its end is salt and dosage form
    shared: int = 0  # how many characters before its start it shares with the span before it


class Lexicon:
    def __init__(self, knowledge: Knowledge) -> None:
        self.concepts = knowledge.concepts
        self._meanings: dict[str, Sequence[Meaning]] = dict.fromkeys(words.listed("ignored"), ())
        self._meanings |= {
            name if name.isalnum() else _JOINER.sub("", name): meanings
            for name, meanings in knowledge.names.items()
            if meanings
        }
        for name in [name for name in self._meanings if name.endswith(("征", "症"))]:
            if shortened := _SHORTENED_DISEASE.fullmatch(name):
                self._meanings.setdefault(shortened[1], self._meanings[name])
        for name in [name for name in self._meanings if name.endswith("综合征")]:
            self._meanings.setdefault(f"{name[:-1]}症", self._meanings[name])
        # Folding turns Ⅱ into 2, but cannot shorten II.
        for name in [name for name in self._meanings if "ii" in name or "(2)" in name]:
            other = name.replace("iii", "3").replace("ii", "2") if "ii" in name else name.replace("(2)", "(ii)")
            self._meanings.setdefault(other, self._meanings[name])
        for name in [name for name in self._meanings if name.endswith("减毒活疫苗")]:
            for wording in ("减毒活{}疫苗", "减毒{}活疫苗", "减毒{}疫苗", "{}减毒疫苗", "{}活疫苗"):
                self._meanings.setdefault(wording.format(name.removesuffix("减毒活疫苗")), self._meanings[name])
        for name in [name for name in self._meanings if name.endswith("药") and len(name) > 2]:
            self._meanings.setdefault(f"{name[:-1]}的药", self._meanings[name])
        self._meanings.pop("", None)
        self._names = list(self._meanings)
        self._automaton = AhoCorasick(self._names)
        self._drugs = frozenset(name for name, concept in self.concepts.items() if concept.is_drug)
        self._drug_names = [name for name, meanings in self._meanings.items() if self.is_drug(meanings)]
        self._drug_spellings = frozenset(self._drug_names)
        phrases = [
            (name, pattern, kind)
            for kind in ("denials", "suspicions", "phrases")
            for name, pattern in words.table(kind).items()
        ]
        phrases += [
            (name, f"(?:{test}){_DEGREE}{direction}", "phrases")
            for kind, direction in (
                ("high", "(?:[升增]?高(?![血脂尿钾])|↑|超标)"),
                ("low", "(?:[降减]?低(?![血钾])|↓)"),
            )
            for name, test in words.table(kind).items()
        ]
        self._phrases = [([Meaning(name)], re.compile(pattern), stance) for name, pattern, stance in phrases]
        self._homophones = Homophones(
            n for n in self._names if self._meanings[n] and (len(n) > 3 or not self._is_class(n))
        )

    def scan(self, folded: str, typed: str) -> list[Span]:
        """The reading of the text that leaves least of it over, in the longest pieces."""
        names = self._outlasting_words(folded, list(self._exact(folded, typed)))
        rest = _without(folded, (span for span in names if self.is_drug(span.meanings)))
        others = [Span(start, end, value=value) for start, end, value in values.find(rest)]
        gist = "。".join(dict.fromkeys(rest.split("。")))  # quicker to try the many phrases on
        others += [
            Span(*match.span(), meanings, stance=stance, penalty=1)
            for meanings, pattern, stance in self._phrases
            if pattern.search(gist)
            for match in pattern.finditer(rest)
        ]
        conditions = [span for span in names if span.meanings and not self.is_drug(span.meanings)]
        others += _remainders(conditions, others)
        others += [Span(*result.span(), penalty=1) for result in _TEST_RESULT.finditer(folded)]
        return _best_cover([*names, *others, *self._outlasting_words(folded, list(self._misspelt(folded, names)))])

    def is_drug(self, meanings: Sequence[Meaning]) -> bool:
        return bool(meanings) and meanings[0].concept in self._drugs

    def vaccine_against(self, disease: str) -> Sequence[Meaning]:
        return self._meanings.get(f"{disease}疫苗", ())

    def has_a_name(self, folded: str, typed: str) -> bool:
        return any(span.meanings for span in self._exact(folded, typed))

    def similar(self, name: str) -> list[str]:
        """The drugs whose names are nearest to a misspelt or half-remembered one, if any are near."""
        allowed = 2 if len(name) >= 7 else 1
        near = process.extract(name, self._drug_names, scorer=OSA.distance, score_cutoff=allowed, limit=20)
        spellings = [other for other, distance, _ in near if distance == near[0][1] and len(other) >= 3 <= len(name)]
        spellings = spellings or [other for other in self._generic_names if other.startswith(name)]
        spellings = spellings or [other for other in self._generic_names if name in other]
        return list(dict.fromkeys(meaning.concept for other in spellings for meaning in self._meanings[other]))

    def similar_condition(self, name: str) -> str | None:
        """The condition that an unlisted one may be another word for: a longer name, or one with a word more or less.

        Names that differ by a character are seldom akin (三尖瓣狭窄, 二尖瓣狭窄), and a shared ending says nothing.
        """
        stem = _GENERAL_ENDING.sub("", name)
        longer = [other for other in self._condition_names if name in other] if len(stem) > 1 else []
        near = process.extract(name, self._condition_names, scorer=fuzz.ratio, score_cutoff=80)
        akin = [other for other, _, _ in near if LCSseq.similarity(name, other) == min(len(name), len(other))]
        spelling = next((other for other in longer + akin if not set(stem).isdisjoint(other[:-1])), None)
        return self._meanings[spelling][0].concept if spelling else None

    def misspelt_condition(self, pair: str) -> str | None:
        """The condition that two characters which make no word are a slip for."""
        return self._meanings[name][0].concept if (name := self._slips.meant_by(pair)) else None

    @cached_property
    def _condition_names(self) -> list[str]:
        return [name for name in self._names if self._meanings[name] and name not in self._drug_spellings]

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(name for name in self._drug_names if not self._is_class(name))

    @cached_property
    def _slips(self) -> Slips:
        kinds = {name: self.concepts[self._meanings[name][0].concept].kind for name in self._condition_names}
        return Slips(name for name, kind in kinds.items() if kind not in ("food", "allergen"))

    @cached_property
    def halves(self) -> set[str]:
        """How generic names begin and end, since people shorten them: 庆大, 替米沙, 夫定."""
        names = [name for name in self._generic_names if len(name) >= 4 and self.concepts[name].english]
        return {half for name in names for half in (name[:2], name[:3], name[-2:], name[-3:])}

    @cached_property
    def _generic_names(self) -> list[str]:
        return [name for name in self._drug_names if name in self.concepts and self.concepts[name].kind == "ingredient"]

    def _is_class(self, name: str) -> bool:
        return self.concepts[self._meanings[name][0].concept].kind == "class"

    def _exact(self, folded: str, typed: str) -> Iterator[Span]:
        pieces = _JOINER.split(folded)
        squeezed = "".join(pieces)
        dropped = list(accumulate(map(len, pieces[:-1])))  # where in `squeezed` a character was left out
        for index, first, last in self._automaton.find_matches_as_indexes(squeezed, overlapping=True):
            name, start = self._names[index], first + bisect_right(dropped, first)
            end = last + bisect_right(dropped, last - 1)
            meanings = self._meanings[name]
            if (name[0].isascii() or name[-1].isascii()) and not _stands_alone(folded, typed, start, end):
                continue
            if name[-1].isdigit() and name not in self._drug_spellings and _COUNTED.match(folded, end):
                continue
            # A space more likely separates two names than splits one.
            split = end - start - len(name)
            penalty = split * (10 if name.isascii() else 16)
            yield Span(start, end, meanings, penalty=penalty)
            # It also competes with its salt and form, or 维C银翘片 would lose to 维C and 银翘片.
            if name in self._drug_spellings and (suffix := forms.suffix_length(folded, end)):
                yield Span(start, end + suffix, meanings, penalty=penalty + suffix, suffix=suffix)

    def _outlasting_words(self, folded: str, names: list[Span]) -> list[Span]:
        """Short names compete with ordinary words: 无尿频 holds no 无尿, and 查出血压 no 出血."""
        if not (doubtful := list(filter(self._may_be_chance, names))):
            return names
        starts, ends = {name.start for name in names}, {name.end for name in names}
        lost = set()
        for name in doubtful:
            if (name.start in ends or not folded[name.start - 1 : name.start].isalpha()) and (
                name.end in starts or not folded[name.end : name.end + 1].isalpha()
            ):
                continue  # no word touches it
            rivals = _words_over(folded, name.start, name.end)
            before = "" if name.start in ends else folded[rivals[0][0] : name.start]
            after = "" if name.end in starts else folded[name.end : rivals[-1][1]]
            if not (is_cue(before) and is_cue(after)) and self._loses(folded, name, rivals):
                lost.add(name[:2])
        return [name for name in names if name[:2] not in lost]

    def _may_be_chance(self, name: Span) -> bool:
        length = name.end - name.start
        if not name.meanings or (length > 3 and not name.misspelt):
            return False
        return length < 3 or name.misspelt or self.concepts[name.meanings[0].concept].kind != "ingredient"

    def _loses(self, folded: str, name: Span, rivals: list[tuple[int, int]]) -> bool:
        """大出血 is bleeding, but 大黄鱼 is no 大黄. Words that leave a character over explain nothing: 对头 and 孢."""
        if name.misspelt or name.end - name.start == 1:
            return True
        if len(rivals) == 1:
            return self.is_drug(name.meanings)
        if any(end - start == 1 and not is_cue(folded[start]) for start, end in rivals):
            return False
        placed = rivals[0][0] == name.start and folded[max(name.start - 1, 0) : name.start] in _BEFORE_A_DRUG
        return not (placed and self.is_drug(name.meanings))

    def _misspelt(self, folded: str, names: list[Span]) -> Iterator[Span]:
        rest = _without(folded, (span for span in names if not self._may_be_a_part(span)))
        for start, name, wrong in self._homophones.find(rest):
            typed = rest[start : start + len(name)]
            if typed not in self._meanings and (name in self._drug_spellings or not _is_ordinary(typed, name)):
                yield Span(start, start + len(name), self._meanings[name], misspelt=True, penalty=wrong)

    def _may_be_a_part(self, span: Span) -> bool:
        """Whether a name may be the sound part of a longer, misspelt one: 他汀 in 阿托发他汀."""
        if not self.is_drug(span.meanings):
            return False
        return span.end - span.start <= 2 or self.concepts[span.meanings[0].concept].kind == "class"


def _words_over(folded: str, start: int, end: int) -> list[tuple[int, int]]:
    """Where the words stand that cover a span. Our own clinical words count too: 尿痛."""
    floor = max(start - _CONTEXT, 0)
    if folded[end - 1 : end + 1] in _EVERYDAY:
        edges = [*accumulate(map(len, cut(folded[floor : end - 1])), initial=floor), end + 1]
    else:
        edges = list(accumulate(map(len, cut(folded[floor : end + _CONTEXT])), initial=floor))
    return [(left, right) for left, right in pairwise(edges) if right > start and left < end]


def _is_ordinary(typed: str, name: str) -> bool:
    """Whether what sounds like a disease has its wrong characters in real words: 神经组织 is no 神经阻滞."""
    in_a_word = [len(word) > 1 for word in cut(typed) for _ in word]
    wrong = [in_a_word[at] for at, character in enumerate(name) if typed[at] != character]
    another_organ = typed[0] != name[0] and len(cut(typed)[0]) > 2  # 性功能减退
    return all(wrong) and (len(wrong) > 1 or len(name) == 3 or another_organ)


def _remainders(conditions: list[Span], others: list[Span]) -> list[Span]:
    """高血压180/110 and 原发性高血压未控制 each say two things, so the second may also start where the first ends."""
    first_start = {span.end: span.start for span in sorted(conditions, key=lambda span: -span.start)}
    return [
        span._replace(start=at, shared=at - span.start, penalty=span.penalty + 2)
        for span in conditions + others
        for at in range(span.start + (1 if span.value else 2), span.end - (0 if span.value else 1))
        if first_start.get(at, at) < span.start
    ]


def _without(folded: str, spans: Iterable[Span]) -> str:
    """The text with these spans struck out by full stops, across which no pattern runs."""
    pieces, at = [], 0
    for start, end in sorted(span[:2] for span in spans):
        if end > at:
            pieces += [folded[at:start], "。" * (end - max(start, at))]
            at = end
    return "".join(pieces) + folded[at:]


def _stands_alone(folded: str, typed: str, start: int, end: int) -> bool:
    """Whether a Latin name is a word of its own, and not a unit or an English word that happens to match."""
    before = _LATIN_BEFORE.search(folded, max(start - 8, 0), start) if "a" <= folded[start] <= "z" else None
    after = _LATIN_AFTER.match(folded, end) if "a" <= folded[end - 1] <= "z" else None
    if any(word and (end - start <= 3 or word[0] not in _MAY_TOUCH_A_NAME) for word in (before, after)):
        return False
    name = typed[start:end]
    if name.isascii() and len(name) <= 3 and re.match(r"0\d", folded[end : end + 2]):
        return False  # a code, such as the study DM02
    if name.isascii() and len(name) <= 5 and _JOINERS.search(name) and name[0].islower():
        return False
    return len(name) > 2 or not name.isascii() or (name[0].isupper() and name.lower() not in _MAY_TOUCH_A_NAME)


def _best_cover(spans: list[Span]) -> list[Span]:
    """Weighted interval scheduling: each character counts ten, and each piece costs five."""
    spans.sort(key=lambda span: span.end)
    ends = [span.end for span in spans]
    best, previous = [0], []
    for at, span in enumerate(spans):
        previous.append(bisect_right(ends, span.start, hi=at))
        best.append(max(best[at], best[previous[at]] + (span.end - span.start) * 10 - 5 - span.penalty))
    chosen, at = [], len(spans)
    while at:
        if best[at] == best[at - 1]:
            at -= 1
        else:
            chosen.append(spans[at - 1])
            at = previous[at - 1]
    return chosen[::-1]
