"""Chat on one real server, and commands from cold: python -m benchmarks.chat [--soak MINUTES]"""

import argparse
import asyncio
import itertools
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import aiohttp
import psutil
import tomli_w
import uvloop

from benchmarks.api import NOTE
from bot.runtime.embedded import embedded_servers
from tests.support.fakes.model import FakeModel, call
from tests.support.fakes.wecom import FakeWeCom, text_callback
from tests.support.processes import CONDA_CHANNEL, XINGLIN, free_port, running

SMALL_TALK = "帮我想一句组会的开场白"
KINDS = {
    "small talk": SMALL_TALK,
    "small talk, 10 times as long": SMALL_TALK * 10,
    "tool turn": "把我的回答风格调一下",
    "drug check, one pair": "换个病人，胃溃疡能用布洛芬吗",
    "drug check, 10 drugs": f"换个病人，{NOTE.partition('。')[0]}",
    "command": "你记了我啥",
}
CROWDS = (1, 50, 500)
SECONDS = 4
COLD_RUNS = 7


class Phones(FakeWeCom):
    """Tells each person when the last part of their answer has come, and keeps nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.waiting: dict[str, asyncio.Future[None]] = {}

    async def _send(self, request):
        response = await super()._send(request)
        while self.shown:
            shown = self.shown.pop()
            part, _, parts = shown.text.partition("\n")[0].strip("()").partition("/")
            if not parts.isdigit() or part == parts:
                self.waiting.pop(shown.user).set_result(None)
        self.sends.clear()
        self._seen.clear()
        return response


class Load:
    def __init__(self, http: aiohttp.ClientSession, port: int, phones: Phones, server: psutil.Process) -> None:
        self._http, self._url, self._phones, self._server = http, f"http://127.0.0.1:{port}/wecom/app", phones, server

    async def run(self, texts: list[str], people: int, seconds: float) -> str:
        """Each person asks again as soon as the answer comes."""
        began, cpu = time.perf_counter(), sum(self._server.cpu_times()[:2])
        each = await asyncio.gather(*(self._converse(f"u{n}", texts, began + seconds) for n in range(people)))
        waits = [wait for waits in each for wait in waits]
        rate, cpu = len(waits) / (time.perf_counter() - began), sum(self._server.cpu_times()[:2]) - cpu
        memory = self._server.memory_info().rss / 2**20
        return f"{statistics.median(waits) * 1e3:>11.1f}{rate:>10.0f}{cpu / len(waits) * 1e3:>8.2f}{memory:>6.0f}"

    async def _converse(self, user: str, texts: list[str], until: float) -> list[float]:
        waits = []
        for text in itertools.cycle(texts):
            callback, began = text_callback(user, text), time.perf_counter()
            if began > until:
                break
            answered = self._phones.waiting[user] = asyncio.get_running_loop().create_future()
            async with asyncio.timeout(60), self._http.post(self._url, **callback, raise_for_status=True):
                await answered
            waits.append(time.perf_counter() - began)
        return waits


async def chat(folder: Path, database: str, soak_minutes: int) -> None:
    async with Phones() as phones, FakeModel() as model:

        def answer(request: dict) -> object:
            model.requests.clear()
            wants_tool = request["messages"][-1]["content"] == KINDS["tool turn"]
            return call("remember_preference", kind="style", value="concise") if wants_tool else "各位早上好。"

        model.otherwise = answer
        port, config, staff = free_port(), folder / "config.toml", folder / "staff.csv"
        settings = {"database": {"url": database}, "model": model.settings, "wecom": {"app": phones.settings}}
        limits = {"throttle": False, "turns_at_once": max(CROWDS) + 100}
        config.write_text(tomli_w.dumps({**settings, "server": {"port": port}, "limits": limits}))
        staff.write_text("id,name,role\n" + "".join(f"u{n},医生{n},doctor\n" for n in range(max(CROWDS))))
        await asyncio.to_thread(command, "staff", "import", staff, "--config", config)
        with running("serve", "--config", config, port=port, log=folder / "log") as server:
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
                load = Load(http, port, phones, psutil.Process(server.pid))
                await load.run([SMALL_TALK], 1, 1)
                print(f"{'':<30}{'people':>7}{'median ms':>11}{'a second':>10}{'CPU ms':>8}{'MiB':>6}")
                for minute in range(1, soak_minutes + 1):
                    print(
                        f"{f'all kinds, minute {minute}':<30}{50:>7}{await load.run([*KINDS.values()], 50, 60)}",
                        flush=True,
                    )
                for (kind, text), people in () if soak_minutes else itertools.product(KINDS.items(), CROWDS):
                    print(f"{kind:<30}{people:>7}{await load.run([text], people, SECONDS)}", flush=True)


def command(*arguments: object) -> float:
    began = time.perf_counter()
    subprocess.run([XINGLIN, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def commands(folder: Path) -> None:
    runs = {
        "--help": ["--help"],
        "check": ["check", NOTE],
        "staff list": ["staff", "list", "--config", folder / "config.toml"],
    }
    for lines in (1000, 10_000):
        path = folder / f"{lines}.jsonl"
        path.write_text("".join(f'{{"text": "患者王建国，{NOTE}{n}"}}\n' for n in range(lines)))
        runs |= {f"{name}, {lines:,} lines": [name, "--jsonl", path] for name in ("check", "mask")}
    for name, arguments in runs.items():
        seconds = [command(*arguments) for _ in range(1 if "lines" in name else COLD_RUNS)]
        print(f"xinglin {name:<24}{statistics.median(seconds):>6.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, default=0, metavar="MINUTES", help="mixed load, reported each minute")
    soak = parser.parse_args().soak
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XINGLIN_STATE_DIR"] = str(folder / "state")
        with embedded_servers(folder, CONDA_CHANNEL) as urls:
            uvloop.run(chat(folder, urls.database, soak))
            if not soak:
                commands(folder)


if __name__ == "__main__":
    main()
