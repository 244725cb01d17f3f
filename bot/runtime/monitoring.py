"""/readyz for anyone, and /metrics for an administrator's token."""

import asyncio
from collections.abc import Iterator, Sequence

import asyncpg
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bot.accounts.tokens import require_token
from bot.messaging import inbox
from engine.db.pool import Outage
from engine.queues import jobs, outbox, processes
from engine.turn import budget
from engine.turn.engine import Engine

READY_SECONDS = 2

# These come from the database, so every server reports them for the whole deployment. $1 is now, and $2 today.
GAUGES = processes.GAUGES | inbox.GAUGES | outbox.GAUGES | jobs.GAUGES | budget.GAUGES
_READ_GAUGES = "SELECT " + ", ".join(f"({query}) AS {name}" for name, (_, query) in GAUGES.items())


def monitoring_routes(engine: Engine) -> Sequence[web.RouteDef]:
    async def ready(_: web.Request) -> web.Response:
        """Chat goes on without a worker, so its absence must not make a load balancer drop this server."""
        try:
            async with asyncio.timeout(READY_SECONDS):
                working = await processes.worker_alive(engine.db)
        except (Outage, TimeoutError, asyncpg.PostgresError):
            return web.json_response({"status": "no database"}, status=503)
        return web.json_response({"status": "ready" if working else "no worker"})

    async def metrics(request: web.Request) -> web.Response:
        if not (await require_token(request, engine.db)).is_admin:
            raise web.HTTPForbidden(text="an administrator's token is required")
        now = engine.clock.now()
        [values] = await engine.db.fetch(_READ_GAUGES, now, now.date())
        body = await asyncio.to_thread(generate_latest) + generate_latest(_Gauges(values))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    return [web.get("/readyz", ready), web.get("/metrics", metrics)]


class _Gauges(Collector):
    def __init__(self, values: asyncpg.Record) -> None:
        self._values = values

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, (meaning, _) in GAUGES.items():
            yield GaugeMetricFamily(f"xinglin_{name}", meaning, float(self._values[name] or 0))
