"""Finding a colleague by what people call them."""

import re
from collections.abc import Sequence

from engine.db.pool import Executor
from engine.errors import UserError
from engine.people.staff import Caller, Role, all_staff

MYSELF = ("我", "自己", "我自己", "本人", "用户", "me", "self")
TITLED = re.compile(
    r"(?:[小老](?P<familiar>\S{1,2})|(?P<surname>\S{1,4}?)(?P<title>医生|医师|大夫|主任|教授|老师|护士|药师|姐|哥))"
)
PHYSICIAN_TITLES = ("医生", "医师", "大夫", "主任", "教授")


async def find_colleague(db: Executor, asker: Caller, called: str) -> Caller:
    """The one person who fits. Otherwise it raises a UserError that asks."""
    called = called.strip().lstrip("@")
    if called.casefold() in MYSELF:
        return asker
    matches = _matches(asker, called, await all_staff(db))
    if not matches:
        raise UserError(f"人员名单里没找到“{called}”，请告诉我全名。")
    if len(matches) > 1:
        names = "、".join(f"{person.name}（{person.id}）" for person in matches[:6])
        raise UserError(f"“{called}”有 {len(matches)} 位：{names}。是哪一位？")
    return matches[0]


def _matches(asker: Caller, called: str, staff: Sequence[Caller]) -> list[Caller]:
    if exact := [person for person in staff if called.casefold() in (person.id.casefold(), person.name.casefold())]:
        return exact
    if called.casefold() in tuple(Role):
        role = Role(called.casefold())
        return [person for person in staff if any(role in person.roles_in(study) for study in asker.studies)]
    if not (titled := TITLED.fullmatch(called)):
        return []
    matches = [p for p in staff if p != asker and p.name.startswith(titled["familiar"] or titled["surname"])]
    if titled["title"] in PHYSICIAN_TITLES:
        return [person for person in matches if any(grant.role in (Role.DOCTOR, Role.PI) for grant in person.grants)]
    return matches
