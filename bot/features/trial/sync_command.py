"""`xinglin study sync`, the one study command that needs the database."""

from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config, with_engine
from engine.errors import UserError

if TYPE_CHECKING:
    from engine.turn.engine import Engine


def sync(
    study: Annotated[str | None, typer.Argument(help="A study's id. Without it, every study.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Accept that participants have vanished.")] = False,
    config: Config = None,
) -> None:
    """Read the studies' sources now. A failed read keeps the last good data."""
    from skills.trial.sources.read import ReadFailed
    from skills.trial.store.studies import Studies
    from skills.trial.sync import sync as syncing

    async def work(engine: "Engine") -> None:
        await engine.start()
        studies = engine.service(Studies).studies
        if not (chosen := [each for each in studies.values() if study is None or each.id.lower() == study.lower()]):
            raise UserError(
                f"trial.studies has {', '.join(studies) or 'no study'}" + (f", not {study}" if study else "")
            )
        failures = []
        for each in chosen:
            try:
                done = await syncing.sync(engine, each, force=force)
            except ReadFailed as error:
                failures.append(f"{each.id}: {error}")
            else:
                print(
                    f"{each.id}: {done.participants} participants, {done.changed} changed,",
                    done.new_findings,
                    "new findings",
                )
        if failures:
            raise UserError("\n".join(failures))

    with_engine(config, work)
