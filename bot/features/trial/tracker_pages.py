"""Replacing a study's tracker. The browser sends the file to preview it and again to confirm."""

import asyncio
import hashlib
from pathlib import Path

from aiohttp import web

from bot.console.access import MAX_UPLOAD_BYTES, Pages, Refusal, Viewer, not_found
from bot.features.trial.study_pages import study_page, view_of
from bot.features.trial.tracker_versions import copy_whole, keep_version, versions_of
from engine.db import audit
from engine.db.pool import transaction
from engine.errors import UserError
from skills.trial.sources.read import ReadFailed
from skills.trial.store.view import View
from skills.trial.study.config import Tracker
from skills.trial.study.records import Snapshot
from skills.trial.sync.replacement import NOT_ALL_YOURS, changes, read_replacement, records_for_all
from skills.trial.sync.sync import sync

CELLS_SHOWN = 100

pages = Pages()


async def _tracker_of(viewer: Viewer) -> tuple[View, Path]:
    view = await view_of(viewer)
    if not isinstance(source := view.study.source, Tracker):
        raise UserError("这项研究的数据不是来自登记表。")
    if not records_for_all(view):
        raise Refusal(403, NOT_ALL_YOURS)
    return view, source.path


@pages.get("/studies/{study}/tracker")
async def form(viewer: Viewer) -> web.Response:
    view, path = await _tracker_of(viewer)
    versions, max_mb = await asyncio.to_thread(versions_of, path), MAX_UPLOAD_BYTES // 2**20
    return study_page(viewer, "tracker", view.study, view=view, suffix=path.suffix, max_mb=max_mb, versions=versions)


@pages.post("/studies/{study}/tracker", max_bytes=MAX_UPLOAD_BYTES)
async def upload(viewer: Viewer) -> web.Response:
    """Going back to a kept version is previewed and confirmed like any other file."""
    view, path = await _tracker_of(viewer)
    if name := viewer.field("version"):
        if not (kept := (await asyncio.to_thread(versions_of, path)).get(name)):
            raise not_found()
        return await _offer(viewer, view, kept, path)
    async with viewer.upload() as sent:
        return await _offer(viewer, view, sent, path)


async def _offer(viewer: Viewer, view: View, sent: Path, path: Path) -> web.Response:
    if not (snapshot := await read_replacement(view, path, sent)):
        raise Refusal(403, NOT_ALL_YOURS)
    # A confirmation holds only for the file and the data that were compared.
    compared = f"{view.source.version}:{await asyncio.to_thread(_digest, sent)}"
    if viewer.field("confirm") != compared:
        return await _preview(viewer, view, snapshot, compared)
    await _replace(viewer, view, sent, path)
    return viewer.go_to("studies", view.study.id, done="imported")


async def _preview(viewer: Viewer, view: View, snapshot: Snapshot, compared: str) -> web.Response:
    added, changed, gone, lost = await asyncio.to_thread(changes, view, snapshot)
    await viewer.saw(view.study.id, [*added, *gone, *changed], "console tracker")
    return viewer.render(
        "mapping",
        snapshot=snapshot,
        added=added,
        changed=changed,
        gone=gone,
        lost=lost,
        compared=compared,
        outdated=bool(viewer.field("confirm")),
        limit=CELLS_SHOWN,
    )


async def _replace(viewer: Viewer, view: View, sent: Path, path: Path) -> None:
    """The file itself is replaced, or the next poll would bring the old data back."""
    async with transaction(viewer.engine.db) as db:
        if not await db.fetchval("SELECT pg_try_advisory_xact_lock(hashtext($1))", f"tracker {view.study.id}"):
            raise UserError("另一份登记表正在导入，请稍后再试。")
        kept = await asyncio.to_thread(lambda: keep_version(path, viewer.now) if path.exists() else None)
        await asyncio.to_thread(copy_whole, sent, path)
        try:
            await sync(viewer.engine, view.study, force=True)
        except ReadFailed:
            if kept:
                await asyncio.to_thread(copy_whole, kept, path)
            raise
        await audit.record(db, viewer.caller.id, "tracker.upload", study=view.study.id)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
