"""Sign-in links and sessions. Both are long random keys that are stored only as hashes."""

import secrets
from datetime import datetime, timedelta
from typing import Literal

from bot.accounts.tokens import digest
from engine.db import audit
from engine.db.pool import Executor, Pool, transaction
from engine.people.staff import Caller

Kind = Literal["link", "session"]

PREFIX = "/console"
LINK_MINUTES = 10
LIFETIMES: dict[Kind, timedelta] = {"link": timedelta(minutes=LINK_MINUTES), "session": timedelta(hours=12)}


def new_key() -> str:
    """Only letters and digits, so that no chat client ends a link early."""
    return secrets.token_hex(24)


def link_to(origin: str, key: str) -> str:
    return f"{origin}{PREFIX}/sign-in?key={key}"


async def store_key(db: Executor, kind: Kind, key: str, staff_id: str, now: datetime) -> None:
    sql = """WITH expired AS (DELETE FROM console_key WHERE expires_at < $5)
             INSERT INTO console_key (digest, staff_id, kind, expires_at) VALUES ($1, $2, $3, $4)"""
    await db.execute(sql, digest(key), staff_id, kind, now + LIFETIMES[kind], now)


async def holder_of(db: Executor, kind: Kind, key: str, now: datetime) -> Caller | None:
    """With the rights that they have now."""
    sql = """SELECT staff.* FROM console_key JOIN staff ON staff.id = staff_id
             WHERE digest = $1 AND kind = $2 AND expires_at > $3"""
    row = await db.fetchrow(sql, digest(key), kind, now)
    return Caller.from_row(dict(row)) if row else None


async def redeem_link(db: Pool, link: str, nonce: str, now: datetime) -> str | None:
    """Uses the link up, and returns the key of a new session.

    `nonce` is a key that only one copy of the sign-in page holds. A second tap there, which makes the browser drop the
    first answer, gets the same session again.
    """
    session = digest(f"{link}:{nonce or new_key()}").hex()
    async with transaction(db) as connection:
        sql = "DELETE FROM console_key WHERE digest = $1 AND kind = 'link' AND expires_at > $2 RETURNING staff_id"
        if staff_id := await connection.fetchval(sql, digest(link), now):
            return await open_session(connection, staff_id, now, session)
        just_opened = now + LIFETIMES["session"] - LIFETIMES["link"]
        return session if await holder_of(connection, "session", session, just_opened) else None


async def open_session(db: Executor, staff_id: str, now: datetime, session: str = "") -> str:
    session = session or new_key()
    await store_key(db, "session", session, staff_id, now)
    await audit.record(db, staff_id, "console.sign_in")
    return session


async def close_session(db: Executor, session: str) -> None:
    await db.execute("DELETE FROM console_key WHERE digest = $1", digest(session))
