"""`xinglin check`, `xinglin drug` and `xinglin export-rules`."""

from pathlib import Path
from typing import Annotated

import typer

from engine.errors import UserError

app = typer.Typer()


@app.command()
def check(
    text: Annotated[str, typer.Argument(help="A message, as a doctor would type it.")] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")] = False,
    jsonl: Annotated[Path | None, typer.Option(help='A file of {"text": ...} lines; prints a verdict a line.')] = None,
    image: Annotated[Path | None, typer.Option(help="A photo of a printed prescription or order sheet.")] = None,
) -> None:
    """Check the drugs in a message against each other and the patient."""
    if [bool(text.strip()), bool(jsonl), bool(image)].count(True) != 1:
        raise UserError("请给出一段文字、--jsonl 文件或 --image 图片，三者选一")
    if image:
        return _check_image(image, as_json=as_json)
    from engine.files.jsonl import print_json, read_texts
    from skills.medication.chat.wording import Framing, render
    from skills.medication.checker import CHECKER

    texts = read_texts(jsonl) if jsonl else [text]
    checker = CHECKER.get()
    for message in texts:
        verdict = checker.check(message)
        if as_json or jsonl:
            print_json(verdict.to_json())
        else:
            print(render(verdict, Framing(whole=True)))


def _check_image(path: Path, *, as_json: bool) -> None:
    from engine.files.jsonl import print_json
    from engine.files.ocr import MAX_PICTURE_BYTES
    from skills.medication.chat.wording import Framing, render
    from skills.medication.checker import CHECKER
    from skills.medication.photos.reading import check_photo

    try:
        with path.open("rb") as file:
            data = file.read(MAX_PICTURE_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: 无法读取（{error.strerror}）") from error
    reading, verdict = check_photo(CHECKER.get(), data)
    if as_json:
        print_json(verdict.to_json() | {"text": reading.text, "doubts": [each._asdict() for each in reading.doubts]})
    else:
        print(render(verdict, Framing(whole=True)), reading.shown, sep="\n\n")


@app.command()
def drug(
    name: Annotated[str, typer.Argument(help="One drug, with its dosage form if that matters.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the card as JSON.")] = False,
) -> None:
    """Show a drug's rules, dose limits and insert."""
    from engine.files.jsonl import print_json
    from skills.medication.card import card
    from skills.medication.checker import CHECKER

    found = card(CHECKER.get(), name)
    if as_json:
        print_json(found.to_json())
    else:
        print(found.full(chars=None))


@app.command()
def export_rules(path: Annotated[Path, typer.Argument(help="The .xlsx file to write.")]) -> None:
    """Write the medication rules as a workbook for a pharmacy to review."""
    from skills.medication import packs
    from skills.medication.rules import hospital, loader

    data = hospital.workbook(loader.load(), packs.RULES.read())
    try:
        with path.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise UserError(f"{path}: 无法写入（{error.strerror}）") from error
    print(f"已导出：{path}")
