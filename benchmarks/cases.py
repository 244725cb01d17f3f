"""What code adds to a case, through the API, with a scripted model that answers at once: python -m benchmarks.cases

It uses the packs that are installed. The fake model and the client run in this process, and count as code.
"""

import statistics
import tempfile
import time
from pathlib import Path

import uvloop

from bot.accounts.tokens import create_token
from bot.runtime.embedded import embedded_servers
from engine.clock import Clock
from tests.case.script import INPATIENT, SEED, Script, plan
from tests.support.deployment import STAFF, Deployment
from tests.support.fakes.model import FakeModel
from tests.support.processes import CONDA_CHANNEL

RUNS = 30
MODEL_SECONDS = 0.5
PROGRESS_NOTE = "今日查房：精神可，仍咳嗽，痰黄，体温37.8℃，血压135/80mmHg，肌酐98，家属李秀英陪护，继续观察病情变化。"
PLAN = plan(
    *({"drug_name": name, "dosage": "每日一次，口服，共7天", "reason": "对症"} for name in ("莫西沙星片", "氨溴索片")),
    "对乙酰氨基酚片",
    "泮托拉唑肠溶片",
    non_drug_treatments=["吸氧", "拍背排痰"],
    warnings=["避免使用布洛芬", "服用华法林期间监测 INR"],
)
CASES = {
    "English, one line": (SEED, [PLAN]),
    "Chinese inpatient": (INPATIENT, [PLAN]),
    "with a drug sent back": (INPATIENT, [plan("阿莫西林"), PLAN]),
    "admission note": (INPATIENT + PROGRESS_NOTE * 30, [PLAN]),
    "ten times that": (INPATIENT + PROGRESS_NOTE * 320, [PLAN]),
}


async def analyze(bot: Deployment, token: str, text: str) -> tuple[float, float]:
    """Milliseconds on the clock, and of this process's CPU."""
    began, cpu = time.perf_counter(), time.process_time()
    async with bot.http.post(
        f"{bot.url}/api/v1/clinical/analyze",
        json={"patient_description": text},
        headers={"Authorization": f"Bearer {token}"},
    ) as reply:
        result = await reply.json()
    assert result["status"] == "completed", result["errors"]
    return (time.perf_counter() - began) * 1000, (time.process_time() - cpu) * 1000


async def cases(bot: Deployment) -> None:
    token = await create_token(bot.db, "benchmark", "doc", "benchmark")
    print(f"{'case':<24}{'chars':>7}{'calls in sequence':>19}{'first ms':>10}{'best':>8}{'median':>8}{'CPU':>8}")
    for name, (text, plans) in CASES.items():
        times = []
        for _ in range(RUNS + 1):
            Script(bot.model, treatment=plans)
            times.append(await analyze(bot, token, text))
        script = Script(bot.model, MODEL_SECONDS, treatment=plans)
        await analyze(bot, token, text)
        wall, cpu = map(statistics.median, zip(*times[1:], strict=True))
        first, best = times[0][0], min(times)[0]
        print(f"{name:<24}{len(text):>7}{script.depth:>19}{first:>10.0f}{best:>8.0f}{wall:>8.0f}{cpu:>8.0f}")


async def main(database: str) -> None:
    async with FakeModel() as model:
        settings = {
            "server": {"port": 0},
            "database": {"url": database},
            "model": model.settings,
            "limits": {"throttle": False},
        }
        bot = await Deployment(settings, Clock(), None, model, False).start(STAFF)
        try:
            await cases(bot)
        finally:
            await bot.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, embedded_servers(Path(folder), CONDA_CHANNEL) as urls:
        uvloop.run(main(urls.database))
