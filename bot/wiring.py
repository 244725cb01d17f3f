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
from bot.runtime.retention import RetentionSkill
from bot.settings import Settings
from engine.builtin.forwarding import ColleaguesSkill
from engine.builtin.memory import MemorySkill
from engine.builtin.reminders import RemindersSkill
from engine.db.migrate import ENGINE_MIGRATIONS
from engine.definitions.skill import DefinitionsSkill
from engine.turn.skill import Skill
from skills.case.skill import CaseSkill
from skills.medication.skill import MedicationSkill
from skills.trial.skill import TrialSkill


def build_skills(settings: Settings) -> list[Skill]:
    """In the order in which they read a message."""
    return [
        ColleaguesSkill(),
        MemorySkill(),
        BindingSkill(),
        ConsoleSkill(settings.server.public_url),
        TrialSkill(settings.trial, settings.folder),
        RemindersSkill(),
        DefinitionsSkill(),
        RetentionSkill(settings.retention),
        CaseSkill(),
        MedicationSkill(),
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


def migration_folders(skills: Sequence[Skill]) -> dict[str, Path]:
    own = {"engine": ENGINE_MIGRATIONS, "bot": Path(__file__).with_name("migrations")}
    return own | {skill.name: skill.migrations for skill in skills if skill.migrations}
