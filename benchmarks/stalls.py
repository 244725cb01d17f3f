"""How long a message of 8,000 characters holds up the server's event loop: python -m benchmarks.stalls [WORD ...]

A timer ticks on the loop while each message goes through chat. Between two ticks it measures the CPU time of the loop's
own thread, that of the whole process (another thread may hold the interpreter), and the time on the wall. The fakes of
WeCom and the model share the loop, so their work counts too. With words, only the shapes that hold one are sent.
"""

import asyncio
import gc
import itertools
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from benchmarks.masking import HOSTILE
from benchmarks.pages import write_study
from bot.runtime import watch
from bot.runtime.embedded import embedded_servers
from engine.clock import Clock
from engine.turn.think import MAX_MESSAGE_CHARS
from skills.medication.checker import CHECKER
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import sync
from tests.medication.hostile import hostile_texts
from tests.support.deployment import Deployment, eventually, person
from tests.support.fakes.model import FakeModel
from tests.support.fakes.wecom import FakeWeCom
from tests.support.processes import CONDA_CHANNEL

LIMIT_MS, ROUNDS, SHOWN = 50, 2, 8
CLOCKS = (time.thread_time, time.process_time, time.perf_counter)
ANSWERED = "SELECT NOT EXISTS (SELECT FROM inbox WHERE answered_at IS NULL)"
NOTE = (
    "患者王建国，男，72岁，住院号20270104，2026年12月3日因胸闷气促3天入院。既往高血压20年，房颤5年，否认糖尿病。"
    "青霉素过敏。查体：BP 150/90mmHg，双肺湿啰音。肌酐150，血钾4.2。长期口服华法林3mg qd、美托洛尔25mg bid，"
    "2年前停用胺碘酮。予呋塞米20mg iv，头孢曲松2g+NS 100ml ivgtt qd。其子王小明陪护，电话13812345678。\n"
)
UNITS = [
    NOTE,
    *("华法林", "华法林、", "布洛芬0.3g bid\n", "胃溃疡", "泽洛沙坦片，", "他汀类、抗生素、降压药、", "无", "的", "十"),
    *("P00001住院", "P00001昨晚住院了，", "P00001 ", "P00001在吃华法林，", "受试者死亡", "P00001今天完成V2，"),
    *(
        "2026年12月3日入院，",
        "1月1日",
        "明天上午9点",
        "提醒我",
        "记住：",
        "诊断：肺炎，",
        "肌酐清除率",
        "方案里",
        "多少人",
    ),
    *HOSTILE,
]


def shapes() -> dict[str, str]:
    chance, concepts = random.Random(1), CHECKER.get().knowledge.concepts.values()
    drugs = [each.name for each in concepts if each.kind == "ingredient" and each.english]
    classes = [each.name for each in concepts if each.kind == "class"]
    diseases = [each.name for each in concepts if each.kind == "disease"]
    names = map("".join, itertools.product("王李张刘陈杨", "建志秀桂海春", "国强英兰华明"))
    units = {
        "100 drugs": "、".join(chance.sample(drugs, 100)) + "，",
        "100 orders": "".join(f"{name} 20mg bid\n" for name in chance.sample(drugs, 100)),
        "100 classes": "、".join(chance.sample(classes, 100)) + "，",
        "600 diseases": "能用布洛芬吗，" + "，".join(chance.sample(diseases, 600)),
        "216 people": "".join(f"患者{name}今天发烧，" for name in names),
        "20 participants": "".join(f"P{number:05}昨晚住院了，" for number in range(20)),
        "random digits": "".join(chance.choices("0123456789 .-", k=MAX_MESSAGE_CHARS)),
        "random characters": "".join(chr(chance.randrange(0x4E00, 0x9FA5)) for _ in range(MAX_MESSAGE_CHARS)),
    }
    units |= {repr(unit[:12]): unit for unit in UNITS}
    texts = {name: (unit * MAX_MESSAGE_CHARS)[:MAX_MESSAGE_CHARS] for name, unit in units.items()}
    return texts | {repr(text[:12]): text for text in hostile_texts(MAX_MESSAGE_CHARS, 8)}


async def longest_gaps(work) -> list[float]:
    """In milliseconds, by each of CLOCKS."""
    task, longest = asyncio.ensure_future(work), [0.0] * len(CLOCKS)
    while not task.done():
        before = [clock() for clock in CLOCKS]
        await asyncio.sleep(0.001)
        longest = [max(most, (clock() - then) * 1e3) for most, clock, then in zip(longest, CLOCKS, before, strict=True)]
    task.result()
    return longest


async def converse(bot: Deployment, who: str, text: str) -> None:
    """The question that follows meets whatever the long message left in the conversation."""
    for message in (text, "那再加个阿司匹林要注意什么"):
        await bot.say(who, message)
        await eventually(lambda: bot.db.fetchval(ANSWERED), seconds=300)


async def measure(bot: Deployment, role: str, texts: dict[str, str]) -> None:
    """Each figure is the least of the rounds, since other work on the machine only adds to it."""
    results = {}
    # Serious events come last, since what they set off would slow the other shapes.
    for name, text in sorted(texts.items(), key=lambda shape: "P000" in shape[1]):
        rounds = []
        for _ in range(ROUNDS):
            who = f"u{time.monotonic_ns()}"
            await bot.add_staff(person(who, "陈立", role, "BIG" if role == "crc" else ""))
            rounds.append(await longest_gaps(converse(bot, who, text)))
            await bot.db.execute("DELETE FROM outbox; DELETE FROM job")
            bot.model.requests.clear()
        results[name] = [min(figures) for figures in zip(*rounds, strict=True)]
    over = sum(loop > LIMIT_MS for loop, _, _ in results.values())
    print(f"{role}, {'with' if bot.engine.model else 'no'} model: {over} of {len(results)} over {LIMIT_MS} ms")
    print(f"{'loop':>8}{'process':>8}{'wall':>8}")
    for name in sorted(results, key=lambda name: -results[name][1])[: max(SHOWN, over)]:
        print("".join(f"{figure:8.0f}" for figure in results[name]), name, flush=True)


async def main(settings: dict, texts: dict[str, str]) -> None:
    async with FakeWeCom() as wecom, FakeModel() as model:
        model.otherwise = lambda request: "布洛芬0.3g bid，注意出血。"
        for tables in ({}, {"model": model.settings}):
            tables |= {"wecom": {"app": wecom.settings}, "limits": {"throttle": False}, "server": {"port": 0}}
            bot = await Deployment(settings | tables, Clock(), wecom, model, worker=False).start()
            try:
                await bot.engine.started.wait()
                await sync(bot.engine, bot.engine.service(Studies).studies["BIG"])
                gc.freeze()  # as `xinglin serve` does once it is up
                for role in ("doctor", "crc"):
                    await measure(bot, role, texts)
            finally:
                await bot.stop()


if __name__ == "__main__":
    gc.set_threshold(50_000)  # as the `xinglin` command does
    watch.PATIENCE_SECONDS = float("inf")  # there is no worker, and the server is not to take over its jobs
    with tempfile.TemporaryDirectory() as name, embedded_servers(Path(name), CONDA_CHANNEL) as urls:
        os.environ["XINGLIN_STATE_DIR"] = f"{name}/state"
        wanted = {key: text for key, text in shapes().items() if any(word in key for word in sys.argv[1:] or [""])}
        study = write_study(Path(name), 100)
        uvloop.run(main({"database": {"url": urls.database}, "trial": {"studies": [study]}}, wanted))
