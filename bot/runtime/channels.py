"""The one place that names every channel."""

from functools import partial

from bot.channels.base import Channel, Host
from bot.channels.official import OfficialAccount
from bot.channels.robot.channel import WeComRobot
from bot.channels.web import WebChat
from bot.channels.wecom.app import WeComApp
from bot.channels.wecom.kf import WeComKf
from bot.messaging import inbox
from bot.settings import Settings


def build_channels(settings: Settings, host: Host) -> list[Channel]:
    """Makes the configured channels, in the order in which they are tried for a push."""
    channels: list[Channel] = [WebChat(partial(inbox.keep_progress, host.db))]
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
