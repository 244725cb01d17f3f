"""Reads a file of inpatient stays, as a records department exports it."""

import re
from pathlib import Path

from engine.errors import UserError
from engine.files.tables import Record, read_records
from engine.text.folding import narrow
from skills.case.coding.model import Sex, Stay

COLUMNS = {
    "id": ["编号", "病案号", "住院号"],
    "sex": ["gender", "性别"],
    "age_years": ["age", "年龄"],
    "age_days": ["日龄", "天龄"],
    "weight_g": ["出生体重", "新生儿出生体重"],
    "diagnoses": ["诊断编码", "主要诊断编码"],
    "procedures": ["手术编码", "手术操作编码", "主要手术编码", "主要手术操作编码"],
}
# A front sheet gives each further code a numbered column of its own.
FURTHER = {"diagnoses": ["其他诊断"], "procedures": ["其他手术", "其他手术操作"]}
COLUMNS |= {
    f"{column} #{number}": [heading for stem in stems for heading in (f"{stem}编码{number}", f"{stem}{number}编码")]
    for column, stems in FURTHER.items()
    for number in ["", *range(1, 51)]
}
# Headed without 编码, such a column may hold the codes, or the names beside another that holds the codes.
COLUMNS |= {
    f"{column} ?{number}": [f"{stem}{number}" for stem in stems]
    for column, stems in FURTHER.items()
    for number in ["", *range(1, 51)]
}
# Procedures are demanded too: a misspelt heading would otherwise put every operation in a medical group.
REQUIRED = ["id", "sex", "age_years", "diagnoses", "procedures"]
MALE, FEMALE = ("1", "1.0", "男", "男性", "m", "male"), ("2", "2.0", "女", "女性", "f", "female")
BLANKS = frozenset(["", "-", "--", "—", "/", "无", "不详", "未知", "na", "n/a", "#n/a", "nan", "null", "none"])
NUMBERS = {"age_years": ("周?岁", range(151)), "age_days": ("天", range(55_000)), "weight_g": ("g|克", range(300_000))}
LIGHTEST_GRAMS = 100
FURTHER_CODES = re.compile(r"^(?:其[他它]|次要?)(?:诊断|手术|操作)+[\W\d_]*(?:[编代]码)?[\W\d_]*$")
BETWEEN_CODES = re.compile(r"[|｜,，;；、\s]+")


def read_stays(path: Path) -> list[tuple[str, Stay]]:
    """Each stay with its id. A blank is left for the grouper to judge; a value that makes no sense is an error."""
    return [(record["id"], _stay(record)) for record in read_records(path, COLUMNS, REQUIRED)]


def _stay(record: Record) -> Stay:
    if unread := [name for name in record.ignored if FURTHER_CODES.search(name)]:
        raise UserError(f"{record.where}: 不认识“{unread[0]}”列。请写成 其他诊断编码1、其他手术编码1 这样")
    age, weight = _number(record, "age_years"), _number(record, "weight_g")
    if age == 0 and weight and weight < LIGHTEST_GRAMS:
        raise UserError(f"{record.where}: weight_g 是“{record['weight_g']}”，单位应为克")
    return Stay(
        sex=_sex(record),
        age_years=age,
        diagnoses=_codes(record, "diagnoses"),
        procedures=_codes(record, "procedures"),
        age_days=_number(record, "age_days"),
        weight_g=weight,
        discharged=True,
    )


def _sex(record: Record) -> Sex | None:
    value = _plain(record["sex"])
    if value in MALE:
        return "male"
    if value in FEMALE:
        return "female"
    if value in BLANKS or value == "9":
        return None
    raise UserError(f"{record.where}: sex 是“{record['sex']}”，应为 1（男）或 2（女）")


def _number(record: Record, column: str) -> int | None:
    unit, allowed = NUMBERS[column]
    value = record[column]
    if not (value.isascii() and value.isdigit()):
        if (value := _plain(value)) in BLANKS:
            return None
        # 3.200 could be three or three thousand, so three decimals are refused.
        number = re.fullmatch(rf"\+?([0-9]+|[0-9]{{1,3}}(?:[, '][0-9]{{3}})+)(?:[.,][0-9]{{1,2}})? ?(?:{unit})?", value)
        value = re.sub("[, ']", "", number[1]) if number else ""
    if not 0 < len(value) < 10 or int(value) not in allowed:
        raise UserError(f"{record.where}: {column} 是“{record[column]}”，应为 0 到 {allowed[-1]} 的整数")
    return int(value)


def _codes(record: Record, column: str) -> list[str]:
    first = _split(record[column])
    further = [code for name, cell in record.cells.items() if name.startswith(f"{column} #") for code in _split(cell)]
    unsure = [cell for name, cell in record.cells.items() if name.startswith(f"{column} ?") and _split(cell)]
    further = further or [code for cell in unsure for code in _split(cell)]
    if further and not first:
        raise UserError(f"{record.where}: 填了{FURTHER[column][0]}，主要的一项却是空的")
    return first + further


def _split(cell: str) -> list[str]:
    return [code for code in BETWEEN_CODES.split(cell) if code.lower() not in BLANKS]


def _plain(cell: str) -> str:
    return narrow(cell).strip().lower()
