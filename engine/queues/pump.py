"""Working off a queue table: claim what is free, run each row as a task, and look again when woken."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

import asyncpg

from engine.db.pool import is_outage, suppress_outage

log = logging.getLogger(__name__)

# New work wakes the pump. The sweep is for what other processes queued or left behind, and for retries.
SWEEP_SECONDS = 0.5

# A row is free if nobody has it, its owner is dead, or it is ours ($1) and no task here ($2) is working on it.
FREE = "id <> ALL($2) AND (owner IS NULL OR owner = $1 OR owner NOT IN (SELECT id FROM live_process))"

# Gets the ids being worked on here and the room left.
Claim = Callable[[list[int], int], Awaitable[Sequence[asyncpg.Record]]]


class Pump:
    def __init__(self, claim: Claim, work: Callable[[asyncpg.Record], Awaitable[None]], capacity: int) -> None:
        self._claim = claim
        self._work = work
        self._capacity = capacity
        self._running: set[int] = set()
        self._woken = asyncio.Event()
        self._idle = asyncio.Event()
        self._stopping = False

    @property
    def full(self) -> bool:
        return len(self._running) >= self._capacity

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """`run` returns once the rows in hand are done."""
        self._stopping = True
        self.wake()

    async def empty(self) -> None:
        """Waits until nothing is in hand and nothing more is to be had."""
        self._idle.clear()
        self.wake()
        await self._idle.wait()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while not self._stopping:
                self._woken.clear()
                for row in await self._claim_some():
                    self._running.add(row["id"])
                    tasks.create_task(self._work_on(row))
                if not (self._running or self._woken.is_set()):
                    self._idle.set()
                sweep = asyncio.get_running_loop().call_later(SWEEP_SECONDS, self.wake)
                await self._woken.wait()
                sweep.cancel()

    async def _claim_some(self) -> Sequence[asyncpg.Record]:
        if self.full:
            return ()
        with suppress_outage():
            return await self._claim(list(self._running), self._capacity - len(self._running))
        await asyncio.sleep(SWEEP_SECONDS)
        return ()

    async def _work_on(self, row: asyncpg.Record) -> None:
        try:
            await self._work(row)
        except Exception as error:  # one row must not stop the rest; it is still ours, and is claimed again
            log.warning("work was interrupted", extra={"row": row["id"]}, exc_info=not is_outage(error))
            await asyncio.sleep(2 * SWEEP_SECONDS)
        finally:
            self._running.discard(row["id"])
            self.wake()
