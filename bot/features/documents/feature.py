"""Registers documents and pre-screening."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from bot.feature import Feature, MenuEntry
from bot.features.documents import commands

if TYPE_CHECKING:
    import typer
    from aiohttp import web

    from bot.settings import Settings
    from engine.people.staff import Caller
    from engine.turn.engine import Engine, Service
    from skills.medication.interface import Medication


class DocumentsFeature(Feature):
    audit_actions = {
        "document.add": "添加文件",
        "document.remove": "移除文件",
        "document.restore": "恢复文件",
        "document.purge": "彻底删除文件",
        "criteria.confirm": "确认入排标准",
    }

    def __init__(self, medication: Callable[[], Medication]) -> None:
        self._medication = medication

    def services(self, settings: Settings) -> Sequence[Service]:
        from skills.documents.chat_files import DocumentFilesSkill
        from skills.documents.library import Library
        from skills.documents.skill import DocumentsSkill, NoDocumentsSkill

        library = Library(self._medication(), _blinding)
        return [library, DocumentsSkill(library), NoDocumentsSkill(library), DocumentFilesSkill()]

    def commands(self) -> Sequence[typer.Typer]:
        return [commands.app]

    def pages(self) -> Sequence[web.RouteDef]:
        from bot.features.documents.pages import pages

        return pages

    def menu(self, caller: Caller) -> Sequence[MenuEntry]:
        return [MenuEntry("documents", "book", "文件")]


def _blinding(engine: Engine) -> Mapping[str, bool]:
    from skills.trial.store.studies import Studies

    return {study.id: study.blinded for study in engine.service(Studies).studies.values()}
