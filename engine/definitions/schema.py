"""The JSON of a definition."""

from collections.abc import Mapping
from datetime import UTC, datetime, time
from typing import Annotated, Any, Literal, Self

import orjson
from cronsim import CronSim, CronSimError
from pydantic import AliasChoices, Field, ValidationError, field_validator, model_validator

from engine.definitions.logic import check_rule
from engine.errors import UserError
from engine.people.staff import Caller, Role
from engine.settings import Section
from engine.turn.engine import Engine
from engine.turn.skill import Skills

MAX_DEFINITION_CHARS = 50_000
PAYLOAD = "payload"
# By the type of pydantic's error.
FAULTS = {
    "value_error": "{error}",
    "missing": "必须填写",
    "extra_forbidden": "没有这一项，请核对拼写",
    "string_pattern_mismatch": "应为 1 到 60 个字，不含空格、/ 和 :",
    "string_too_short": "不能为空",
    "too_long": "最多 {max_length} 项",
    "string_type": "应为带引号的文字",
    "list_type": "应为 [ ] 列表",
    **dict.fromkeys(("literal_error", "enum"), "只能是 {expected}"),
    **dict.fromkeys(("dict_type", "model_type"), "应为 {{ }} 对象"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "应为 true 或 false"),
}


class HardRule(Section):
    logic: dict[str, Any]
    message: Annotated[str, Field(min_length=1)]  # {field} stands for a value of the row
    rows: str = PAYLOAD

    @field_validator("logic")
    @classmethod
    def _is_json_logic(cls, logic: dict[str, Any]) -> dict[str, Any]:
        check_rule(logic)
        return logic


class SoftInstruction(Section):
    instruction: Annotated[str, Field(min_length=1)]
    tools: list[str] = Field(default_factory=list)


class Definition(Section):
    name: Annotated[str, Field(pattern=r"^[^/\s:]{1,60}$")]
    description: str = ""
    trigger_type: Literal["cron", "webhook", "event"] = Field(
        validation_alias=AliasChoices("trigger_type", "triggerType")
    )
    cron_schedule: str | None = Field(None, validation_alias=AliasChoices("cron_schedule", "cronSchedule"))
    own_time: bool = False  # a person's notification time replaces the schedule's hour and minute
    event: str | None = None
    roles: list[Role] = Field(default_factory=lambda: [Role.CRC])
    study: str | None = None
    recipients: list[str] = Field(default_factory=list)  # staff ids, in place of roles
    urgent: bool = False
    action: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)  # for the action, beside the trigger's payload
    hard_rules: list[HardRule] = Field(default_factory=list, max_length=50)
    soft_instructions: list[SoftInstruction] = Field(default_factory=list, max_length=5)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.trigger_type == "cron") != bool(self.cron_schedule):
            raise ValueError("cron_schedule 必须且只能与 trigger_type: cron 同用")
        if (self.trigger_type == "event") != bool(self.event):
            raise ValueError("event 必须且只能与 trigger_type: event 同用")
        if not (self.action or self.hard_rules or self.soft_instructions):
            raise ValueError("action、hard_rules、soft_instructions 至少要有一项")
        if self.cron_schedule:
            fields = self.cron_schedule.split()
            try:
                if len(fields) != 5 or not self.next_times(datetime.now(UTC), 1):
                    raise CronSimError("应为“分 时 日 月 周”五段，且能够到达")
            except CronSimError as error:
                raise ValueError(f"cron_schedule 有误：{error}") from error
            if self.own_time and not (fields[0] + fields[1]).isdigit():
                raise ValueError("own_time 只适用于一天至多一次的 cron_schedule")
        return self

    def next_times(self, after: datetime, count: int) -> list[datetime]:
        times = CronSim(self.cron_schedule, after) if self.cron_schedule else ()
        return [at for _, at in zip(range(count), times, strict=False)]

    def schedule_at(self, preferred: time | None) -> str:
        """The cron schedule of someone with this notification time."""
        fields = (self.cron_schedule or "").split()
        if self.own_time and preferred:
            fields[:2] = str(preferred.minute), str(preferred.hour)
        return " ".join(fields)

    def is_for(self, person: Caller) -> bool:
        if self.recipients:
            return person.id.lower() in map(str.lower, self.recipients)
        held = person.roles_in(self.study) if self.study else {grant.role for grant in person.grants}
        return not held.isdisjoint(self.roles)


def parse_definition(text: str, engine: Engine) -> Definition:
    """Refuses one that names an event, an action, rows or a tool that this deployment lacks."""
    if len(text) > MAX_DEFINITION_CHARS:
        raise UserError(f"技能定义超过 {MAX_DEFINITION_CHARS} 字符")
    try:
        definition = Definition.model_validate(orjson.loads(text))
    except orjson.JSONDecodeError as error:
        raise UserError(f"第{error.lineno}行不是合法的 JSON（应以 {{ 开头，不能有 ```、注释或多余的逗号）") from error
    except ValidationError as error:
        raise UserError(_in_chinese(error)) from error
    skills = engine.service(Skills)
    tools = {name: tool for name, tool in skills.tools.items() if tool.in_scheduled_runs}
    _must_exist("action", [definition.action] if definition.action else [], skills.actions)
    events = dict.fromkeys(event for skill in skills.all for event in skill.events)
    _must_exist("event", [definition.event] if definition.event else [], events)
    _must_exist("rows", [rule.rows for rule in definition.hard_rules], {PAYLOAD: None, **skills.rows})
    _must_exist("tools", [name for soft in definition.soft_instructions for name in soft.tools], tools)
    return definition


def _in_chinese(error: ValidationError) -> str:
    faults = (
        (".".join(map(str, each["loc"])), FAULTS.get(each["type"], "写法不对").format_map(each.get("ctx", {})))
        for each in error.errors()[:8]
    )
    return "；".join(f"{place}: {fault.replace(' or ', ' 或 ')}".lstrip(": ") for place, fault in faults)


def _must_exist(key: str, names: list[str], known: Mapping[str, object]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{key}: 不能用“{name}”，可用 {'、'.join(known)}")
