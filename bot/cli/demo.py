"""`xinglin demo`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config, run, until_stopped

if TYPE_CHECKING:
    from bot.settings import Settings

app = typer.Typer()


@app.command()
def demo(
    ctx: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    config: Config = None,
) -> None:
    """Try it in a browser, with a sample study. Of the settings, only the model and the mirror are used."""
    import logging

    from bot.demo.app import demo_settings, only_demo_in, running_demo
    from bot.runtime.logs import configure_logs
    from bot.runtime.shutdown import running_until
    from bot.settings import load_settings
    from engine.clock import Clock
    from engine.files.paths import state_dir

    async def main(ready: "Settings") -> None:
        async with running_until(until_stopped, ready.server.drain_seconds) as stack:
            address = await stack.enter_async_context(running_demo(ready, ctx.obj, Clock()))
            model = ready.model.name if ready.model else "none (the page says how to connect one)"
            print(f"Xinglin is running. Open {address}\nModel: {model}. Ctrl-C stops it.", flush=True)

    folder = state_dir() / "demo"
    settings = demo_settings(load_settings(config), port, folder)
    configure_logs()
    logging.disable(logging.INFO)
    with only_demo_in(folder):
        run(settings, main, folder)
