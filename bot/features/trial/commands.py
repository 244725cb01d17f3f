"""`xinglin visits`, `xinglin qc` and `xinglin study`. Only `study sync` needs a database."""

import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config, with_engine
from engine.errors import UserError

if TYPE_CHECKING:
    from engine.turn.engine import Engine
    from skills.trial.study.config import Study
    from skills.trial.study.records import Snapshot

app = typer.Typer()
study_app = typer.Typer(help="Draft and check a study's file.", no_args_is_help=True)
app.add_typer(study_app, name="study")

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml")]
Data = Annotated[Path | None, typer.Option(help="Read the source's files from this folder instead.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

STATES = {"overdue": "已超窗", "last_day": "最后一天", "open": "窗口内", "upcoming": "即将到期"}


@app.command()
def visits(
    study_file: StudyFile,
    data: Data = None,
    as_of: Annotated[str, typer.Option(help="A morning: only what is dated before it counts. Default: now.")] = "",
    as_json: Json = False,
) -> None:
    """List the visits that need attention. What could not be read or scheduled goes to standard error."""
    from engine.clock import Clock
    from skills.trial.sources.dates import Unreadable, read_date
    from skills.trial.study.obstacles import unschedulable
    from skills.trial.study.visits import due, first_on_hold, schedule

    try:
        day = read_date(as_of) if as_of else Clock().now().date()
    except Unreadable as error:
        raise UserError(f"--as-of {as_of}: {error}") from error
    study, snapshot = _read(study_file, data)
    people = [person.before(day) if as_of else person for person in snapshot.participants]
    windows = due(study, people, day)
    if as_json:
        dates = [{"target": w.target, "window_start": w.start, "window_end": w.end} for w in windows]
        _print_json(
            [
                {"subject": w.subject, "visit": w.plan.id, **d, "state": w.state}
                | ({"uncertain": True} if w.uncertain else {})
                for w, d in zip(windows, dates, strict=True)
            ]
        )
    else:
        for w in windows:
            print(
                STATES[w.state],
                w.subject,
                w.plan.label,
                f"目标 {w.target}",
                f"{w.start}～{w.end}" if w.end else "无窗口",
                *([f"不确定：{w.uncertain}的日期没读懂"] if w.uncertain else []),
                sep="\t",
            )
        print(f"{day}：{len(windows)} 次访视需要关注")
    for line in _unread(snapshot):
        print(line, file=sys.stderr)
    for person in unschedulable(study, people, day):
        print(f"无法排期 {person.subject}：{person.reason}", file=sys.stderr)
    for w in (w for each in people for w in first_on_hold(schedule(study, each, day))):
        print(f"暂停中 {w.subject} {w.plan.label} {w.entry.reason}".strip(), file=sys.stderr)


@app.command()
def qc(
    dictionary: Annotated[Path, typer.Option(help="REDCap's data dictionary.")],
    records: Annotated[Path, typer.Option(help="A raw data export.")],
    form_events: Annotated[Path | None, typer.Option(help="The instrument-event mapping.")] = None,
    missing_code: Annotated[list[str] | None, typer.Option(help="One of the project's missing data codes.")] = None,
    date_order: Annotated[str, typer.Option(help="ymd, dmy or mdy, for dates that a spreadsheet respelt.")] = "",
    as_json: Json = False,
) -> None:
    """Check a REDCap export for missing, out-of-range and mistyped values."""
    from skills.trial.sources.dates import ORDERS
    from skills.trial.sources.redcap.checks import check_project
    from skills.trial.sources.redcap.export import read_export
    from skills.trial.study.config import RedcapExport

    order = next((order for order in ORDERS if order == date_order), None)
    if date_order and not order:
        raise UserError(f"--date-order 应为 {'、'.join(ORDERS)} 之一")
    source = RedcapExport(
        kind="redcap_export",
        dictionary=dictionary,
        records=records,
        form_events=form_events,
        missing_codes=missing_code or [],
        date_order=order,
    )
    findings, unchecked = check_project(read_export(source))
    if as_json:
        _print_json({"findings": findings, "unchecked": unchecked})
        return
    for found in findings:
        message = found.message + "（必填）" * (found.required and found.kind == "missing")
        print(found.subject, found.event, found.instance, found.field, message, sep="\t")
    for item in unchecked:
        print(f"未检查 {item.field}：{item.reason}")
    print(f"{len(findings)} 个问题，{len(unchecked)} 项未检查")


@study_app.command()
def init(
    source: Annotated[
        str, typer.Argument(help="A tracker, a folder of SDTM or REDCap files, or REDCap's API address.")
    ],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("study.toml"),
    study_id: Annotated[str, typer.Option("--id", help="Default: the name of the file written.")] = "",
    token_env: Annotated[str, typer.Option(help="The variable that holds REDCap's token.")] = "REDCAP_TOKEN",
    open_label: Annotated[bool, typer.Option("--open-label", help="The study is not blinded.")] = False,
) -> None:
    """Draft a study's file from its data, and show what was guessed."""
    from skills.trial.drafting.guess import draft_study

    if out.exists():
        raise UserError(f"{out} 已存在，请用 --out 另取一个文件名")
    draft = draft_study(source, token_env, open_label)
    text = draft.to_toml(study_id or re.sub(r"[^\w.-]", "_", out.stem), blinded=not open_label)
    try:
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"{out}: 无法写入（{error.strerror}）") from error
    print(f"{text}\n已写入 {out}。按它读到的内容：")
    check(out)


@study_app.command()
def check(study_file: StudyFile, data: Data = None, as_json: Json = False) -> None:
    """Read a study's source, and show how it was understood and what was not."""
    from engine.clock import Clock
    from skills.trial.study.counts import enrolment
    from skills.trial.study.obstacles import unschedulable

    study, snapshot = _read(study_file, data)
    stuck = unschedulable(study, snapshot.participants, Clock().now().date())
    if as_json:
        _print_json({**asdict(snapshot), "unschedulable": stuck})
        return
    for column in snapshot.columns:
        print(f"{column.sheet} {column.letter}列 {column.heading} → {column.meaning or '不读取'}".strip())
    for line in _unread(snapshot):
        print(line)
    for item in snapshot.unchecked:
        print(" ".join(filter(None, ("未检查", item.subject, item.field))), item.reason, sep="：")
    for person in stuck:
        print(f"无法排期 {person.subject}：{person.reason}")
    counts = enrolment(snapshot.participants)
    print(f"筛选 {counts.screened} 人，入组 {counts.enrolled} 人，在组 {counts.active} 人")
    print(f"数据问题 {len(snapshot.findings)} 个")


def _read(study_file: Path, data: Path | None) -> "tuple[Study, Snapshot]":
    import asyncio

    from skills.trial.sources.read import read_study
    from skills.trial.study.config import load_study

    study = load_study(study_file)
    study = study.with_data_in(data) if data else study
    return study, asyncio.run(read_study(study))


def _unread(snapshot: "Snapshot") -> list[str]:
    return [f"未读懂 {cell.where}「{cell.text}」：{cell.reason}" for cell in snapshot.unread]


def _print_json(value: object) -> None:
    import orjson

    typer.echo(orjson.dumps(value))


@study_app.command()
def sync(
    ctx: typer.Context,
    study: Annotated[str | None, typer.Argument(help="A study's id. Without it, every study.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Accept that participants have vanished.")] = False,
    config: Config = None,
) -> None:
    """Read the studies' sources now. A failed read keeps the last good data."""
    from skills.trial.sources.read import ReadFailed
    from skills.trial.store.studies import Studies
    from skills.trial.sync import sync as syncing

    async def work(engine: "Engine") -> None:
        await engine.start()
        studies = engine.service(Studies).studies
        if not (chosen := [each for each in studies.values() if study is None or each.id.lower() == study.lower()]):
            has = f"trial.studies has {', '.join(studies) or 'no study'}" + (f", not {study}" if study else "")
            raise UserError("; ".join([has, *engine.service(Studies).broken.values()]))
        failures = [] if study else list(engine.service(Studies).broken.values())
        for each in chosen:
            try:
                done = await syncing.sync(engine, each, force=force)
            except ReadFailed as error:
                failures.append(f"{each.id}: {error}")
            else:
                print(
                    f"{each.id}: {done.participants} participants, {done.changed} changed,",
                    done.new_findings,
                    "new findings",
                )
        if failures:
            raise UserError("\n".join(failures))

    with_engine(ctx, config, work)
