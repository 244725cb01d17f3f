"""/readyz for anyone, and /metrics for an administrator's token."""

import asyncio
from collections.abc import Iterator, Sequence

import asyncpg
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bot.accounts.tokens import require_token
from engine.db.pool import OUTAGE, Executor
from engine.turn.engine import Engine

READY_SECONDS = 2
WORKERS = "SELECT count(*) FROM live_process WHERE role IN ('worker', 'all')"

# These come from the database, so every server reports them for the whole deployment. $1 is now, and $2 today.
GAUGES = {
    "servers": ("Servers alive", "SELECT count(*) FROM live_process WHERE role <> 'worker'"),
    "workers": ("Workers alive", WORKERS),
    "inbox_waiting": ("Messages not yet answered", "SELECT count(*) FROM inbox WHERE answered_at IS NULL"),
    "inbox_oldest_seconds": (
        "Age of the oldest message not yet answered",
        "SELECT extract(epoch FROM now() - min(received_at)) FROM inbox WHERE answered_at IS NULL",
    ),
    "outbox_waiting": ("Messages not yet sent", "SELECT count(*) FROM outbox WHERE state = 'pending'"),
    "outbox_retrying": (
        "Messages whose last send failed, and that are being tried again",
        "SELECT count(failing_since) FROM outbox WHERE state = 'pending'",
    ),
    "outbox_failed": ("Messages given up on", "SELECT count(*) FROM outbox WHERE state = 'failed'"),
    "jobs_due": ("Jobs that are due and not done", "SELECT count(*) FROM job WHERE done_at IS NULL AND due_at <= $1"),
    "jobs_late_seconds": (
        "How late the longest-waiting job is",
        "SELECT extract(epoch FROM $1 - min(due_at)) FROM job WHERE done_at IS NULL AND due_at <= $1",
    ),
    "tokens_today": ("The model's tokens used today", "SELECT sum(tokens) FROM token_use WHERE day = $2"),
}
_READ_GAUGES = "SELECT " + ", ".join(f"({query}) AS {name}" for name, (_, query) in GAUGES.items())


async def worker_alive(db: Executor) -> bool:
    return bool(await db.fetchval(WORKERS))


def monitoring_routes(engine: Engine) -> Sequence[web.RouteDef]:
    async def ready(_: web.Request) -> web.Response:
        """Chat goes on without a worker, so its absence must not make a load balancer drop this server."""
        try:
            async with asyncio.timeout(READY_SECONDS):
                working = await worker_alive(engine.db)
        except (*OUTAGE, asyncpg.PostgresError):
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
