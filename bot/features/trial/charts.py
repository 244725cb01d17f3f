"""Lays out a study's charts, in percentages. The templates draw them, as SVG."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

DAYS_BEFORE, DAYS_AFTER = 14, 21
CURVE_POINTS = 400


@dataclass(frozen=True)
class Timeline:
    """The weeks around today. What lies beyond them is drawn at their edge."""

    today: date

    @property
    def ticks(self) -> list[date]:
        return [self.today + timedelta(days) for days in range(7 - DAYS_BEFORE, DAYS_AFTER, 7)]

    def shows(self, day: date) -> bool:
        return -DAYS_BEFORE <= (day - self.today).days <= DAYS_AFTER

    def x(self, day: date, into_day: float = 0.5) -> float:
        share = ((day - self.today).days + DAYS_BEFORE + into_day) / (DAYS_BEFORE + 1 + DAYS_AFTER)
        return round(100 * min(max(share, 0), 1), 2)


@dataclass(frozen=True)
class Curve:
    """A running count. `line` is an SVG path in a box of 100 by 100."""

    line: str
    levels: list[tuple[int, float]]
    dates: list[tuple[date, float]]
    target_y: float | None


def running_count(days: Sequence[date], today: date, target: int | None) -> Curve:
    """`days` are in order, and there is one at least."""
    first = min(days[0], today - timedelta(14))
    length = (today - first).days
    highest = max(len(days), target or 0)
    unit: int = 10 ** max(len(str(highest)) - 2, 0)
    step = next(size * unit for size in (1, 2, 5, 10, 20, 25) if size * unit * 4 >= highest)
    top = step * math.ceil(highest / step)

    def y(count: int) -> float:
        return round(100 - 100 * count / top, 2)

    offsets = [*range(0, length, math.ceil(length / CURVE_POINTS)), length]
    steps = (f"H{100 * at / length:.2f}V{y(bisect_right(days, first + timedelta(at)))}" for at in offsets)
    return Curve(
        "M0 100" + "".join(steps),
        [(count, y(count)) for count in range(0, top + 1, step)],
        [(first + timedelta(round(length * share / 100)), share) for share in (0, 50, 100)],
        y(target) if target else None,
    )
