"""Reads 医保版 code tables, with the 国临版 names as synonyms. docs/coding.md describes the files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import orjson

from engine.errors import UserError
from engine.files.packs import Contents
from engine.files.tables import Record, read_records, read_text
from skills.case.coding import table
from skills.case.coding.model import Axis
from skills.case.coding.notation import axis_of, canonical

COLUMNS = {
    "code": ["yb_code", "编码", "代码", "疾病编码", "诊断编码", "诊断代码", "手术操作编码", "手术操作代码", "医保编码"],
    "name": ["名称", "疾病名称", "诊断名称", "手术操作名称"],
    "grey": ["灰码", "是否灰码"],
    "gl_code": ["国临编码"],
    "gl_name": ["国临名称"],
}
# A file's name says what it holds: the first pattern that fits gives its columns.
LAYOUTS = {
    r"(国临|gl).*(对照|_to_)": ["gl_code", "code"],
    "对照|_to_": [],
    "灰码": ["code"],
    "国临|_gl": ["gl_code", "gl_name"],
    "医保|yb": ["code", "name"],
}
YES_NO = dict.fromkeys(["1", "是", "y", "yes", "true"], True) | dict.fromkeys(
    ["", "0", "否", "n", "no", "false"], False
)
LISTS = (".dat", ".txt")
TABLES = (".csv", ".tsv", ".xlsx", ".xls")


@dataclass
class _Lists:
    names: dict[str, str] = field(default_factory=dict)
    grey: set[str] = field(default_factory=set)
    clinical_names: list[tuple[str, str]] = field(default_factory=list)
    conversions: dict[str, str] = field(default_factory=dict)

    def stored(self) -> table.StoredTable:
        synonyms = [(self.conversions[code], name) for code, name in self.clinical_names if code in self.conversions]
        return table.build(self.names, self.grey, [*self.names.items(), *synonyms], self.conversions)


def convert(source: Path) -> Contents:
    lists = {axis: _Lists() for axis in Axis}
    for path in sorted(source.iterdir()) if source.is_dir() else [source]:
        stem = unquote(path.stem).lower()  # a download keeps the spelling of its address
        unnamed = [] if source.is_dir() else ["code", "name"]
        layout = next((layout for name, layout in LAYOUTS.items() if re.search(name, stem)), unnamed)
        if layout and path.suffix.lower() in LISTS + TABLES and not path.name.startswith((".", "~$")):
            for record in _records(path, layout):
                _add(lists, record, layout)
    if not lists[Axis.DIAGNOSIS].names:
        raise UserError(f"{source.name}: 没有找到医保版 ICD-10 诊断表（文件名需含“医保”，每行是编码和名称）")
    stored = {axis.value: lists[axis].stored() for axis in Axis}
    diagnoses, procedures = (len(each["names"]) for each in stored.values())
    grey = sum(len(each["grey"]) for each in stored.values())
    return Contents(orjson.dumps(stored), f"{diagnoses} 个诊断，{procedures} 个手术操作，其中灰码 {grey} 个")


def _records(path: Path, layout: list[str]) -> Iterator[Record]:
    if path.suffix.lower() in LISTS:
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if cells := line.strip("\ufeff \t").split(maxsplit=1):
                yield Record(f"{path.name} 第{number}行", dict(zip(layout, cells, strict=False)))
    elif "code" in layout:
        yield from read_records(path, COLUMNS, layout)
    else:
        columns = {"gl_code": ["code", *COLUMNS["code"]], "gl_name": ["name", *COLUMNS["name"]]}
        yield from read_records(path, columns, layout)


def _add(lists: dict[Axis, _Lists], record: Record, layout: list[str]) -> None:
    code, clinical_code = canonical(record["code"]), canonical(record["gl_code"])
    axis = axis_of(code or clinical_code)
    if "gl_code" in layout:
        # These only add synonyms, so a row that is no diagnosis or procedure (a morphology code) is passed over.
        if axis and code:
            lists[axis].conversions[clinical_code] = code
        if axis and record["gl_name"]:
            lists[axis].clinical_names.append((clinical_code, record["gl_name"]))
        return
    if axis is None:
        raise UserError(f"{record.where}: “{record['code']}”不是医保版编码（应形如 J18.900 或 47.0100）")
    if "name" in layout:
        if not record["name"]:
            raise UserError(f"{record.where}: {code} 缺少名称")
        lists[axis].names[code] = record["name"]
    grey = YES_NO.get(record["grey"].lower())
    if grey is None:
        raise UserError(f"{record.where}: 灰码应为“是”或“否”，而不是“{record['grey']}”")
    if grey or "name" not in layout:
        lists[axis].grey.add(code)
