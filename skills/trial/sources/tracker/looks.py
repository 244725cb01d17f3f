"""What an .xlsx file shows beyond its values: rows marked by colour or strikethrough."""

import io
import re
import zipfile
from collections import Counter
from xml.etree import ElementTree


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


def _part(archive: zipfile.ZipFile, sheet: str) -> str:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheets = {entry.get("name"): entry.attrib for entry in book.iterfind("{*}sheets/{*}sheet")}
    link = {name.rpartition("}")[2]: value for name, value in sheets[sheet].items()}["id"]
    target = {entry.get("Id"): entry.get("Target", "") for entry in links}[link]
    return "xl/" + target.removeprefix("/xl/")
