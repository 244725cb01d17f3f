"""Splitting text into sentences and clauses. A full stop inside 0.5g ends neither."""

import re
from collections.abc import Callable

_SENTENCE = re.compile(r".+?(?:[。；;！!？?]+[”’）)]*|\.(?=\s)|\n|\Z)\s*", re.DOTALL)
_CLAUSE = re.compile(r"(?:[^，,。；;！!？?.\n]|\.(?!\s|$))+")


def sentences(text: str) -> list[str]:
    """The sentences with their marks and spaces, so that joined they are the text. A semicolon ends one too."""
    return _SENTENCE.findall(text)


def clauses(text: str) -> list[str]:
    """The clauses without the marks between them."""
    return _CLAUSE.findall(text)


def map_clauses(text: str, rewrite: Callable[[str], str]) -> str:
    """The text with each clause rewritten, and its marks left in place."""
    return _CLAUSE.sub(lambda clause: rewrite(clause[0]), text)
