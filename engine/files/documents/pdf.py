"""Reading a PDF's text layer into paragraphs and table rows."""

import re
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import TypeVar

import pypdfium2 as pdfium

from engine.errors import UserError
from engine.files.documents.blocks import ITEM, MAX_CHARS, Block, run_on, tidy
from engine.files.documents.grids import Row, joined, row_texts
from engine.files.documents.pdf_page import Page, Run, read_page
from engine.files.documents.pdf_tables import WIDE, Table, find_tables

MAX_PAGES = 1000
MAX_SECONDS = 60
EDGE_LINES = 3  # a running head or foot is among this many at the top or bottom
_PDFIUM = threading.Lock()  # it is not safe for threads, even on different files

Item = TypeVar("Item")


def read_pdf(data: bytes) -> tuple[list[Block], int]:
    """The blocks, and the number of pages."""
    deadline = time.thread_time() + MAX_SECONDS
    try:
        pages = _pages(data, deadline)
        return _blocks(pages, deadline), len(pages)
    except (pdfium.PdfiumError, ValueError, OverflowError) as error:  # the last two for places that are no numbers
        raise UserError("有密码，请先去掉" if "password" in str(error) else "PDF 已损坏，打不开") from error


def _until(deadline: float, items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if time.thread_time() > deadline:
            raise UserError(f"版面太复杂，{MAX_SECONDS} 秒内没有读完。请拆成几份，或用 Word 原稿")
        yield item


def _blocks(pages: Sequence[Page], deadline: float) -> list[Block]:
    laid_out = [list(_lines_and_tables(page)) for page in _until(deadline, pages)]
    repeated = Counter(key for items in laid_out for key in set(_edge_lines(items).values()))
    usual = median([run.height for page in pages for run in page.runs for _ in run.text[::10]] or [0])
    blocks: list[Block] = []
    open_table: list[Row] = []  # one that ended the page before
    for number, items in enumerate(_until(deadline, laid_out), 1):
        running = {at for at, key in _edge_lines(items).items() if repeated[key] >= max(3, 0.3 * len(pages))}
        lines: list[Run] = []
        for item in (item for at, item in enumerate(items) if at not in running):
            if isinstance(item, Run):
                lines, open_table = [*lines, item], []
                continue
            blocks += _paragraphs(lines, number, usual)
            added = joined(open_table, item.rows) if open_table and blocks[-1].page != number else None
            earlier = [] if added is None else open_table
            lines, open_table = [], [*earlier, *(item.rows if added is None else added)]
            blocks += [Block(text, number, is_row=True) for text in row_texts(open_table)[len(earlier) :]]
        blocks += _paragraphs(lines, number, usual)
    return blocks


def _pages(data: bytes, deadline: float) -> list[Page]:
    pages, size = [], 0
    with _PDFIUM, closing(pdfium.PdfDocument(data)) as document:
        for page in _until(deadline, document):
            with closing(page):
                size += page.get_textpage().count_chars()
                if len(document) > MAX_PAGES or size > MAX_CHARS:
                    raise UserError(f"超过 {MAX_PAGES} 页或 {MAX_CHARS // 10_000} 万字，请拆成几份")
                pages.append(read_page(page))
    return pages


def _lines_and_tables(page: Page) -> Iterator[Run | Table]:
    """A table stands where its first words were written."""
    tables = [table for table in find_tables(page) if table.rows]
    holders = {id(run): table for table in tables for run in table.runs}
    line = None
    for run in page.runs:
        table = holders.get(id(run))
        if line and not table and line.beside(run) and run.left > line.right - 2 * line.height:
            line.tabbed |= run.left - line.right > 3 * line.height and len(line.text) > 9
            line.text, line.right, line.bold = f"{line.text} {run.text}", run.right, line.bold and run.bold
            continue
        if line:
            yield line
        line = None if table else replace(run)
        if table and table.runs[0] is run:
            yield table
    if line:
        yield line


def _edge_lines(items: Sequence[Run | Table]) -> dict[int, tuple[str, int]]:
    """The top and bottom lines by their place among the items, each as it would repeat on another page."""
    lines = sorted(((at, item) for at, item in enumerate(items) if isinstance(item, Run)), key=lambda pair: pair[1].y)
    edges = lines[:EDGE_LINES] + lines[-EDGE_LINES:]
    return {at: (re.sub(r"\d+|\s", "", line.text), round(line.y / 10)) for at, line in edges}


def _paragraphs(lines: Sequence[Run], page: int, usual: float) -> list[Block]:
    blocks: list[Block] = []
    steps = [b.y - a.y for a, b in pairwise(lines) if b.y > a.y]
    step = median(steps or [0])
    for at, line in enumerate(lines):
        if not (text := tidy(line.text)):
            continue
        if blocks and not ITEM.match(text) and _wraps(lines[at - 1], line, lines[max(at - 8, 0) : at + 8], step):
            blocks[-1] = blocks[-1]._replace(text=run_on(blocks[-1].text, text))
        else:
            blocks.append(Block(text, page, stands_out=line.bold or line.height > 1.12 * usual))
    return blocks


def _wraps(above: Run, line: Run, near: Sequence[Run], step: float) -> bool:
    """Whether the line above ended only because the next word did not fit."""
    margin = max(each.right for each in near if abs(each.left - above.left) < 8 * above.height or each is above)
    word = re.match(r"\s*[!-~]*", line.text)
    needed = (len(word[0]) if word else 0) * 0.5 + 2.2
    is_full = margin - above.right < needed * above.height and above.right - above.left > WIDE * above.height
    alike = abs(above.height - line.height) < 0.1 * above.height and (line.bold or not above.bold)
    indented = line.left > above.left + line.height and above.text.rstrip().endswith(("。", "：", "；"))
    return is_full and alike and not (indented or line.tabbed or above.tabbed) and line.y - above.y < 1.3 * step
