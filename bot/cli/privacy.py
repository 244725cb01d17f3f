"""`xinglin audit`, `xinglin usage` and `xinglin person`: who did what, and what is kept about them."""

import contextlib
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config, with_engine

if TYPE_CHECKING:
    from bot.ops.reports import Period, Rows
    from engine.db.migrate import Migrations
    from engine.turn.engine import Engine

app = typer.Typer()
person_app = typer.Typer(help="Export or erase one person's data.", no_args_is_help=True)
app.add_typer(person_app, name="person")

DAY_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"]
Since = Annotated[datetime | None, typer.Option(formats=DAY_FORMATS, metavar="DAY", help="The first day: 2026-03-01.")]
Until = Annotated[datetime | None, typer.Option(formats=DAY_FORMATS, metavar="DAY", help="The last day.")]
Person = Annotated[str | None, typer.Option(metavar="ID", help="Only this member of staff, by id or name.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="A new .csv or .xlsx file. By default, print CSV.")]
StaffId = Annotated[str, typer.Argument(metavar="ID", help="Also of someone who has been removed from the staff.")]


@app.command()
def audit(
    ctx: typer.Context,
    person: Person = None,
    participant: Annotated[str | None, typer.Option(metavar="CODE", help="Only this participant.")] = None,
    study: Annotated[str | None, typer.Option(metavar="ID", help="Only this study.")] = None,
    since: Since = None,
    until: Until = None,
    output: Output = None,
    config: Config = None,
) -> None:
    """Show who saw which participant and who changed what."""
    from bot.ops.reports import audit_rows

    period = _period(since, until)
    _report(ctx, config, output, lambda engine: audit_rows(engine, period, person, participant, study))


@app.command()
def usage(
    ctx: typer.Context,
    person: Person = None,
    since: Since = None,
    until: Until = None,
    output: Output = None,
    config: Config = None,
) -> None:
    """Show the model's tokens per person and day."""
    from bot.ops.reports import usage_rows

    period = _period(since, until)
    _report(ctx, config, output, lambda engine: usage_rows(engine, period, person))


@person_app.command()
def export(
    ctx: typer.Context,
    staff_id: StaffId,
    file: Annotated[Path, typer.Argument(help="A new .jsonl file.")],
    config: Config = None,
) -> None:
    """Write every row that names a person, one JSON object a line."""
    from bot.ops.personal_data import export_person
    from bot.terminal.files import new_private_file
    from engine.db.audit import COMMAND_LINE

    with new_private_file(file) as lines:
        rows = with_engine(ctx, config, lambda e: export_person(e.db, _migrations(e), staff_id, lines, COMMAND_LINE))
    print(f"Wrote {rows:,} rows to {file}. They include what the person was told about patients.")


@person_app.command()
def erase(
    ctx: typer.Context,
    staff_id: StaffId,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. Without this, only show what would go.")] = False,
    config: Config = None,
) -> None:
    """Delete a person's messages, cases, memory and access, for good."""
    from bot.ops.personal_data import erase_person
    from engine.db.audit import COMMAND_LINE

    done = with_engine(
        ctx, config, lambda e: erase_person(e.db, _migrations(e), staff_id, COMMAND_LINE, dry_run=not yes)
    )
    print(f"{'Erased' if yes else 'Would erase'}: {_listed(done.erased)}.")
    print(f"Kept: {_listed(done.kept)}.")
    print("The audit log and a study's records, such as SAE clocks and bookings, stay. So do earlier backups.")
    if not yes:
        sys.exit("Nothing was changed. Add --yes to erase.")


def _period(since: datetime | None, until: datetime | None) -> "Period":
    from bot.ops.reports import Period

    return Period(since.date() if since else None, until.date() if until else None)


def _report(ctx: typer.Context, config: Path | None, output: Path | None, rows: "Callable[[Engine], Rows]") -> None:
    from bot.ops.reports import save, write_csv

    async def work(engine: "Engine") -> None:
        async with contextlib.aclosing(rows(engine)) as found:
            await (save(found, output) if output else write_csv(found, sys.stdout))

    with_engine(ctx, config, work)


def _migrations(engine: "Engine") -> "Migrations":
    from bot.runtime.process import migrations_of

    return migrations_of(engine.services)


def _listed(rows: dict[str, int]) -> str:
    return ", ".join(f"{count:,} in {table}" for table, count in rows.items()) or "nothing"
