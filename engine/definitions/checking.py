"""Refuses to save a definition that is well formed, but could not do here what it says."""

from collections.abc import Iterator, Mapping, Sequence

from engine.definitions.logic import variables
from engine.definitions.runner import FIELD
from engine.definitions.schema import PAYLOAD, Definition, HardRule
from engine.errors import UserError
from engine.people.staff import all_staff
from engine.turn.engine import Engine
from engine.turn.skill import Skills

Fields = Mapping[str, Sequence[str]]


async def known_fields(engine: Engine) -> Fields:
    skills = engine.service(Skills).all
    return {rows: names for skill in skills for rows, names in (await skill.row_fields(engine)).items()}


async def check_definition(engine: Engine, definition: Definition) -> None:
    listed, fields = {person.id.lower() for person in await all_staff(engine.db)}, await known_fields(engine)
    faults = [f"recipients: 名单里没有账号“{each}”" for each in definition.recipients if each.lower() not in listed]
    if definition.soft_instructions and engine.model is None:
        faults.append("soft_instructions: 需要大模型，但还没有配置")
    for number, rule in enumerate(definition.hard_rules, 1):
        faults += [f"第 {number} 条 hard_rules: {fault}" for fault in _faults(definition, rule, fields)]
    if faults:
        raise UserError("；".join(faults))


def _faults(definition: Definition, rule: HardRule, fields: Fields) -> Iterator[str]:
    named = dict.fromkeys(name.partition(".")[0] for name in (*variables(rule.logic), *FIELD.findall(rule.message)))
    if rule.rows == PAYLOAD and definition.cron_schedule and named:
        yield "定时运行没有触发数据，请用 rows 写明检查哪种记录"
    if (known := fields.get(rule.rows)) and (unknown := [name for name in named if name not in known]):
        yield f"{rule.rows} 没有“{'、'.join(unknown)}”，可用 {'、'.join(known[:60])}"
