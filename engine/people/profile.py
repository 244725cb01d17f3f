"""A person's profile: a bounded list of items, each with its origin and date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from enum import StrEnum
from typing import Any, Literal, Self

from engine.db.pool import Executor
from engine.people import ratings
from engine.people.staff import lock_staff

Origin = Literal["said", "rating", "inferred"]
CONCISE, DETAILED = "concise", "detailed"
MAX_RULE_CHARS = 80
MAX_NOTE_CHARS = 500


class Field(StrEnum):
    STYLE = "communication_style"
    PROSE_LIMIT = "prose_limit"
    ROLE_TAG = "role_tag"
    FOCUS = "focus_areas"
    NOTIFICATION_TIME = "notification_time"
    REST_DAYS = "alerts_on_rest_days"
    QUIET_HOURS = "quiet_hours"
    RULE = "standing_rules"


# How many values a field may hold. The others hold one.
LIST_SIZES = {Field.FOCUS: 6, Field.RULE: 12}

# One JSON value, for any query that has the `staff` table in reach.
PROFILE_SQL = """jsonb_build_array(
    (SELECT jsonb_agg(jsonb_build_array(field, value, origin, at) ORDER BY id) FROM memory WHERE staff_id = staff.id),
    (SELECT jsonb_object_agg(study, text) FROM study_note
     WHERE lower(study) IN (SELECT lower(held ->> 'study') FROM jsonb_array_elements(staff.grants) held)))"""


@dataclass(frozen=True)
class Item:
    field: Field
    value: str
    origin: Origin
    at: datetime


@dataclass(frozen=True)
class Profile:
    items: Sequence[Item]  # those in force
    study_notes: Mapping[str, str]

    @classmethod
    def from_row(cls, stored: Sequence[Any]) -> Self:
        rows, notes = stored
        items = [Item(Field(name), value, origin, datetime.fromisoformat(at)) for name, value, origin, at in rows or ()]
        return cls((), notes or {}).including(*items)

    def including(self, *newer: Item) -> Self:
        """What a person said or rated outranks what was inferred; after that the newest wins."""
        ranked = sorted((*self.items, *newer), key=lambda item: item.origin != "inferred")
        in_force = {(item.field, item.value if item.field in LIST_SIZES else ""): item for item in ranked}
        return type(self)(list(in_force.values()), self.study_notes)

    def values(self, field: Field) -> list[str]:
        return [item.value for item in self.items if item.field is field]

    def value(self, field: Field) -> str:
        return next(iter(self.values(field)), "")

    @property
    def focus_areas(self) -> list[str]:
        return self.values(Field.FOCUS)

    @property
    def prose_limit(self) -> int:
        """0 when there is none."""
        return int(self.value(Field.PROSE_LIMIT) or 0)

    @property
    def notification_time(self) -> time | None:
        value = self.value(Field.NOTIFICATION_TIME)
        return time.fromisoformat(value) if value else None

    @property
    def alerts_on_rest_days(self) -> bool:
        return self.value(Field.REST_DAYS) != "no"

    def quiet_seconds_left(self, now: datetime) -> int:
        """0 outside this person's quiet hours."""
        if not (hours := self.value(Field.QUIET_HOURS)):
            return 0
        start, end = (datetime.combine(now, time.fromisoformat(edge), now.tzinfo) for edge in hours.split("-"))
        # `seconds` leaves out whole days, which takes care of midnight.
        return (end - now).seconds if (now - start).seconds < (end - start).seconds else 0

    def style_for_prompt(self) -> str:
        style = [describe(item) for item in self.items if item.field in (Field.STYLE, Field.PROSE_LIMIT)]
        return "；".join(style)

    def for_prompt(self) -> str:
        lines = [f"- {item.field}: {describe(item)}" for item in self.items]
        lines += [f"- 研究 {study} 的说明：{note}" for study, note in self.study_notes.items()]
        return "\n".join(["用户偏好（只影响措辞和顺序）：", *lines]) if lines else ""


def describe(item: Item) -> str:
    value = item.value
    return {
        Field.STYLE: "回答要简练" if value == CONCISE else "回答要详细",
        Field.PROSE_LIMIT: "回答不限字数" if value == "0" else f"回答不超过 {value} 字",
        Field.ROLE_TAG: f"身份像是 {value}（不影响权限）",
        Field.FOCUS: f"关注 {value}",
        Field.NOTIFICATION_TIME: f"每天 {value} 发提醒",
        Field.REST_DAYS: "休息日不发日常提醒" if value == "no" else "休息日照常发提醒",
        Field.QUIET_HOURS: f"{value} 免打扰" if value else "不设免打扰",
        Field.RULE: value,
    }[item.field]


async def load_profiles(db: Executor, staff_ids: Sequence[str]) -> dict[str, Profile]:
    rows = await db.fetch(f"SELECT id, {PROFILE_SQL} AS profile FROM staff WHERE id = ANY($1)", staff_ids)
    return {row["id"]: Profile.from_row(row["profile"]) for row in rows}


async def remember(db: Executor, staff_id: str, item: Item, rated_turn: int | None = None) -> None:
    """Each origin keeps its own newest values, so withdrawing a rating brings back what stood before it."""
    sql = """WITH dropped AS (
                 DELETE FROM memory WHERE staff_id = $1 AND field = $2 AND origin = $4 AND id NOT IN (
                     SELECT id FROM memory WHERE staff_id = $1 AND field = $2 AND origin = $4
                                             AND (value <> $3 OR rated_turn <> $6)
                     ORDER BY id DESC LIMIT $7))
             INSERT INTO memory (staff_id, field, value, origin, at, rated_turn) VALUES ($1, $2, $3, $4, $5, $6)"""
    await db.execute(
        sql,
        staff_id,
        item.field,
        item.value,
        item.origin,
        item.at,
        rated_turn,
        LIST_SIZES.get(item.field, 5 if rated_turn else 1) - 1,
    )


async def unlearn(db: Executor, staff_id: str, rated_turn: int) -> None:
    """Takes back what the rating of that turn taught."""
    await db.execute("DELETE FROM memory WHERE staff_id = $1 AND rated_turn = $2", staff_id, rated_turn)


async def forget(db: Executor, staff_id: str) -> None:
    """Deletes what is remembered, and stops the profiler from learning it again from what was said before."""
    # The profiler's own write waits on this row.
    await lock_staff(db, staff_id)
    await ratings.forget(db, staff_id)
    await db.execute("DELETE FROM memory WHERE staff_id = $1", staff_id)
    await db.execute("UPDATE conversation SET profiled_turn = last_turn WHERE staff_id = $1", staff_id)


async def study_note(db: Executor, study: str) -> str:
    return await db.fetchval("SELECT text FROM study_note WHERE study = $1", study) or ""


async def save_study_note(db: Executor, study: str, text: str) -> None:
    """Replaces the note. An empty text deletes it."""
    if text:
        sql = "INSERT INTO study_note (study, text) VALUES ($1, $2) ON CONFLICT (study) DO UPDATE SET text = $2"
        await db.execute(sql, study, text)
    else:
        await db.execute("DELETE FROM study_note WHERE study = $1", study)
