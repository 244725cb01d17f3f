"""`xinglin console`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bot.terminal.running import Config, with_engine
from engine.errors import UserError

if TYPE_CHECKING:
    from engine.turn.engine import Engine

app = typer.Typer(help="The web console.", no_args_is_help=True)


@app.command()
def link(ctx: typer.Context, staff_id: Annotated[str, typer.Argument(metavar="ID")], config: Config = None) -> None:
    """Print a link that signs this person in, once, within ten minutes."""
    from bot.accounts import keys
    from bot.settings import load_settings
    from engine.db import audit
    from engine.db.pool import transaction
    from engine.people.staff import find_staff

    server, key = load_settings(config).server, keys.new_key()

    async def store(engine: "Engine") -> None:
        async with transaction(engine.db) as db:
            if not (person := await find_staff(db, staff_id)):
                raise UserError(f"名单里没有 {staff_id}，请先 xinglin staff import")
            await keys.store_key(db, "link", key, person.id, engine.clock.now())
            await audit.record(db, audit.COMMAND_LINE, "console.link", detail=person.id)

    with_engine(ctx, config, store)
    host = "127.0.0.1" if server.host in ("", "0.0.0.0", "::") else server.host
    print(keys.link_to(server.public_url or f"http://{f'[{host}]' if ':' in host else host}:{server.port}", key))
