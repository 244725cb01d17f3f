"""The terms by which text is indexed and sought, and the other words for what people ask."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from engine.text.folding import fold

SINGLE = 0.5  # the weight of one Chinese character, which says less than a pair
_TOKEN = re.compile(r"[一-鿿]+|[a-z]+|\d+(?:\.\d+)?")
_ENDING = re.compile("(?<=[a-z]{3})(?:ations?|ments?|ing|ies|ied|ed|es|e|y|(?<!s)s)$")
_DEFINED = re.compile(r"(?P<name>[一-鿿]{2,6}) ?[(（](?:[A-Za-z ‑-]{1,80}[,，] ?)?(?P<short>[A-Z]{2,8})[)）；]")
# What makes a message a question, and says nothing of its matter.
_ASKING = re.compile(
    "是不是|能不能|要不要|可不可以|行不行|有没有|算不算|用不用|怎么[办样]?|什么|多少|哪[些个几里儿种次]?|请问|一下|的话|还[能要得]"
    "|可以|需要|[吗呢吧啊呀嘛啥咋了的还就都我你他她这那个是]"
    r"|\b(?:the|an?|of|to|in|is|are|be|for|what|which|how|when|does|do|can|and|or)\b"
)


def terms(text: str) -> list[str]:
    """Chinese characters and their pairs, the stems of Latin words, and numbers."""
    found: list[str] = []
    for token in _TOKEN.findall(fold(text)):
        if token.isascii():
            found.append(_ENDING.sub("", token))
        else:
            found += [*token, *(token[at : at + 2] for at in range(len(token) - 1))]
    return found


def abbreviations(text: str) -> dict[str, list[str]]:
    """For each abbreviation that the text defines, as in 寡克隆区带（OCB）, the terms of the name."""
    return {
        terms(found["short"])[0]: [term for term in terms(found["name"]) if len(term) > 1]
        for found in reversed(list(_DEFINED.finditer(text)))
    }


def weighted_terms(query: str, other_names: Iterable[str] = ()) -> dict[str, float]:
    weights: dict[str, float] = {}
    for name in (*other_names, *synonyms_in(query)):
        own = terms(name)
        telling = [term for term in own if len(term) > 1] or own
        for term in telling:  # a long name must not outweigh the short one that was typed
            weights[term] = max(weights.get(term, 0), min(1, (2 / len(telling)) ** 0.5))
    for term in terms(_ASKING.sub(" ", fold(query))):
        weights[term] = SINGLE if len(term) == 1 and not term.isascii() else 1
    return weights


def synonyms_in(query: str) -> list[str]:
    groups, pattern = _thesaurus()
    return [name for word in pattern.findall(fold(query)) for name in groups[word] if name != word]


def names_of(word: str) -> list[str]:
    """A word and those that mean just the same, folded."""
    word = fold(word).strip()
    return next((same for same, related in _rows() if word in same and not related), [word])


def is_known(word: str) -> bool:
    return word in _thesaurus()[0]


def mentions(name: str, folded: str) -> list[tuple[int, int]]:
    """Where a name or its equal stands, and not as part of a longer one, as 血红蛋白 does in 糖化血红蛋白."""
    names = names_of(name)
    return [found.span() for found in re.finditer(_any_of({*names, *_thesaurus()[0]}), folded) if found[0] in names]


def _any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of these. A Latin one must stand alone."""
    ordered = sorted(words, key=len, reverse=True)
    return "|".join(f"(?<![a-z]){re.escape(w)}(?![a-z])" if w.isascii() else re.escape(w) for w in ordered)


@cache
def _rows() -> list[tuple[list[str], list[str]]]:
    lines = Path(__file__).with_name("synonyms.txt").read_text("utf-8").splitlines()
    halves = (fold(line).partition(" > ") for line in lines if line and not line.startswith("#"))
    return [(same.split(","), related.split(",") if related else []) for same, _, related in halves]


@cache
def _thesaurus() -> tuple[dict[str, list[str]], re.Pattern[str]]:
    groups: dict[str, list[str]] = {}
    for same, related in _rows():
        for word in same:
            groups.setdefault(word, []).extend(related or same)
    return groups, re.compile(_any_of(groups))
