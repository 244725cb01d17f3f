"""The second stage of reading ends in a chain of tokens: names, doses, times, marks, cue words and other words.

A token's tags say what it is. Those of cue words are the keys of cues.toml. Rules walk the chain from a name, and
cross only words that are known to carry a meaning that far.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from engine.text.segmenter import cut
from skills.medication import words
from skills.medication.facts import Entity, Status, Unknown
from skills.medication.reading import forms
from skills.medication.reading.layout import Page
from skills.medication.reading.numbers import DATE, TIME

REACH = 40  # tokens
_SHORT_GAP = 24  # characters

# Tags of names: a drug, one not known, a disease, a population, a food or allergen, and so on.
_NAMES = "drug unknown condition illness reaction gene population food value ignored"
_OTHERS = "word body latin number dose time date route form heading edge symbol"
_PIECE = re.compile(
    rf"(?P<dose>{forms.REGIMEN})|(?P<date>{DATE})|(?P<time>{TIME})|(?P<route>{forms.RUN_ON_ROUTE})"
    r"|(?P<number>\d+(?:\.\d+)?)"
    r"|(?P<latin>[a-z][a-z']*(?:-?\d+(?![\d.]| ?[mgμu]))?)|(?P<quote>[\"“”‘’「」『』《》])|(?P<other>.)",
    re.DOTALL,
)
_MAY_BE_A_PIECE = re.compile("[^一-鿿]|[一二两三四五六七八九十半好几多数每早睡餐饭今昨前上去很]")
_BODY = frozenset(words.listed("body_characters")[0])
_CHINESE = re.compile("[一-鿿]{2,}")

_Piece = tuple[int, str, frozenset[str]]  # its place, text and tags


def _vocabulary() -> dict[str, frozenset[str]]:
    tagged = defaultdict(set)
    for tag, listed in [*words.CUES.items(), ("route", forms.ROUTES), ("form", forms.FORMS)]:
        for word in listed:
            tagged[word].add(tag)
    return {word: frozenset(each) for word, each in tagged.items()}


_CUES = _vocabulary()
_LENGTHS: dict[str, list[int]] = {}  # of the cues that begin with a character, longest first
for _first, _length in sorted({(cue[0], len(cue)) for cue in _CUES}, reverse=True):
    _LENGTHS.setdefault(_first, []).append(_length)


class _Tags(dict[str, frozenset[str]]):
    """Each list of tags as a set. Rules ask for hundreds in a message, and a look-up is quicker than a call."""

    def __missing__(self, names: str) -> frozenset[str]:
        named = frozenset(names.split())
        assert named <= {*words.CUES, *_NAMES.split(), *_OTHERS.split()}, names
        return self.setdefault(names, named)


_TAGS = _Tags()


def tags(names: str) -> frozenset[str]:
    return _TAGS[names]


class Token:
    """The chain ends both ways in an edge, which is false and is its own neighbour."""

    def __init__(self, start: int, end: int, text: str, tags: frozenset[str]) -> None:
        self.start, self.end, self.text, self.tags = start, end, text, tags  # `text` is folded
        self.order_start, self.order_end = start, end  # of a drug: with the route and dose that touch it
        self.entities: list[Entity] = []
        self.unknown: Unknown | None = None
        self.previous = self.next = self.first = self.last = self  # `first` and `last` are those of its list
        self.spaced = self.quoted = False  # whether a space, or a quotation mark, stands before it
        self.section, self.line = "", 0

    def __call__(self, names: str) -> bool:
        """Whether it has any of these tags."""
        return not self.tags.isdisjoint(_TAGS[names])

    @property
    def present(self) -> bool:
        return bool(self.entities) and self.entities[0].status == "present"

    @property
    def touches(self) -> bool:
        """Whether it follows the token before it with nothing between."""
        return not (self.spaced or self.quoted) and self is not EDGE

    @property
    def is_ago(self) -> bool:
        """Whether a length of time dates something: 3年前, 入院前2月, 去年."""
        return self.next("ago") or self.previous.text.endswith("前") or self.text in ("去年", "前年")

    def through(self, last: "Token", text: str, tags: frozenset[str]) -> "Token":
        """A token to take the place of those from this one to `last`."""
        token = Token(self.start, last.end, text, tags)
        token.spaced, token.quoted, token.section, token.line = self.spaced, self.quoted, self.section, self.line
        return token

    def mark(self, status: Status, days_ago: float | None = None) -> None:
        for entity in self.entities:
            entity.status, entity.days_ago = status, days_ago

    def doubt(self) -> None:
        for entity in self.entities:
            entity.uncertain = True

    def before(self, wanted: str, over: str = "") -> "Token":
        """The nearest token before it with a wanted tag, if only tokens with the tags in `over` are between."""
        token, sought, crossed = self.previous, _TAGS[wanted], _TAGS[over]
        steps = REACH
        while sought.isdisjoint(token.tags):
            if crossed.isdisjoint(token.tags) or not (steps := steps - 1):
                return EDGE
            token = token.previous
        return token

    def after(self, wanted: str, over: str = "") -> "Token":
        token, sought, crossed = self.next, _TAGS[wanted], _TAGS[over]
        steps = REACH
        while sought.isdisjoint(token.tags):
            if crossed.isdisjoint(token.tags) or not (steps := steps - 1):
                return EDGE
            token = token.next
        return token

    def closes(self, over: str = "") -> bool:
        """Whether its clause ends after it, but for tokens with the tags in `over`."""
        token = self.next
        for _ in range(REACH):
            if not token(over):
                break
            token = token.next
        return token("end pause")

    def earlier(self, wanted: str, until: str = "end pause") -> "Token":
        """The nearest token before it with a wanted tag, across anything but `until`: by default, in its clause."""
        return _search(self, _TAGS[wanted], _TAGS[until], forwards=False)

    def later(self, wanted: str, until: str = "end pause") -> "Token":
        return _search(self, _TAGS[wanted], _TAGS[until], forwards=True)

    def up_to(self, other: "Token") -> Iterator["Token"]:
        """The tokens between it and a later one."""
        token = self.next
        for _ in range(REACH):
            if token is other or token is EDGE:
                return
            yield token
            token = token.next

    def between(self, other: "Token", wanted: str) -> "Token":
        return next((token for token in self.up_to(other) if token(wanted)), EDGE)


class _Edge(Token):
    def __bool__(self) -> bool:
        return False


EDGE: Token = _Edge(0, 0, "", tags("edge end"))


def _search(token: Token, wanted: frozenset[str], until: frozenset[str], *, forwards: bool) -> Token:
    for _ in range(REACH):
        token = token.next if forwards else token.previous
        if not wanted.isdisjoint(token.tags):
            return token
        if token is EDGE or not until.isdisjoint(token.tags):
            break
    return EDGE


def link(tokens: list[Token]) -> list[Token]:
    for previous, token, following in zip([EDGE, *tokens], tokens, [*tokens[1:], EDGE], strict=False):
        token.previous, token.next = previous, following
    return tokens


def unlink(tokens: list[Token]) -> None:
    """Frees the chain at once. Left in cycles, it would set off collections that pause the event loop."""
    for token in tokens:
        token.previous = token.next = token.first = token.last = EDGE


def is_cue(text: str) -> bool:
    """Whether the text is made wholly of cue words."""
    return not text or any(text[:n] in _CUES and is_cue(text[n:]) for n in _LENGTHS.get(text[0], ()) if n <= len(text))


def around(page: Page, names: list[Token]) -> list[Token]:
    """The names, which are in order, with tokens for all the text between them."""
    text, tokens, at = page.text, [], 0
    headings = [Token(each.heading, each.start, each.kind, tags("heading end")) for each in page.sections]
    for name in sorted(names + headings, key=lambda token: token.start):
        if name.start >= at:
            tokens += [*_cut(text, at, name.start), name]
            at = name.end
    tokens += _cut(text, at, len(text))
    at = line = 0
    for token in tokens:
        if gap := text[at : token.start]:
            token.spaced, token.quoted = " " in gap, bool(gap.strip())
        if page.numbers:
            line = 0 if token.text in "\n。" else line
            token.line = line = next(filter(None, map(page.numbers.get, range(at, token.end))), line)
        token.section = page.kind_at(token.start) if page.sections else ""
        at = token.end
    return link(tokens)


def _cut(text: str, at: int, end: int) -> list[Token]:
    """What stands between two names is mostly short, and the same from one message to the next."""
    pieces = _pieces if end - at > _SHORT_GAP else _usual_pieces
    return [
        Token(at + place, at + place + len(word), word, kinds)
        for place, word, kinds in pieces(text[at:end], "a" <= text[end : end + 1] <= "z")
    ]


@lru_cache(4096)
def _usual_pieces(gap: str, before_a_letter: bool) -> tuple[_Piece, ...]:
    return tuple(_pieces(gap, before_a_letter))


def _pieces(gap: str, before_a_letter: bool) -> Iterator[_Piece]:
    """Cue words compete with the dictionary's: 非 is no cue in 非常, but 未 is one in 未用."""
    text, at, end = gap + "a" * before_a_letter, 0, len(gap)
    ordinary = {}
    for run in _CHINESE.finditer(text, at, end):
        place = run.start()
        for word in cut(run[0]):
            if len(word) > 1 and not is_cue(word):
                ordinary[place] = word
            place += len(word)
    while at < end:
        if text[at] == " ":
            at += 1
            continue
        piece = _PIECE.match(text, at, end) if _MAY_BE_A_PIECE.match(text, at) else None
        kind, word = (str(piece.lastgroup), piece[0]) if piece else ("other", text[at])
        if kind == "other":
            kind, word = "word" if word.isalpha() else "symbol", ordinary.get(at, word)
        elif not is_cue(ordinary.get(at, "")[len(word) :]):
            kind, word = "word", ordinary[at]
        word = _cue_at(text, at, end, len(word)) or word
        if kind != "quote":
            yield at, word, _tags_of(word, kind)
        at += len(word)


def _tags_of(word: str, kind: str) -> frozenset[str]:
    if word in _CUES:
        return _CUES[word] | tags(kind) if kind in ("dose", "time") else _CUES[word]
    return tags("word body") if kind == "word" and not _BODY.isdisjoint(word) else tags(kind)


def _cue_at(text: str, at: int, end: int, shortest: int) -> str:
    """The longest cue, unless it ends inside an English word, or breaks up another cue: 不过 in 不过敏."""
    for length in _LENGTHS.get(text[at], ()):
        cue, stop = text[at : at + length], at + length
        if not (shortest <= length <= end - at and cue in _CUES):
            continue
        if cue[-1].isascii():
            if not (cue[-1].isalpha() and "a" <= text[stop : stop + 1] <= "z"):
                return cue
        elif length == 1 or stop == end or text[stop] in _CUES or text[stop - 1 : stop + 1] not in _CUES:
            return cue
    return ""
