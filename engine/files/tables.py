"""CSV and Excel files as people save them, and workbooks whose text stays text."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.errors import UserError
from engine.files.child import in_child
from engine.text.folding import label_key

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

MAX_FILE_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 1024 * 2**20
MAX_CELLS = 20_000_000  # from A1 to each sheet's furthest row and column, blanks included, in all
SMALL_TEXT_BYTES = 2**18  # takes a few megabytes whatever it holds, so it needs no child process
HEADER_SEARCH_ROWS = 30
MAX_COLUMN_PIXELS = 360
MIN_TELLING_WIDTH = 4  # in a narrower table, the lines of one cell may look like rows by chance
DELIMITERS = ",\t;|，"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

csv.field_size_limit(MAX_FILE_BYTES)


@dataclass(frozen=True)
class Sheet:
    """Every cell as trimmed text, in place: `rows[0][0]` is A1. Date cells are ISO text. A blank row is []."""

    name: str
    rows: list[list[str]]


@dataclass(frozen=True)
class Record:
    """One row under a header, by the caller's column names."""

    where: str
    cells: dict[str, str]
    ignored: tuple[str, ...] = ()  # the headings that meant nothing to the caller

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{path.name}: 文件超过 {MAX_FILE_BYTES // 2**20} MB")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: 无法读取（{error.strerror}）") from error


def decode(data: bytes, name: str) -> str:
    import charset_normalizer

    encodings = ["utf_8", "gb18030", "utf_16"]
    matches = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1, preemptive_behaviour=False)
    if not matches:
        raise UserError(f"{name}: 无法识别文字编码，请另存为 UTF-8")
    # Not its own best guess, which can take UTF-8 with accented letters for GB 18030.
    return str(min(matches, key=lambda match: encodings.index(match.encoding)))


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path.name)


def read_sheets(path: Path) -> list[Sheet]:
    return parse_sheets(read_bytes(path), path.name)


def parse_sheets(data: bytes, name: str) -> list[Sheet]:
    """A workbook's sheets, or a text file as one sheet without a name."""
    if data.startswith(WORKBOOK_SIGNATURES):
        return in_child(name, _workbook, data, name)
    return in_child(name, _text_file, data, name) if len(data) > SMALL_TEXT_BYTES else _text_file(data, name)


def read_records(path: Path, columns: Mapping[str, Sequence[str]], required: Collection[str]) -> list[Record]:
    """The rows below each sheet's header. `columns` maps a column's name to the other headings that mean it."""
    meanings = {label_key(heading): name for name, headings in columns.items() for heading in (name, *headings)}
    records: list[Record] = []
    missing = set(required)
    for sheet in read_sheets(path):
        place = f"{path.name} {sheet.name}".strip()
        for top, row in enumerate(sheet.rows[:HEADER_SEARCH_ROWS]):
            header = [meanings.get(label_key(cell), "") for cell in row]
            absent = set(required).difference(header)
            missing = min(missing, absent, key=len)
            if not absent:
                records += _below(sheet.rows, top, header, place)
                break
    if missing:
        raise UserError(f"{path.name}: 表头缺少 {'、'.join(sorted(missing))} 列")
    return records


def as_code(cell: str) -> str:
    """An id or a site as it was meant: an export may write the number 101 as 101.0."""
    return re.sub(r"\A(\d+)\.0+\Z", r"\1", cell)


def write_workbook(sheets: Mapping[str, Iterable[Sequence[object]]]) -> bytes:
    """An .xlsx file. Each sheet's first row is its header."""
    import xlsxwriter

    output = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(output, {**options, "in_memory": True, "remove_timezone": True}) as book:
        bold = book.add_format({"bold": True})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            # write() would take "{=...}" for an array formula whatever the options say.
            sheet.add_write_handler(str, lambda page, *cell: page.write_string(*cell))
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row, None if number else bold)
            sheet.freeze_panes(1, 0)
            sheet.autofit(MAX_COLUMN_PIXELS)
            sheet.autofilter(0, 0, sheet.dim_rowmax or 0, sheet.dim_colmax or 0)
    return output.getvalue()


