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
from bot.runtime.process import Process
from engine.db.pool import Outage
from engine.files.paths import FULL_BYTES, LOW_BYTES, free_bytes
from engine.queues import jobs, outbox, planning, processes
from engine.turn import budget

READY_SECONDS = 2
# Chat goes on in these states, so they must not make a load balancer drop this server.
SERVING = ("ready", "no worker", "low disk")

# These come from the database, so every server reports them for the whole deployment. $1 is now, and $2 today.
GAUGES = processes.GAUGES | inbox.GAUGES | outbox.GAUGES | jobs.GAUGES | budget.GAUGES
_READ_GAUGES = "SELECT " + ", ".join(f"({query}) AS {name}" for name, (_, query) in GAUGES.items())


def monitoring_routes(process: Process) -> Sequence[web.RouteDef]:
    engine = process.engine

    async def ready(_: web.Request) -> web.Response:
        status = await _status(process)
        return web.json_response({"status": status}, status=200 if status in SERVING else 503)

    async def metrics(request: web.Request) -> web.Response:
        if not (await require_token(request, engine.db)).is_admin:
            raise web.HTTPForbidden(text="an administrator's token is required")
        now = engine.clock.now()
        [values] = await engine.db.fetch(_READ_GAUGES, now, now.date())
        body = await asyncio.to_thread(generate_latest) + generate_latest(_Gauges(values))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    return [web.get("/readyz", ready), web.get("/metrics", metrics)]


async def _status(process: Process) -> str:
    if (free := await asyncio.to_thread(free_bytes)) < FULL_BYTES:
        return "disk full"
    db, failure = process.engine.db, "no database"
    try:
        async with asyncio.timeout(READY_SECONDS):
            working = await processes.worker_alive(db) and not await planning.is_stalled(db)
            failure = "cannot write"
            await processes.beat(db, process.id, process.role)
    except (Outage, TimeoutError, asyncpg.PostgresError):
        return failure
    if not working:
        return "no worker"
    return "low disk" if free < LOW_BYTES else "ready"


class _Gauges(Collector):
    def __init__(self, values: asyncpg.Record) -> None:
        self._values = values

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, (meaning, _) in GAUGES.items():
            yield GaugeMetricFamily(f"xinglin_{name}", meaning, float(self._values[name] or 0))
