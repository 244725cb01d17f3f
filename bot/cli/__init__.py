"""The `xinglin` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import gc
import os
import sys

import typer

from bot import wiring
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
from engine.errors import UserError, unwrapped


def build_app() -> typer.Typer:
    features = wiring.features()
    app = typer.Typer(
        help="Xinglin (杏林), a clinical assistant inside WeChat and WeCom.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"obj": features},  # a command finds them in `ctx.obj`
    )
    for module in (demo, init, doctor, evaluate, serve, backup, privacy, mask):
        app.add_typer(module.app)
    groups = {"staff": staff, "bind": bind, "console": console, "token": tokens, "skills": skills, "data": data}
    for name, module in groups.items():
        app.add_typer(module.app, name=name)
    for feature in features:
        for commands in feature.commands():
            app.add_typer(commands)
    return app


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # no Chinese argument, path or answer would get through
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.set_threshold(50_000)  # loading rules and tables makes many objects and hardly any garbage
    try:
        try:
            app = build_app()
            app()
        finally:
            gc.freeze()  # or the interpreter searches all of it once more on its way out
            sys.stdout.flush()
    except* BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except* UserError as errors:
        sys.exit(f"xinglin: {unwrapped(errors)}")
