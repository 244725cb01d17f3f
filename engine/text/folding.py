"""One spelling for the many ways in which a name is typed."""

import re
import unicodedata
from functools import cache
from typing import Any

_VARIANTS = dict(zip("甙硷唪—–−﹣～〜", "苷碱嗪----~~", strict=True))
_ROMAN_NUMERALS = dict(zip("ⅠⅡⅢⅣⅤⅰⅱⅲⅳⅴ", "1234512345", strict=True))
# The rule base's own rare characters, so that loading it does not need the converter.
_RARE = dict(zip("噁菴癎珮菧薢尪", "恶庵痫珮菧薢尪", strict=True))
_LABEL_MARKS = re.compile(r"[\s_*:-]")
_KEPT = "。、…①②③④⑤⑥⑦⑧⑨⑩"


@cache
def _simplifier() -> Any:
    import opencc

    return opencc.OpenCC("t2s")


class _Folding(dict[int, str]):
    """A table for `str.translate` that works each character out on first sight."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if unicodedata.category(character) in ("Cf", "Cs", "Zs") or character in "\t\0":
            plain = " "
        elif "一" <= character <= "鿿" and not character.encode("gb2312", "ignore"):
            plain = _simplifier().convert(character)
        else:
            plain = unicodedata.normalize("NFKC", character).lower()
        self[code] = _VARIANTS.get(plain, plain) if len(plain) == 1 else character
        return self[code]


_FOLDING = _Folding({ord(old): new for old, new in (_ROMAN_NUMERALS | _RARE | {kept: kept for kept in _KEPT}).items()})


def fold(text: str) -> str:
    """Lower case, half width and simplified. Every character keeps its place, so spans hold for the original too."""
    return text.translate(_FOLDING)


def narrow(text: str) -> str:
    """Full-width letters, digits and marks in their usual forms (NFKC). Case stays, and the length may change."""
    return unicodedata.normalize("NFKC", text)


def label_key(label: str) -> str:
    """A heading or a cell without the case, width, script, spaces and marks that people vary."""
    return _LABEL_MARKS.sub("", fold(narrow(label)))


def key(name: str) -> str:
    """What two spellings of one name share."""
    return "".join(fold(name).split())
