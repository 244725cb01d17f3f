"""Dates as people and spreadsheets write them. What could mean two days is refused, never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta

from engine.text.folding import narrow
from skills.trial.study.config import DateOrder
from skills.trial.study.records import PartialDate

YEARS = range(1901, 2100)  # 1900 is what a formula makes of a blank cell
EXCEL_EPOCH = date(1899, 12, 30)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
ORDERS: tuple[DateOrder, ...] = ("ymd", "dmy", "mdy")

_WEEKDAY = re.compile(r"\(?(?:周|星期)[一二三四五六日天]\)?|\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?")
_TIME = re.compile(
    r"(?:(?<=[\d日号])t|(?<=[日号])|\s)\s*(上午|下午)?\s*(\d\d?):(\d\d)(:\d\d)?(?:\.\d+)?\s*([ap]m)?(?:z|[+-]\d\d:?\d\d)?$"
)
_NUMBERS = re.compile(r"(\d{1,4}) ?([-/.年、 ]) ?(\d\d?) ?[-/.月、 ] ?(\d{1,4}) ?[日号.]?")
_NAMED_MONTH = re.compile(r"(?:(\d\d?)(?:st|nd|rd|th)?[- ./]*)?([a-z]{3,9})[- ./]*(?:(\d\d?)\w{0,2},? +)?(\d{4}|\d\d)")
_NO_YEAR = re.compile(r"(\d\d?)([-/.月])(\d\d?)[日号]?")
_UNKNOWN = "(?:uk|nk|un|unk|xx|00|不详)"
_PARTIAL = re.compile(rf"(\d{{4}})(?:[-/.年](?:(0?[1-9]|1[0-2])|{_UNKNOWN})?(?:[-/.月]{_UNKNOWN}?日?)?)?")


class Unreadable(ValueError):
    """A cell that cannot be understood. The text says why, in Chinese."""


class Ambiguous(Unreadable):
    """A date that stating the order of year, month and day would settle."""


def read_date(text: str, order: DateOrder | None = None, near: date | None = None) -> date:
    """`near` supplies the year of a date that was typed without one."""
    if len(text) == 10 and text[4] == text[7] == "-":
        with suppress(ValueError):
            return _plausible(date.fromisoformat(text))
    text = split_time(text)[0]
    if re.fullmatch(r"[2-7]\d{4}(\.\d+)?", text):
        return EXCEL_EPOCH + timedelta(int(float(text)))
    if re.fullmatch(r"(19|20)\d{6}", text):
        return _date(text[:4], text[4:6], text[6:])
    if match := _NUMBERS.fullmatch(text):
        return _choose(match, order)
    if (match := _NAMED_MONTH.fullmatch(text)) and match[2][:3] in MONTHS and (match[1] or match[3]):
        return _date(match[4], str(MONTHS.index(match[2][:3]) + 1), match[1] or match[3])
    if match := _NO_YEAR.fullmatch(text):
        return _nearest(match, order, near)
    raise Unreadable("日期不完整" if _PARTIAL.fullmatch(text) else "不是一个日期")


def read_partial(text: str, order: DateOrder | None = None) -> PartialDate:
    if (match := _PARTIAL.fullmatch(split_time(text)[0])) and int(match[1]) in YEARS:
        # A number cell drops the zero of 2026.10, so that month cannot be told from January.
        return match[1] if not match[2] or match[0].endswith(".1") else f"{match[1]}-{int(match[2]):02}"
    if match := re.fullmatch(r"(\d{4})---\d\d", text):  # SDTM's unknown month
        return match[1]
    return read_date(text, order).isoformat()


def split_time(text: str) -> tuple[str, str]:
    """A cell's date as written, and its time as HH:MM[:SS] or blank."""
    text = _WEEKDAY.sub("", narrow(text[:100]).casefold()).strip(" '")
    if serial := re.fullmatch(r"([2-7]\d{4})(\.\d*[1-9]\d*)", text):  # Excel's days, with the time as a fraction
        minutes = round(float(serial[2]) * 86_400) // 60
        return serial[1], "{:02}:{:02}".format(*divmod(min(minutes, 1439), 60))
    if not (match := _TIME.search(text)):
        return text, ""
    hour, half = int(match[2]), match[1] or match[5]
    if half:
        hour = hour % 12 + 12 * (half in ("下午", "pm"))
    return text[: match.start()].strip(" ,"), f"{hour:02}:{match[3]}{match[4] or ''}"


def infer_order(texts: Iterable[str]) -> DateOrder | None:
    """The one order that fits all of a file's dates, as 25/12/2026 settles 01/02/2027."""
    fitting = set(ORDERS)
    for text in set(texts):
        if (match := _NUMBERS.fullmatch(split_time(text)[0])) and len(match[1]) < 4 and match[2] != "年":
            fitting &= set(_readings(match)) or fitting
    return fitting.pop() if len(fitting) == 1 else None


def _readings(match: re.Match[str]) -> dict[DateOrder, date]:
    readings = {}
    for order in ORDERS:
        parts = dict(zip(order, (match[1], match[3], match[4]), strict=True))
        if len(parts["y"]) in (2, 4) and len(parts["d"]) <= 2 and len(parts["m"]) <= 2:
            with suppress(Unreadable):
                readings[order] = _date(parts["y"], parts["m"], parts["d"])
    return readings


def _choose(match: re.Match[str], order: DateOrder | None) -> date:
    if len(match[1]) == 4 or match[2] == "年":
        return _date(match[1], match[3], match[4])
    readings = _readings(match)
    if order is None and match[2] == "." and "ymd" in readings and int(match[1]) > 12:
        order = "ymd"  # 26.12.17, as it is written in China
    if order in readings:
        return readings[order]
    if not readings:
        raise Unreadable("没有这一天")
    if order is None and len(set(readings.values())) == 1:
        return readings.popitem()[1]
    raise Ambiguous("分不清年月日的顺序，请写成 2027-01-04 或设置 source.date_order")


def _nearest(match: re.Match[str], order: DateOrder | None, near: date | None) -> date:
    month, mark, day = match.groups()
    if near is None or (order == "dmy" and mark != "月"):
        raise Unreadable("日期缺少年份")
    if mark == "." and day in ("1", "2", "3") and match[0].endswith(day):
        raise Unreadable(f"可能是{month}月{day}日，也可能是{month}月{day}0日")
    days = []
    for year in range(near.year - 1, near.year + 2):
        with suppress(Unreadable):
            days.append(_date(str(year), month, day))
    if not days:
        raise Unreadable("没有这一天")
    return min(days, key=lambda candidate: abs(candidate - near))


def _date(year: str, month: str, day: str) -> date:
    century = 0 if len(year) > 2 else 2000 if int(year) < 50 else 1900
    try:
        found = date(century + int(year), int(month), int(day))
    except ValueError:
        raise Unreadable("没有这一天") from None
    return _plausible(found)


def _plausible(day: date) -> date:
    if day.year not in YEARS:
        raise Unreadable("年份不合理")
    return day
