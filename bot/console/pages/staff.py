"""The staff list, binding codes, and what is remembered of each person."""

import asyncio
from collections.abc import Mapping, Sequence

from aiohttp import web

from bot.accounts import binding
from bot.console.access import MAX_UPLOAD_BYTES, Pages, Viewer, admins, fingerprint, not_found
from bot.console.render import ROLES
from engine.db import audit
from engine.db.pool import transaction
from engine.errors import UserError
from engine.files.tables import Record
from engine.people import imports
from engine.people.profile import describe, forget, load_profiles
from engine.people.ratings import feedback_counts
from engine.people.roster import COLUMNS, Change, changes_by, people_from, read_roster, remove_staff, save_staff
from engine.people.staff import STUDY_ROLES, Caller, Grant, all_staff, find_staff, same_site

ORIGINS = {"said": "本人说的", "rating": "来自评价", "inferred": "推测"}

pages = Pages()


@pages.get("/staff", admins)
async def listing(viewer: Viewer) -> web.Response:
    query = viewer.field("q")
    found = [p for p in await all_staff(viewer.engine.db) if query.casefold() in f"{p.id} {p.name}".casefold()]
    shown, paging = viewer.paged(found[viewer.offset :])
    return viewer.render(
        "staff",
        staff=shown,
        count=len(found),
        paging=paging,
        query=query,
        role_names=ROLES,
        studies=await _sites(viewer),
        may_undo=bool(await imports.undoing(viewer.engine.db)),
    )


@pages.post("/staff", admins)
async def add_role(viewer: Viewer) -> web.Response:
    """Someone who is already listed keeps their other roles. The same role in the same study is replaced."""
    person = people_from([Record("没有添加", {column: viewer.field(column) for column in COLUMNS})])[0]
    if known := await find_staff(viewer.engine.db, person.id):
        if known.name != person.name:
            raise UserError(f"账号 {known.id} 已是“{known.name}”。要改姓名，请打开此人的页面。")
        replaced = {(grant.role, grant.study.casefold()) for grant in person.grants}
        kept = [grant for grant in known.grants if (grant.role, grant.study.casefold()) not in replaced]
        person = Caller(known.id, known.name, (*kept, *person.grants))
    return await _save(viewer, person)


@pages.post("/people/{id}", admins)
async def edit(viewer: Viewer) -> web.Response:
    person = await _person(viewer)
    if viewer.field("version") != fingerprint(person):
        raise UserError("没有保存：此人刚被别人改过，请刷新后再改。")
    who = {"id": person.id, "name": viewer.field("name")}
    rows = [
        Record(f"第 {n} 个角色", who | {column: viewer.field(f"{column}{n}") for column in ("role", "study", "sites")})
        for n in range(1, len(person.grants) + 2)
        if viewer.field(f"role{n}")
    ]
    if not rows:
        raise UserError("每人至少要有一个角色。")
    return await _save(viewer, people_from(rows)[0])


@pages.post("/staff/import", admins, MAX_UPLOAD_BYTES)
async def import_file(viewer: Viewer) -> web.Response:
    async with viewer.upload() as sent:
        people = await asyncio.to_thread(read_roster, sent)
    changes = await changes_by(viewer.engine.db, people)
    await _check(viewer, changes)
    if viewer.field("confirm") != fingerprint(changes):
        return _preview(viewer, changes, "导入")
    await imports.import_staff(viewer.engine.db, people, viewer.caller.id)
    return viewer.go_to("staff", done="imported")


@pages.post("/staff/undo", admins)
async def undo_import(viewer: Viewer) -> web.Response:
    changes = await imports.undoing(viewer.engine.db)
    _refuse_to_lock_out(viewer.caller, changes)
    if viewer.field("confirm") != fingerprint(changes):
        return _preview(viewer, changes, "撤销")
    await imports.undo_import(viewer.engine.db, viewer.caller.id)
    return viewer.go_to("staff", done="undone")


def _preview(viewer: Viewer, changes: list[Change], verb: str) -> web.Response:
    losers_first = sorted(changes, key=lambda change: not change.lost)
    return viewer.render("staff_changes", changes=losers_first, verb=verb, version=fingerprint(changes))


async def _save(viewer: Viewer, person: Caller) -> web.Response:
    await _check(viewer, await changes_by(viewer.engine.db, [person]))
    await save_staff(viewer.engine.db, [person], viewer.caller.id)
    return viewer.go_to("people", person.id, done="saved")


async def _sites(viewer: Viewer) -> dict[str, Sequence[str]]:
    return {
        study: sites for each in viewer.process.features for study, sites in (await each.sites(viewer.engine)).items()
    }


async def _check(viewer: Viewer, changes: Sequence[Change]) -> None:
    _refuse_to_lock_out(viewer.caller, changes)
    studies = await _sites(viewer)
    for change in changes:
        for grant in change.gained:
            if fault := _fault_in(grant, studies):
                raise UserError(f"没有保存：{change.person.name}的{fault}。")


def _fault_in(grant: Grant, studies: Mapping[str, Sequence[str]]) -> str:
    if not grant.study:
        return f" {ROLES[grant.role]} 角色没有填研究" if grant.role in STUDY_ROLES else ""
    known = next((sites for study, sites in studies.items() if study.casefold() == grant.study.casefold()), None)
    if known is None:
        return f"研究“{grant.study}”不存在。已接入的研究：{'、'.join(studies) or '无'}"
    for site in grant.sites:
        if known and not any(same_site(site, each) for each in known):
            return f"中心“{site}”不存在。现有 {'、'.join(known)}；新中心请先写进研究文件"
    return ""


def _refuse_to_lock_out(me: Caller, changes: Sequence[Change]) -> None:
    if any(change.person.id == me.id and not (change.after and change.after.is_admin) for change in changes):
        raise UserError("没有保存：这会去掉你自己的管理员角色。请由另一位管理员来改。")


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
        role_names=ROLES,
        studies=await _sites(viewer) if viewer.caller.is_admin else {},
        version=fingerprint(person),
        thumbs=await feedback_counts(db, person.id),
        accounts=await binding.list_accounts(db, person.id),
    )


@pages.post("/people/{id}/forget")
async def clear_memory(viewer: Viewer) -> web.Response:
    person = await _person(viewer)
    async with transaction(viewer.engine.db) as db:
        await forget(db, person.id)
        await audit.record(db, viewer.caller.id, "memory.forget", detail=person.id)
    return viewer.go_to("people", person.id, done="forgotten")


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
    return viewer.go_to("people", person.id, done="unbound")


@pages.post("/people/{id}/remove", admins)
async def remove(viewer: Viewer) -> web.Response:
    person = await _person(viewer)
    if person.id == viewer.caller.id:
        raise UserError("不能移除自己，请由另一位管理员来做。")
    await remove_staff(viewer.engine.db, person.id, viewer.caller.id)
    return viewer.go_to("staff", done="removed")
