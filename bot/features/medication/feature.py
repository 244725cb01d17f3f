"""Registers drug checks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from bot.feature import Check, Feature, MenuEntry
from bot.features.medication import commands

if TYPE_CHECKING:
    import typer
    from aiohttp import web

    from bot.endpoint import Endpoint
    from bot.settings import Settings
    from engine.files.packs import PackKind
    from engine.people.staff import Caller
    from engine.turn.engine import Service
    from skills.medication.interface import Medication
    from skills.medication.skill import MedicationSkill


class MedicationFeature(Feature):
    audit_actions = {"pack.add": "安装数据包", "pack.remove": "移除数据包", "pack.undo": "撤销数据包的改动"}

    @cached_property
    def _skill(self) -> MedicationSkill:
        from skills.medication.skill import MedicationSkill

        return MedicationSkill()

    def interface(self) -> Medication:
        """What the wiring hands to other features."""
        return self._skill

    def services(self, settings: Settings) -> Sequence[Service]:
        from skills.medication.calculators.skill import CalculatorsSkill
        from skills.medication.lookup import LookupSkill
        from skills.medication.photos.skill import PhotosSkill

        return [self._skill, CalculatorsSkill(self._skill), LookupSkill(self._skill), PhotosSkill()]

    def commands(self) -> Sequence[typer.Typer]:
        return [commands.app]

    def packs(self) -> Sequence[PackKind]:
        from skills.medication.packs import KINDS

        return KINDS

    def pages(self) -> Sequence[web.RouteDef]:
        from bot.features.medication import bench, pack_pages, pages

        return [*bench.pages, *pages.pages, *pack_pages.pages]

    def menu(self, caller: Caller) -> Sequence[MenuEntry]:
        return [MenuEntry("medication", "pill", "用药")]

    def endpoints(self) -> Sequence[Endpoint]:
        from bot.features.medication import api

        return [
            api.check_graph_conflict,
            api.calculate,
            api.check_medication,
            api.check_orders,
            api.check_lists,
            api.drug_card,
        ]

    def checks(self, settings: Settings) -> Iterable[Check]:
        return [Check("rules", _count_rules())]

    def unmasked_spans(self, text: str) -> Iterable[tuple[int, int]]:
        from skills.medication.checker import CHECKER

        return CHECKER.get().spans(text)


async def _count_rules() -> str:
    from skills.medication.checker import CHECKER

    return f"{len((await CHECKER.current()).knowledge.rules):,} medication rules."
