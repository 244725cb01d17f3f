"""`xinglin case`: a work-up in the terminal. It needs no database, and stores nothing."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config
from engine.errors import UserError

if TYPE_CHECKING:
    from bot.settings import Settings
    from skills.case.workup.state import Case, StageName

app = typer.Typer()


@app.command()
def case(
    text: Annotated[list[str] | None, typer.Argument(help="The case, as a doctor would write it.")] = None,
    file: Annotated[Path | None, typer.Option(help="A text file that holds the case.")] = None,
    answer: Annotated[list[str] | None, typer.Option(help="The answer to the next question. May be repeated.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's response.")] = False,
    config: Config = None,
) -> None:
    """Work up a case: intake, diagnosis, treatment, coding and audit. Exits 1 if a stage failed."""
    import asyncio

    from bot.settings import load_settings
    from engine.files.tables import read_text
    from skills.case.workup.state import MAX_CASE_CHARS, Case, Report

    if bool(text) == bool(file):
        raise UserError("请给出病例文字，或 --file 文件，二者选一")
    narrative = (read_text(file) if file else " ".join(text or ())).strip()
    if not 0 < len(narrative) <= MAX_CASE_CHARS:
        raise UserError(f"病例应有 1 到 {MAX_CASE_CHARS} 字，现在是 {len(narrative)} 字")
    settings, answers = load_settings(config), list(answer or ())
    state = Case(narrative=narrative)
    while (state := asyncio.run(_run(settings, state, quiet=as_json))).question:
        print(f"❓ 模型想问：{state.question}", file=sys.stderr)
        reply = answers.pop(0) if answers else _typed()
        state = state.told(reply) if reply not in ("", "继续") else state.gone_on()
    if as_json:
        print(state.model_dump_json(include=set(Report.model_fields)))
    raise typer.Exit(1 if state.errors else 0)


def _typed() -> str:
    if not sys.stdin.isatty():
        print("没有回答，按现有信息往下做。", file=sys.stderr)
        return ""
    return str(typer.prompt("回答（直接回车则继续）", default="", show_default=False, err=True)).strip()


async def _run(settings: "Settings", state: "Case", *, quiet: bool) -> "Case":
    from engine.clock import Clock
    from engine.llm.model import Model
    from skills.case.coding.systems import Systems
    from skills.case.workup import pipeline, render
    from skills.case.workup.work import Work
    from skills.medication.checker import CHECKER

    async def show(current: "Case", stage: "StageName") -> None:
        check = current.patient_info.drug_check if stage == "intake" and current.patient_info else None
        for text in () if quiet else filter(None, [render.stage(current, stage), render.conflicts(check)]):
            print(text, end="\n\n", flush=True)

    model, checker = Model(settings.model) if settings.model else None, await CHECKER.current()
    work = Work(state, model, checker, Systems(), checker.spans, Clock(settings.server.timezone.key))
    try:
        return await pipeline.run(state, work, show)
    finally:
        if model:
            await model.close()
