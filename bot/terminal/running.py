"""What the commands that need a database share."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from bot.settings import Settings
    from engine.turn.engine import Engine

Result = TypeVar("Result")

Config = Annotated[
    Path | None, typer.Option("--config", envvar="XINGLIN_CONFIG", help="The settings file.", show_default=False)
]


def run(settings: "Settings", work: "Callable[[Settings], Awaitable[Result]]", folder: Path | None = None) -> Result:
    """Runs `work` with a database: the user's own, or the embedded one in `folder`."""
    import uvloop

    from bot.runtime.process import with_servers

    async def main(ready: "Settings") -> Result:
        return await work(ready)

    with with_servers(settings, folder) as ready:
        return uvloop.run(main(ready))


def with_engine(ctx: typer.Context, config: Path | None, work: "Callable[[Engine], Awaitable[Result]]") -> Result:
    from bot.runtime.process import open_engine
    from bot.settings import load_settings

    async def main(settings: "Settings") -> Result:
        async with open_engine(settings, ctx.obj) as engine:
            return await work(engine)

    return run(load_settings(config), main)


async def until_stopped() -> None:
    """Returns on the first SIGTERM or Ctrl-C. A second Ctrl-C ends the process at once, which loses nothing."""
    import asyncio
    import gc
    import signal

    # What is loaded by now stays for good, and need not be searched for cycles again.
    gc.freeze()
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopped.set)
    await stopped.wait()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.remove_signal_handler(number)
    # `timeout` and `make` each pass it on. Dying of the second would leave the embedded servers running.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
