"""Two servers and two workers on one PostgreSQL and Valkey, with a fake for each channel and for the model."""

import asyncio
import contextlib
import json
import os
import re
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

from bot.runtime.embedded import Servers
from tests.faults.node import SHIFT, SHIFT_FILE
from tests.support.deployment import ShiftedClock, eventually
from tests.support.fakes.kf import OPEN_KFID, FakeKf
from tests.support.fakes.model import FakeModel, call
from tests.support.fakes.official import FakeOfficial
from tests.support.fakes.robot import FakeRobot
from tests.support.processes import CONDA_CHANNEL, free_port

FORWARD = re.compile(r"请转告 (\S+) (\S+)")
MODEL_TIMEOUT_SECONDS = 3
SERVERS, WORKERS = ("server1", "server2"), ("worker1", "worker2")


class Cluster:
    def __init__(self, folder, now):
        self.folder = folder
        self.clock = ShiftedClock()  # the true time, which the platforms keep
        self.clock.set(now)
        self.wecom, self.robot, self.official = (
            fake(lambda: self.clock.now().timestamp()) for fake in (FakeKf, FakeRobot, FakeOfficial)
        )
        self.wecom.duplicate_clock = time.time  # days that are skipped do not part a send from its retry
        self.model = FakeModel()
        self.model.otherwise = self._answer
        self.model_fault = None
        self.ports = {name: free_port() for name in SERVERS}
        self._nodes = {}

    @contextlib.asynccontextmanager
    async def running(self):
        self.servers = await asyncio.to_thread(Servers, self.folder, CONDA_CHANNEL)
        (self.folder / SHIFT_FILE).touch()
        self.set_node_clocks()
        async with self.wecom, self.robot, self.official, self.model:
            try:
                await asyncio.to_thread(self.servers.start)
                yield self
            finally:
                self.kill(*self._nodes)
                self.servers.stop_valkey()
                self.servers.stop_postgres()
                self.servers.close()

    @property
    def settings(self):
        return {
            "database": {"url": self.servers.urls.database},
            "redis": {"url": self.servers.urls.redis},
            "model": self.model.settings | {"timeout_seconds": MODEL_TIMEOUT_SECONDS},
            "wecom": {"app": self.wecom.settings, "robot": self.robot.settings, "kf": {"open_kfid": OPEN_KFID}},
            "wechat": {"official": self.official.settings},
            "limits": {"throttle": False},
        }

    @property
    def exited(self):
        return [name for name, node in self._nodes.items() if node.poll() is not None]

    @property
    def log(self):
        return "".join(file.read_text() for file in self.folder.glob("node-*.log"))

    def set_node_clocks(self, wrong_by=timedelta()):
        with (self.folder / SHIFT_FILE).open("r+b") as file:
            file.write(SHIFT.pack((self.clock.shift + wrong_by).total_seconds()))

    def kill(self, *names):
        for name in names:
            self._nodes[name].kill()
            self._nodes[name].wait()

    async def start(self, *names):
        """Waits for them: a process that starts while PostgreSQL is away exits, and would need its supervisor."""
        logs = [self._launch(name) for name in names]
        await eventually(lambda: all(re.search('"event":"(serving|working)"', log.read_text()) for log in logs), 180)

    def _launch(self, name):
        settings = self.settings | {"server": {"port": self.ports.get(name, 0)}}
        environment = {f"XINGLIN_{table.upper()}": json.dumps(values) for table, values in settings.items()}
        log = self.folder / f"node-{len(list(self.folder.glob('node-*.log')))}-{name}.log"
        with log.open("wb") as output:
            self._nodes[name] = subprocess.Popen(
                [sys.executable, "-m", "tests.faults.node", "serve" if name in SERVERS else "worker"],
                cwd=Path(__file__).parents[2],
                env=os.environ | environment | {"XINGLIN_STATE_DIR": str(self.folder)},
                stdout=output,
                stderr=output,
            )
        return log

    async def _answer(self, request):
        """Repeats the question, having passed it on if it asks for that."""
        self.model.requests.clear()
        if self.model_fault and (response := await self.model_fault()):
            return response
        last = request["messages"][-1]
        if last["role"] == "user" and (forward := FORWARD.search(last["content"])):
            return call("send_wechat_msg", to=forward[1], content=forward[2])
        return last["content"] if last["role"] == "user" else "办好了"
