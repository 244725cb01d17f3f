"""Registers clinical trials."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from bot.feature import Check, Feature, MenuEntry, Note, Panel
from bot.features.trial import commands

if TYPE_CHECKING:
    from pathlib import Path

    import typer
    from aiohttp import web

    from bot.settings import Settings
    from engine.people.staff import Caller
    from engine.turn.engine import Engine, Service
    from skills.medication.interface import Medication


class TrialFeature(Feature):
    message_kinds = {
        "morning-alert": "晨报",
        "weekly-report": "周报",
        "data-check": "数据核查",
        "data-loss": "数据缺失",
        "sae": "安全提醒",
        "sae-watch": "安全提醒",
    }
    audit_actions = {
        "trial.contact": "登记联系",
        "trial.deviation": "登记方案偏离",
        "trial.query": "发质疑",
        "trial.answered": "答复质疑",
        "trial.closed": "关闭质疑",
        "trial.reopened": "重开质疑",
        "study.note": "修改研究说明",
        "trial.booked": "预约",
        "trial.unbooked": "取消预约",
        "trial.no_answer": "致电未接",
        "trial.reached": "致电接通",
        "trial.held": "据报已来",
        "trial.delayed": "访视延迟",
        "trial.on_hold": "暂停给药",
        "trial.skipped": "访视未做",
        "trial.paused": "暂停提醒",
        "trial.resumed": "恢复提醒",
        "trial.undone": "撤销记录",
        "trial.escalate": "上报 PI",
        "trial.handover": "交接",
        "tracker.upload": "上传登记表",
        "sae.open": "SAE 开始计时",
        "sae.awareness": "更正获知时间",
        "sae.close": "SAE 结束计时",
        "sae.reopen": "SAE 重新打开",
        "sae.merge": "SAE 合并",
        "sae.report": "SAE 记录上报",
        "sae.remark": "SAE 建议关闭",
        "loss.confirm": "确认数据缺失",
    }

    def __init__(self, medication: Callable[[], Medication]) -> None:
        self._medication = medication
        self._checked_ids: set[str] = set()

    def services(self, settings: Settings) -> Sequence[Service]:
        from bot.features.trial.tracker_chat import TrackerFilesSkill
        from skills.trial.safety.outsiders import Outsiders
        from skills.trial.skill import TrialSkill
        from skills.trial.store.studies import Studies

        studies = Studies(settings.trial, settings.folder, self._medication())
        return [studies, TrialSkill(studies), Outsiders(studies), TrackerFilesSkill(settings.server.public_url)]

    def commands(self) -> Sequence[typer.Typer]:
        return [commands.app]

    def pages(self) -> Sequence[web.RouteDef]:
        from bot.features.trial import call_pages, record_pages, sae_pages, study_pages, tracker_pages

        return [*study_pages.pages, *call_pages.pages, *sae_pages.pages, *record_pages.pages, *tracker_pages.pages]

    def menu(self, caller: Caller) -> Sequence[MenuEntry]:
        return [MenuEntry("studies", "study", "研究")] if caller.studies or caller.is_admin else []

    async def today(self, engine: Engine, caller: Caller, query: Mapping[str, str]) -> Panel:
        from bot.features.trial.call_pages import call_list
        from bot.features.trial.study_pages import today_panel

        panel = await today_panel(engine, caller)
        return panel._replace(values={**panel.values, "calls": await call_list(engine, caller, query)})

    async def subjects_in(self, engine: Engine, study: str, text: str) -> Iterable[str]:
        from skills.trial.store.view import datasets

        named = (data.named_in(text) for data in await datasets(engine) if data.study.id == study)
        return [code for codes in named for code in codes]

    async def sites(self, engine: Engine) -> Mapping[str, Sequence[str]]:
        from skills.trial.store.view import datasets

        return {
            data.study.id: sorted({*(site.id for site in data.study.sites), *filter(None, data.by_site)})
            for data in await datasets(engine)
        }

    def routes(self, engine: Engine) -> Sequence[web.RouteDef]:
        from bot.features.trial.trigger import trigger_route

        return [trigger_route(engine)]

    def checks(self, settings: Settings) -> Iterable[Check]:
        from bot.features.trial.checks import check_study
        from skills.trial.sync.sync import READ_SECONDS

        for path in settings.trial.studies:
            yield Check(f"study {path}", check_study(settings.folder / path, self._checked_ids), READ_SECONDS)

    def files(self, settings: Settings) -> Iterable[Path]:
        from bot.features.trial.files import files_of

        return [file for path in settings.trial.studies for file in files_of(settings.folder / path)]

    def check_staff(self, staff: Sequence[Caller]) -> None:
        named = {study for person in staff for study in person.studies}
        if unknown := sorted(study for study in named if study.casefold() not in self._checked_ids):
            raise Note(f"People have roles in {', '.join(unknown)}, which trial.studies does not have.")
