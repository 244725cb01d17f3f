"""A study's [[visits]] entries, and the occurrences of those that repeat."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from engine.settings import Section
from skills.trial.study.fields import Names
from skills.trial.study.records import ENROLLED

MAX_DAYS = 36_600
MAX_OCCURRENCES = 400
NUMBER, WEEK = "{n}", "{week}"

Days = Annotated[int, Field(ge=0, le=MAX_DAYS)]
Offset = Annotated[int, Field(ge=-MAX_DAYS, le=MAX_DAYS)]


class Repeat(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    every_days: int | None = Field(None, ge=1, le=3660)
    counts_from: Literal["previous", "anchor"] | None = Field(None, alias="from")
    until: str = ""  # a name in fields.dates
    times: int = Field(MAX_OCCURRENCES, ge=1, le=MAX_OCCURRENCES)

    @model_validator(mode="after")
    def _says_from_when(self) -> Self:
        if (self.every_days is None) != (self.counts_from is None):
            raise ValueError('every_days 要和 from 一起写："previous" 从上一次算起，"anchor" 按起点的日历')
        return self


class VisitPlan(Section):
    id: str = Field(min_length=1)
    name: str = ""
    source: Names = []  # REDCap events, a VISITNUM or a tracker's heading; the id by default
    date_field: str = ""
    planned_field: str = ""
    anchor: str = ENROLLED  # a name in fields.dates, or an earlier visit
    day: Offset | None = None
    days_after: Offset | None = None
    week: int | None = Field(None, ge=-5200, le=5200)
    month: int | None = Field(None, ge=-1200, le=1200)
    window: Days | None = None
    before: Days | None = None
    after: Days | None = None
    notes: str = ""
    arms: Names = []
    on_treatment_only: bool = False
    repeat: Repeat | None = None
    max_delay: Days = 0  # past the target, for a visit that is recorded as delayed or on hold
    may_skip: bool = False  # leaving it out for a recorded reason is no deviation

    @model_validator(mode="after")
    def _one_way_each(self) -> Self:
        if sum(time is not None for time in (self.day, self.days_after, self.week, self.month)) > 1:
            raise ValueError("day、days_after、week、month 只能写一个")
        if self.window is not None and (self.before, self.after) != (None, None):
            raise ValueError("window 与 before、after 只能写一种")
        return self

    @model_validator(mode="after")
    def _repeats_plainly(self) -> Self:
        own, follows = bool(self.repeat and self.repeat.every_days), NUMBER in self.anchor
        if own and follows:
            raise ValueError(f"anchor 里有 {NUMBER} 的访视跟着它重复，不能再写 every_days")
        if (NUMBER in self.id) != (own or follows) or (self.repeat and NUMBER not in self.id):
            raise ValueError(f"重复的访视要在 id 里写 {NUMBER}，并写 repeat.every_days 或带 {NUMBER} 的 anchor")
        if own and not self.is_timed:
            raise ValueError("重复的访视要写明第一次的时间，如 days_after = 0")
        if WEEK in "".join([self.name, *self.source, self.date_field, self.planned_field]) and not self._weeks(1):
            raise ValueError(f"{WEEK} 只能用于按整周重复的访视")
        return self

    def occurrences(self) -> "dict[str, Occurrence]":
        """By id. A visit that does not repeat has one."""
        written = {name: getattr(self, name) for name in VisitPlan.model_fields}
        if NUMBER not in self.id:
            return {self.id: Occurrence.model_construct(**written, series=self.id)}
        numbers = range(1, (self.repeat.times if self.repeat else MAX_OCCURRENCES) + 1)
        each = (Occurrence.model_construct(**written | self._differences(number)) for number in numbers)
        return {occurrence.id: occurrence for occurrence in each}

    def _differences(self, number: int) -> dict[str, Any]:
        def fill(text: str) -> str:
            return text.replace(NUMBER, str(number)).replace(WEEK, self._weeks(number))

        own: dict[str, Any] = {key: fill(getattr(self, key)) for key in ("id", "anchor", "date_field", "planned_field")}
        own["name"] = fill(self.name if is_numbered(self.name) or not self.name else self.name + NUMBER)
        own["source"] = [fill(name) for name in self.source]
        own |= {"series": self.id, "number": number, "follows": NUMBER in self.anchor}
        if not (self.repeat and self.repeat.every_days and number > 1):
            return own
        if self.repeat.counts_from == "anchor":
            return own | {"extra_days": (number - 1) * self.repeat.every_days}
        previous = self.id.replace(NUMBER, str(number - 1))
        return (
            own | dict.fromkeys(("day", "week", "month")) | {"anchor": previous, "days_after": self.repeat.every_days}
        )

    def _weeks(self, number: int) -> str:
        """From the anchor to that occurrence, or blank where they are not whole."""
        first = self.days_after if self.week is None else self.week * 7
        every = self.repeat and self.repeat.every_days
        return "" if first is None or not every or first % 7 or every % 7 else str((first + (number - 1) * every) // 7)

    @property
    def label(self) -> str:
        return self.name or self.id

    @cached_property
    def is_timed(self) -> bool:
        return (self.day, self.days_after, self.week, self.month) != (None, None, None, None)

    @property
    def is_after_anchor(self) -> bool:
        return (self.day or self.days_after or self.week or self.month or 0) > 0

    @cached_property
    def margins(self) -> tuple[int, int] | None:
        """Days allowed before and after the target, or None where the protocol sets no window."""
        if self.window is not None:
            return self.window, self.window
        return None if (self.before, self.after) == (None, None) else (self.before or 0, self.after or 0)


class Occurrence(VisitPlan):
    """One visit of a participant's schedule, with its number filled in."""

    series: str  # the id as the study's file writes it
    number: int = 0  # 0 for a visit that does not repeat
    follows: bool = False  # it occurs once for each occurrence of its anchor
    extra_days: int = 0


def is_numbered(text: str) -> bool:
    return NUMBER in text or WEEK in text
