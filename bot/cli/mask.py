"""`xinglin mask`: see what a model would be sent."""

from pathlib import Path
from typing import Annotated

import typer

from engine.errors import UserError

app = typer.Typer()


@app.command()
def mask(
    text: Annotated[str, typer.Argument(help="A message or a note.")] = "",
    jsonl: Annotated[Path | None, typer.Option(help='A file with {"text": ...} on each line.')] = None,
) -> None:
    """Replace names, numbers, addresses and personal dates with placeholders. Each line stands alone."""
    from engine.files.jsonl import print_json, read_texts
    from engine.masking.masker import Masker
    from skills.medication.checker import CHECKER

    if bool(text) == bool(jsonl):
        raise UserError("请给出一段文字，或 --jsonl 文件，二者选一")
    spared = CHECKER.get().spans
    if jsonl:
        for line in read_texts(jsonl):
            print_json({"text": Masker(spared).mask(line)})
    else:
        print(Masker(spared).mask(text))
