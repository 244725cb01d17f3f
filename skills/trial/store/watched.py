"""What each watch has already told its person. Owns the table `trial_watched`."""

from collections.abc import Iterable

from engine.db.pool import Executor


async def told(db: Executor, staff_id: str, watch: str) -> set[str]:
    sql = "SELECT digests FROM trial_watched WHERE staff_id = $1 AND watch = $2"
    return set(await db.fetchval(sql, staff_id, watch) or ())


async def remember(db: Executor, staff_id: str, watch: str, digests: Iterable[str]) -> None:
    sql = """INSERT INTO trial_watched (staff_id, watch, digests) VALUES ($1, $2, $3)
             ON CONFLICT (staff_id, watch) DO UPDATE SET digests = $3"""
    await db.execute(sql, staff_id, watch, list(digests))
