"""Registers what every deployment has: signing in, binding, skills in JSON, webhooks and retention."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bot.feature import Feature

if TYPE_CHECKING:
    from aiohttp import web

    from bot.settings import Settings
    from engine.turn.engine import Engine, Service


class CoreFeature(Feature):
    def services(self, settings: Settings) -> Sequence[Service]:
        from bot.accounts.binding import BindingSkill
        from bot.console.skill import ConsoleSkill
        from bot.runtime.retention import Retention
        from engine.definitions.service import Definitions
        from engine.turn.speech import Speech

        return [
            ConsoleSkill(settings.server.public_url),
            BindingSkill(),
            Definitions(),
            Retention(settings.retention),
            Speech(settings.speech),
        ]

    def routes(self, engine: Engine) -> Sequence[web.RouteDef]:
        from bot.api.hooks import webhook_route

        return [webhook_route(engine)]
