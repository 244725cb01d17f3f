"""What personal WeChat allows a business: five messages within 48 hours of the person's last one."""


class Quota:
    def __init__(self, now):
        self._now = now
        self._windows = {}

    def renew(self, user):
        self._windows[user] = (self._now(), 5)

    def spend(self, user):
        """None if the message may go, else "window" or "count"."""
        wrote_at, left = self._windows.get(user, (0, 0))
        if self._now() - wrote_at > 48 * 3600:
            return "window"
        if not left:
            return "count"
        self._windows[user] = (wrote_at, left - 1)
        return None


def cut(text):
    return text.encode()[:2048].decode(errors="ignore")
