"""`xinglin data`: packs of other people's data."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.feature import packs_of
from engine.errors import UserError

if TYPE_CHECKING:
    from engine.files.packs import Installed, PackKind

app = typer.Typer(help="Add, list and remove data packs.", no_args_is_help=True)

Kind = Annotated[str, typer.Argument(help="One of the kinds that `xinglin data list` shows.")]


@app.command()
def add(
    ctx: typer.Context,
    kind: Kind,
    path: Annotated[Path, typer.Argument(help="A file or a folder.")],
    yes: Annotated[bool, typer.Option("--yes", help="Accept the verdicts that it weakens.")] = False,
) -> None:
    """Install a pack in place of the last one of its kind. Running servers pick it up."""
    from engine.files.packs import Unconfirmed

    try:
        _install(ctx, kind, lambda pack: pack.add(path))
    except Unconfirmed as unconfirmed:
        print("以下核对结果会被放宽：", *unconfirmed.losses, sep="\n  ")
        if not (yes or (sys.stdin.isatty() and typer.confirm("确认安装吗"))):
            raise UserError(f"{unconfirmed}。确认无误请加 --yes") from None
        token = unconfirmed.token
        _install(ctx, kind, lambda pack: pack.add(path, confirmed=token))


@app.command()
def fetch(
    ctx: typer.Context,
    kind: Kind,
    mirror: Annotated[str, typer.Option(help="An address that holds copies of the files.")] = "",
) -> None:
    """Download a pack from its publisher and install it."""
    _install(ctx, kind, lambda pack: pack.fetch(mirror))


@app.command("list")
def list_packs(
    ctx: typer.Context,
) -> None:
    """Show each kind of pack and what is installed."""
    for kind in packs_of(ctx.obj).values():
        pack = kind.installed()
        state = f"{pack.summary}（{pack.added[:10]}，来自 {pack.source}）" if pack else "未安装"
        print(f"{kind.name:<8} {kind.title}：{state}")


@app.command()
def remove(ctx: typer.Context, kind: Kind) -> None:
    """Remove a pack."""
    _named(ctx, kind).remove()
    print(f"已移除 {kind}")


@app.command()
def undo(ctx: typer.Context, kind: Kind) -> None:
    """Take back the last install or removal of a pack."""
    _named(ctx, kind).undo()
    print(f"已撤销 {kind} 的上一次改动")


def _named(ctx: typer.Context, name: str) -> "PackKind":
    kinds = packs_of(ctx.obj)
    if name.lower() not in kinds:
        raise UserError(f"没有 {name} 这种数据包，可选：{'、'.join(kinds)}")
    return kinds[name.lower()]


def _install(ctx: typer.Context, name: str, install: "Callable[[PackKind], Installed]") -> None:
    from bot.terminal.progress import progress

    kind = _named(ctx, name)
    if kind.licence:
        print(kind.licence)
    with progress(f"正在安装 {kind.name}"):
        installed = install(kind)
    print(f"已安装 {name}：{installed.summary}")
