"""The model's tools for searching, reading and quoting, and the passages that are shown with no model."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from engine.turn.answer import Part, Quotation
from engine.turn.quoting import MAX_CHARS, cite, locate
from engine.turn.turn import Turn
from skills.documents import prompts
from skills.documents.adding import unread_notice
from skills.documents.library import Library, note_read
from skills.documents.store import Document
from skills.documents.text.body import Body, Span
from skills.documents.text.index import PASSAGE_CHARS, Index, Passage
from skills.documents.text.query import query_terms

MAX_QUERIES = 4
MAX_SEARCHED = 30
PASSAGES = 7
PART_CHARS = 5000
LOOKED = "documents"  # the step that a turn's trace has once a document was opened
_PLACE = re.compile(r"\[?(?P<document>\d{1,9})(?:-(?P<section>\d{1,9}))?\]?")


class Hit(NamedTuple):
    document: Document
    body: Body
    passage: Passage


def has_looked(turn: Turn) -> bool:
    return any(step["step"] == LOOKED for step in turn.trace)


def listed(documents: Sequence[Document]) -> str:
    return "；".join(f"{each.id}{each.name}（{each.owner}{'' if each.chinese else '，英文'}）" for each in documents)


async def search(
    turn: Turn, documents: Sequence[Document], queries: Sequence[str], top: int, size: int = PASSAGE_CHARS
) -> list[Hit]:
    """The best of each query in turn, with no passage twice."""
    library = turn.engine.service(Library)
    checker, opened = await library.medication.current(), [(each, await _open(turn, each)) for each in documents]

    def ranked(query: str) -> list[Hit]:
        terms = query_terms(checker, query)
        hits = (Hit(each, index.body, found) for each, index in opened for found in index.search(terms, top, size))
        return sorted(hits, key=lambda hit: -hit.passage.score)

    chosen: list[Hit] = []
    for rank in zip_longest(*await asyncio.to_thread(lambda: [ranked(query) for query in queries])):
        for hit in filter(None, rank):
            spans = (each.passage.span for each in chosen if each.document is hit.document)
            if not any(span.start <= hit.passage.focus < span.end for span in spans):
                chosen.append(hit)
    for hit in chosen[:top]:
        note_read(turn, hit.document)
    return chosen[:top]


def quotation(document: Document, body: Body, span: Span) -> Quotation:
    return cite(
        body.cut(span), f"{document.title} {document.version}", body.section(span.start).title, body.page(span.start)
    )


async def search_documents(turn: Turn, queries: list[str], document: str = "") -> str:
    """查方案、指南等文件。queries 是几组关键词，用文件的语言；document 是文件号，可不填。"""
    documents = await turn.engine.service(Library).readable(turn)
    if not (chosen := [each for each in documents if document.strip() in ("", str(each.id), each.title)]):
        return prompts.NO_SUCH_PLACE.format(documents=listed(documents))
    hits = await search(turn, chosen[:MAX_SEARCHED], queries[:MAX_QUERIES], PASSAGES)
    found = [_marked(hit.document, hit.body, hit.passage.span) for hit in hits]
    notes = [prompts.ONLY_SOME.format(count=MAX_SEARCHED)] if chosen[MAX_SEARCHED:] else []
    return "\n\n".join([*notes, prompts.TEXT_FOLLOWS, *found] if found else [*notes, prompts.NOTHING_FOUND])


async def read_document(turn: Turn, place: str, part: int = 1) -> str:
    """读目录（place 为文件号）或一整节（place 为章节号，如 3-12）。"""
    if isinstance(found := await _place(turn, place), str):
        return found
    document, body, section = found
    if section is None:
        lines = [f"[{document.id}-{at}] {''.join(each.path[-1:]) or '开头'}" for at, each in enumerate(body.sections)]
        text = "\n".join([document.name + unread_notice(document), *lines])
    else:
        text = _marked(document, body, body.extent(section))
    parts = re.findall(rf"(?s).{{1,{PART_CHARS}}}\Z|.{{{PART_CHARS // 2},{PART_CHARS}}}\n|.{{{PART_CHARS}}}", text)
    part = min(max(part, 1), len(parts))
    more = [prompts.GOES_ON.format(parts=len(parts), next=part + 1)] if part < len(parts) else []
    return "\n".join([prompts.TEXT_FOLLOWS, parts[part - 1], *more])


async def quote_document(turn: Turn, place: str, text: str) -> Part | str:
    """把一段原文连同出处展示给用户。place 为章节号，text 逐字照抄。"""
    if isinstance(found := await _place(turn, place), str):
        return found
    document, body, section = found
    # The same words may stand in two sections, such as inclusion and exclusion, so the named one is tried first.
    for start in dict.fromkeys([body.sections[section or 0].start, 0]):
        if place_of_words := await asyncio.to_thread(locate, text, body.text[start:]):
            first, last = place_of_words
            return quotation(document, body, body.whole_sentences(Span(start + first, start + last)))
    return prompts.NOT_VERBATIM.format(most=MAX_CHARS)


async def _open(turn: Turn, document: Document) -> Index:
    turn.note(LOOKED, document=document.id)
    return await turn.engine.service(Library).index(turn.engine.db, document)


async def _place(turn: Turn, place: str) -> tuple[Document, Body, int | None] | str:
    documents, named = await turn.engine.service(Library).readable(turn), _PLACE.fullmatch(place.strip())
    if named and (document := next((each for each in documents if each.id == int(named["document"])), None)):
        body, section = (await _open(turn, document)).body, int(named["section"]) if named["section"] else None
        if (section or 0) < len(body.sections):
            note_read(turn, document)
            return document, body, section
    return prompts.NO_SUCH_PLACE.format(documents=listed(documents))


def _marked(document: Document, body: Body, span: Span) -> str:
    """The text, with a line wherever the section changes."""

    def lines() -> Iterator[str]:
        current = None
        for at in range(body.block_number(span.start), body.block_number(max(span.end - 1, 0)) + 1):
            start, block = body.starts[at], body.blocks[at]
            if (section := body.section_number(start)) != current:
                current = section
                yield f"[{document.id}-{section}] {document.name} {body.sections[section].title}"
            if not block.level:
                yield body.cut(Span(max(start, span.start), min(start + len(block.text), span.end)))

    return "\n".join(lines()) or f"[{document.id}-0] {document.name}"
