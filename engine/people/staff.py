"""Who is asking, and what they may see."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    from engine.db.pool import Executor

ALL_SITES = "*"
ANY_SITE = "(any site)"  # what a study's whole team may read, such as its protocol


class Role(StrEnum):
    DOCTOR = "doctor"
    PI = "pi"
    CRC = "crc"
    CRA = "cra"
    ADMIN = "admin"


STUDY_ROLES = frozenset({Role.PI, Role.CRC, Role.CRA})
RECORDING_ROLES = frozenset({Role.PI, Role.CRC})


class Scope(NamedTuple):
    """Participant data of one site, or of a whole study."""

    study: str
    site: str = ALL_SITES


def scopes_from(stored: Iterable[Iterable[str]]) -> set[Scope]:
    return {Scope(*pair) for pair in stored}


def storable(scopes: Iterable[Scope]) -> list[list[str]]:
    return [list(scope) for scope in sorted(scopes)]


def same_site(one: str, other: str) -> bool:
    """Excel turns site 01 into 1."""
    return one.casefold().lstrip("0") == other.casefold().lstrip("0")


@dataclass(frozen=True)
class Grant:
    role: Role
    study: str = ""
    sites: tuple[str, ...] = ()  # none means every site

    def covers(self, scope: Scope) -> bool:
        whichever_site = self.role is Role.PI or not self.sites or scope.site == ANY_SITE
        return self.study.casefold() == scope.study.casefold() and (
            whichever_site or any(same_site(site, scope.site) for site in self.sites)
        )


@dataclass(frozen=True)
class Caller:
    """A member of staff, as read from the database for this turn or request."""

    id: str
    name: str
    grants: tuple[Grant, ...]

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        grants = (Grant(Role(grant["role"]), grant["study"], tuple(grant["sites"])) for grant in row["grants"])
        return cls(row["id"], row["name"], tuple(grants))

    @property
    def is_admin(self) -> bool:
        return any(grant.role is Role.ADMIN for grant in self.grants)

    @property
    def studies(self) -> list[str]:
        return sorted({grant.study for grant in self.grants if grant.role in STUDY_ROLES and grant.study})

    def roles_in(self, study: str) -> set[Role]:
        return {grant.role for grant in self.grants if grant.study.casefold() == study.casefold()}

    def may_see(self, scope: Scope) -> bool:
        return any(grant.role in STUDY_ROLES and grant.covers(scope) for grant in self.grants)

    def may_see_all(self, scopes: Iterable[Scope]) -> bool:
        return all(map(self.may_see, scopes))

    def may_record(self, scope: Scope) -> bool:
        return any(grant.role in RECORDING_ROLES and grant.covers(scope) for grant in self.grants)


async def find_staff(db: "Executor", staff_id: str) -> Caller | None:
    row = await db.fetchrow("SELECT * FROM staff WHERE lower(id) = lower($1)", staff_id)
    return Caller.from_row(dict(row)) if row else None


async def all_staff(db: "Executor") -> list[Caller]:
    return [Caller.from_row(dict(row)) for row in await db.fetch("SELECT * FROM staff ORDER BY id")]


async def lock_staff(db: "Executor", staff_id: str) -> None:
    """Holds the person's row until the transaction ends."""
    await db.execute("SELECT FROM staff WHERE id = $1 FOR NO KEY UPDATE", staff_id)
