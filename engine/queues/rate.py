"""Limiting how often something happens in this process."""

import time
from collections import defaultdict, deque

WINDOW_SECONDS = 60


class RateLimit:
    """At most `per_minute` events for each key, in any minute."""

    def __init__(self, per_minute: int, *, enabled: bool = True) -> None:
        self._enabled = enabled
        self._recent: defaultdict[object, deque[float]] = defaultdict(lambda: deque(maxlen=per_minute))

    def allows(self, key: object) -> bool:
        """Counts one event, unless that would pass the limit."""
        if not self._enabled:
            return True
        recent, now = self._recent[key], time.monotonic()
        if len(recent) == recent.maxlen and now - recent[0] < WINDOW_SECONDS:
            return False
        recent.append(now)
        return True
