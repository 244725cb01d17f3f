"""`xinglin staff`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.terminal.running import Config, with_engine

app = typer.Typer(help="The people who are served.", no_args_is_help=True)


@app.command("import")
def import_(
    ctx: typer.Context,
    file: Path,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what would change; save nothing.")] = False,
    config: Config = None,
) -> None:
    """Add or update people from a CSV or Excel file with id, name, role and optionally study, sites."""
    from engine.db.audit import COMMAND_LINE
    from engine.people.imports import import_staff
    from engine.people.roster import changes_by, read_roster

    people = read_roster(file)
    if dry_run:
        changes = with_engine(ctx, config, lambda engine: changes_by(engine.db, people))
        print(*changes, f"{len(changes)} of {len(people)} people would change.", sep="\n")
    else:
        changes = with_engine(ctx, config, lambda engine: import_staff(engine.db, people, COMMAND_LINE))
        print(*(change for change in changes if change.before), f"Imported {len(people)} people.", sep="\n")


@app.command()
def undo(ctx: typer.Context, config: Config = None) -> None:
    """Undo the last import, except for people who have been edited since."""
    from engine.db.audit import COMMAND_LINE
    from engine.people.imports import undo_import

    print(*with_engine(ctx, config, lambda engine: undo_import(engine.db, COMMAND_LINE)), sep="\n")


@app.command("list")
def list_(ctx: typer.Context, config: Config = None) -> None:
    """Print everyone with their roles."""
    from engine.people.roster import describe_grants
    from engine.people.staff import all_staff

    for person in with_engine(ctx, config, lambda engine: all_staff(engine.db)):
        print(person.id, person.name, describe_grants(person), sep="\t")


@app.command()
def remove(ctx: typer.Context, staff_id: Annotated[str, typer.Argument(metavar="ID")], config: Config = None) -> None:
    """Take away a person's access, preferences and reminders, at once."""
    from engine.db.audit import COMMAND_LINE
    from engine.people.roster import remove_staff

    with_engine(ctx, config, lambda engine: remove_staff(engine.db, staff_id, COMMAND_LINE))
    print(f"Removed {staff_id}.")
