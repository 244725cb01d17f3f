"""`xinglin docs`. Only `search` needs no database."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config, with_engine
from engine.errors import UserError

if TYPE_CHECKING:
    from engine.turn.engine import Engine

app = typer.Typer()
docs = typer.Typer(help="Protocols, guidelines and procedures.", no_args_is_help=True)
app.add_typer(docs, name="docs")

File = Annotated[Path, typer.Argument(help="A PDF or Word (.docx) file.")]
Study = Annotated[str, typer.Option(help="The study whose team may read it.")]
Hospital = Annotated[bool, typer.Option("--hospital", help="It is the hospital's, and all staff may read it.")]


@docs.command()
def search(
    file: File,
    text: Annotated[str, typer.Argument(help="A question or some words.")] = "",
    jsonl: Annotated[Path | None, typer.Option(help='A file of {"text": ...} lines; prints JSON for each.')] = None,
    top: Annotated[int, typer.Option(min=1, max=100, help="How many passages.")] = 3,
) -> None:
    """Print the passages of one file that best fit a question."""
    if bool(text.strip()) == bool(jsonl):
        raise UserError("请给出一个问题，或 --jsonl 文件，二者选一")
    from engine.files.documents.reading import read_document
    from engine.files.jsonl import print_json, read_texts
    from engine.files.tables import read_bytes
    from engine.turn.quoting import cite
    from skills.documents.text.body import Body
    from skills.documents.text.index import Index
    from skills.documents.text.query import query_terms
    from skills.medication.checker import CHECKER

    questions = read_texts(jsonl) if jsonl else [text]
    body = Body(read_document(read_bytes(file), file.name).blocks)
    index = Index(body)
    for question in questions:
        found = index.search(query_terms(CHECKER.get(), question), top)
        passages = [(body.cut(span), body.page(focus), body.section(focus).title) for span, focus, _ in found]
        if jsonl:
            print_json({"passages": [dict(zip(("text", "page", "section"), each, strict=True)) for each in passages]})
        else:
            shown = (cite(words, file.stem, section, page).text for words, page, section in passages)
            print("\n\n".join(shown) or "没有查到这些字词。")


@docs.command()
def add(
    ctx: typer.Context,
    file: File,
    study: Study = "",
    hospital: Hospital = False,
    title: Annotated[str, typer.Option(help="One that exists makes this its next version. Default: the name.")] = "",
    version: Annotated[str, typer.Option(help="Default: that in the file's name, or else the date.")] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Add it in spite of a warning.")] = False,
    config: Config = None,
) -> None:
    """Add a document, or a new version of one."""
    from engine.db.audit import COMMAND_LINE
    from engine.files.tables import read_bytes
    from skills.documents import adding

    if bool(study) == hospital:
        raise UserError("谁可以读它？请给出 --study 研究编号，或 --hospital，二者选一")
    data = read_bytes(file)

    async def work(engine: "Engine") -> str:
        await engine.start()
        addition = await adding.prepare(engine, data, file.name, study, COMMAND_LINE, title, version)
        try:
            await adding.add(engine, addition, confirmed=yes)
        except adding.NeedsConfirmation as warning:
            raise UserError(f"{warning}确定要添加，请加 --yes。") from None
        return addition.summary

    print(f"已添加{with_engine(ctx, config, work)}")


@docs.command("list")
def list_(ctx: typer.Context, config: Config = None) -> None:
    """Print each version's number, owner, title, version, state and date."""
    from skills.documents import store

    for each in with_engine(ctx, config, lambda engine: store.versions(engine.db)):
        print(each.id, each.owner, each.title, each.version, each.state, f"{each.added_at.astimezone():%F}", sep="\t")


@docs.command()
def remove(
    ctx: typer.Context,
    numbers: Annotated[list[int], typer.Argument(metavar="NUMBER...", help="Of versions, from `docs list`.")],
    purge: Annotated[
        bool, typer.Option("--purge", help="Also delete the text, so that it cannot be restored.")
    ] = False,
    config: Config = None,
) -> None:
    """Remove versions. The one before, if there is one, comes into force."""
    from engine.db.audit import COMMAND_LINE
    from engine.db.pool import transaction
    from skills.documents import store

    async def work(engine: "Engine") -> list[str]:
        async with transaction(engine.db) as db:
            chosen = [each for each in await store.versions(db) if each.id in numbers]
            if absent := set(numbers) - {each.id for each in chosen}:
                raise UserError(f"没有 {min(absent)} 号文件。编号见 xinglin docs list")
            for each in chosen:
                await store.remove(db, each, COMMAND_LINE, engine.clock.now())
                if purge:
                    await store.purge(db, each, COMMAND_LINE)
            left = [each for each in await store.versions(db) if each.in_force]
        successors = [each for each in left if any(each.is_version_of(gone.study, gone.title) for gone in chosen)]
        return [*(f"已移除{each.name}。" for each in chosen), *(f"现行的是{each.name}。" for each in successors)]

    print(*with_engine(ctx, config, work), sep="\n")
