"""The `xinglin` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import gc
import os
import sys

import typer

from bot.cli import (
    backup,
    bind,
    console,
    data,
    demo,
    doctor,
    evaluate,
    init,
    mask,
    privacy,
    serve,
    skills,
    staff,
    tokens,
)
from bot.features.case import case_commands as work_up
from bot.features.case import coding_commands as case
from bot.features.medication import commands as medication
from bot.features.trial import commands as trial
from bot.features.trial import sync_command as study
from engine.errors import UserError, unwrapped

app = typer.Typer(
    help="Xinglin (杏林), a clinical assistant inside WeChat and WeCom.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(demo.app)
app.add_typer(init.app)
app.add_typer(doctor.app)
app.add_typer(evaluate.app)
app.add_typer(serve.app)
app.add_typer(backup.app)
app.add_typer(privacy.app)
app.add_typer(trial.app)
app.add_typer(medication.app)
app.add_typer(case.app)
app.add_typer(work_up.app)
app.add_typer(mask.app)
app.add_typer(staff.app, name="staff")
trial.study_app.command()(study.sync)
app.add_typer(bind.app, name="bind")
app.add_typer(console.app, name="console")
app.add_typer(tokens.app, name="token")
app.add_typer(skills.app, name="skills")
app.add_typer(data.app, name="data")


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # no Chinese argument, path or answer would get through
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.set_threshold(50_000)  # loading rules and tables makes many objects and hardly any garbage
    try:
        try:
            app()
        finally:
            gc.freeze()  # or the interpreter searches all of it once more on its way out
            sys.stdout.flush()
    except* BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except* UserError as errors:
        sys.exit(f"xinglin: {unwrapped(errors)}")
