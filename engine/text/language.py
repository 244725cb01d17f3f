"""Code's words in the language of the person who asked."""

import re
from typing import NamedTuple

_WORD = re.compile("[A-Za-z]{3,}")
_HAN = re.compile("[一-鿿]")
_LETTERS_TO_A_CHARACTER = 6  # Chinese orders are full of mg, bid and ivgtt


def is_english(text: str) -> bool:
    words = _WORD.findall(text)
    return len(words) > 1 and sum(map(len, words)) > _LETTERS_TO_A_CHARACTER * len(_HAN.findall(text))


class Phrase(NamedTuple):
    chinese: str
    english: str

    def say(self, english: bool, *fields: object) -> str:
        return (self.english if english else self.chinese).format(*fields)
