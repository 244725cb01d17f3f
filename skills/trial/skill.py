"""Plugs the trial team's assistant into the engine."""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path

from engine.people.staff import RECORDING_ROLES, Caller
from engine.text.state_calendar import state_calendar
from engine.turn.core import Engine
from engine.turn.skill import Reading
from engine.turn.tools import Tool
from engine.turn.turn import Turn
from skills.trial.chat import coordinating, drugs, participant, reading, sae, study, visits
from skills.trial.reports import alert, overview, problems, rows, weekly
from skills.trial.safety import clocks, escalation
from skills.trial.settings import TrialSettings
from skills.trial.store.studies import Library
from skills.trial.store.view import SYNC_JOB
from skills.trial.study.config import Study
from skills.trial.study.workdays import calendar_warning
from skills.trial.sync import changes, sync

log = logging.getLogger(__name__)

WARM_SECONDS, RETRY_SECONDS = 1, 30
LOOK_UPS = (
    visits.get_upcoming_visits,
    participant.read_clinical_data,
    participant.where_to_correct,
    coordinating.check_visit_date,
    drugs.check_participant_drug,
    study.get_study_figures,
    study.list_problems,
    study.get_weekly_report,
)
RECORDS = (coordinating.book_visit, coordinating.record_contact, coordinating.pause_reminders, coordinating.hand_over)

BRIEF = """\
用户参与临床研究：{studies}。
- 受试者的事一律用工具查。“5号”可能是人也可能是日期，按句意定；错别字按本意理解（超床是超窗，随方是随访）。
- PD 一般指方案偏离；在肿瘤研究里也指疾病进展，拿不准就问。
- “行不行”只查不改；用户明确要约才预约。
- 不给受试者的姓名和电话（请用户查本中心的鉴认代码表），不做不良事件分级，不建议停药或调量，不猜分组。
- SAE 只能由 PI 发“关闭SAE 编号 处理结果”关闭。你不能上报，也不能说已上报。"""


class TrialSkill(Library):
    name = "trial"
    migrations = Path(__file__).with_name("migrations")
    definitions = Path(__file__).with_name("definitions")
    events = (*changes.EVENTS, clocks.OPENED)

    def __init__(self, settings: TrialSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.tools = [
            *(Tool(function, offered=self._takes_part) for function in LOOK_UPS),
            *(
                Tool(f, acts=True, offered=self._records, in_scheduled_runs=False, activity="正在记录…")
                for f in RECORDS
            ),
            Tool(sae.report_possible_sae, acts=True, offered=self._takes_part, in_scheduled_runs=False),
        ]
        self.topics = {area: words for area, (_, words) in weekly.AREAS.items()}
        self.jobs = {SYNC_JOB: sync.run_job, clocks.ESCALATION: escalation.escalate}
        self.actions = {
            "morning_alert": alert.morning_alert,
            "weekly_report": weekly.weekly_report,
            "sae_notice": escalation.first_notice,
            "data_check": problems.data_check,
        }
        self.rows = {
            each.__name__: each for each in (rows.participants, rows.visits, rows.adverse_events, rows.findings)
        }
        self._polled: dict[str, str] = {}

    async def start(self, engine: Engine) -> None:
        await super().start(engine)
        for each in self.studies.values():
            await asyncio.to_thread(_load_calendars, each, engine.clock.now().year)
            if not await engine.db.fetchval("SELECT 1 FROM trial_source WHERE study = $1", each.id):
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
        for each in self.studies.values():
            if self._polled.get(each.id) != (key := sync.poll_key(each, engine.clock.now())):
                await sync.schedule_poll(engine, each)
                self._polled[each.id] = key

    def help(self, caller: Caller) -> Sequence[str]:
        return reading.HELP if self._takes_part(caller) else ()

    def brief(self, caller: Caller) -> str:
        names = [f"{each.name}（{each.id}）" for each in self.studies_of(caller)]
        return BRIEF.format(studies="、".join(names)) if names else ""

    async def read(self, turn: Turn) -> Reading | None:
        return await reading.read(turn) if self._takes_part(turn.caller) else None

    def review(self, turn: Turn, prose: str) -> Reading | None:
        return drugs.review(turn, prose)

    def _takes_part(self, caller: Caller) -> bool:
        return bool(self.studies_of(caller))

    def _records(self, caller: Caller) -> bool:
        return any(caller.roles_in(each.id) & RECORDING_ROLES for each in self.studies_of(caller))


def _load_calendars(each: Study, this_year: int) -> None:
    """They read files when first used, which must not happen in a turn."""
    state_calendar()
    for year in range(this_year - 1, this_year + 4):
        calendar_warning(year, each.calendar)
