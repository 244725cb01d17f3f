"""Code look-up and grouping in chat. These block while a table loads."""

import re

from engine.errors import UserError
from engine.text.folding import narrow
from skills.case.coding.model import Axis, Sex, Stay
from skills.case.coding.notation import canonical
from skills.case.coding.systems import Systems, likely_axis

CANDIDATES = 6
MAX_CODES = 100
DRG_USAGE = "请这样写：DRG 男 68岁 J15.902 J96.000 47.0100（主要诊断和主要手术各写在同类的最前；已出院请加“出院”）"
MARKS = {"grey": "［灰码］", "barred": "［不能作主要编码］"}

_STAY_PART = re.compile(
    r"(?P<diagnosis>[A-Z]\d[\dA-Z](?:\.?[\dA-Z]+)?(?:[+†][A-Z]\d\d[\d.]*\*?)?)"
    r"|(?P<age_years>\d{1,3}) ?周?岁|(?P<age_days>\d{1,5}) ?天|(?P<weight_g>\d{3,5}) ?(?:G|克)(?![\dA-Z])"
    r"|(?P<procedure>\d\d?\.[\dA-Z]+|\d[\dA-Z]{6})|(?P<sex>[男女])性?|(?P<discharged>已?出院)"
    r"|未出院|患者|年龄|性别|日龄|(?:出生)?体重|(?:主要?|其[他它]|次要?)?(?:诊断|手术操作|手术|操作)|[\s,;:、|。]"
)


def look_up(systems: Systems, text: str) -> str:
    system, axis = systems.for_query(text), likely_axis(text)
    found = system.search(text, axis, CANDIDATES)
    if not found:
        return f"{system.name}编码表里没有找到相近的名称或编码。"
    lines = [f"{found[0].system}，最相近的在前："]
    for code in found:
        marks = "".join(MARKS[problem.kind] for problem in system.check(code.code, axis, principal=True))
        lines.append(f"{code.code} {code.name}{marks}")
    return "\n".join(lines)


def group(systems: Systems, text: str) -> str:
    stay = _read_stay(text)
    # ICD-10-CM's codes are never as long as those of 医保版, which has three places or more after the point.
    american = not systems.china.has_scheme or not re.search(r"\.[\dx]\d\d", canonical(stay.diagnoses[0]))
    system = systems.america if american and systems.america.lookup(stay.diagnoses[0]) else systems.china
    grouping = system.group(stay)
    has_table = system is systems.america or systems.china.has_tables
    principal = system.lookup(stay.diagnoses[0], Axis.DIAGNOSIS) if has_table else None
    return "\n".join([str(grouping), *([f"主要诊断：{principal.code} {principal.name}"] if principal else [])])


def _read_stay(text: str) -> Stay:
    """Every word must be understood: one that was skipped might have changed the group."""
    text = narrow(text).upper()
    if unread := _STAY_PART.sub(" ", text).split():
        raise UserError(f"没有读懂“{unread[0][:20]}”。诊断和手术要写编码，可先用“编码 名称”查。\n{DRG_USAGE}")
    parts: dict[str, list[str]] = {name: [] for name in _STAY_PART.groupindex}
    for part in _STAY_PART.finditer(text):
        if part.lastgroup:
            parts[part.lastgroup].append(part[part.lastgroup])
    repeated = any(len(set(parts[name])) > 1 for name in ("sex", "age_years", "age_days", "weight_g"))
    if repeated or not 0 < len(parts["diagnosis"]) <= MAX_CODES:
        raise UserError(DRG_USAGE)
    years, days, grams = (int(parts[n][0]) if parts[n] else None for n in ("age_years", "age_days", "weight_g"))
    sex: Sex | None = None if not parts["sex"] else "male" if parts["sex"][0] == "男" else "female"
    if years is None and days is not None:
        years = days // 365
    return Stay(sex, years, parts["diagnosis"], parts["procedure"], days, grams, bool(parts["discharged"]))
