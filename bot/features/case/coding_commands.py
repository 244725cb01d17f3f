"""`xinglin code` and `xinglin drg`."""

import csv
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from engine.errors import UserError

if TYPE_CHECKING:
    from skills.case.coding.model import Axis, Code
    from skills.case.coding.system import CodingSystem

app = typer.Typer()

SystemName = Literal["china", "america"]
FORMULA_STARTS = ("=", "+", "-", "@")


@app.command()
def code(
    text: Annotated[list[str] | None, typer.Argument(help="A name, several names, a code or its start.")] = None,
    jsonl: Annotated[Path | None, typer.Option(help='A file with {"text": ...} on each line.')] = None,
    top: Annotated[int, typer.Option(min=1, max=500, help="How many candidates to give.")] = 10,
    procedure: Annotated[bool, typer.Option("--procedure", help="Search procedures, whatever the wording.")] = False,
    system: Annotated[SystemName | None, typer.Option(help="医保版 or ICD-10-CM. By default the text decides.")] = None,
) -> None:
    """Find diagnosis or procedure codes."""
    from engine.files.jsonl import print_json, read_texts
    from skills.case.coding.model import Axis
    from skills.case.coding.systems import Systems, likely_axis

    if bool(text) == bool(jsonl):
        raise UserError("请给出要查的文字，或 --jsonl 文件，二者选一")
    systems = Systems()
    queries = read_texts(jsonl) if jsonl else [" ".join(text or ())]
    chosen: CodingSystem = getattr(systems, system) if system else systems.for_queries(queries)
    for query in queries:
        axis = Axis.PROCEDURE if procedure else likely_axis(query)
        candidates = chosen.search(query, axis, top)
        if jsonl:
            print_json({"candidates": candidates})
        else:
            _show(chosen, axis, candidates)


@app.command()
def drg(
    file: Annotated[Path, typer.Argument(help="CSV or Excel: id, sex, age_years, diagnoses, procedures, ...")],
    system: Annotated[SystemName, typer.Option(help="CHS-DRG or MS-DRG.")] = "china",
) -> None:
    """Group finished inpatient stays into DRGs."""
    from skills.case.coding.stays import read_stays
    from skills.case.coding.systems import Systems

    chosen: CodingSystem = getattr(Systems(), system)
    rows = [["id", "drg", "name", "system", "notes"]]
    for identifier, stay in read_stays(file):
        result = chosen.group(stay)
        cells = [identifier, result.drg, result.name, result.system, "；".join(result.notes)]
        rows.append([f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell for cell in cells])
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


def _show(system: "CodingSystem", axis: "Axis", candidates: "list[Code]") -> None:
    marks = {"grey": "［灰码］", "barred": "［不能作主要编码］"}
    print(candidates[0].system if candidates else f"{system.name}编码表里没有找到相近的名称或编码")
    for candidate in candidates:
        problems = system.check(candidate.code, axis, principal=True)
        print(f"{candidate.code:<14} {candidate.name}{''.join(marks[problem.kind] for problem in problems)}")
