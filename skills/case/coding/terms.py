"""Turns a doctor's wording, and a table's, into terms that can be compared."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

from engine.text.folding import narrow

ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
NUMERAL = re.compile(r"i(?<![a-z]i)(?:v|i{0,2})(?![a-z])|i(?<=cini)i{0,2}|[一二三四](?=[型级期度])")
NUMERALS = ROMAN | dict(zip("一二三四", "1234", strict=True))
WORD = r"[a-z]+\d[a-z]+|[a-z]+"
TOKEN = re.compile(r"[a-z]+|\d+|[一-鿿]")
SIDE = re.compile(r"([左右双两])侧|([左右双])(?![心房室胎子重相向半束前后位旋]|主干)")
SIDES = ("左", "右", "双")
FILLER = re.compile("[的性症]")
PLURAL = re.compile(r"(?<=[a-z]{2}[^sui])s$")
ENGLISH_FILLERS = frozenset(["of", "the", "and", "or", "in", "to", "a", "an", "unspecified", "nos", "organism"])

# What separates several diagnoses in one string, and the hedges that are no part of any.
SEPARATOR = re.compile(
    r"[;,。、?!:/+()\[\]【】\n]|(?<!\d)\.|\.(?!\d)|(?<=[一-鿿]) +|(?<![不未])(?:伴有?|合并|并发(?!症)|并(?![发指趾]))"
)
HEDGE = re.compile(
    r"(?:原因|性质|病因)?待[查定排诊]|查因|可能性?大?|不除外|不排除|待除外|考虑为?|可疑|疑似|复查|提示|术后改变|(?<!\d)\d[.、)](?!\d)"
)


class Rewriter:
    """Replaces the words listed in a file: a line is a replacement, a colon, and the words that it replaces."""

    def __init__(self, file_name: str) -> None:
        lines = Path(__file__).with_name(file_name).read_text(encoding="utf-8").splitlines()
        rules = (line.partition(": ") for line in lines if line and not line.startswith("#"))
        self._replacement = {
            search_form(word): search_form(new) for new, _, words in rules for word in words.split(", ")
        }
        # An English word is matched whole and then looked up, so that "ca" is not found in "cardiac".
        phrases = sorted((word for word in self._replacement if not re.fullmatch(WORD, word)), key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, phrases), WORD]))

    def __call__(self, folded: str) -> str:
        return self._pattern.sub(lambda word: self._replacement.get(word[0], word[0]), folded)


rewriter = cache(Rewriter)


def search_form(text: str) -> str:
    """A diagnosis as the index spells it: narrow, lower case, and with its grades in digits."""
    return NUMERAL.sub(lambda numeral: NUMERALS[numeral[0]], narrow(text).lower().strip())


def terms(folded: str) -> frozenset[str]:
    """Characters, English words and numbers, each neighbouring pair of them, and the side of the body."""
    sides, tokens = list[str](), list[str]()
    for word_sides, word_tokens in map(_read_word, folded.split()):
        sides += word_sides
        tokens += word_tokens
    return frozenset([*sides, *tokens, *map(" ".join, pairwise(tokens))])


@lru_cache(10_000)  # English names repeat a few thousand words
def _read_word(word: str) -> tuple[list[str], list[str]]:
    text = rewriter("spellings.txt")(word)
    sides = ["".join(side).replace("两", "双") for side in SIDE.findall(text)]
    tokens = [token for token in TOKEN.findall(FILLER.sub("", SIDE.sub("", text))) if token not in ENGLISH_FILLERS]
    return sides, [PLURAL.sub("", token) if token.isascii() else token for token in tokens]


def readings(text: str, expansions: str) -> Iterator[list[frozenset[str]]]:
    """The whole text, then each diagnosis in it: as typed, and with short forms written out."""
    whole = HEDGE.sub(";", search_form(text))
    for part in dict.fromkeys([whole, *SEPARATOR.split(whole)]):
        written_out = rewriter(expansions)(part)
        if found := [found for found in map(terms, dict.fromkeys([part, written_out])) if found]:
            yield found
