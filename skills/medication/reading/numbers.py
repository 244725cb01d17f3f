"""Patterns for numbers, and lengths of time, in digits or in Chinese."""

import re

from engine.clock import Clock
from engine.text.numerals import number
from skills.medication.facts import LONG_AGO_DAYS

DECIMAL = r"\d{1,6}(?:\.\d{1,4})?"
NUMBER = rf"(?:{DECIMAL}|[一二两三四五六七八九十百零]{{1,5}}|半)"
_DAYS_IN = {"小时": 1 / 24, "天": 1, "日": 1, "周": 7, "星期": 7, "礼拜": 7, "月": 30, "年": 365}
_DAYS_IN |= {"day": 1, "week": 7, "month": 30, "year": 365}
_DAYS_SINCE = {"今天": 0.0, "今早": 0, "昨天": 1, "昨晚": 1, "前天": 2, "上周": 7, "上个月": 30, "上月": 30}
_DAYS_SINCE |= {"去年": 180, "前年": 365, "早就": LONG_AGO_DAYS, "早已": LONG_AGO_DAYS, "很久": LONG_AGO_DAYS}
_DAYS_SINCE |= {"yesterday": 1, "last week": 7, "last month": 30, "last year": 180}
_UNITS, _DATES = "|".join(_DAYS_IN), "|".join(_DAYS_SINCE)
TIME = rf"(?:(?:{NUMBER}|好?几|多|数)[个多来余半+ ]{{0,3}}(?:{_UNITS})s?[多半余]?|{_DATES})"
_YEAR = r"(?:19|20)\d\d"
DATE = (
    rf"{_YEAR}(?:[-./年]\d\d?(?:[-./月]\d\d?[日号]?|月份?)?(?![\d.]?\d)|年)|\d\d年\d\d?月|0\d年"
    r"|\d\d?月(?:\d\d?[日号]|份|(?=[给予行在因于开]))"
)
_TIME = re.compile(rf"({NUMBER}|几|多|数)[个多来余半+ ]{{0,3}}({_UNITS})|({_DATES})")
_A_FEW = 2


def days(text: str) -> float | None:
    """The first length of time in a phrase."""
    match = _TIME.search(text)
    if not match:
        return 0 if "刚" in text else None
    if match[3]:
        return _DAYS_SINCE[match[3]]
    try:
        return (_A_FEW if match[1] in "几多数" else number(match[1])) * _DAYS_IN[match[2]]
    except ValueError:
        return None


def days_since(date: str) -> float | None:
    """Roughly how long ago a match of DATE was, at the least. A date without a year is the latest that it can be."""
    today = Clock().now()
    parts = [int(part) for part in re.findall(r"\d+", date)]
    if "年" not in date and parts[0] < 1900:
        parts.insert(0, today.year - (parts[0] > today.month))
    year, month, day = (*parts, *(12, 31)[len(parts) - 1 :])
    year += 2000 if year < 100 else 0
    return max((today.year - year) * 365 + (today.month - month) * 30 + today.day - day, 0)
