"""China's public holidays, and the weekend days that are worked in exchange (调休)."""

from datetime import date
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from holidays import HolidayBase

_LEARNING = Lock()  # the calendar changes itself when it is first asked about a year


class Year(NamedTuple):
    holidays: dict[date, str]
    worked_weekends: frozenset[date]


@cache
def state_calendar() -> "HolidayBase":
    """Loads the calendar. This reads files, so a server calls it off its event loop."""
    import holidays

    return holidays.country_holidays("CN", language="zh_CN")


@cache
def state_year(year: int) -> Year:
    with _LEARNING:
        state = state_calendar()
        state.get(date(year, 1, 1))
        return Year(
            {day: name for day, name in state.items() if day.year == year},
            frozenset(day for day in state.weekend_workdays if day.year == year),
        )


def is_state_working_day(day: date) -> bool:
    year = state_year(day.year)
    return day in year.worked_weekends or (day.weekday() < 5 and day not in year.holidays)
