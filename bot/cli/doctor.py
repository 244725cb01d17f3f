"""`xinglin doctor`."""

import typer

from bot.terminal.running import Config, run
from engine.errors import UserError

app = typer.Typer()


@app.command()
def doctor(ctx: typer.Context, config: Config = None) -> None:
    """Try the database, Redis, the worker, each channel, the model and each study, and say how to fix a failure."""
    import uvloop

    from bot.ops.doctor import Doctor, Result
    from bot.settings import load_settings

    failures = []

    def report(result: Result) -> None:
        print(f"{result.status:<4}  {result.name}: {result.text}", flush=True)
        if result.status == "FAIL":
            failures.append(result.name)

    settings = load_settings(config)
    examiner = Doctor(settings, ctx.obj, report)
    uvloop.run(examiner.check_what_needs_no_database())
    try:
        run(settings, examiner.check_what_needs_the_database)
    except UserError as error:
        report(Result("database", "FAIL", str(error)))
        report(Result("worker, staff and channels", "note", "Not tried, since they need the database."))
    if failures:
        raise UserError(f"failed: {', '.join(failures)}")
