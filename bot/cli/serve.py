"""`xinglin serve` and `xinglin worker`."""

from typing import TYPE_CHECKING

import typer

from bot.terminal.running import Config, run, until_stopped
from engine.errors import UserError

if TYPE_CHECKING:
    from bot.settings import Settings

app = typer.Typer()


@app.command()
def serve(ctx: typer.Context, config: Config = None) -> None:
    """Migrate, then answer chat. With the embedded servers it runs the worker too."""
    from bot.runtime.logs import configure_logs
    from bot.runtime.process import open_process
    from bot.runtime.shutdown import running_until
    from bot.server import build_app, serving
    from bot.settings import load_settings

    settings = load_settings(config)
    embedded = settings.database is None

    async def main(ready: "Settings") -> None:
        async with running_until(until_stopped, ready.server.drain_seconds) as stack:
            process = await stack.enter_async_context(open_process(ready, ctx.obj, "all" if embedded else "server"))
            await stack.enter_async_context(serving(process, build_app(process)))
            if embedded:
                from bot.runtime.worker import working

                await stack.enter_async_context(working(process))

    configure_logs()
    run(settings, main)


@app.command()
def worker(ctx: typer.Context, config: Config = None) -> None:
    """Send alerts and reminders, sync studies and profile conversations. For a database of your own."""
    from bot.runtime.logs import configure_logs
    from bot.runtime.process import open_process
    from bot.runtime.shutdown import running_until
    from bot.runtime.worker import working
    from bot.settings import load_settings

    async def main(ready: "Settings") -> None:
        async with running_until(until_stopped, ready.server.drain_seconds) as stack:
            process = await stack.enter_async_context(open_process(ready, ctx.obj, "worker"))
            await stack.enter_async_context(working(process))

    settings = load_settings(config)
    if settings.database and not settings.redis:
        raise UserError("redis.url: must be set for a worker")
    configure_logs()
    run(settings, main)
