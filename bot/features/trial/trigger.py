"""REDCap's Data Entry Trigger."""

import hmac

from aiohttp import web

from bot.accounts.tokens import digest
from bot.api.hooks import call_limiter
from engine.turn.engine import Engine
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import take_hint


def trigger_route(engine: Engine) -> web.RouteDef:
    count_call, studies = call_limiter(engine), engine.service(Studies)

    async def data_entered(request: web.Request) -> web.Response:
        """Asks for a new read of the source. The body is ignored, since REDCap does not sign it."""
        secret, study = studies.settings.trigger_secret, studies.studies.get(request.match_info["study"])
        given = digest(request.match_info["secret"])
        if not (secret and hmac.compare_digest(given, digest(secret.get_secret_value())) and study):
            raise web.HTTPNotFound
        count_call(study.id)
        await take_hint(engine, study)
        return web.Response(text="ok")

    return web.post("/hooks/redcap/{study}/{secret}", data_entered)
