"""One conversation's placeholders."""

import re
from collections.abc import Callable, Container, Iterable, Iterator

from ahocorasick_rs import AhoCorasick, MatchKind

from engine.masking.dates import find_dates
from engine.masking.english_names import find_english_names
from engine.masking.identifiers import find_identifiers
from engine.masking.kinds import Hit, Kind
from engine.masking.names import find_names
from engine.masking.namesakes import possible_namesakes
from engine.masking.places import find_places

Spared = Callable[[str], Iterable[tuple[int, int]]]

LONGEST_REPEAT = 100  # a longer value is a number or a URL, which is found again by its shape
FINDERS = (find_identifiers, find_dates, find_places, find_names, find_english_names)
KINDS = {kind.label: kind for kind in Kind}
# Models sometimes answer with Chinese brackets.
PLACEHOLDER = re.compile(rf"[\[【［]({'|'.join(KINDS)}) ?([0-9]{{1,9}})[\]】］]")
# A placeholder in the input was typed, or is another conversation's. Marked, it stands for nobody in this one.
QUOTED = "原文"
LOOKALIKE = re.compile(rf"([\[【［])((?:{QUOTED})*+(?:{'|'.join(KINDS)}) ?[0-9]{{1,9}}[\]】］])")
WIDE = re.compile("[\uff01-\uff5e\u3000\xa0\u2002-\u200b\u202f\u2010-\u2015\u2212\ud800-\udfff]")
NARROW = (
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | dict.fromkeys("\u3000\xa0\u202f" + "".join(map(chr, range(0x2002, 0x200C))), " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
)


class Masker:
    """`spared(text)` gives the spans of words that must stay. It is asked only when there is something to mask.

    `placeholders` maps each placeholder to its original; store it with the conversation and pass it back next turn.
    `found` counts the occurrences that this object masked, by Safe Harbor category.
    """

    def __init__(self, spared: Spared, placeholders: dict[str, str] | None = None) -> None:
        self.placeholders = dict(placeholders or {})
        self.found: dict[str, int] = {}
        self._spared = spared
        self._placeholder_of = {original: name for name, original in self.placeholders.items()}
        self._issued = dict[Kind, int]()
        self._known = {_narrow(original): _kind_of(name) for name, original in self.placeholders.items()}
        self._matcher: AhoCorasick | None = None

    def mask(self, text: str) -> str:
        plain = _narrow(text)
        hits = [hit for find in FINDERS for hit in find(plain)]
        namesakes = list(possible_namesakes(plain))
        if not (hits or namesakes) and not (self._known and any(self._repeats(plain, ()))):
            return _quote(text)
        spared = set(self._spared(text))
        namesakes = [hit for hit in namesakes if hit[:2] in spared]
        keep = _Protected(text, self._without_names(spared, plain, namesakes))
        hits = list(_leftmost_longest(list(keep.allowed(hits + namesakes))))
        for hit in hits:
            if (value := plain[hit.start : hit.end]) not in self._known:
                self._known[value] = hit.kind
                self._matcher = None
        pieces, position = list[str](), 0
        repeats = list(keep.allowed(self._repeats(plain, {hit[:2] for hit in hits})))
        for hit in _leftmost_longest(hits + repeats) if repeats else hits:
            pieces += _quote(text[position : hit.start]), self._placeholder(text[hit.start : hit.end], hit.kind)
            self.found[hit.kind.category] = self.found.get(hit.kind.category, 0) + 1
            position = hit.end
        return "".join(pieces) + _quote(text[position:])

    def restore(self, text: str) -> str:
        return LOOKALIKE.sub(self._original, text)

    def _without_names(self, spared: set[tuple[int, int]], plain: str, names: list[Hit]) -> list[tuple[int, int]]:
        """A word that is a patient's name is not spared anywhere in that conversation."""
        values = {plain[hit.start : hit.end] for hit in names}
        values.update(value for value, kind in self._known.items() if kind is Kind.NAME)
        return [(start, end) for start, end in spared if plain[start:end] not in values]

    def _original(self, match: re.Match[str]) -> str:
        if placeholder := PLACEHOLDER.fullmatch(match[0]):
            return self.placeholders.get(f"[{placeholder[1]}{placeholder[2]}]", match[0])
        return match[1] + match[2].removeprefix(QUOTED)

    def _repeats(self, plain: str, found: Container[tuple[int, int]]) -> Iterator[Hit]:
        """Values found before, unless they are only part of a longer number or English word."""
        if not self._known:
            return
        if self._matcher is None:
            values = [value for value in self._known if len(value) <= LONGEST_REPEAT]
            self._matcher = AhoCorasick(values, MatchKind.LeftmostLongest)
        for _, start, end in self._matcher.find_matches_as_indexes(plain):
            if (start, end) not in found and not _joined(plain, start) and not _joined(plain, end):
                yield Hit(start, end, self._known[plain[start:end]])

    def _placeholder(self, original: str, kind: Kind) -> str:
        while original not in self._placeholder_of:
            self._issued[kind] = self._issued.get(kind, 0) + 1
            name = f"[{kind.label}{self._issued[kind]}]"
            if name not in self.placeholders:
                self.placeholders[name] = original
                self._placeholder_of[original] = name
        return self._placeholder_of[original]


class _Protected:
    """The spared words of one text, and the placeholders that it already holds."""

    def __init__(self, text: str, spans: Iterable[tuple[int, int]]) -> None:
        self._reach = [0] * len(text)  # at each character, the furthest end of a spared word that covers it
        for start, end in spans:
            if end - start > 1:
                self._reach[start:end] = [max(reach, end) for reach in self._reach[start:end]]
        self._placeholder = bytearray(len(text))
        for match in LOOKALIKE.finditer(text):
            self._placeholder[match.start() : match.end()] = b"\1" * len(match[0])

    def allowed(self, hits: Iterable[Hit]) -> Iterator[Hit]:
        for hit in hits:
            if self._reach[hit.start] >= hit.end or self._placeholder.find(1, hit.start, hit.end) >= 0:
                continue
            # A guessed name may begin with a colleague's (李明华, 李明), but ends where another spared word begins.
            end = hit.end
            if hit.guess and self._reach[end - 1]:
                end = next((at for at in range(hit.start, end) if self._reach[at] >= end), end)
            if end - hit.start > 1 and self._reach[hit.start] < end:
                yield hit if end == hit.end else hit._replace(end=end)


def _narrow(text: str) -> str:
    """Full-width letters, digits and marks as ASCII, with every offset unchanged."""
    return WIDE.sub(lambda match: NARROW.get(match[0], "?"), text)


def _leftmost_longest(hits: list[Hit]) -> Iterator[Hit]:
    """Among hits with the same span the first wins. Of one that overlaps an earlier hit, the rest is kept."""
    position = 0
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end)):
        if hit.end > position and not (hit.guess and hit.start < position and hit.end - position < 2):
            yield hit if hit.start >= position else hit._replace(start=position)
            position = hit.end


def _joined(text: str, at: int) -> bool:
    pair = text[at - 1 : at + 1] if at else ""
    return len(pair) == 2 and pair.isascii() and (pair.isdigit() or pair.isalpha())


def _quote(text: str) -> str:
    return LOOKALIKE.sub(lambda match: match[1] + QUOTED + match[2], text)


def _kind_of(placeholder: str) -> Kind:
    return KINDS.get(placeholder.strip("[]0123456789"), Kind.OTHER)
