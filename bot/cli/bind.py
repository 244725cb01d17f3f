"""`xinglin bind`."""

from typing import Annotated

import typer

from bot.terminal.running import Config, with_engine

app = typer.Typer(help="Tie personal WeChat accounts to members of staff.", no_args_is_help=True)


@app.command()
def code(
    ctx: typer.Context, staff: Annotated[str, typer.Argument(help="The person's id.")], config: Config = None
) -> None:
    """Print a single-use code, which the person sends from the account to be bound."""
    from bot.accounts.binding import create_code
    from engine.db.audit import COMMAND_LINE

    print(with_engine(ctx, config, lambda engine: create_code(engine.db, staff, COMMAND_LINE)))


@app.command("list")
def list_(ctx: typer.Context, config: Config = None) -> None:
    """Print each bound account's owner, channel, id and date."""
    from bot.accounts.binding import list_accounts

    for row in with_engine(ctx, config, lambda engine: list_accounts(engine.db)):
        print(row["staff_id"], row["channel"], row["account"], f"{row['bound_at']:%F}", sep="\t")


@app.command()
def remove(ctx: typer.Context, channel: str, account: str, config: Config = None) -> None:
    """Take an account's access away, at once."""
    from bot.accounts.binding import unbind
    from engine.db.audit import COMMAND_LINE

    with_engine(ctx, config, lambda engine: unbind(engine.db, channel, account, COMMAND_LINE))
    print(f"Unbound {account}.")
