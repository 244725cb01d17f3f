"""`xinglin skills`: the definitions written in JSON."""

import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config, with_engine
from engine.errors import UserError

if TYPE_CHECKING:
    from engine.turn.engine import Engine

app = typer.Typer(help="Skills defined in JSON. Changes need no restart.", no_args_is_help=True)


@app.command("list")
def list_(ctx: typer.Context, config: Config = None) -> None:
    """Print each skill with its trigger and next run."""
    from engine.definitions.store import install_shipped, load_definitions

    async def work(engine: "Engine") -> None:
        await install_shipped(engine)
        for name, stored in (await load_definitions(engine.db)).items():
            skill = stored.definition
            trigger = f"{skill.trigger_type} {skill.cron_schedule or skill.event or ''}".strip()
            upcoming = "".join(f"next {at:%F %R}" for at in skill.next_times(engine.clock.now(), 1))
            print(name, trigger, upcoming, skill.description, sep="\t")

    with_engine(ctx, config, work)


@app.command()
def add(ctx: typer.Context, file: Path, config: Config = None) -> None:
    """Add a skill from a JSON file, or replace the one of that name."""
    from engine.db.audit import COMMAND_LINE
    from engine.definitions.checking import check_definition
    from engine.definitions.schema import parse_definition
    from engine.definitions.store import save_definition
    from engine.files.tables import read_text

    text = read_text(file)

    async def work(engine: "Engine") -> None:
        await engine.start()
        definition = parse_definition(text, engine)
        await check_definition(engine, definition)
        await save_definition(engine, definition, COMMAND_LINE)
        print(f"Saved {definition.name}.")

    with_engine(ctx, config, work)


@app.command()
def remove(ctx: typer.Context, name: str, config: Config = None) -> None:
    """Stop a skill."""
    from engine.db.audit import COMMAND_LINE
    from engine.definitions.store import install_shipped, remove_definition

    async def work(engine: "Engine") -> None:
        await install_shipped(engine)
        await remove_definition(engine, name, COMMAND_LINE)
        print(f"Removed {name}.")

    with_engine(ctx, config, work)


@app.command()
def run(
    ctx: typer.Context,
    name: str,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what each person would get; send nothing.")] = False,
    config: Config = None,
) -> None:
    """Run a skill now, for each of its recipients."""
    from engine.definitions import runner, triggers
    from engine.definitions.store import load_definition
    from engine.people.staff import all_staff

    async def work(engine: "Engine") -> None:
        await engine.start()
        if not (definition := await load_definition(engine.db, name)):
            raise UserError(f"没有叫“{name}”的技能")
        if not dry_run:
            count = await triggers.fire(engine, engine.db, definition, uuid.uuid4().hex, {})
            print(f"Queued for {count} people; a running server or worker sends it.")
            return
        for person in filter(definition.is_for, await all_staff(engine.db)):
            messages = await runner.dry_run(engine, definition, person, {})
            for message in messages:
                print(f"--- to {message.staff_id}\n{message.text}")
            if not messages:
                print(f"--- nothing for {person.id}")

    with_engine(ctx, config, work)
