"""A study as its study.toml describes it. docs/studies.md is the reference."""

import json
import os
import tomllib
from collections import Counter
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from engine.definitions.logic import check_rule
from engine.errors import UserError
from engine.files.tables import read_text
from engine.settings import Section
from engine.text.folding import label_key
from skills.trial.study.fields import Fields, Names
from skills.trial.study.records import ENROLLED

MAX_DAYS = 36_600


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


Location = Annotated[Path, AfterValidator(_beside_the_file)]
DateOrder = Literal["ymd", "dmy", "mdy"]  # settles 01/02/2027
Days = Annotated[int, Field(ge=0, le=MAX_DAYS)]
Offset = Annotated[int, Field(ge=-MAX_DAYS, le=MAX_DAYS)]


class RedcapApi(Section):
    kind: Literal["redcap"]
    url: str = Field(pattern=r"^https?://\S+$")
    token_env: str = "REDCAP_TOKEN"
    project_id: str = ""  # when set, another project's token is refused
    batch_size: int = Field(200, ge=1, le=900)  # PHP drops form fields past the thousandth
    timeout_seconds: float = Field(120, gt=0)
    missing_codes: Names = []

    def token(self) -> str:
        if token := os.environ.get(self.token_env, "").strip():
            return token
        raise UserError(f"环境变量 {self.token_env} 未设置，应为 REDCap 的 API token")


class RedcapExport(Section):
    kind: Literal["redcap_export"]
    dictionary: Location
    records: Location
    form_events: Location | None = None
    events: Location | None = None
    missing_codes: Names = []
    date_order: DateOrder | None = None


class Tracker(Section):
    kind: Literal["tracker"]
    path: Location
    skip_sheets: Names = []
    date_order: DateOrder | None = None


class Sdtm(Section):
    kind: Literal["sdtm"]
    path: Location
    encoding: Literal["utf-8", "gb18030", "cp1252"] = "utf-8"  # a transport file does not state its own


Source = RedcapApi | RedcapExport | Tracker | Sdtm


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

    @model_validator(mode="after")
    def _one_way_each(self) -> Self:
        if sum(time is not None for time in (self.day, self.days_after, self.week, self.month)) > 1:
            raise ValueError("day、days_after、week、month 只能写一个")
        if self.window is not None and (self.before, self.after) != (None, None):
            raise ValueError("window 与 before、after 只能写一种")
        return self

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


class Amendment(Section):
    effective: date
    visits: list[VisitPlan] = []  # each replaces the visit of its id, or is added
    remove: Names = []


class Site(Section):
    id: str = Field(min_length=1)
    name: str = ""
    source: Names = []  # other spellings in the data, such as a REDCap data access group
    target: int | None = Field(None, gt=0)


class Blinding(Section):
    blinded: bool = True
    contact: str = ""  # for emergency unblinding
    hide: Names = []  # more fields or forms that would reveal allocation
    words: Names = []  # names of arms and study drugs, struck from free text


class Prohibited(Section):
    name: str = Field(min_length=1)  # an ingredient, a brand or a class
    washout_days: Days = 0  # prohibited from this long before the anchor
    anchor: str = ENROLLED
    except_routes: Names = []
    note: str = ""


class Calendar(Section):
    """Where the clinic differs from the state calendar."""

    working: list[date] = []
    closed: list[date] = []


class HardRule(Section):
    """`logic` is JSON Logic that must hold for every participant, over `Participant.facts()`."""

    field: str
    message: str
    logic: Annotated[dict[str, Any], BeforeValidator(lambda rule: json.loads(rule) if isinstance(rule, str) else rule)]

    @model_validator(mode="after")
    def _is_json_logic(self) -> Self:
        check_rule(self.logic)
        return self


