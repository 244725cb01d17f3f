"""`xinglin eval`."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config, run
from engine.errors import UserError

if TYPE_CHECKING:
    from bot.ops.evaluation.scenarios import Script
    from bot.ops.evaluation.scoring import Outcome
    from bot.settings import Settings

app = typer.Typer()


@app.command("eval")
def evaluate(
    ctx: typer.Context,
    cases: Annotated[Path | None, typer.Option(help="Medication cases of your own, as JSON lines.")] = None,
    suite: Annotated[
        list[str] | None, typer.Option(help="Only these: medication, conversations, memory, multi-step, trial, cases.")
    ] = None,
    pass_mark: Annotated[float, typer.Option(min=0, max=100, help="Exit with 1 below this score.")] = 90,
    at_once: Annotated[int, typer.Option(min=1, max=6, help="How many chats the model gets at a time.")] = 4,
    config: Config = None,
) -> None:
    """Score the configured model on invented chats. It uses neither your database nor your channels."""
    import logging

    from bot.ops.evaluation import scenarios, scoring, stage
    from bot.runtime.logs import configure_logs
    from bot.settings import load_settings

    settings, script = load_settings(config), scenarios.shipped()
    script.scenarios += scenarios.read_cases(cases) if cases else []
    known = dict.fromkeys(scenario.suite for scenario in script.scenarios)
    if unknown := [name for name in suite or () if name not in known]:
        raise UserError(f"there is no suite {unknown[0]}; choose from {', '.join(known)}")
    script.scenarios = [scenario for scenario in script.scenarios if scenario.suite in (suite or known)]

    configure_logs()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory(prefix="xinglin-eval-") as folder:
        os.environ["XINGLIN_STATE_DIR"] = folder  # the hospital's packs stay out too, so that scores can be compared
        outcomes = run(stage.isolated(settings, Path(folder)), lambda ready: _play(ctx, ready, script, at_once))
    print(*scoring.report(outcomes), sep="\n")
    if any(scoring.SOFTER in outcome.shifts for outcome in outcomes):
        raise UserError("a verdict was softer with the model; do not use it, and report this")
    if scoring.score(outcomes) < pass_mark:
        raise UserError(f"the score is below the pass mark of {pass_mark:g}%")


async def _play(ctx: typer.Context, settings: "Settings", script: "Script", at_once: int) -> "list[Outcome]":
    import contextlib

    from bot.ops import model_checks
    from bot.ops.evaluation.scoring import Outcome
    from bot.ops.evaluation.stage import Theatre
    from bot.runtime.process import database_url
    from bot.terminal.progress import progress
    from engine.db.pool import connect
    from engine.llm.model import Model

    if not settings.model:
        raise UserError("model: must be set, since it is what is scored")
    model = Model(settings.model)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(model.close)
        await model_checks.answers(model)
        theatre = Theatre(
            settings, ctx.obj, await stack.enter_async_context(connect(database_url(settings))), script.now, at_once
        )
        advance = stack.enter_context(progress("Replaying", 2 * len(script.scenarios)))
        await theatre.prepare()
        without = await theatre.play(script.scenarios, advance, with_model=False)
        with_model = await theatre.play(script.scenarios, advance, with_model=True)
    return list(map(Outcome, script.scenarios, with_model, without))
