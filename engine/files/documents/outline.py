"""Finding the headings that a file does not declare, from their numbers and their type."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from engine.files.documents.blocks import Block

MAX_HEADING_BYTES = 110
_COUNT = "[一二三四五六七八九十百零]+"
_WORD = r"(?=[A-Z\u4e00-\u9fff])"
_NUMBERED = re.compile(
    rf"(?P<chapter>第 ?(?:{_COUNT}|\d+) ?(?:章|部分))|(?P<part>第{_COUNT}节)|(?P<article>第{_COUNT}条)"
    rf"|(?P<annex>附[件录表] ?(?:[\dA-Z]|{_COUNT})|(?:Protocol )?(?:Attachment|Appendix|APPENDIX) \S*[\dA-Z]\b)"
    rf"|(?P<outer>{_COUNT} ?、)|(?P<inner>[(（]{_COUNT}[)）])"
    rf"|(?P<dotted>\d\d?(?:\.\d\d?)+)\.? ?{_WORD}(?![倍个天周年次分小毫克万至到])|(?P<plain>\d\d?)[.、． ] ?{_WORD}"
)
_PROSE = re.compile("[。；;]|[,，.]$")
_RUNS_IN = re.compile("[：:，,].{8}")
_CONTENTS_LINE = re.compile(r"(?:\. ?|…|·){5,} ?\d+$")


def with_headings(blocks: Sequence[Block]) -> Iterator[Block]:
    """Gives headings their level, and drops the lines of a printed table of contents.

    A style of numbering is one level deeper than the styles that are open where it is first met.
    """
    styles: list[str] = []
    listed = [bool(_CONTENTS_LINE.search(block.text[-40:])) for block in blocks] + [False]
    for at, block in enumerate(blocks):
        if listed[at]:
            continue
        is_wrapped_entry = listed[at - 1] and listed[at + 1]
        number = None if block.is_row or is_wrapped_entry else _NUMBERED.match(block.text)
        style = f"declared {block.level}" if block.level else number and _style(block, number)
        if not style:
            yield block
            continue
        styles = [*_above(styles, style), style]
        if number and number["article"] and (rest := block.text[number.end() :].strip()):
            yield from (Block(number[0], block.page, len(styles)), Block(rest, block.page))
        else:
            yield block._replace(level=len(styles))


def _style(block: Block, number: re.Match[str]) -> str:
    if number["article"]:
        return "article"
    if len(block.text.encode()) > MAX_HEADING_BYTES or _PROSE.search(block.text):
        return ""
    if number["plain"]:  # or it is an item of a list
        return "number 1" if block.stands_out and not _RUNS_IN.search(block.text) else ""
    if number["inner"] and block.text.endswith(("：", ":")):
        return ""
    return f"number {number['dotted'].count('.') + 1}" if number["dotted"] else str(number.lastgroup)


def _above(styles: list[str], style: str) -> list[str]:
    family = style.split()[0]
    if family in ("annex", "chapter"):
        return []
    if family == "declared":
        return [each for each in styles if each.startswith(family) and each < style]
    outer = takewhile(lambda each: not (each.startswith(family) and each >= style), styles)
    return list(outer)
