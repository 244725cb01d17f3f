"""The one jieba of a process, which masking and the reading of messages share."""

from functools import cache
from types import ModuleType


def cut(text: str) -> list[str]:
    """The text as dictionary words and single characters, as long together as the text. No word is guessed at."""
    words: list[str] = jieba().cut(text.encode(errors="replace").decode(), False)  # it refuses a lone surrogate
    return words


@cache
def jieba() -> ModuleType:
    import rjieba  # 0.1 s and 35 MB, which a command that reads no Chinese never needs

    return rjieba
