"""Reads and checks the tables of a CHS-DRG scheme. docs/coding.md describes them."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import orjson

from engine.errors import UserError
from engine.files.packs import Contents
from engine.files.tables import Record, as_code, read_records
from skills.case.coding.grouper import CONDITION, MDC_ORDER, SEVERITIES, Scheme
from skills.case.coding.notation import axis_of, canonical

MDCS = [f"MDC{letter}" for letter in MDC_ORDER]


def convert(source: Path) -> Contents:
    if not source.is_dir():
        raise UserError(f"{source.name}: 分组方案应是一个文件夹，内含 adrg_rules.csv 等十张表")
    sets = _grouped(_read(source, "code_sets", "set", "code"), "set")
    drgs = _drgs(_read(source, "drg", "drg", "adrg", "order", "needs", "name"))
    listed = _read(source, "mdc_dx", "mdc", "code")
    for row in listed:
        _one_of(row, "mdc", MDCS)
    scheme: Scheme = {
        "sets": sets,
        "drgs": drgs,
        "rules": _rules(_read(source, "adrg_rules", "order", "mdc", "adrg", "conditions"), sets, drgs),
        "mdcs": {mdc[-1]: codes for mdc, codes in _grouped(listed, "mdc").items()},
        "sites": _grouped(_read(source, "mdcz_sites", "site", "code"), "site"),
        "complications": {
            _code(row): (_one_of(row, "level", ("CC", "MCC")), as_code(row["exclusion_table"]))
            for row in _read(source, "cc_mcc", "code", "level", "exclusion_table")
        },
        "exclusions": {
            _code(row, "principal_dx"): as_code(row["exclusion_table"])
            for row in _read(source, "exclusions", "principal_dx", "exclusion_table")
        },
        "operations": [_code(row) for row in _read(source, "or_procedures", "code")],
        "not_grouping": [
            _code(row) for name in ("not_grouping_dx", "not_grouping_procedures") for row in _read(source, name, "code")
        ],
    }
    return Contents(orjson.dumps(scheme), f"{len(drgs)} 个 ADRG，{sum(map(len, drgs.values()))} 个 DRG")


def _read(folder: Path, name: str, *columns: str) -> list[Record]:
    paths = [path for suffix in (".csv", ".xlsx") if (path := folder / f"{name}{suffix}").exists()]
    if len(paths) != 1:
        raise UserError(f"{folder.name}: 应有 {name}.csv 或 {name}.xlsx，且只有一个")
    return read_records(paths[0], dict.fromkeys(columns, ()), columns)


def _grouped(rows: list[Record], column: str) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column].upper()].append(_code(row))
    return groups


def _drgs(rows: list[Record]) -> dict[str, list[tuple[str, str, str]]]:
    drgs = defaultdict(list)
    for row in sorted(rows, key=_order):
        drgs[row["adrg"]].append((_one_of(row, "needs", SEVERITIES), row["drg"], row["name"]))
    for adrg, splits in drgs.items():
        if splits[-1][0] != "any":
            raise UserError(f"drg 表: {adrg} 的最后一组的 needs 应为 any")
    return drgs


def _rules(rows: list[Record], sets: Collection[str], adrgs: Collection[str]) -> list[tuple[str, str, list[str]]]:
    if not rows:
        raise UserError("adrg_rules 表是空的")
    for row in rows:
        if row["adrg"] not in adrgs and not row["adrg"].endswith("QY"):
            raise UserError(f"{row.where}: drg 表里没有 {row['adrg']}")
        for condition in row["conditions"].split() or [""]:
            parsed = CONDITION.fullmatch(condition)
            if not parsed:
                raise UserError(f"{row.where}: 不认识条件“{condition}”")
            if parsed["set"] and parsed["set"].upper() not in sets:
                raise UserError(f"{row.where}: code_sets 表里没有 {parsed['set']}")
    return [(_one_of(row, "mdc", MDCS)[-1], row["adrg"], row["conditions"].split()) for row in sorted(rows, key=_order)]


def _code(row: Record, column: str = "code") -> str:
    code = canonical(row[column])
    if axis_of(code) is None:
        raise UserError(f"{row.where}: “{row[column]}”不是医保版编码")
    return code


def _order(row: Record) -> int:
    if not re.fullmatch("[0-9]{1,9}", row["order"]):
        raise UserError(f"{row.where}: order 应为整数")
    return int(row["order"])


def _one_of(row: Record, column: str, choices: Collection[str]) -> str:
    for choice in choices:
        if row[column].lower() == choice.lower():
            return choice
    raise UserError(f"{row.where}: {column} 应为 {'、'.join(choices)} 之一")
