"""Two servers and two workers on one PostgreSQL and Valkey, and the faults that can strike them."""

import asyncio
import contextlib
import json
import os
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from aiohttp import web

from bot.runtime.embedded import Servers
from bot.runtime.worker import connect_redis
from tests.support.deployment import ShiftedClock, eventually
from tests.support.fakes.model import FakeModel, call
from tests.support.fakes.wecom import FakeWeCom
from tests.support.processes import CONDA_CHANNEL, free_port

FORWARD = re.compile(r"请转告 (\S+) (\S+)")
MODEL_TIMEOUT_SECONDS = 3


class Cluster:
    def __init__(self, folder, seconds_to_midnight):
        self.folder = folder
        self.clock = ShiftedClock()
        self.clock.set("2027-01-05 00:00")
        self.clock.shift -= timedelta(seconds=seconds_to_midnight)
        self.wecom, self.model = FakeWeCom(), FakeModel()
        self.model.otherwise = self._answer
        self.ports = {"server1": free_port(), "server2": free_port()}
        self._model_fault = None
        self._nodes = {}

    @contextlib.asynccontextmanager
    async def running(self):
        self.servers = await asyncio.to_thread(Servers, self.folder, CONDA_CHANNEL)
        async with self.wecom, self.model:
            try:
                await asyncio.to_thread(self.servers.start)
                yield self
            finally:
                for node in self._nodes.values():
                    node.kill()
                    node.wait()
                self.servers.stop_valkey()
                self.servers.stop_postgres()
                self.servers.close()

    @property
    def settings(self):
        return {
            "database": {"url": self.servers.urls.database},
            "redis": {"url": self.servers.urls.redis},
            "model": self.model.settings | {"timeout_seconds": MODEL_TIMEOUT_SECONDS},
            "wecom": {"app": self.wecom.settings},
            "limits": {"throttle": False},
        }

    def start_nodes(self):
        for name in (*self.ports, "worker1", "worker2"):
            self._start(name)

    @property
    def exited(self):
        return [name for name, node in self._nodes.items() if node.poll() is not None]

    @property
    def log(self):
        return (self.folder / "nodes.log").read_text()

    def _start(self, name):
        settings = self.settings | {"server": {"port": self.ports.get(name, 0)}}
        environment = {f"XINGLIN_{table.upper()}": json.dumps(values) for table, values in settings.items()}
        environment |= {"CLOCK_SHIFT": str(self.clock.shift.total_seconds()), "XINGLIN_STATE_DIR": str(self.folder)}
        with (self.folder / "nodes.log").open("ab") as log:
            self._nodes[name] = subprocess.Popen(
                [sys.executable, "-m", "tests.faults.node", "serve" if name in self.ports else "worker"],
                cwd=Path(__file__).parents[2],
                env=os.environ | environment,
                stdout=log,
                stderr=log,
            )

    async def _answer(self, request):
        """Repeats the question, having passed it on if it asks for that."""
        self.model.requests.clear()
        if self._model_fault and (response := await self._model_fault()):
            return response
        last = request["messages"][-1]
        if last["role"] == "user" and (forward := FORWARD.search(last["content"])):
            return call("send_wechat_msg", to=forward[1], content=forward[2])
        return last["content"] if last["role"] == "user" else "办好了"

    def faults(self, rng, long_waits):
        """Each is a coroutine function that breaks something and mends it again."""

        def kill(name):
            async def fault():
                self._nodes[name].kill()
                self._nodes[name].wait()
                await asyncio.sleep(rng.uniform(0, 1))
                self._start(name)
                await self._until_started(name)

            return fault

        def stop(how):
            async def fault():
                await asyncio.to_thread(how)
                await asyncio.sleep(rng.uniform(0.5, 2))
                await asyncio.to_thread(self.servers.start)

            return fault

        def model(behaviour):
            async def fault():
                self._model_fault = behaviour
                await asyncio.sleep(1.5)
                self._model_fault = None

            return fault

        def wecom(*replies):
            async def fault():
                self.wecom.faults.extend(replies)

            return fault

        async def flush_redis():
            redis = connect_redis(self.servers.urls.redis)
            await redis.flushall()
            await redis.connection_pool.disconnect()

        async def too_many_requests():
            return web.json_response({"error": {"message": "rate limit"}}, status=429)

        async def cut_off():
            return web.Response(text='{"choices": [{"message": {"content": "可以', content_type="application/json")

        async def wecom_times_out():
            self.wecom.latency = 11
            await asyncio.sleep(0.2)
            self.wecom.latency = 0

        async def revoke_tokens():
            self.wecom.revoke_tokens()

        return {
            **{f"kill -9 {name}": kill(name) for name in self._nodes},
            "PostgreSQL crashes": stop(lambda: self.servers.stop_postgres("immediate")),
            "PostgreSQL restarts": stop(self.servers.stop_postgres),
            "Redis stops": stop(self.servers.stop_valkey),
            "Redis is flushed": flush_redis,
            "model is slow": model(lambda: asyncio.sleep(1)),
            "model hangs": model(lambda: asyncio.sleep(60)),
            "model answers 429": model(too_many_requests),
            "model is cut off": model(cut_off),
            "WeCom times out": wecom_times_out,
            "WeCom drops connections": wecom(*["drop"] * 5),
            "WeCom expires the token": revoke_tokens,
            "WeCom limits the rate": wecom(45033, 45033, -1, *([45009] if long_waits else [])),
        }

    async def _until_started(self, name):
        """A process that starts while PostgreSQL is away exits, and would need its supervisor."""
        ready = '"event":"serving"' if name in self.ports else '"event":"working"'
        before = self.log.count(ready)
        await eventually(lambda: self.log.count(ready) > before, 60)
