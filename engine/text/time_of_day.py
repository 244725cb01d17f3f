"""Times of day as people type them: 7点半, 下午三点, 07:30."""

import re
from datetime import time

NUMBER = r"\d{1,2}|[零〇一二两三四五六七八九十]{1,3}"
PERIODS = r"凌晨|清晨|早上|早晨|上午|中午|下午|傍晚|晚上|夜里|早|晚"
TIME_OF_DAY = rf"(?:{PERIODS})?\s*(?:{NUMBER})\s*(?:[点點时]钟?\s*(?:半|整|[一三]刻|(?:{NUMBER})分?)?|[:：]\d\d)"
_PARTS = re.compile(rf"({PERIODS})?\s*({NUMBER})\s*[点點时:：]钟?\s*(半|[一三]刻|{NUMBER})?")
_DIGITS = str.maketrans("零〇一二两三四五六七八九", "001223456789")
_FRACTIONS = {"半": 30, "一刻": 15, "三刻": 45}


def small_number(text: str) -> int:
    """0 to 99, in digits or Chinese."""
    tens, ten, ones = text.translate(_DIGITS).partition("十")
    return int(tens or 1) * 10 + int(ones or 0) if ten else int(tens)


def parse_time(text: str) -> time | None:
    """The first time of day in the text, or None if there is none or it is impossible."""
    if not (match := _PARTS.search(text)):
        return None
    period, hours, minutes = match.groups()
    try:
        hour = small_number(hours)
        if period in ("晚上", "夜里", "晚", "凌晨") and hour == 12:
            hour = 0
        elif hour < 12 and (
            period in ("下午", "傍晚")
            or (period in ("晚上", "夜里", "晚") and hour > 4)
            or (period == "中午" and hour < 4)
        ):
            hour += 12
        return time(hour, _FRACTIONS.get(minutes) or small_number(minutes or "0"))
    except ValueError:
        return None
