"""Replacing a study's tracker. The browser sends the file to preview it and again to confirm."""

import asyncio
import hashlib
from collections.abc import Iterable
from pathlib import Path

from aiohttp import web

from bot.console.access import MAX_UPLOAD_BYTES, Pages, Refusal, Viewer, not_found
from bot.features.trial.study_pages import study_page, view_of
from bot.features.trial.tracker_versions import copy_whole, keep_version, versions_of
from engine.db import audit
from engine.db.pool import transaction
from engine.errors import UserError
from engine.people.staff import RECORDING_ROLES, Scope
from skills.trial.safety.comparing import losses_between
from skills.trial.safety.losses import by_participant
from skills.trial.sources.read import ReadFailed, read_study
from skills.trial.store.view import View
from skills.trial.study.config import Tracker
from skills.trial.study.records import Participant, Snapshot
from skills.trial.sync.sync import sync

CELLS_SHOWN = 100
NOT_ALL_YOURS = "上传会替换整张登记表，只有能为其中每个中心记录的人才可以。"

pages = Pages()


async def _tracker_of(viewer: Viewer) -> tuple[View, Path]:
    view = await view_of(viewer)
    if not isinstance(source := view.study.source, Tracker):
        raise UserError("这项研究的数据不是来自登记表。")
    if not (viewer.caller.roles_in(view.study.id) & RECORDING_ROLES and _records_for(view, view.data.people.values())):
        raise Refusal(403, NOT_ALL_YOURS)
    return view, source.path


def _records_for(view: View, people: Iterable[Participant]) -> bool:
    return all(view.caller.may_record(Scope(view.study.id, site)) for site in {person.site for person in people})


async def _may_overwrite(view: View, path: Path) -> bool:
    """The file may hold sites that no sync has read yet."""
    if view.caller.may_record(Scope(view.study.id)) or not await asyncio.to_thread(path.exists):
        return True
    try:
        return _records_for(view, (await read_study(view.study)).participants)
    except ReadFailed:
        return False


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
        if sent.suffix.lower() != path.suffix.lower():
            raise UserError(f"这项研究的登记表是 {path.suffix} 文件，请另存为同样的格式。")
        return await _offer(viewer, view, sent, path)


async def _offer(viewer: Viewer, view: View, sent: Path, path: Path) -> web.Response:
    snapshot = await read_study(await asyncio.to_thread(view.study.with_data_in, sent))
    if not snapshot.participants:
        raise UserError(f"{sent.name}: 没有读到任何受试者。")
    if not (_records_for(view, snapshot.participants) and await _may_overwrite(view, path)):
        raise Refusal(403, NOT_ALL_YOURS)
    # A confirmation holds only for the file and the data that were compared.
    compared = f"{view.source.version}:{await asyncio.to_thread(_digest, sent)}"
    if viewer.field("confirm") != compared:
        return await _preview(viewer, view, snapshot, compared)
    await _replace(viewer, view, sent, path)
    return viewer.go_to("studies", view.study.id, done="imported")


async def _preview(viewer: Viewer, view: View, snapshot: Snapshot, compared: str) -> web.Response:
    old, new = view.data.people, {person.id: person for person in snapshot.participants}
    added, gone = sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys())
    changed = [code for code, person in new.items() if code in old and old[code] != person]
    lost = await asyncio.to_thread(
        lambda: by_participant([loss for code in changed for loss in losses_between(old[code], new[code])])
    )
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
