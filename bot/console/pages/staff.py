"""The staff list, binding codes, and what is remembered of each person."""

import asyncio
from collections.abc import Sequence

from aiohttp import web

from bot.accounts import binding
from bot.console.access import MAX_UPLOAD_BYTES, Pages, Viewer, admins, not_found
from bot.console.render import ROLES, roles_of
from engine.db import audit
from engine.db.pool import transaction
from engine.errors import UserError
from engine.files.tables import Record
from engine.people.profile import describe, forget, load_profiles
from engine.people.ratings import feedback_counts
from engine.people.roster import COLUMNS, people_from, read_roster, remove_staff, save_staff
from engine.people.staff import Caller, all_staff, find_staff

ORIGINS = {"said": "本人说的", "rating": "来自评价", "inferred": "推测"}

pages = Pages()


@pages.get("/staff", admins)
async def listing(viewer: Viewer) -> web.Response:
    query = viewer.field("q")
    found = [p for p in await all_staff(viewer.engine.db) if query.casefold() in f"{p.id} {p.name}".casefold()]
    shown, paging = viewer.paged(found[viewer.offset :])
    return viewer.render("staff", staff=shown, count=len(found), paging=paging, query=query, role_names=ROLES)


@pages.post("/staff", admins)
async def add_role(viewer: Viewer) -> web.Response:
    """Someone who is already listed keeps their other roles."""
    added = people_from([Record("没有添加", {column: viewer.field(column) for column in COLUMNS})])
    if not added:
        raise UserError("请填写账号。")
    person = added[0]
    if known := await find_staff(viewer.engine.db, person.id):
        if known.name != person.name:
            raise UserError(f"账号 {known.id} 已是“{known.name}”。")
        person = Caller(known.id, known.name, tuple(dict.fromkeys((*known.grants, *person.grants))))
    await _save(viewer, [person])
    return viewer.go_to("people", person.id, done="saved")


@pages.post("/staff/import", admins, MAX_UPLOAD_BYTES)
async def import_file(viewer: Viewer) -> web.Response:
    async with viewer.upload() as sent:
        people = await asyncio.to_thread(read_roster, sent)
    await _save(viewer, people)
    return viewer.go_to("staff", done="imported")


async def _save(viewer: Viewer, people: Sequence[Caller]) -> None:
    if any(person.id.lower() == viewer.caller.id.lower() and not person.is_admin for person in people):
        raise UserError("没有保存：这会去掉你自己的管理员角色。请由另一位管理员来改。")
    await save_staff(viewer.engine.db, people, viewer.caller.id)


async def _person(viewer: Viewer) -> Caller:
    person = await find_staff(viewer.engine.db, viewer.path("id"))
    if not person or not (viewer.caller.is_admin or person.id == viewer.caller.id):
        raise not_found()
    return person


@pages.get("/people/{id}")
async def one_person(viewer: Viewer) -> web.Response:
    person, db = await _person(viewer), viewer.engine.db
    profile = (await load_profiles(db, [person.id])).get(person.id)
    return viewer.render(
        "person",
        person=person,
        memory=[(describe(item), item.origin, item.at) for item in (profile.items if profile else ())],
        origins=ORIGINS,
        thumbs=await feedback_counts(db, person.id),
        accounts=await binding.list_accounts(db, person.id),
    )


@pages.post("/people/{id}/forget")
async def clear_memory(viewer: Viewer) -> web.Response:
    person = await _person(viewer)
    async with transaction(viewer.engine.db) as db:
        await forget(db, person.id)
        await audit.record(db, viewer.caller.id, "memory.forget", detail=person.id)
    return viewer.go_to("people", person.id, done="removed")


@pages.post("/people/{id}/code", admins)
async def binding_code(viewer: Viewer) -> web.Response:
    person = await _person(viewer)
    code = await binding.create_code(viewer.engine.db, person.id, viewer.caller.id)
    return viewer.render("code", person=person, code=code, minutes=binding.CODE_MINUTES)


@pages.post("/people/{id}/unbind")
async def unbind(viewer: Viewer) -> web.Response:
    person, account = await _person(viewer), (viewer.field("channel"), viewer.field("account"))
    if await binding.owner_of(viewer.engine.db, *account) != person.id:
        raise not_found()
    await binding.unbind(viewer.engine.db, *account, viewer.caller.id)
    return viewer.go_to("people", person.id, done="removed")


@pages.post("/people/{id}/remove-role", admins)
async def remove_role(viewer: Viewer) -> web.Response:
    person = await _person(viewer)
    kept = tuple(g for g, worded in zip(person.grants, roles_of(person), strict=True) if worded != viewer.field("role"))
    if not kept:
        raise UserError("每人至少要有一个角色。")
    await _save(viewer, [Caller(person.id, person.name, kept)])
    return viewer.go_to("people", person.id, done="removed")


@pages.post("/people/{id}/remove", admins)
async def remove(viewer: Viewer) -> web.Response:
    person = await _person(viewer)
    if person.id == viewer.caller.id:
        raise UserError("不能移除自己，请由另一位管理员来做。")
    await remove_staff(viewer.engine.db, person.id, viewer.caller.id)
    return viewer.go_to("staff", done="removed")
