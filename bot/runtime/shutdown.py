"""Stopping on SIGTERM: what is in flight is finished, but not waited for without end."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def running_until(
    stopped: Callable[[], Awaitable[None]], drain_seconds: float
) -> AsyncIterator[contextlib.AsyncExitStack]:
    """What the block puts on the stack runs until `stopped` returns, and then has that long to close."""
    limit = asyncio.timeout(None)
    try:
        async with limit, contextlib.AsyncExitStack() as stack:
            yield stack
            await stopped()
            log.info("stopping")
            limit.reschedule(asyncio.get_running_loop().time() + drain_seconds)
    except TimeoutError:
        if not limit.expired():
            raise
        log.warning("stopped with work in flight; the next server takes it over")
