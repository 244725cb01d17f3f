"""Registers case work-ups, codes and DRGs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from bot.feature import Feature
from bot.features.case import case_commands, coding_commands

if TYPE_CHECKING:
    import typer

    from bot.endpoint import Endpoint
    from bot.settings import Settings
    from engine.files.packs import PackKind
    from engine.turn.engine import Service
    from skills.medication.interface import Medication


class CaseFeature(Feature):
    def __init__(self, medication: Callable[[], Medication]) -> None:
        self._medication = medication

    def services(self, settings: Settings) -> Sequence[Service]:
        from skills.case.skill import CaseSkill

        return [CaseSkill(self._medication())]

    def commands(self) -> Sequence[typer.Typer]:
        return [coding_commands.app, case_commands.app]

    def packs(self) -> Sequence[PackKind]:
        from skills.case.coding.packs import KINDS

        return KINDS

    def endpoints(self) -> Sequence[Endpoint]:
        from bot.features.case import case_api, coding_api

        return [case_api.analyze_case, coding_api.search_codes, coding_api.look_up_code, coding_api.group_stay]
