"""Bearer tokens for the HTTP API. Each acts as one member of staff, and is stored only as a hash."""

import hashlib
import secrets

import asyncpg
from aiohttp import web

from engine.db import audit
from engine.db.pool import Pool, transaction
from engine.errors import UserError
from engine.people.staff import Caller, find_staff


def digest(secret: str) -> bytes:
    """A plain hash is enough for secrets that are long and random."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


async def create_token(db: Pool, name: str, staff_id: str, actor: str) -> str:
    token = f"xl_{secrets.token_urlsafe(32)}"
    async with transaction(db) as connection:
        if not (person := await find_staff(connection, staff_id)):
            raise UserError(f"名单里没有 {staff_id}")
        if not await connection.fetchval(
            "INSERT INTO api_token (name, digest, staff_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1",
            name,
            digest(token),
            person.id,
        ):
            raise UserError(f"已有叫“{name}”的令牌")
        await audit.record(connection, actor, "token.create", detail=f"{name} for {person.id}")
    return token


async def list_tokens(db: Pool) -> list[asyncpg.Record]:
    return await db.fetch("SELECT name, staff_id, created_at FROM api_token ORDER BY name")


async def revoke_token(db: Pool, name: str, actor: str) -> None:
    async with transaction(db) as connection:
        if not await connection.fetchval("DELETE FROM api_token WHERE name = $1 RETURNING 1", name):
            raise UserError(f"没有叫“{name}”的令牌")
        await audit.record(connection, actor, "token.revoke", detail=name)


async def require_token(request: web.Request, db: Pool) -> Caller:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    query = "SELECT staff.* FROM api_token JOIN staff ON staff.id = staff_id WHERE digest = $1"
    if scheme.lower() == "bearer" and (row := await db.fetchrow(query, digest(token.strip()))):
        return Caller.from_row(dict(row))
    raise web.HTTPUnauthorized(
        text='{"error": "a valid bearer token is required"}',
        content_type="application/json",
        headers={"WWW-Authenticate": "Bearer"},
    )
