"""`xinglin staff`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.terminal.running import Config, with_engine

app = typer.Typer(help="The people who are served.", no_args_is_help=True)


@app.command("import")
def import_(ctx: typer.Context, file: Path, config: Config = None) -> None:
    """Add or update people from a CSV or Excel file with id, name, role and optionally study, sites."""
    from engine.db.audit import COMMAND_LINE
    from engine.people.roster import read_roster, save_staff

    people = read_roster(file)
    with_engine(ctx, config, lambda engine: save_staff(engine.db, people, COMMAND_LINE))
    print(f"Imported {len(people)} people.")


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
