"""`xinglin init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

EXAMPLE = Path(__file__).parents[1] / "config.example.toml"


@app.command()
def init(path: Annotated[Path, typer.Argument(help="A new file, or its folder.")] = Path("config.toml")) -> None:
    """Write a commented settings file that works as it is."""
    from bot.terminal.files import new_private_file

    file = path / "config.toml" if path.is_dir() else path
    with new_private_file(file) as settings:
        settings.write(EXAMPLE.read_bytes())
    print(f"Wrote {file}. Fill in a channel and a model there, then:")
    for command in ("staff import staff.csv", "doctor", "serve"):
        print(f"  xinglin {command} --config {shlex.quote(str(file))}")
