"""What a feature registers. The command line, server, console and doctor know features only through this.

Every command imports every feature, so a feature imports what it needs inside its methods.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pathlib import Path

    import typer
    from aiohttp import web

    from bot.endpoint import Endpoint
    from bot.settings import Settings
    from engine.files.packs import PackKind
    from engine.people.staff import Caller
    from engine.turn.engine import Engine, Service

CHECK_SECONDS = 30


class MenuEntry(NamedTuple):
    path: str  # under /console/
    icon: str  # an id in the console's icons.svg
    label: str


class Panel(NamedTuple):
    """A feature's share of the Today page. Its template defines the macros `stats`, `urgent`, `work` and `side`."""

    template: str
    values: Mapping[str, object]


class Check(NamedTuple):
    """A line of `xinglin doctor`. `result` gives what was found, or raises a Note or a UserError."""

    name: str
    result: Awaitable[str]
    seconds: float = CHECK_SECONDS


class Note(Exception):
    """Raised by a check that did not fail, but found something that the operator should know."""


class Feature:
    message_kinds: Mapping[str, str] = {}  # the console's labels
    audit_actions: Mapping[str, str] = {}

    def services(self, settings: Settings) -> Sequence[Service]:
        """Its skills and other services."""
        return ()

    def commands(self) -> Sequence[typer.Typer]:
        """Its commands, which become those of `xinglin`."""
        return ()

    def packs(self) -> Sequence[PackKind]:
        return ()

    def pages(self) -> Sequence[web.RouteDef]:
        """Its console pages. Their templates are in the folder `templates` beside the feature."""
        return ()

    def menu(self, caller: Caller) -> Sequence[MenuEntry]:
        return ()

    async def today(self, engine: Engine, caller: Caller, query: Mapping[str, str]) -> Panel | None:
        """`query` is that of the page's address."""
        return None

    async def subjects_in(self, engine: Engine, study: str, text: str) -> Iterable[str]:
        """The study's participants that a text names, for the audit log."""
        return ()

    async def sites(self, engine: Engine) -> Mapping[str, Sequence[str]]:
        """The studies in which a role can be given, each with the sites that are known."""
        return {}

    def endpoints(self) -> Sequence[Endpoint]:
        return ()

    def api_routes(self) -> Sequence[web.RouteDef]:
        """Routes with a protocol of their own, behind the API's tokens and limits."""
        return ()

    def routes(self, engine: Engine) -> Sequence[web.RouteDef]:
        """Routes outside the console and the API. Each must check its caller itself."""
        return ()

    def checks(self, settings: Settings) -> Iterable[Check]:
        """What `xinglin doctor` tries, before it opens the database."""
        return ()

    def files(self, settings: Settings) -> Iterable[Path]:
        """The files outside the database that a backup must hold."""
        return ()

    def check_staff(self, staff: Sequence[Caller]) -> None:
        """Raises a Note if the staff list does not fit what `checks` found."""

    def unmasked_spans(self, text: str) -> Iterable[tuple[int, int]]:
        """The spans that `xinglin mask`, which runs no service, must leave."""
        return ()


class ChatOnly(Feature):
    """A feature that is one skill, named as "module:Class"."""

    def __init__(self, skill: str) -> None:
        self._skill = skill

    def services(self, settings: Settings) -> Sequence[Service]:
        return [pkgutil.resolve_name(self._skill)()]


def services_of(features: Iterable[Feature], settings: Settings) -> list[Service]:
    return [service for feature in features for service in feature.services(settings)]


def packs_of(features: Iterable[Feature]) -> dict[str, PackKind]:
    return {kind.name: kind for feature in features for kind in feature.packs()}
