"""A fake service on a loopback port of its own."""

import re

from aiohttp import web

from engine.turn.answer import LABEL


class FakeServer:
    def routes(self):
        raise NotImplementedError

    async def start(self, port=0):
        app = web.Application(client_max_size=32 * 2**20)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=False)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=1024).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def stop(self):
        await self._runner.cleanup()

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *_):
        await self.stop()


def unlabelled(text):
    """A text without the label that heads it when all of it is the model's. Most tests are about something else."""
    return re.sub(rf"\A(\(\d+/\d+\)\s*)?{LABEL}[^\n]*\n", lambda found: found[1] or "", text)
