"""The server: it takes callbacks, answers turns at once, and runs the jobs that people are waiting for."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Sequence

import asyncpg
from aiohttp import web
from aiohttp.typedefs import Handler

from bot.api.app import build_api
from bot.channels.base import Malformed
from bot.console.app import add_console, to_console
from bot.endpoint import PREFIX
from bot.runtime.monitoring import monitoring_routes
from bot.runtime.process import Process
from bot.runtime.watch import Watch
from engine.db.pool import Outage
from engine.errors import UserError
from engine.queues.pump import Pump

log = logging.getLogger(__name__)

PROCESS = web.AppKey("process", Process)
JOBS_AT_ONCE = 50


def build_app(process: Process, front_page: Handler = to_console) -> web.Application:
    app = web.Application(middlewares=[_errors_as_statuses, _hold_until_started])
    app[PROCESS] = process
    app.router.add_get("/", front_page)
    app.router.add_get("/healthz", _healthy)
    app.add_routes(monitoring_routes(process))
    endpoints = [endpoint for feature in process.features for endpoint in feature.endpoints()]
    api_routes = [route for feature in process.features for route in feature.api_routes()]
    app.add_subapp(PREFIX, build_api(process.engine, endpoints, api_routes))
    add_console(app, process)
    for feature in process.features:
        app.add_routes(feature.routes(process.engine))
    for channel in process.channels.values():
        app.add_routes(channel.routes())
    return app


@contextlib.asynccontextmanager
async def serving(process: Process, app: web.Application) -> AsyncIterator[int]:
    """Yields the port. On leaving, it stops listening and finishes the turns in flight."""
    engine, address = process.engine, process.settings.server
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        await _listen(runner, address.host, address.port)
        await engine.start()
    except BaseException:
        await runner.cleanup()
        raise
    if engine.model:
        engine.model.warm_up()
    watch = Watch(engine)
    job_pump = _job_pump(process, watch)
    engine.on_job_scheduled = job_pump.wake
    async with asyncio.TaskGroup() as tasks:
        connections = [tasks.create_task(channel.run()) for channel in process.channels.values()]
        answering, working = tasks.create_task(process.inbox.pump.run()), tasks.create_task(job_pump.run())
        watching = tasks.create_task(watch.run())
        port = runner.addresses[0][1]
        log.info("serving", extra={"host": address.host, "port": port, "channels": list(process.channels)})
        try:
            yield port
        finally:
            await runner.cleanup()
        process.inbox.pump.stop()
        watching.cancel()
        working.cancel()  # a job may take minutes; the next process to see it takes it over
        await answering
        # The last replies leave while the channels are still connected.
        await process.delivery.pump.empty()
        for connection in connections:
            connection.cancel()


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port, backlog=1024).start()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(f"server: cannot listen on {host}:{port} ({reason})") from error


def _job_pump(process: Process, watch: Watch) -> Pump:
    engine = process.engine

    async def claim(running: list[int], room: int) -> Sequence[asyncpg.Record]:
        due = await engine.jobs.due(process.id, running, immediate=True)
        if watch.standing_in:
            due += await engine.jobs.due(process.id, running, immediate=False)
        return await engine.jobs.claim(process.id, running, due[:room]) if due else ()

    return Pump(claim, engine.jobs.run, JOBS_AT_ONCE)


@web.middleware
async def _hold_until_started(request: web.Request, handler: Handler) -> web.StreamResponse:
    """While the skills load, callbacks are stored and acknowledged, and everything else waits."""
    process = request.app[PROCESS]
    if not process.engine.started.is_set():
        callbacks = (route.path for channel in process.channels.values() for route in channel.routes())
        if request.path not in callbacks:
            await process.engine.started.wait()
    return await handler(request)


@web.middleware
async def _errors_as_statuses(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (Malformed, web.RequestPayloadError, ConnectionResetError) as error:
        refusal = web.HTTPBadRequest(text="cannot be read")
        refusal.force_close()  # aiohttp drops a connection whose body it could not decode, and the client must know
        raise refusal from error
    except Outage as error:
        log.warning("a request was refused", extra={"why": type(error).__name__})
        raise web.HTTPServiceUnavailable(text="try again shortly") from error


async def _healthy(_: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})
