"""`xinglin backup` and `xinglin restore`."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial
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
    encrypt_to: Annotated[
        str | None, typer.Option(envvar="XINGLIN_BACKUP_PUBLIC_KEY", help="A public key from `xinglin backup-key`.")
    ] = None,
    config: Config = None,
) -> None:
    """Save the database, the packs and the studies' files to one file. Servers may keep running."""
    from bot.ops.backup import back_up
    from bot.settings import load_settings

    settings, suffix = load_settings(config), ".zip.age" if encrypt_to else ".zip"
    file = path / f"xinglin-{datetime.now().astimezone():%Y%m%d-%H%M%S}{suffix}" if path.is_dir() else path
    files = [each for feature in ctx.obj for each in feature.files(settings)]
    work = partial(back_up, path=file, folder=settings.folder, files=files, public_key=encrypt_to)
    manifest = _unmigrated(ctx, settings, work)
    print(f"Saved {manifest} to {file}. It holds patient data, {'encrypted' if encrypt_to else 'unencrypted'}.")


@app.command()
def backup_key(file: Annotated[Path, typer.Argument(help="A new file for the secret key.")]) -> None:
    """Make a key for encrypted backups, and print its public half. Keep the file away from the server."""
    from bot.ops.encryption import new_key
    from bot.terminal.files import new_private_file

    secret, public = new_key()
    with new_private_file(file) as output:
        output.write(secret.encode())
    print(public)


@app.command()
def restore(
    ctx: typer.Context,
    file: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Delete what the database holds now.")] = False,
    key: Annotated[Path | None, typer.Option(help="The key file of an encrypted backup.")] = None,
    config: Config = None,
) -> None:
    """Load a backup, wholly or not at all. Stop the servers and workers first."""
    from bot.ops import backup
    from bot.settings import load_settings

    settings = load_settings(config)
    work = partial(backup.restore, path=file, folder=settings.folder, key_file=key, replace=replace)
    manifest = _unmigrated(ctx, settings, work)
    print(f"Restored {manifest}, as of {manifest.made_at.astimezone():%F %T %Z}.")


def _unmigrated(
    ctx: typer.Context, settings: "Settings", work: "Callable[[Pool, Migrations], Awaitable[Result]]"
) -> Result:
    from bot.feature import services_of
    from bot.runtime.process import database_url, migrations_of
    from engine.db.pool import connect

    migrations = migrations_of(services_of(ctx.obj, settings))

    async def main(ready: "Settings") -> Result:
        async with connect(database_url(ready), size=1) as pool:
            return await work(pool, migrations)

    return run(settings, main)
