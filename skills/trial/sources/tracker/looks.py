"""What an .xlsx file shows beyond its values: rows marked by colour or strikethrough, and formulas that failed."""

import io
import re
import zipfile
from collections import Counter
from xml.etree import ElementTree

from xlsxwriter.utility import xl_cell_to_rowcol


def marked_rows(workbook: bytes, sheet: str, column: str, rows: set[int]) -> dict[int, str]:
    """How each of `rows` stands out in that column, by row index."""
    try:
        with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
            styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
            cells = archive.read(_part(archive, sheet))
    except (zipfile.BadZipFile, KeyError, ElementTree.ParseError):
        return {}
    struck = {
        str(number)
        for number, font in enumerate(styles.iterfind("{*}fonts/{*}font"))
        if (strike := font.find("{*}strike")) is not None and strike.get("val") not in ("0", "false")
    }
    formats = dict(enumerate(style.attrib for style in styles.iterfind("{*}cellXfs/{*}xf")))
    pattern = rf'<c r="{column}(\d+)"(?:[^<>]*? s="(\d+)")?'.encode()
    looks = {int(row) - 1: formats.get(int(style or 0), {}) for row, style in re.findall(pattern, cells)}
    fills = {row: looks[row].get("fillId", "0") for row in rows & looks.keys()}
    uses = Counter(fills.values())
    # A colour that a third of the rows or more have is decoration.
    coloured = {row: "底色" for row, fill in fills.items() if fill != "0" and uses[fill] * 3 <= len(fills)}
    return coloured | {row: "删除线" for row in fills if looks[row].get("fontId") in struck}


def error_cells(workbook: bytes, sheet: str) -> list[tuple[int, int, str]]:
    """The row, column and text of each cell that shows an error such as #REF!, which would be read as blank."""
    try:
        with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
            cells = archive.read(_part(archive, sheet))
    except (zipfile.BadZipFile, KeyError, ElementTree.ParseError):
        return []
    pattern = rb'<c r="([A-Z]{1,3}\d{1,7})"[^<>]*? t="e"[^<>/]*>(?:<f[^<>]*>(?:[^<>]*</f>)?)?<v>(#[^<>]{1,20})</v>'
    found = re.findall(pattern, cells) if b' t="e"' in cells else []
    return [(*xl_cell_to_rowcol(address.decode()), text.decode("ascii", "replace")) for address, text in found]


def _part(archive: zipfile.ZipFile, sheet: str) -> str:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheets = {entry.get("name"): entry.attrib for entry in book.iterfind("{*}sheets/{*}sheet")}
    link = {name.rpartition("}")[2]: value for name, value in sheets[sheet].items()}["id"]
    target = {entry.get("Id"): entry.get("Target", "") for entry in links}[link]
    return "xl/" + target.removeprefix("/xl/")
