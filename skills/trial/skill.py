"""Plugs the trial team's assistant into the engine."""

import asyncio
import logging
from pathlib import Path

from engine.people.staff import RECORDING_ROLES, Caller
from engine.text.state_calendar import state_calendar
from engine.turn.answer import Check
from engine.turn.drafts import Draft
from engine.turn.engine import Engine
from engine.turn.skill import Skill
from engine.turn.turn import Turn
from skills.trial import prompts
from skills.trial.chat import coordinating, drugs, sae_awareness, sae_records, watches, watching
from skills.trial.chat.commands import COMMANDS
from skills.trial.reports import alert, overview, problems, rows, weekly
from skills.trial.safety import clocks, escalation, losses
from skills.trial.store.studies import Studies
from skills.trial.store.view import SYNC_JOB
from skills.trial.study.config import Study
from skills.trial.study.workdays import calendar_warning
from skills.trial.sync import changes, sync
from skills.trial.toolset import trial_tools

log = logging.getLogger(__name__)

WARM_SECONDS, RETRY_SECONDS = 1, 30


class TrialSkill(Skill):
    name = "trial"
    shares_look_ups = True
    commands = COMMANDS
    examples = {"访视": ("受试者编号",), "SAE": ("P001 住院了",)}
    cues = (
        "受试者",
        "访视",
        "入组",
        "研究",
        "临床试验",
        "方案禁",
        "周报",
        "日报",
        "预约",
        "撤销",
        "质疑",
        "偏离",
        "上报",
        "登记",
        "记录",
        "sae",
        "ae",
    )
    definitions = Path(__file__).with_name("definitions")
    events = (*changes.EVENTS, clocks.OPENED)

    def __init__(self, studies: Studies) -> None:
        self._studies = studies
        self.tools = trial_tools(self._records)
        self.answers = {
            sae_records.TOLD_OF: sae_awareness.take_learned,
            coordinating.WHY_PAUSED: coordinating.take_reason,
            watches.CONFIRM: watches.take_confirmation,
        }
        self.topics = {area: words for area, (_, words) in weekly.AREAS.items()}
        self.jobs = {
            SYNC_JOB: sync.run_job,
            clocks.ESCALATION: escalation.escalate,
            escalation.FOLLOW_UP: escalation.remind_of_follow_up,
            losses.JOB: losses.remind,
        }
        self.actions = {
            "morning_alert": alert.morning_alert,
            "weekly_report": weekly.weekly_report,
            "sae_notice": escalation.first_notice,
            "data_check": problems.data_check,
            watches.ACTION: watches.run_watch,
        }
        self.rows = {
            each.__name__: each for each in (rows.participants, rows.visits, rows.adverse_events, rows.findings)
        }
        self._polled: dict[str, str] = {}

    async def start(self, engine: Engine) -> None:
        for each in self._studies.studies.values():
            await asyncio.to_thread(_load_calendars, each, engine.clock.now().year)
            await sync.schedule_poll(engine, each, immediate=True)

    async def keep_warm(self, engine: Engine) -> None:
        """Follows each sync, whichever process made it, and each new day."""
        while True:
            try:
                await overview.prepare(engine)
            except Exception:  # only a head start is lost: whoever needs the data loads them
                log.warning("study data were not loaded ahead", exc_info=True)
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(WARM_SECONDS)

    async def plan(self, engine: Engine) -> None:
        await escalation.recover_from_time_jump(engine)
        for each in self._studies.studies.values():
            if self._polled.get(each.id) != (key := sync.poll_key(each, engine.clock.now())):
                await sync.schedule_poll(engine, each)
                self._polled[each.id] = key

    async def row_fields(self, engine: Engine) -> dict[str, list[str]]:
        return await rows.fields(engine)

    def serves(self, caller: Caller) -> bool:
        return bool(self._studies.studies_of(caller))

    def brief(self, caller: Caller) -> str:
        names = [f"{each.name}（{each.id}）" for each in self._studies.studies_of(caller)]
        return prompts.BRIEF.format(studies="、".join(names))

    async def watch(self, turn: Turn) -> None:
        await watching.watch(turn)

    def review(self, turn: Turn, draft: Draft) -> None:
        draft.parts += filter(
            None, [drugs.prohibited_in(turn, f"{draft.about} {drugs.without_cautions(draft.own_words)}")]
        )

    def warning_about(self, turn: Turn, text: str) -> Check | None:
        return drugs.prohibited_in(turn, text)

    def _records(self, caller: Caller) -> bool:
        return any(caller.roles_in(each.id) & RECORDING_ROLES for each in self._studies.studies_of(caller))


def _load_calendars(each: Study, this_year: int) -> None:
    """They read files when first used, which must not happen in a turn."""
    state_calendar()
    for year in range(this_year - 1, this_year + 4):
        calendar_warning(year, each.calendar)