class Study(Section):
    id: str = Field(pattern=r"^[\w.-]{1,64}$")
    name: str = Field(min_length=1)
    target: int | None = Field(None, gt=0)
    first_day: Literal[0, 1] | None = None  # the anchor's own day number
    sae_hours: float = Field(24, gt=0, le=720)
    poll_minutes: int = Field(15, ge=1)
    source: Source = Field(discriminator="kind")
    fields: Fields = Fields()
    blinding: Blinding = Blinding()
    calendar: Calendar = Calendar()
    sites: list[Site] = []
    visits: list[VisitPlan] = []
    amendments: list[Amendment] = []
    prohibited: list[Prohibited] = []
    rules: list[HardRule] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for kind, ids in (("visits", [v.id for v in self.visits]), ("sites", [s.id for s in self.sites])):
            if repeated := [name for name, count in Counter(ids).items() if count > 1]:
                raise ValueError(f"{kind}: id {repeated[0]} 出现了两次")
        anchors = {ENROLLED, "consent", "first_dose", "last_dose", *self.fields.dates}
        for visit, versions in self.versions.items():
            for _, plan in versions:
                if plan:
                    self._check(plan, anchors)
            if not any(plan for _, plan in versions):
                raise ValueError(f"amendments.remove: 没有访视 {visit}")
            anchors.add(visit)
        for drug in self.prohibited:
            if drug.anchor not in anchors:
                raise ValueError(f"prohibited {drug.name}: anchor {drug.anchor} 不是 fields.dates 中的日期或访视")
        return self

    def _check(self, plan: VisitPlan, anchors: set[str]) -> None:
        if plan.anchor not in anchors:
            raise ValueError(f"访视 {plan.id}: anchor {plan.anchor} 不是 fields.dates 中的日期，也不是排在前面的访视")
        if plan.day is not None and self.first_day is None:
            raise ValueError(f"访视 {plan.id} 用了 day，请写明起点当天是第几天：first_day = 0 或 1")
        if plan.day == 0 and self.first_day == 1:
            raise ValueError(f"访视 {plan.id}: first_day = 1 时没有第 0 天")
        if plan.arms and self.blinded:
            raise ValueError(f"访视 {plan.id}: 只属于某一组的访视会泄露分组，盲法研究不能写 arms")

    @property
    def blinded(self) -> bool:
        return self.blinding.blinded

    @cached_property
    def versions(self) -> dict[str, list[tuple[date, VisitPlan | None]]]:
        """Each visit's definitions with the dates they apply from, oldest first. None: not in the protocol."""
        versions: dict[str, list[tuple[date, VisitPlan | None]]] = {v.id: [(date.min, v)] for v in self.visits}
        for amendment in sorted(self.amendments, key=lambda amendment: amendment.effective):
            changes = {plan.id: plan for plan in amendment.visits} | dict.fromkeys(amendment.remove)
            for visit, plan in changes.items():
                versions.setdefault(visit, [(date.min, None)]).append((amendment.effective, plan))
        return versions

    @cached_property
    def plans(self) -> dict[str, VisitPlan]:
        """The newest definition of every visit that the protocol has ever had."""
        return {visit: plan for visit, versions in self.versions.items() for _, plan in versions if plan}

    @cached_property
    def _site_ids(self) -> dict[str, str]:
        return {label_key(name).lstrip("0"): s.id for s in self.sites for name in (s.id, s.name, *s.source) if name}

    def with_data_in(self, folder: Path) -> "Study":
        """The same study with its source's files in another folder. A tracker may be named itself."""
        if isinstance(self.source, RedcapApi):
            raise UserError("数据源是 REDCap API，没有可以替换的文件夹")
        whole = isinstance(self.source, Sdtm) or (isinstance(self.source, Tracker) and not folder.is_dir())
        moved = {name: folder if whole else folder / path.name for name, path in self.source if isinstance(path, Path)}
        return self.model_copy(update={"source": self.source.model_copy(update=moved)})

    def site_id(self, written: str) -> str:
        """The site that the data or a person calls `written`; unlisted sites keep their spelling."""
        return written and self._site_ids.get(label_key(written).lstrip("0"), written)


def load_study(path: Path) -> Study:
    return parse_study(read_text(path), path.name, path.resolve().parent)


def parse_study(text: str, name: str, folder: Path) -> Study:
    """Relative paths count from `folder`. A Study holds no secret, and survives `model_dump_json`."""
    try:
        return Study.model_validate(tomllib.loads(text), context={"folder": folder})
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{name}: 不是有效的 TOML（{error}）；中文的键名要加引号") from error
    except RecursionError as error:
        raise UserError(f"{name}: 嵌套过深") from error
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the more useful half.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        steps = fault["loc"][:1] + fault["loc"][2:] if fault["loc"][:1] == ("source",) else fault["loc"]
        key = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
        reason = {"extra_forbidden": "没有这个设置项", "missing": "必须填写"}.get(
            fault["type"], " ".join(fault["msg"].split())
        )
        raise UserError(": ".join(filter(None, (name, key, reason.removeprefix("Value error, "))))) from error
