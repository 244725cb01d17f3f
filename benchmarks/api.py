"""The HTTP API on a real server process, then backup and restore at two sizes: python -m benchmarks.api"""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import aiohttp
import psutil
import uvloop

from bot.accounts.tokens import create_token
from bot.runtime.embedded import embedded_servers
from engine.db.pool import connect
from engine.people.roster import save_staff
from tests.support.deployment import STAFF
from tests.support.processes import XINGLIN, free_port, running

DRUGS = ["华法林", "布洛芬", "胺碘酮", "辛伐他汀", "地高辛", "二甲双胍", "氯吡格雷", "奥美拉唑", "螺内酯", "缬沙坦"]
NOTE = f"男，72岁，房颤，胃溃疡，肌酐150，在用{'、'.join(DRUGS)}。今日查房精神可，继续观察。"
STAY = {"sex": "male", "age_years": 70, "diagnoses": ["J18.9", "I10", "N17.9"], "system": "america"}
ORDERS = [{"drug": drug, "dose": "1片", "frequency": "qd", "route": "口服"} for drug in DRUGS]
ENTRIES = [f"{drug} 1片 qd" for drug in DRUGS]
VALUES = "男 78岁 55kg 肌酐120 "
REQUESTS = {  # a request with no body is a GET
    "check, one pair": ("/medication/check", {"text": "胃溃疡能吃芬必得吗"}, 2000),
    "check, 10 drugs": ("/medication/check", {"text": NOTE}, 400),
    "check, 8,000 characters": ("/medication/check", {"text": (NOTE * 100)[:8000]}, 40),
    "lists, 10 drugs": ("/clinical/ddi/check", {"new_drugs": DRUGS[:2], "current_drugs": DRUGS[2:]}, 400),
    "lists, 100 drugs": ("/clinical/ddi/check", {"new_drugs": DRUGS * 2, "current_drugs": DRUGS * 8}, 40),
    "orders, 10": ("/medication/orders", {"orders": ORDERS, "patient": VALUES}, 400),
    "orders, 100": ("/medication/orders", {"orders": ORDERS * 10, "patient": VALUES}, 40),
    "entities, 10": ("/medication/entities", {"entities": ENTRIES}, 400),
    "entities, 100": ("/medication/entities", {"entities": ENTRIES * 10}, 40),
    "calculator": ("/medication/calculate", {"what": "kidney", "values": VALUES}, 400),
    "calculator, 10 times": ("/medication/calculate", {"what": "kidney", "values": VALUES * 10}, 400),
    "a drug's card": ("/medication/drug?name=华法林", None, 400),
    "code search": ("/clinical/icd10/search", {"query": "type 2 diabetes with neuropathy"}, 400),
    "DRG": ("/clinical/drg/group", STAY, 400),
}
CLIENTS = 20
TURNS = """INSERT INTO turn SELECT nextval('turn_id'), 'doc', 'wecom_app:', now(), $2 || md5(n::text), $2 || $2,
                                   $2, $2, '[]', '[{"step": "read"}]' FROM generate_series(1, $1) n"""


async def load(port: int, database: str, server: psutil.Process) -> None:
    async with connect(database) as db:
        await save_staff(db, STAFF, "benchmark")
        headers = {"Authorization": f"Bearer {await create_token(db, 'benchmark', 'doc', 'benchmark')}"}
    async with aiohttp.ClientSession(headers=headers) as http:

        async def client(path: str, body: object, count: int) -> list[float]:
            seconds = []
            for _ in range(count):
                began = time.perf_counter()
                url = f"http://127.0.0.1:{port}/api/v1{path}"
                async with http.request("POST" if body else "GET", url, json=body, raise_for_status=True) as reply:
                    await reply.read()
                seconds.append(time.perf_counter() - began)
            return seconds

        print(f"{'request':<26}{'median ms':>10}{'server CPU ms':>15}{f'a second, {CLIENTS} clients':>24}")
        for name, (path, body, count) in REQUESTS.items():
            alone = await client(path, body, count // 4)
            began, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
            await asyncio.gather(*(client(path, body, count // CLIENTS) for _ in range(CLIENTS)))
            rate, cpu = count / (time.perf_counter() - began), sum(server.cpu_times()[:2]) - cpu
            print(f"{name:<26}{statistics.median(alone) * 1000:>10.2f}{cpu / count * 1000:>15.2f}{rate:>24,.0f}")


async def add_turns(database: str, count: int) -> None:
    async with connect(database) as db:
        await db.execute(TURNS, count, NOTE)


def measured(*arguments: object) -> str:
    """The peak is sampled, because a child's own count starts from its parent's size."""
    began, peak = time.perf_counter(), 0
    with psutil.Popen([XINGLIN, *map(str, arguments)], stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            peak = max(peak, command.memory_info().rss)
            time.sleep(0.02)
    assert command.returncode == 0
    return f"{arguments[0]} {time.perf_counter() - began:.1f} s in {peak / 2**20:.0f} MiB"


def main() -> None:
    with tempfile.TemporaryDirectory() as name, embedded_servers(folder := Path(name), "conda-forge") as urls:
        port = free_port()
        os.environ.update(XINGLIN_STATE_DIR=name, XINGLIN_DATABASE__URL=urls.database)
        settings = {"XINGLIN_SERVER__PORT": str(port), "XINGLIN_LIMITS__THROTTLE": "false"}
        with running("serve", port=port, log=folder / "log", **settings) as server:
            uvloop.run(load(port, urls.database, psutil.Process(server.pid)))
        for total, more in ((100_000, 100_000), (1_000_000, 900_000)):
            uvloop.run(add_turns(urls.database, more))
            file = folder / f"{total}.zip"
            print(f"{total:,} turns: {measured('backup', file)}; {measured('restore', file, '--replace')}")


if __name__ == "__main__":
    main()
