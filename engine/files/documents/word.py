"""Reading a .docx file as it looks with all tracked changes accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.ns import qn

from engine.errors import UserError
from engine.files.documents.blocks import RAISED, Block, tidy
from engine.files.documents.grids import row_texts

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_XML_BYTES = 40 * 2**20
MAX_COLUMNS = 63  # Word's own limit
_VALUE = qn("w:val")
_PARAGRAPH, _TABLE, _RUN, _TEXT, _SIGN = map(qn, ("w:p", "w:tbl", "w:r", "w:t", "w:sym"))
_SPACING = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_NOT_SHOWN = {qn("w:del"), qn("w:moveFrom"), "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"}
_DIGITS = "零一二三四五六七八九"

Element = Any  # of lxml


def read_word(data: bytes) -> list[Block]:
    try:
        sizes = {each.filename: each.file_size for each in zipfile.ZipFile(io.BytesIO(data)).infolist()}
        if sum(sizes.values()) > MAX_UNPACKED_BYTES or sum(sizes[n] for n in sizes if ".xml" in n) > MAX_XML_BYTES:
            raise UserError("解压后太大，请拆成几份")
        document = docx.Document(io.BytesIO(data))
        return list(_Reader(document).blocks(document.element.body))
    except UserError:
        raise
    except Exception as error:  # the zip, XML and Word libraries each have errors of their own
        raise UserError("不是 Word 文件，或已损坏") from error


def _value(element: Element, path: str) -> str:
    """The `w:val` at a path such as pPr/pStyle, or ""."""
    found = None if element is None else element.find("/".join(qn(f"w:{step}") for step in path.split("/")))
    return "" if found is None else str(found.get(_VALUE, "true"))


def _within(element: Element, *tags: str) -> Iterator[Element]:
    """The nearest descendants with these tags, through content controls, links and insertions."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _NOT_SHOWN:
            yield from _within(child, *tags)


def _run_text(run: Element) -> str:
    text = "".join(
        chr(int(each.get(qn("w:char")), 16)) if each.tag == _SIGN else _SPACING.get(each.tag) or each.text or ""
        for each in run
        if each.tag in (_TEXT, _SIGN, *_SPACING)
    )
    if _value(run, "rPr/strike") in ("true", "1"):
        return f"［已划去：{text}］" if text.strip() else text
    return text.translate(RAISED) if _value(run, "rPr/vertAlign") == "superscript" else text


def _numeral(count: int, form: str) -> str:
    if form.startswith(("chinese", "japanese", "ideograph")) and 0 < count < 100:
        tens, ones = divmod(count, 10)
        return f"{_DIGITS[tens] if tens > 1 else ''}{'十' if tens else ''}{_DIGITS[ones] if ones else ''}"
    if form.endswith("Letter") and 0 < count <= 26:
        return chr(ord("a" if form == "lowerLetter" else "A") + count - 1)
    return chr(ord("①") + count - 1) if "Circle" in form and 0 < count <= 20 else str(count)


class _Reader:
    def __init__(self, document: Any) -> None:
        self._styles = {style.get(qn("w:styleId")): style for style in document.styles.element}
        parts = [
            each.target_part for each in document.part.rels.values() if each.reltype == RELATIONSHIP_TYPE.NUMBERING
        ]
        defined = [each for part in parts for each in part.element]
        shapes = {each.get(qn("w:abstractNumId")): each for each in defined}
        self._lists = {each.get(qn("w:numId")): (each, shapes.get(_value(each, "abstractNumId"))) for each in defined}
        self._counts: dict[Element, dict[int, int]] = {}
        self._begun: set[str] = set()

    def blocks(self, parent: Element) -> Iterator[Block]:
        for element in _within(parent, _PARAGRAPH, _TABLE):
            if element.tag == _TABLE:
                yield from self._table(element)
            else:
                yield from self._paragraph(element)
                for box in _within(element, qn("w:txbxContent")):
                    yield from self.blocks(box)

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        runs = [(run, text) for run in _within(paragraph, _RUN) if (text := _run_text(run))]
        number, text = self._number(paragraph), "".join(text for _, text in runs)
        style = _value(self._styles.get(_value(paragraph, "pPr/pStyle")), "name").lower()
        if not text.strip() or style.startswith("toc "):
            return
        outline = self._setting(paragraph, "pPr/outlineLvl")
        level = int(outline) + 1 if outline not in ("", "9") and len(text) < 100 and "。" not in text else 0
        bold = all(_value(run, "rPr/b") in ("true", "1") for run, text in runs if text.strip())
        lines = [f"{number} {text}"] if level else f"{number} {text}".split("\n")
        yield from (Block(line, level=level, stands_out=bold) for line in map(tidy, lines) if line)

    def _table(self, table: Element) -> Iterator[Block]:
        rows: list[list[str]] = []
        for row in _within(table, qn("w:tr")):
            cells = [""] * min(int(_value(row, "trPr/gridBefore") or 0), MAX_COLUMNS)
            for cell in _within(row, qn("w:tc")):
                text = "\n".join(block.text for block in self.blocks(cell))
                if _value(cell, "tcPr/vMerge") in ("true", "continue") and rows and len(cells) < len(rows[-1]):
                    text = rows[-1][len(cells)]
                cells += [text] * min(int(_value(cell, "tcPr/gridSpan") or 1), MAX_COLUMNS - len(cells))
            if any(cells):
                rows.append(cells)
        yield from (Block(text, is_row=True) for text in row_texts(rows))

    def _setting(self, paragraph: Element, path: str) -> str:
        """The paragraph's own, or else its style's."""
        found, style = _value(paragraph, path), self._styles.get(_value(paragraph, "pPr/pStyle"))
        for _ in range(10):  # styles may be based on each other in a ring
            if not found and style is not None:
                found, style = _value(style, path), self._styles.get(_value(style, "basedOn"))
        return found

    def _number(self, paragraph: Element) -> str:
        """The number that Word puts before a paragraph. People cite criteria and sections by it."""
        name, depth = self._setting(paragraph, "pPr/numPr/numId"), int(self._setting(paragraph, "pPr/numPr/ilvl") or 0)
        instance, shape = self._lists.get(name, (None, None))
        if shape is None:
            return ""
        levels = {int(each.get(qn("w:ilvl"))): each for each in (*shape.iter(qn("w:lvl")), *instance.iter(qn("w:lvl")))}
        if _value(levels.get(depth), "numFmt") == "bullet":
            return "•"
        counts = {at: count for at, count in self._counts.get(shape, {}).items() if at <= depth}
        restart = "" if name in self._begun else _value(instance, "lvlOverride/startOverride")
        self._begun.add(name)
        first = int(restart or _value(levels.get(depth), "start") or 1)
        counts[depth] = counts[depth] + 1 if depth in counts and not restart else first
        self._counts[shape] = counts

        def numeral(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            form = "decimal" if _value(levels.get(depth), "isLgl") else _value(levels.get(at), "numFmt")
            return _numeral(counts.get(at, 1), form)

        return re.sub(r"%(\d)", numeral, _value(levels.get(depth), "lvlText"))
