"""The sample study's protocol, written as a Word file and added like any other."""

import asyncio
import io
from itertools import groupby
from pathlib import Path

import docx

from bot.demo.sample import STUDY
from engine.db.pool import transaction
from engine.turn.engine import Engine
from skills.documents import adding, store
from skills.documents.screening.criteria import draw

FILE_NAME = "示例研究方案V1.0.docx"
PI = "zhangmingyuan"


def sample_protocol() -> bytes:
    return word_file(Path(__file__).with_name("protocol.md").read_text("utf-8"))


def word_file(text: str) -> bytes:
    """A line is a paragraph, a heading after # or ##, or a table's row with | before each cell."""
    document = docx.Document()
    for is_table, lines in groupby(text.strip().splitlines(), key=lambda line: line.startswith("|")):
        if is_table:
            rows = [line.split("|")[1:] for line in lines]
            for row, texts in zip(document.add_table(len(rows), len(rows[0])).rows, rows, strict=True):
                for cell, words in zip(row.cells, texts, strict=True):
                    cell.text = words
            continue
        for line in lines:
            level = len(line) - len(line.lstrip("#"))
            document.add_paragraph(line.lstrip("# "), f"Heading {level}" if level else None)
    document.save(written := io.BytesIO())
    return written.getvalue()


async def add_sample_protocol(engine: Engine) -> None:
    """With its criteria confirmed, so that pre-screening can be tried at once."""
    addition = await adding.prepare(engine, await asyncio.to_thread(sample_protocol), FILE_NAME, STUDY, PI)
    await adding.add(engine, addition)
    criteria = [each.model_dump() for each in await asyncio.to_thread(draw, addition.body)]
    async with transaction(engine.db) as db:
        await store.confirm_criteria(db, (await store.versions(db))[0], criteria, PI)
