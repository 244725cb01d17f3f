"""`xinglin token`."""

from typing import Annotated

import typer

from bot.terminal.running import Config, with_engine

app = typer.Typer(help="Bearer tokens for the HTTP API.", no_args_is_help=True)


@app.command()
def create(
    ctx: typer.Context,
    name: str,
    staff: Annotated[str, typer.Option(help="The id of the person whose rights and allowance it uses.")],
    config: Config = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from bot.accounts.tokens import create_token
    from engine.db.audit import COMMAND_LINE

    print(with_engine(ctx, config, lambda engine: create_token(engine.db, name, staff, COMMAND_LINE)))


@app.command("list")
def list_(ctx: typer.Context, config: Config = None) -> None:
    """Print each token's name, owner and date."""
    from bot.accounts.tokens import list_tokens

    for token in with_engine(ctx, config, lambda engine: list_tokens(engine.db)):
        print(token["name"], token["staff_id"], f"{token['created_at']:%F}", sep="\t")


@app.command()
def revoke(ctx: typer.Context, name: str, config: Config = None) -> None:
    """Stop a token from working, at once."""
    from bot.accounts.tokens import revoke_token
    from engine.db.audit import COMMAND_LINE

    with_engine(ctx, config, lambda engine: revoke_token(engine.db, name, COMMAND_LINE))
    print(f"Revoked {name}.")
