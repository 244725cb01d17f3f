"""Numbering a text that someone was sent before, for a platform that drops repeats. Owns the table `recent_text`."""

import hashlib
from dataclasses import replace

from bot.channels.base import Parcel
from engine.db.batching import Batching
from engine.db.pool import Executor

MARK = "\n（同样的内容，第{}次）"
MARK_BYTES = len(MARK.format(10**6).encode())

# Another attempt at the same parcel keeps its number, so that the platform does drop that one.
_COUNT = """
INSERT INTO recent_text AS seen (digest, parcel) VALUES ($1, $2)
ON CONFLICT (digest) DO UPDATE SET times = seen.times + (seen.parcel <> $2)::int, parcel = $2, at = now()
RETURNING times
"""


async def numbered(db: Batching, parcel: Parcel) -> Parcel:
    digest = hashlib.sha256(f"{parcel.to.address.lower()}\0{parcel.text}".encode()).digest()
    row = await db.fetchrow(_COUNT, digest, parcel.key)
    return replace(parcel, text=parcel.text + MARK.format(row["times"])) if row and row["times"] > 1 else parcel


async def expire(db: Executor) -> None:
    """WeCom remembers a request for four hours at most."""
    await db.execute("DELETE FROM recent_text WHERE at < now() - interval '5 hours'")
