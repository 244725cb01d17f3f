"""`xinglin mask`: see what a model would be sent."""

from pathlib import Path
from typing import Annotated

import typer

from engine.errors import UserError

app = typer.Typer()


@app.command()
def mask(
    ctx: typer.Context,
    text: Annotated[str, typer.Argument(help="A message or a note.")] = "",
    jsonl: Annotated[Path | None, typer.Option(help='A file with {"text": ...} on each line.')] = None,
) -> None:
    """Replace names, numbers, addresses and personal dates with placeholders. Each line stands alone."""
    from engine.files.jsonl import print_json, read_texts
    from engine.masking.masker import Masker

    if bool(text) == bool(jsonl):
        raise UserError("请给出一段文字，或 --jsonl 文件，二者选一")

    def unmasked_spans(text: str) -> list[tuple[int, int]]:
        return [span for feature in ctx.obj for span in feature.unmasked_spans(text)]

    if jsonl:
        for line in read_texts(jsonl):
            print_json({"text": Masker(unmasked_spans).mask(line)})
    else:
        print(Masker(unmasked_spans).mask(text))
