"""`xinglin backup` and `xinglin restore`."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config, Result, run

if TYPE_CHECKING:
    from bot.settings import Settings
    from engine.db.migrate import Migrations
    from engine.db.pool import Pool

app = typer.Typer()


@app.command()
def backup(
    ctx: typer.Context,
    path: Annotated[Path, typer.Argument(help="A new file, or a folder to put a dated one in.")] = Path(),
    config: Config = None,
) -> None:
    """Save the database and the packs to one file. Servers may keep running."""
    from bot.ops.backup import back_up

    file = path / f"xinglin-{datetime.now().astimezone():%Y%m%d-%H%M%S}.zip" if path.is_dir() else path
    manifest = _unmigrated(ctx, config, lambda pool, migrations: back_up(pool, migrations, file))
    print(f"Saved {manifest} to {file}. It holds patient data, unencrypted.")


@app.command()
def restore(
    ctx: typer.Context,
    file: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Delete what the database holds now.")] = False,
    config: Config = None,
) -> None:
    """Load a backup, wholly or not at all. Stop the servers and workers first."""
    from bot.ops import backup

    manifest = _unmigrated(
        ctx, config, lambda pool, migrations: backup.restore(pool, migrations, file, replace=replace)
    )
    print(f"Restored {manifest}, as of {manifest.made_at.astimezone():%F %T %Z}.")


def _unmigrated(
    ctx: typer.Context, config: Path | None, work: "Callable[[Pool, Migrations], Awaitable[Result]]"
) -> Result:
    from bot.feature import services_of
    from bot.runtime.process import database_url, migrations_of
    from bot.settings import load_settings
    from engine.db.pool import connect

    settings = load_settings(config)
    migrations = migrations_of(services_of(ctx.obj, settings))

    async def main(ready: "Settings") -> Result:
        async with connect(database_url(ready), size=1) as pool:
            return await work(pool, migrations)

    return run(settings, main)
