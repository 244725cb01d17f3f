"""The pharmacist's bench. It takes POSTs, so that what is said of a patient stays out of addresses and logs."""

import asyncio

from aiohttp import web

from bot.console.access import Pages, Viewer
from bot.features.medication import review
from engine.errors import UserError
from engine.files.ocr import MAX_PICTURE_BYTES
from engine.turn.think import MAX_MESSAGE_CHARS
from skills.medication.chat.wording import Framing, render
from skills.medication.check.verdict import Verdict
from skills.medication.checker import CHECKER, Checker
from skills.medication.concepts import SEVERITY_NAMES
from skills.medication.evidence import grounds
from skills.medication.photos.reading import Reading, check_photo

pages = Pages()


@pages.get("/medication")
async def form(viewer: Viewer) -> web.Response:
    return viewer.render("medication")


@pages.post("/medication")
async def check(viewer: Viewer) -> web.Response:
    text, checker = viewer.field("text"), await CHECKER.current()
    if len(text) > MAX_MESSAGE_CHARS:
        raise UserError(f"内容超过 {MAX_MESSAGE_CHARS} 字，没有核对。")
    return await asyncio.to_thread(lambda: _reviewed(viewer, checker, checker.check(text)))


@pages.post("/medication/photo", max_bytes=MAX_PICTURE_BYTES)
async def check_a_photo(viewer: Viewer) -> web.Response:
    """What was read takes the place of the text in the form, which may be about the last patient."""
    checker = await CHECKER.current()
    async with viewer.upload() as sent:
        reading, verdict = await asyncio.to_thread(lambda: check_photo(checker, sent.read_bytes()))
    return await asyncio.to_thread(_reviewed, viewer, checker, verdict, reading)


def _reviewed(viewer: Viewer, checker: Checker, verdict: Verdict, photo: Reading | None = None) -> web.Response:
    if not (photo or verdict.facts.unknown or any(entity.kind == "drug" for entity in verdict.facts.entities)):
        raise UserError("没有认出任何药名，所以没有核对。")
    # All but the findings is worded as in chat, so that the page can never say less.
    headline, *paragraphs = render(verdict, Framing(whole=True)).split("\n\n")
    names = {subject.name for finding in verdict.findings for subject in finding.subjects}
    return viewer.render(
        "verdict",
        verdict=verdict,
        photo=photo,
        headline=headline,
        remarks=[text for text in paragraphs if not text.startswith(("【", "提示："))],
        lines=review.lines_of(verdict),
        graph=review.graph_of(verdict),
        rules={rule.id for rule in checker.knowledge.rules},
        drugs={name for name in names & checker.knowledge.concepts.keys() if checker.knowledge.concepts[name].is_drug},
        is_of_a_regimen=review.is_of_a_regimen,
        evidence=grounds.evidence_lines,
        severities=SEVERITY_NAMES,
    )
