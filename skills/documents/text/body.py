"""A document's whole text, with its sections, pages and sentences. A place in it is an offset."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from engine.files.documents.blocks import ITEM, Block
from engine.text.clauses import sentences

MAX_SENTENCE_CHARS = 250
MAX_TITLE_CHARS = 60
MAX_WIDENING = 300
_STOPS = tuple("。.！!？?")


class Span(NamedTuple):
    start: int
    end: int


class Section(NamedTuple):
    start: int
    level: int
    path: tuple[str, ...]  # its heading, after those that it stands under

    @property
    def title(self) -> str:
        return " › ".join(heading[:MAX_TITLE_CHARS] for heading in self.path[-2:])


class Body:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self.text = "\n".join(block.text for block in blocks)
        self.starts = [0, *accumulate(len(block.text) + 1 for block in blocks)][:-1]
        self.sections = [Section(0, 99, ())]  # what precedes the first heading
        above: list[Section] = []
        for start, block in zip(self.starts, blocks, strict=True):
            if block.level:
                above = [each for each in above if each.level < block.level]
                above.append(Section(start, block.level, (*(above[-1].path if above else ()), block.text)))
                self.sections.append(above[-1])

    def block_number(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def page(self, offset: int) -> int | None:
        return self.blocks[self.block_number(offset)].page

    def section_number(self, offset: int) -> int:
        return bisect_right(self.sections, offset, key=lambda section: section.start) - 1

    def section(self, offset: int) -> Section:
        return self.sections[self.section_number(offset)]

    def extent(self, number: int) -> Span:
        """A section with those beneath it."""
        section = self.sections[number]
        ends = (each.start for each in self.sections[number + 1 :] if each.level <= section.level)
        return Span(section.start, next(ends, len(self.text)))

    def cut(self, span: Span) -> str:
        return self.text[span.start : span.end].strip()

    def within_section(self, span: Span, focus: int) -> Span:
        """The part of a span that is in the section of `focus`, without the heading if anything else is left."""
        number = self.section_number(focus)
        section = self.sections[number]
        end = min([span.end, *(each.start - 1 for each in self.sections[number + 1 : number + 2])])
        beneath = section.start + sum(len(heading) + 1 for heading in section.path[-1:])
        return Span(max(span.start, beneath if beneath < end else section.start), end)

    def whole_sentences(self, span: Span) -> Span:
        """Widens a quotation, so that it cannot drop a 不得 or an exception. A page's end does not end a sentence."""
        first = bisect_right(self.sentences, span.start, key=lambda each: each.start) - 1
        last = bisect_right(self.sentences, span.end - 1, key=lambda each: each.start) - 1
        while first > 0 and self._runs_on(first - 1) and span.start - self.sentences[first].start < MAX_WIDENING:
            first -= 1
        while self._runs_on(last) and self.sentences[last].end - span.end < MAX_WIDENING:
            last += 1
        return Span(self.sentences[first].start, self.sentences[last].end)

    def _runs_on(self, number: int) -> bool:
        if number + 1 == len(self.sentences):
            return False
        this, following = self.sentences[number : number + 2]
        block, other = (self.blocks[self.block_number(each.start)] for each in (this, following))
        if block is other:
            return block.is_row or not self.cut(this).endswith(_STOPS)
        in_prose = not (block.level or block.is_row or other.level or other.is_row or ITEM.match(other.text))
        return in_prose and block.page != other.page and not block.text.endswith(_STOPS)

    @cached_property
    def sentences(self) -> list[Span]:
        """Each is short enough to be a passage. A table's row counts as one, as far as it fits."""
        spans = []
        for start, block in zip(self.starts, self.blocks, strict=True):
            whole = block.level or (block.is_row and len(block.text) <= MAX_SENTENCE_CHARS)
            for piece in (short for each in ([block.text] if whole else sentences(block.text)) for short in _cut(each)):
                spans.append(Span(start, start := start + len(piece)))
        return spans

    @property
    def is_chinese(self) -> bool:
        sample = self.text[:: len(self.text) // 2000 + 1]
        return sum("一" <= character <= "鿿" for character in sample) > 0.1 * len(sample)


def _cut(sentence: str) -> Iterator[str]:
    """After commas or spaces, where there are any."""
    size = MAX_SENTENCE_CHARS
    yield from re.findall(
        rf".{{1,{size}}}\Z|.{{1,{size - 1}}}[，,|]|.{{1,{size - 1}}}[、\s]|.{{{size}}}", sentence, re.S
    )
