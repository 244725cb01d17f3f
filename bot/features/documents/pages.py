"""Listing, adding and removing documents. The browser sends a file to preview it and again to confirm."""

import asyncio

from aiohttp import web

from bot.console.access import MAX_UPLOAD_BYTES, Pages, Refusal, Viewer, not_found
from engine.db.pool import transaction
from engine.people.staff import all_staff
from skills.documents import adding, store
from skills.documents.library import Library
from skills.documents.screening.criteria import draw

HEADINGS_SHOWN = 40
NOT_YOURS = "研究的文件由它的 PI 或 CRC 管理，全院的文件由管理员管理。"

pages = Pages()


@pages.get("/documents")
async def listing(viewer: Viewer) -> web.Response:
    titles: dict[tuple[str, str], list[store.Document]] = {}
    for each in await store.versions(viewer.engine.db):
        if store.may_read(viewer.caller, each.study):
            titles.setdefault((each.study, each.title.lower()), []).append(each)
    shown, paging = viewer.paged(list(titles.values())[viewer.offset :])
    return viewer.render(
        "documents",
        titles=shown,
        paging=paging,
        managed=adding.managed_by(viewer.caller),
        may_manage=lambda document: store.may_manage(viewer.caller, document.study),
        names={person.id: person.name for person in await all_staff(viewer.engine.db)},
        max_mb=MAX_UPLOAD_BYTES // 2**20,
    )


@pages.post("/documents", lambda caller: bool(adding.managed_by(caller)), MAX_UPLOAD_BYTES)
async def upload(viewer: Viewer) -> web.Response:
    if not store.may_manage(viewer.caller, study := viewer.field("study")):
        raise Refusal(403, NOT_YOURS)
    async with viewer.upload() as sent:
        data = await asyncio.to_thread(sent.read_bytes)
    title, version = viewer.field("title"), viewer.field("version")
    addition = await adding.prepare(viewer.engine, data, sent.name, study, viewer.caller.id, title, version)
    # A confirmation holds only for the file, its readers and the version that it was shown to replace.
    previewed = f"{addition.document.digest}:{study}:{addition.replaces.id if addition.replaces else ''}"
    if viewer.field("confirm") == previewed:
        await adding.add(viewer.engine, addition, confirmed=True)
        return viewer.go_to("documents", done="imported")
    return viewer.render(
        "document_preview",
        addition=addition,
        # Even headings could give away an allocation.
        headings=[] if adding.UNBLINDS in addition.warnings else addition.body.sections[1 : HEADINGS_SHOWN + 1],
        criteria=await asyncio.to_thread(draw, addition.body),
        previewed=previewed,
        outdated=bool(viewer.field("confirm")),
    )


@pages.post("/documents/{id}/remove")
async def remove(viewer: Viewer) -> web.Response:
    document = await _managed(viewer)
    async with transaction(viewer.engine.db) as db:
        await store.remove(db, document, viewer.caller.id, viewer.now)
    return await _changed(viewer, "removed")


@pages.post("/documents/{id}/restore")
async def restore(viewer: Viewer) -> web.Response:
    document = await _managed(viewer)
    async with transaction(viewer.engine.db) as db:
        await store.restore(db, document, viewer.caller.id)
    return await _changed(viewer, "saved")


async def _managed(viewer: Viewer) -> store.Document:
    found = next((each for each in await store.versions(viewer.engine.db) if str(each.id) == viewer.path("id")), None)
    if not (found and store.may_read(viewer.caller, found.study)):
        raise not_found()
    if not store.may_manage(viewer.caller, found.study):
        raise Refusal(403, NOT_YOURS)
    return found


async def _changed(viewer: Viewer, done: str) -> web.Response:
    await viewer.engine.service(Library).refresh(viewer.engine.db)
    return viewer.go_to("documents", done=done)
