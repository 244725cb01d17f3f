"""The packs: what is installed, what an upload would change, and taking a change back."""

import asyncio
import hashlib
from pathlib import Path

from aiohttp import web

from bot.console.access import MAX_UPLOAD_BYTES, Pages, Refusal, Viewer, admins, fingerprint, not_found
from bot.feature import packs_of
from engine.db import audit
from engine.errors import UserError
from engine.files.packs import PackKind, Unconfirmed

pages = Pages()


@pages.get("/medication/packs")
async def packs(viewer: Viewer) -> web.Response:
    def read() -> list[tuple[object, ...]]:
        kinds = packs_of(viewer.process.features).values()
        return [(kind, kind.installed(), kind.can_undo(), kind.previous(), fingerprint(kind.stamp())) for kind in kinds]

    return viewer.render("packs", packs=await asyncio.to_thread(read), max_mb=MAX_UPLOAD_BYTES // 2**20)


@pages.post("/medication/packs/{kind}", admins, MAX_UPLOAD_BYTES)
async def add_pack(viewer: Viewer) -> web.Response:
    """Installs only the file that was previewed, over the pack that was there then."""
    kind, (previewed, _, accepted) = _pack_kind(viewer), viewer.field("confirm").partition(":")
    async with viewer.upload() as sent:
        if previewed != (version := await asyncio.to_thread(_version, kind, sent)):
            summary, losses = await asyncio.to_thread(kind.preview, sent)
            return viewer.render(
                "pack_preview",
                old=await asyncio.to_thread(kind.installed),
                summary=summary,
                losses=losses,
                confirm=f"{version}:{Unconfirmed(losses).token}",
            )
        await asyncio.to_thread(kind.add, sent, confirmed=accepted)
    return await _done(viewer, kind, "pack.add", "imported")


@pages.post("/medication/packs/{kind}/remove", admins)
async def remove_pack(viewer: Viewer) -> web.Response:
    await asyncio.to_thread((kind := _pack_kind(viewer)).remove)
    return await _done(viewer, kind, "pack.remove", "removed")


@pages.post("/medication/packs/{kind}/undo", admins)
async def undo(viewer: Viewer) -> web.Response:
    kind = _pack_kind(viewer)
    if viewer.field("version") != fingerprint(await asyncio.to_thread(kind.stamp)):
        raise UserError("没有撤销：这个数据包刚被改过，请刷新后再看。")
    await asyncio.to_thread(kind.undo)
    return await _done(viewer, kind, "pack.undo", "undone")


def _version(kind: PackKind, sent: Path) -> str:
    return fingerprint(kind.stamp(), hashlib.sha256(sent.read_bytes()).digest())


async def _done(viewer: Viewer, kind: PackKind, action: str, done: str) -> web.Response:
    await audit.record(viewer.engine.db, viewer.caller.id, action, detail=kind.name)
    return viewer.go_to("medication", "packs", done=done)


def _pack_kind(viewer: Viewer) -> PackKind:
    if viewer.in_demo:  # it shares them with any real deployment on this machine
        raise Refusal(403, "演示里不能改数据包，请用 xinglin data 命令。")
    if kind := packs_of(viewer.process.features).get(viewer.path("kind")):
        return kind
    raise not_found()
