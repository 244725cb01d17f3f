"""A study as its study.toml describes it. docs/studies.md is the reference."""

import json
import os
import tomllib
from collections import Counter
from collections.abc import Collection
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
from engine.files.tables import as_code, read_text
from engine.settings import Section
from engine.text.folding import label_key
from skills.trial.study.fields import Fields, Names
from skills.trial.study.plans import NUMBER, Days, Occurrence, VisitPlan, is_numbered
from skills.trial.study.records import ENROLLED, LAST_DOSE, PROGRESSION


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


Location = Annotated[Path, AfterValidator(_beside_the_file)]
DateOrder = Literal["ymd", "dmy", "mdy"]  # settles 01/02/2027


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
Versions = list[tuple[date, Occurrence | None]]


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
        dates = {ENROLLED, "consent", "first_dose", LAST_DOSE, *self.fields.dates}
        dates |= {PROGRESSION} if self.fields.response else set()
        anchors = set(dates)
        for visit, versions in self._written.items():
            if not (plans := [plan for _, plan in versions if plan]):
                raise ValueError(f"amendments.remove: 没有访视 {visit}")
            for plan in plans:
                self._check(plan, anchors)
                self._check_repeat(plan, dates)
            anchors |= {visit, *self.series[visit]}
        if len(self.plans) < sum(map(len, self.series.values())):
            raise ValueError("visits: 重复访视的某一次与另一个访视的 id 相同")
        for drug in self.prohibited:
            if drug.anchor not in anchors or NUMBER in drug.anchor:
                raise ValueError(f"prohibited {drug.name}: anchor {drug.anchor} 不是 fields.dates 中的日期或访视")
        return self

    def _check_repeat(self, plan: VisitPlan, dates: set[str]) -> None:
        if plan.repeat and plan.repeat.until and plan.repeat.until not in dates:
            raise ValueError(f"访视 {plan.id}: until {plan.repeat.until} 不是 fields.dates 中的日期")
        has_instances = isinstance(self.source, RedcapApi | RedcapExport) and not self.fields.visit_name
        headings = [*plan.source, *([plan.date_field, plan.planned_field] if isinstance(self.source, Tracker) else [])]
        if NUMBER in plan.id and not has_instances and not all(map(is_numbered, filter(None, headings))):
            raise ValueError(f"访视 {plan.id}: source 和列名里要有 {NUMBER}，才分得清是哪一次")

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
    def _written(self) -> dict[str, list[tuple[date, VisitPlan | None]]]:
        """Each visit's definitions with the dates they apply from, oldest first. None: not in the protocol."""
        versions: dict[str, list[tuple[date, VisitPlan | None]]] = {v.id: [(date.min, v)] for v in self.visits}
        for amendment in sorted(self.amendments, key=lambda amendment: amendment.effective):
            changes = {plan.id: plan for plan in amendment.visits} | dict.fromkeys(amendment.remove)
            for visit, plan in changes.items():
                versions.setdefault(visit, [(date.min, None)]).append((amendment.effective, plan))
        return versions

    @cached_property
    def series(self) -> dict[str, dict[str, Versions]]:
        """For each [[visits]] entry, its occurrences by id, each with its definitions as amended."""
        series: dict[str, dict[str, Versions]] = {}
        for visit, versions in self._written.items():
            expanded = [(effective, plan.occurrences() if plan else {}) for effective, plan in versions]
            names = dict.fromkeys(name for _, occurrences in expanded for name in occurrences)
            series[visit] = {name: [(effective, each.get(name)) for effective, each in expanded] for name in names}
        return series

    @cached_property
    def repeats(self) -> bool:
        return any(NUMBER in visit for visit in self.series)

    @cached_property
    def last_anchor(self) -> dict[str, int]:
        """For a repeating visit, the highest number that another counts from by name, as with anchor = "C6D1"."""
        named = {plan.anchor for versions in self._written.values() for _, plan in versions if plan}
        return {plan.series: plan.number for plan in self.plans.values() if plan.id in named}

    @cached_property
    def follows_treatment(self) -> bool:
        """Whether there are visits after the last dose."""
        return any(plan.anchor == LAST_DOSE for plan in self.plans.values())

    @cached_property
    def plans(self) -> dict[str, Occurrence]:
        """The newest definition of every visit that the protocol has ever had, with each occurrence on its own."""
        versions = (each for series in self.series.values() for each in series.values())
        return {plan.id: plan for each in versions for _, plan in each if plan}

    @cached_property
    def _site_ids(self) -> dict[str, str]:
        return {label_key(name).lstrip("0"): s.id for s in self.sites for name in (s.id, s.name, *s.source) if name}

    def has_date(self, name: str, roles: Collection[str]) -> bool:
        """Whether a source in which these roles were found gives that anchor date."""
        return f"dates.{name}" in roles or (name == PROGRESSION and bool(self.fields.response))

    def with_data_in(self, folder: Path) -> "Study":
        """The same study with its source's files in another folder. A tracker may be named itself."""
        if isinstance(self.source, RedcapApi):
            raise UserError("数据源是 REDCap API，没有可以替换的文件夹")
        whole = isinstance(self.source, Sdtm) or (isinstance(self.source, Tracker) and not folder.is_dir())
        moved = {name: folder if whole else folder / path.name for name, path in self.source if isinstance(path, Path)}
        return self.model_copy(update={"source": self.source.model_copy(update=moved)})

    def site_id(self, written: str) -> str:
        """The site that the data or a person calls `written`; unlisted sites keep their spelling."""
        code = as_code(written)
        return code and self._site_ids.get(label_key(code).lstrip("0"), code)


def load_study(path: Path) -> Study:
    return parse_study(read_text(path), path.name, path.resolve().parent)


def parse_study(text: str, name: str, folder: Path) -> Study:
    """Relative paths count from `folder`. A Study holds no secret, and survives `model_dump_json`."""
    try:
        return Study.model_validate(tomllib.loads(text), context={"folder": folder})
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{name}: 不是有效的 TOML（{error}）；中文的键名要加引号，空格要用半角") from error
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
