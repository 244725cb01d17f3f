"""Changing the staff list: reading a file of it, saving and removing people."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engine.db import audit
from engine.db.pool import Connection, Executor, Pool, transaction
from engine.errors import UserError
from engine.files.tables import Record, as_code, read_records
from engine.people import ratings
from engine.people.staff import STUDY_ROLES, Caller, Grant, Role, all_staff, find_staff
from engine.text.folding import label_key, narrow

COLUMNS = {
    "id": ("userid", "账号", "帐号", "企业微信账号"),
    "name": ("姓名", "名字"),
    "role": ("roles", "角色"),
    "study": ("研究", "研究编号", "所属研究", "项目"),
    "sites": ("site", "中心", "中心编号", "所在中心", "所属中心"),
}
ROLE_NAMES = {
    **{role.value: role for role in Role},
    **dict.fromkeys(("医生", "医师", "药师"), Role.DOCTOR),
    **dict.fromkeys(("研究者", "主要研究者"), Role.PI),
    **dict.fromkeys(("协调员", "临床协调员", "研究协调员"), Role.CRC),
    **dict.fromkeys(("subi", "subinvestigator", "助理研究者", "协助研究者", "次要研究者", "研究医生"), Role.CRC),
    **dict.fromkeys(("studynurse", "researchnurse", "研究护士"), Role.CRC),
    **dict.fromkeys(("监查员", "临床监查员"), Role.CRA),
    "管理员": Role.ADMIN,
}
EVERY_SITE = {"全部", "所有", "all", "*"}
# WeCom's alphabet for user ids. It keeps out "@all" and "a|b", which would address other people.
USER_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_@.\-]{0,63}")


def read_roster(path: Path) -> list[Caller]:
    return people_from(read_records(path, COLUMNS, required=("id", "name", "role")))


def people_from(records: Sequence[Record]) -> list[Caller]:
    """A person with several roles or studies has several rows."""
    people: dict[str, Caller] = {}
    for record in records:
        staff_id, name = as_code(narrow(record["id"])), " ".join(record["name"].split())
        if not USER_ID.fullmatch(staff_id):
            raise UserError(f"{record.where}: 账号“{staff_id}”无效，应为企业微信账号（字母、数字和 _-@.）")
        if not name:
            raise UserError(f"{record.where}: 缺少姓名")
        known = people.get(staff_id.lower(), Caller(staff_id, name, ()))
        if known.name != name:
            raise UserError(f"{record.where}: 账号 {staff_id} 已是“{known.name}”，这里却是“{name}”")
        grants = dict.fromkeys((*known.grants, *_grants(record)))
        people[staff_id.lower()] = Caller(known.id, known.name, tuple(grants))
    return list(people.values())


@dataclass(frozen=True)
class Change:
    """A person as they are and as they would be. None is off the list."""

    before: Caller | None
    after: Caller | None

    @property
    def person(self) -> Caller:
        return next(filter(None, (self.after, self.before)))

    @property
    def gained(self) -> list[Grant]:
        return _only_of(self.after, self.before)

    @property
    def lost(self) -> list[Grant]:
        return _only_of(self.before, self.after)

    @property
    def former_name(self) -> str:
        return self.before.name if self.before and self.before.name != self.person.name else ""

    def __str__(self) -> str:
        """Without names, since the audit log cannot be erased."""
        sides = [describe_grants(side) if side else "（不在名单上）" for side in (self.before, self.after)]
        return f"{self.person.id}: {' → '.join(dict.fromkeys(sides))}" + ("，改了姓名" if self.former_name else "")


def _only_of(one: Caller | None, other: Caller | None) -> list[Grant]:
    return [grant for grant in (one.grants if one else ()) if not (other and grant in other.grants)]


async def changes_by(db: Executor, people: Sequence[Caller]) -> list[Change]:
    """What saving these people would change."""
    listed = {person.id.lower(): person for person in await all_staff(db)}
    pairs = ((listed.get(person.id.lower()), person) for person in people)
    changes = (Change(before, replace(after, id=before.id) if before else after) for before, after in pairs)
    return [change for change in changes if change.gained or change.lost or change.former_name or not change.before]


async def apply_changes(db: Connection, changes: Sequence[Change], actor: str) -> None:
    await db.fetchmany(
        """INSERT INTO staff (id, name, grants) VALUES ($1, $2, $3)
           ON CONFLICT (lower(id)) DO UPDATE SET name = $2, grants = $3""",
        [(person.id, person.name, person.grants) for change in changes if (person := change.after)],
    )
    for change in changes:
        if not change.after:
            await ratings.forget(db, change.person.id)
            await db.execute("DELETE FROM staff WHERE id = $1", change.person.id)
        await audit.record(db, actor, "staff.save" if change.after else "staff.remove", detail=str(change))


async def save_staff(db: Pool, people: Sequence[Caller], actor: str) -> None:
    """Adds these people or replaces their roles. Everyone else stays."""
    async with transaction(db) as connection:
        await apply_changes(connection, await changes_by(connection, people), actor)


async def remove_staff(db: Pool, staff_id: str, actor: str) -> None:
    async with transaction(db) as connection:
        if not (person := await find_staff(connection, staff_id)):
            raise UserError(f"名单里没有 {staff_id}")
        await apply_changes(connection, [Change(person, None)], actor)


def describe_grants(person: Caller) -> str:
    return "; ".join(" ".join(filter(None, (g.role, g.study, ",".join(g.sites)))) for g in person.grants)


def _grants(record: Record) -> list[Grant]:
    sites = tuple(as_code(site).removesuffix("中心") for site in _items(record["sites"]))
    if len(sites) == 1 and sites[0].casefold() in EVERY_SITE:
        sites = ()
    if sites and not record["study"]:
        raise UserError(f"{record.where}: 填了中心，但没有填研究")
    grants = []
    for word in [record["role"]] if label_key(record["role"]) in ROLE_NAMES else _items(record["role"]) or [""]:
        if label_key(word) not in ROLE_NAMES:
            raise UserError(f"{record.where}: 角色“{word}”无效，可用 {'、'.join(Role)}")
        role = ROLE_NAMES[label_key(word)]
        if role in (Role.CRC, Role.CRA) and record["study"] and not _items(record["sites"]):
            unread = f"（不认识“{'、'.join(record.ignored)}”列）" if record.ignored else ""
            raise UserError(f"{record.where}: {word} 没有填中心{unread}。请在 sites（中心）列写中心编号，或写“全部”")
        grants.append(_plain(Grant(role, as_code(narrow(record["study"])), sites), record))
    return grants


def _plain(grant: Grant, record: Record) -> Grant:
    """Refuses a role that would reach further, or less far, than its row seems to say."""
    if grant.role is Role.PI and grant.sites:
        raise UserError(f"{record.where}: PI 能看全部中心，不能限定中心。只管部分中心的研究者，角色请写 crc")
    if grant.role in STUDY_ROLES and not grant.study and record.ignored and "study" not in record.cells:
        raise UserError(f"{record.where}: 没有研究，也不认识“{'、'.join(record.ignored)}”列。研究编号请写在 study 列")
    return grant


def _items(cell: str) -> list[str]:
    return re.findall(r"[^\s,;|/、]+", narrow(cell))
