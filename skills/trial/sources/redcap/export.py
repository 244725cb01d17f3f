"""A project from the files that REDCap's web pages or API export, also after a trip through Excel."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from engine.errors import UserError
from engine.files.tables import HEADER_SEARCH_ROWS, read_records, read_sheets
from engine.text.folding import label_key
from skills.trial.sources.redcap import resaved
from skills.trial.sources.redcap.project import (
    EVENT,
    INSTANCE,
    INSTRUMENT,
    SITE,
    VALIDATION,
    Project,
    Row,
    Variable,
    parse_dictionary,
    parse_form_events,
)
from skills.trial.study.config import RedcapExport

DICTIONARY_COLUMNS = {
    "field_name": ["Variable / Field Name"],
    "form_name": ["Form Name"],
    "field_type": ["Field Type"],
    "field_label": ["Field Label"],
    "select_choices_or_calculations": ["Choices, Calculations, OR Slider Labels"],
    VALIDATION: ["Text Validation Type OR Show Slider Number"],
    "text_validation_min": ["Text Validation Min"],
    "text_validation_max": ["Text Validation Max"],
    "identifier": ["Identifier?"],
    "branching_logic": ["Branching Logic (Show field only if...)"],
    "required_field": ["Required Field?"],
    "field_annotation": ["Field Annotation"],
}
# R respells the headings: janitor with underscores, read.csv with dots.
DICTIONARY_HEADINGS = {
    name: [heading, re.sub(r"\W+", "_", heading), re.sub(r"\W", ".", heading)]
    for name, (heading,) in DICTIONARY_COLUMNS.items()
}
EVENT_COLUMNS = ("unique_event_name", "event_name", "day_offset", "offset_min", "offset_max")
# The codes that REDCap offers. A project's own list comes only through the API, or from source.missing_codes.
USUAL_MISSING_CODES = "NI INV UNK NASK ASKU NAV MSK NA NAVU NP QS QI TRC UNC DER PINF NINF OTH"
RAW_DATA_PLEASE = "请导出原始数据（raw data），而不是标签（labels）"


def read_export(source: RedcapExport) -> Project:
    needed = DICTIONARY_COLUMNS.keys() - {"field_annotation"}
    variables = parse_dictionary(
        record.cells for record in read_records(source.dictionary, DICTIONARY_HEADINGS, needed)
    )
    columns, rows = _read_rows(source.records, variables)
    resaved.restore_numbers(rows, variables)
    resaved.restore_dates(rows, variables, source.date_order, source.records.name)
    resaved.restore_limits(variables, source.date_order)
    codes = {*source.missing_codes} or {*USUAL_MISSING_CODES.split()}
    project = Project(variables, columns, {}, missing_codes=codes)
    for row in rows:
        project.records.setdefault(row[project.id_field], []).append(row)
    if source.events:
        events = read_records(source.events, dict.fromkeys(EVENT_COLUMNS, ()), ["unique_event_name"])
        project.events = [record.cells for record in events]
    if source.form_events:
        pairs = read_records(
            source.form_events, {"unique_event_name": (), "form": ["form_name"]}, ["unique_event_name", "form"]
        )
        project.form_events = parse_form_events(
            {"unique_event_name": p["unique_event_name"], "form": p["form"]} for p in pairs
        )
        for pair in pairs:
            if pair["form"].lower() not in project.forms or not re.fullmatch(
                r"\w+", pair["unique_event_name"], re.ASCII
            ):
                raise UserError(f"{pair.where}: 不是这个项目的事件和表单")
        if rows and not project.longitudinal:
            raise UserError(f"{source.records.name}: 缺少 {EVENT} 列")
        if unknown := {row.get(EVENT, "") for row in rows} - project.form_events.keys():
            raise UserError(f"{source.form_events.name}: 数据中有 {len(unknown)} 个事件不在这张对应表中")
    return project


def _read_rows(path: Path, variables: dict[str, Variable]) -> tuple[set[str], list[Row]]:
    id_field = next(iter(variables))
    names = [EVENT, INSTRUMENT, INSTANCE, SITE, *(f"{variable.form}_complete" for variable in variables.values())]
    names += [column for variable in variables.values() for column in variable.columns]
    spellings = {label_key(name): name for name in names} | {name: name for name in names}
    for sheet in read_sheets(path):
        for top, cells in enumerate(sheet.rows[:HEADER_SEARCH_ROWS]):
            header = [spellings.get(cell.lower()) or spellings.get(label_key(cell)) or cell.lower() for cell in cells]
            if id_field not in header:
                continue
            if repeated := [name for name, count in Counter(header).items() if count > 1 and name in spellings]:
                raise UserError(f"{path.name}: {repeated[0]} 列出现了两次；{RAW_DATA_PLEASE}")
            if sum(" " in name for name in header) * 2 >= len(header) or {"event name", "complete?"} & {*header}:
                raise UserError(f"{path.name}: {RAW_DATA_PLEASE}")
            return set(header), list(_data_rows(sheet.rows, top, header, id_field, path.name))
    raise UserError(f"{path.name}: 表头缺少 {id_field} 列（数据字典的第一个字段）；{RAW_DATA_PLEASE}")


def _data_rows(grid: list[list[str]], top: int, header: list[str], id_field: str, name: str) -> Iterator[Row]:
    statuses = [column for column in header if column.endswith("_complete")]
    width = max(place for place, column in enumerate(header, 1) if column)
    seen = set()
    for number, cells in enumerate(grid[top + 1 :], top + 2):
        row = {column: cell for column, cell in zip(header, cells, strict=False) if cell}
        if not row or cells == grid[top]:
            continue
        where = f"{name} 第{number}行"
        if len(cells) < width or any(cells[width:]):
            raise UserError(f"{where}: 单元格数与表头不符，文件可能不完整")
        if fault := _fault(row, [id_field, EVENT] if EVENT in header else [id_field], statuses):
            raise UserError(f"{where}: {fault}")
        row |= {column: row[column].lower() for column in (EVENT, INSTRUMENT) if column in row}
        key = tuple(map(row.get, (id_field, EVENT, INSTRUMENT, INSTANCE)))
        if key in seen:
            raise UserError(f"{where}: 与前面一行的记录、事件和重复序号都相同")
        seen.add(key)
        yield row


def _fault(row: Row, needed: list[str], statuses: list[str]) -> str:
    if absent := [column for column in needed if column not in row]:
        return f"缺少 {absent[0]}"
    if " " in row.get(EVENT, "") or any(row.get(column) in ("Complete", "Incomplete") for column in statuses):
        return RAW_DATA_PLEASE
    return "" if re.fullmatch(r"[0-9]{1,9}(\.0)?", row.get(INSTANCE, "1")) else f"{INSTANCE} 不是整数"
