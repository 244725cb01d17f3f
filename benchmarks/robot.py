"""The robot's first frame, its verdict and its take-over after kill -9: python -m benchmarks.robot

Real servers on the embedded PostgreSQL, against the fake platform on loopback.
"""

import asyncio
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import tomli_w

from bot.runtime.embedded import embedded_servers
from tests.support.deployment import eventually
from tests.support.fakes.robot import FakeRobot
from tests.support.processes import CONDA_CHANNEL, free_port, launch, wait_until_serving

QUESTION = "患者消化性溃疡活动期，能用布洛芬吗"
PEOPLE, KILLS = 200, 3


class Timing:
    """When each question's first and final frames reached the platform, in milliseconds after it was written."""

    def __init__(self, fake: FakeRobot) -> None:
        self._fake = fake
        self._first: dict[str, float] = {}
        self._final: dict[str, float] = {}
        fake.on_frame = self._note

    async def run(self, title: str, people: range, gap: float) -> None:
        written = {}
        for person in people:
            at = time.perf_counter()
            written[(await self._fake.write(f"u{person}", QUESTION))["headers"]["req_id"]] = at
            await asyncio.sleep(gap)
        await eventually(lambda: written.keys() <= self._final.keys(), 60)
        for name, times in (("first frame", self._first), ("verdict", self._final)):
            waits = [(times[req_id] - at) * 1e3 for req_id, at in written.items()]
            p95 = statistics.quantiles(waits, n=20)[-1]
            print(f"{title}: {name} median {statistics.median(waits):.1f} ms, p95 {p95:.1f} ms")

    def _note(self, frame: dict) -> None:
        if stream := frame.get("body", {}).get("stream"):
            for times in (self._first, self._final) if stream["finish"] else (self._first,):
                times.setdefault(frame["headers"]["req_id"], time.perf_counter())


@contextlib.contextmanager
def server(config: Path) -> Iterator[subprocess.Popen]:
    port = free_port()
    process = launch("serve", "--config", config, log=config.with_name("log"), XINGLIN_SERVER__PORT=str(port))
    try:
        wait_until_serving(process, port)
        yield process
    finally:
        process.kill()
        process.wait()


async def measure(folder: Path, database: str) -> None:
    async with FakeRobot() as fake, contextlib.AsyncExitStack() as stack:
        config, staff = folder / "config.toml", folder / "staff.csv"
        config.write_text(tomli_w.dumps({"database": {"url": database}, "wecom": {"robot": fake.settings}}))
        staff.write_text("id,name,role\n" + "".join(f"u{n},医生{n},doctor\n" for n in range(PEOPLE)))
        launch("staff", "import", staff, "--config", config, log=folder / "log").wait()
        holder = await asyncio.to_thread(stack.enter_context, server(config))
        await eventually(lambda: fake.socket is not None)

        timing = Timing(fake)
        await timing.run("20 messages a second", range(PEOPLE), 0.05)
        await timing.run("20 at once", range(20), 0)
        await timing.run(f"{PEOPLE} at once", range(PEOPLE), 0)

        for _ in range(KILLS):
            standby = await asyncio.to_thread(stack.enter_context, server(config))
            subscriptions, killed_at = fake.subscriptions, time.perf_counter()
            holder.kill()
            await eventually(lambda before=subscriptions: fake.subscriptions > before, 60)
            print(f"take-over {time.perf_counter() - killed_at:.1f} s after kill -9, {fake.evictions} evictions")
            holder = standby


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XINGLIN_STATE_DIR"] = str(folder / "state")
        with embedded_servers(folder, CONDA_CHANNEL) as urls:
            asyncio.run(measure(folder, urls.database))


if __name__ == "__main__":
    main()
