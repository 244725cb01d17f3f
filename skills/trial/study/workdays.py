"""China's working days, with 调休 and the clinic's own exceptions. They never move a window."""

from datetime import date, timedelta

from engine.text.state_calendar import is_state_working_day, state_year
from skills.trial.study.config import Calendar

DAY = timedelta(days=1)


def is_working_day(day: date, clinic: Calendar) -> bool:
    if day in clinic.working or day in clinic.closed:
        return day in clinic.working
    return is_state_working_day(day)


def next_working_day(day: date, clinic: Calendar) -> date:
    day += DAY
    while not is_working_day(day, clinic):
        day += DAY
    return day


def working_days(first: date, last: date, clinic: Calendar) -> list[date]:
    """Both ends included."""
    days = (first + DAY * number for number in range((last - first).days + 1))
    return [day for day in days if is_working_day(day, clinic)]


def calendar_warning(year: int, clinic: Calendar) -> str:
    """What to tell people when a year's 调休 is not on file; blank when it is."""
    if state_year(year).worked_weekends or any(day.year == year for day in clinic.working):
        return ""
    return f"{year}年的调休安排尚未收录，工作日按周末和法定节日估算"