def _below(rows: list[list[str]], top: int, header: list[str], place: str) -> Iterable[Record]:
    for name in header:
        if name and header.count(name) > 1:
            raise UserError(f"{place} 第{top + 1}行: {name} 列出现了两次")
    ignored = tuple(heading for name, heading in zip(header, rows[top], strict=True) if heading and not name)
    for number, row in enumerate(rows[top + 1 :], top + 2):
        if any(row[len(header) :]):
            raise UserError(f"{place} 第{number}行: 单元格比表头多，含分隔符的内容请加引号")
        cells = {name: cell for name, cell in zip(header, row, strict=False) if name}
        if any(cells.values()) and row != rows[top]:
            yield Record(f"{place} 第{number}行", cells, ignored)


def _text_file(data: bytes, name: str) -> list[Sheet]:
    return [Sheet("", _delimited(decode(data, name).replace("\0", ""), name))]  # padding, which PostgreSQL refuses


def _delimited(text: str, name: str) -> list[list[str]]:
    head = text[:200_000]

    def columns_filled(delimiter: str) -> int:
        rows = list(csv.reader(io.StringIO(head, newline=""), delimiter=delimiter))[:HEADER_SEARCH_ROWS]
        widths = [len(row) for row in rows]
        # The width that most rows share, so that a title or a list inside a cell does not decide.
        return max((widths.count(width) * 1000 + width for width in widths if width > 1), default=0)

    lines, delimiter = io.StringIO(text, newline="").readlines(), max(DELIMITERS, key=columns_filled)
    # The extra line lets a quote that is open at the end show as a row of several lines.
    reader = csv.reader([*lines, "\n"], delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 0
    try:
        for row in reader:
            if reader.line_num > start + 1 and _swallows_rows(lines[start : reader.line_num], delimiter, len(row)):
                raise UserError(f'{name} 第{start + 1}行: 引号（"）没有成对，后面的内容读不出来。请删掉或补全它')
            rows.append([cell.strip() for cell in row])
            start = reader.line_num
    except csv.Error as error:
        raise UserError(f"{name} 第{reader.line_num}行: 不是有效的 CSV（{error}）") from error
    return rows[:-1]


def _swallows_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether these lines are one row only by a stray quote, which never closes or is closed by another row's."""
    try:
        next(
            csv.reader(
                [re.sub('" +', '"', line) for line in lines], delimiter=delimiter, strict=True, skipinitialspace=True
            )
        )
    except csv.Error:
        return True
    return width >= MIN_TELLING_WIDTH and all(line.count(delimiter) == width - 1 for line in lines)


def _workbook(data: bytes, name: str) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise UserError(f"{name}: 解压后超过 {MAX_UNPACKED_BYTES // 2**20} MB")
                sheets = [member for member in archive.namelist() if member.startswith("xl/worksheets/")]
                _refuse_far_cells([_reach(archive.read(member)) for member in sheets], name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        grids = {title: _grid(book, title) for title in book.sheet_names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"{name}: 无法作为 Excel 文件打开（{error}）") from error
    return [Sheet(title, grid) for title, grid in grids.items()]


def _refuse_far_cells(reaches: list[tuple[int, str, int]], name: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away would take gigabytes."""
    if sum(cells for cells, _, _ in reaches) > MAX_CELLS:
        _, column, row = max(reaches)
        cause = f"有工作表的内容一直到 {column} 列、第{row}行，合计超过 {MAX_CELLS // 10_000} 万格"
        raise UserError(f"{name}: {cause}；请删除远处多余的单元格")


def _reach(xml: bytes) -> tuple[int, str, int]:
    """How many cells a sheet spans, and its furthest filled column and row."""
    column, row = b"", b"0"
    for filled in re.finditer(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>/]*>', xml):
        row = filled[2]  # rows are stored in order
        if (len(filled[1]), filled[1]) > (len(column), column):
            column = filled[1]
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(column)))
    return width * int(row), column.decode(), int(row)


def _grid(book: "CalamineWorkbook", title: str) -> list[list[str]]:
    """A cell merged downwards belongs to each of its rows, though only the first one stores it."""
    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    for row in rows:
        row[:] = map(_text, row) if row.count("") < len(row) else ()
    return rows


def _text(cell: object) -> str:
    """A failed formula is read as it shows, such as #REF!, and so cannot pass for a blank."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime):
        return cell.date().isoformat() if cell.time() == time() else cell.isoformat(" ")
    return cell.isoformat() if isinstance(cell, date) else str(getattr(cell, "value", cell))
