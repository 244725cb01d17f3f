"""Mends the characters that OCR mistakes for each other in numbers and units."""

import re

_UNIT = r" ?(?:[mμu]?g|m[lL]|I?U|片|粒)(?![a-z]{2}(?<!po|iv|im|ih|qd|qn|bi|ti|qi))"
_LOOKALIKES = re.compile(
    rf"(?<![A-Za-z\d.])(?!IU)(?:[\dOolI]*\.)?[\dOolI]+?(?={_UNIT})|(?<=[qQ])[lI][\d]?(?=[hH])|(?<![\d.,])0[,，:·]\d+(?={_UNIT})"
)
_AS_DIGITS = str.maketrans("OolI,，:·", "0011....")
# 05g and 2 5mg have lost a point, and 2,5mg may have one.
_ODD_NUMBER = re.compile(rf"(?<![A-Za-z\d.:\-])(?:0\d+|\d+[ ,]\d{{1,2}}|\d+\.|\d*\.\d*\.\d*){_UNIT}")
_MISSPELT = [(re.compile(r"(\d00)1U"), r"\1IU"), (re.compile(r"(?<![\d.])9((?:[468]|12)h|n|[io]d)(?![a-z])"), r"q\1")]
_POWER = re.compile(r"(?<![\d.])[x×*]?10[~^*]?(9|12)(?=/[Ll1])")
_STAR = re.compile(r"(?<=[gU])[°^'\"”](?=\d)")
_PER_LITRE = re.compile(r"(?:(?<=[glU]/)|(?<=\^9/)|(?<=\^12/))[1I](?![\d.])")


def mended(text: str) -> tuple[str, list[str]]:
    """The text with digits for the letters that stand in a number, and a question about each."""
    changed = [match[0] for match in _LOOKALIKES.finditer(text) if not re.fullmatch(r"[\d.]+", match[0])]
    text = _LOOKALIKES.sub(lambda match: match[0].translate(_AS_DIGITS), text)
    questions = [f"“{word}”按 {word.translate(_AS_DIGITS)} 读了" for word in changed]
    for pattern, meant in _MISSPELT:
        questions += [f"“{match[0]}”按 {match.expand(meant)} 读了" for match in pattern.finditer(text)]
        text = pattern.sub(meant, text)
    questions += [f"“{match[0]}”可能漏了小数点或读错了" for match in _ODD_NUMBER.finditer(text)]
    return text, questions


def with_plain_units(text: str) -> str:
    """Mends the small raised marks, which are often misread: the 9 of 10^9/L, and the star of 0.5g*20片."""
    return _STAR.sub("*", _PER_LITRE.sub("L", _POWER.sub(r"10^\1", text)))
