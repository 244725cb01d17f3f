"""The one place that names every skill and channel."""

from collections.abc import Sequence
from pathlib import Path

from bot.accounts.binding import BindingSkill
from bot.accounts.sign_in import ConsoleSkill
from bot.channels.base import Channel, Host
from bot.channels.official import OfficialAccount
from bot.channels.robot.channel import WeComRobot
from bot.channels.web import WebChat
from bot.channels.wecom.app import WeComApp
from bot.channels.wecom.kf import WeComKf
from bot.runtime.retention import Retention
from bot.settings import Settings
from engine.builtin.feedback import FeedbackSkill
from engine.builtin.forwarding import ForwardingSkill
from engine.builtin.help import HelpSkill
from engine.builtin.memory import MemorySkill
from engine.builtin.reminders import RemindersSkill
from engine.db.migrate import ENGINE_MIGRATIONS
from engine.definitions.service import Definitions
from engine.turn.engine import Service
from skills.case.skill import CaseSkill
from skills.medication.skill import MedicationSkill
from skills.trial.skill import TrialSkill
from skills.trial.store.studies import Studies


def build_services(settings: Settings) -> list[Service]:
    """In the order in which they start, and in which 帮助 lists them."""
    medication = MedicationSkill()
    studies = Studies(settings.trial, settings.folder, medication)
    return [
        medication,
        CaseSkill(medication),
        studies,
        TrialSkill(studies),
        RemindersSkill(),
        ForwardingSkill(),
        MemorySkill(),
        FeedbackSkill(),
        HelpSkill(),
        ConsoleSkill(settings.server.public_url),
        BindingSkill(),
        Definitions(),
        Retention(settings.retention),
    ]


def build_channels(settings: Settings, host: Host) -> list[Channel]:
    """In the order in which they are tried for a push."""
    channels: list[Channel] = [WebChat()]
    app = WeComApp(settings.wecom.app, host) if settings.wecom.app else None
    if app:
        channels.append(app)
    if settings.wecom.robot:
        channels.append(WeComRobot(settings.wecom.robot, host, app))
    if settings.wecom.kf and app:
        channels.append(WeComKf(settings.wecom.kf, host, app))
    if settings.wechat.official:
        channels.append(OfficialAccount(settings.wechat.official, host))
    return channels


def migration_folders(services: Sequence[Service]) -> dict[str, Path]:
    own = {"engine": ENGINE_MIGRATIONS, "bot": Path(__file__).with_name("migrations")}
    return own | {each.name: each.migrations for each in services if each.migrations}
