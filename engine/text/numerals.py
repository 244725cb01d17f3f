"""Numbers in digits or in Chinese, as they are spoken: 一百八 is 180, and 两三 is two or three."""

import re
from collections.abc import Callable
from functools import cache

DECIMAL = r"\d+(?:\.\d+)?"  # a pattern for a number in digits
NUMERALS = "零〇一二两三四五六七八九十百"
# Two neighbouring digits, unless they are decimals or part of a number said digit by digit (一二零).
_DIGIT = "[零〇一二两三四五六七八九]"
_ROUGH = re.compile(f"([^点]*?)(?<!{_DIGIT})(一[二两]|[二两]三|三[四五]|四五|五六|六七|七八|八九)(?!{_DIGIT})([^点]*)")
_FROM_TO = re.compile("(.+?)[-~到至](.+)")


@cache
def converter() -> Callable[[str, str], float]:
    """Imports cn2an, which text without Chinese numerals never needs. A server calls this off its event loop."""
    import cn2an

    return cn2an.cn2an  # type: ignore[no-any-return]


def number_range(text: str) -> tuple[float, float]:
    """The least and the most that the text means: 三四十 is (30, 40). Raises ValueError if it is no number."""
    if ends := _FROM_TO.fullmatch(text):
        low, high = sorted(map(_exact, ends.groups()))
    elif rough := _ROUGH.fullmatch(text):
        low, high = (_exact(rough[1] + digit + rough[3]) for digit in rough[2])
    else:
        low = high = _exact(text)
    return low, high


def number(text: str) -> float:
    """The number, or the lower end of a range."""
    return number_range(text)[0]


def whole_number(text: str) -> int:
    """The number, where a range or a fraction makes no sense and raises ValueError."""
    low, high = number_range(text)
    if not low == high == int(low):
        raise ValueError(text)
    return int(low)


def _exact(text: str) -> float:
    if text == "半":
        return 0.5
    if text[-1:].isdecimal():
        return float(text)
    spelled = text.replace("两", "二")
    return float(converter()("一" + spelled if text.startswith("百") else spelled, "normal"))
