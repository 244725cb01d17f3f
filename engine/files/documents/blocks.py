"""What a file is read into."""

import re
from typing import NamedTuple

MAX_CHARS = 3_000_000

# Word and its PDFs keep signs of the Symbol and Wingdings fonts as private characters.
_SIGNS = {0xF000 + code: sign for code, sign in zip(b"\xb3\xa3\xb1\xb4\xb0\x6d\x61\x62\x67", "≥≤±×°μαβγ", strict=True)}
_SIGNS |= {0xF000 + code: sign for code, sign in zip(b"\xd6\xfc\xb7\x6c\x3c\x3e\x3d\x2d", "√√•●<>=-", strict=True)}
_UNSTORABLE = dict.fromkeys([*range(9), *range(14, 32), *range(0xD800, 0xE000), 0xAD, 0x200B, 0xFEFF, 0xFFFE, 0xFFFF])
# How an item of a list or a numbered heading starts.
ITEM = re.compile(
    r"[•●▪◆①-⑳]|\[\d+[a-z]?\]|[(（](?:\d\d?|[a-z]|[一二三四五六七八九十]+)[)）]|(?:\d\d?|[a-z])[)）]|\d\d?[.、．](?!\d)"
    r"|\d\d?(?:\.\d\d?)+\.? [A-Z]|[一二三四五六七八九十]+、|第[一二三四五六七八九十百]+[章节条] "
)
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Block(NamedTuple):
    """A heading, a paragraph, or a row of a table. A paragraph that runs over a page is two blocks."""

    text: str
    page: int | None = None  # its position in the file, from 1; a Word file has none
    level: int = 0  # of a heading, from 1
    is_row: bool = False
    stands_out: bool = False  # bold or large


def tidy(text: str) -> str:
    """One line, with single spaces and real signs."""
    return " ".join(text.translate(_SIGNS).translate(_UNSTORABLE).split())


def run_on(first: str, second: str) -> str:
    """Joins two lines of one paragraph. Chinese has no space between them."""
    spaced = first[-1:] < "\u2e80" and second[:1] < "\u2e80" and not first.endswith("-")
    return f"{first} {second}".strip() if spaced else first + second
