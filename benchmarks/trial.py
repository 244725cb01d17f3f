"""The trial skill on a large study: python -m benchmarks.trial [PARTICIPANTS] [STAFF]

Starts the embedded servers and a fake WeCom. The study is a REDCap export with 20 visits a participant, at 20 sites.
"""

import asyncio
import csv
import random
import statistics
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import uvloop

from bot.runtime.embedded import embedded_servers
from engine.definitions.runner import dry_run
from engine.definitions.store import load_definition
from engine.turn.store import open_turn
from engine.turn.think import think
from engine.turn.turn import Request
from skills.trial.reports.overview import prepare
from skills.trial.sources.redcap.export import DICTIONARY_COLUMNS
from skills.trial.store.studies import Studies
from skills.trial.store.view import SYNC_JOB
from skills.trial.study.config import load_study
from skills.trial.sync.sync import poll_key, sync
from tests.support.deployment import Deployment, ShiftedClock, person
from tests.support.fakes.wecom import FakeWeCom

TODAY = date(2027, 1, 4)
VISITS, SITES, WEEKS_APART = 20, 20, 4
STUDY = """id = "BIG"
name = "大型研究"
target = 20000
poll_minutes = 10000
source = { kind = "redcap_export", dictionary = "dictionary.csv", records = "records.csv" }
fields = { site = "site", visit_date = "seen", dates = { enrolled = "enrolled" } }
"""


def write_study(folder, participants):
    """Everyone is near the end of follow-up, so nearly all of their visits are rows."""
    chance = random.Random(1)
    visits = (f'[[visits]]\nid = "v{n}"\nweek = {n * WEEKS_APART}\nwindow = 3\n' for n in range(VISITS))
    (folder / "study.toml").write_text(STUDY + "".join(visits))
    fields = {"record_id": "base", "site": "base", "enrolled": "base", "seen": "visit", "weight": "visit"}
    with (folder / "dictionary.csv").open("w") as file:
        writer = csv.DictWriter(file, list(DICTIONARY_COLUMNS))
        writer.writeheader()
        writer.writerows({"field_name": name, "form_name": form, "field_type": "text"} for name, form in fields.items())
    with (folder / "records.csv").open("w") as file:
        rows = csv.writer(file)
        rows.writerow(["record_id", "redcap_event_name", "site", "enrolled", "seen", "weight", "visit_complete"])
        for number in range(participants):
            enrolled = TODAY - timedelta(weeks=(VISITS - 1) * WEEKS_APART) + timedelta(chance.randrange(-28, 28))
            for visit in range(VISITS):
                seen = enrolled + timedelta(weeks=visit * WEEKS_APART, days=chance.randint(-2, 2) if visit else 0)
                base = ["", ""] if visit else [f"S{number % SITES}", enrolled]
                if seen < TODAY:
                    rows.writerow([f"P{number:05}", f"v{visit}_arm_1", *base, seen, 70, 2])
    return folder / "study.toml"


async def timed(name, work, times=1):
    wall, cpu = [], time.process_time()
    for _ in range(times):
        started = time.perf_counter()
        await work()
        wall.append(time.perf_counter() - started)
    cpu = (time.process_time() - cpu) / times
    print(f"{name:<46}{statistics.median(wall) * 1000:>10.1f} ms{cpu * 1000:>10.1f} ms of Python", flush=True)


async def measure(bot, study, participants, staff):
    engine = bot.engine
    await timed(f"first sync, {participants} participants", lambda: sync(engine, study))
    await timed("sync, nothing changed", lambda: sync(engine, study))
    alert = await load_definition(engine.db, "morning-alert")
    everywhere, one_site = person("all", "王芳", "crc", "BIG"), person("one", "李静", "crc", "BIG", ["S1"])
    await bot.add_staff(everywhere, one_site)

    async def look_up():
        turn = await open_turn(engine, "all", Request("bench", f"P{random.randrange(participants):05}"))
        await think(turn)
        assert "在组" in turn.answer.render()

    # Only now does the worker learn of the study, so that its poll does not run beside the timed syncs.
    await engine.db.execute(
        "INSERT INTO job (kind, key, payload, due_at, immediate, done_at) VALUES ($1, $2, '{}', now(), false, now())",
        *(SYNC_JOB, poll_key(study, bot.clock.now())),
    )
    engine.service(Studies).studies = {study.id: study}
    stalls = [0.0]

    async def warm():
        """What the process does by itself within a second, with the longest wait that this costs the event loop."""
        loading = asyncio.create_task(prepare(engine))
        while not loading.done():
            started = time.perf_counter()
            await asyncio.sleep(0.001)
            stalls.append(time.perf_counter() - started)

    await timed("loading ahead, in the background", warm)
    print(f"longest stall of the event loop meanwhile: {max(stalls) * 1000:.0f} ms")
    await timed("first look-up", look_up)
    await timed("first alert for all sites", lambda: dry_run(engine, alert, everywhere, {}))
    await timed("look-up", look_up, 200)
    await timed("alert for one site", lambda: dry_run(engine, alert, one_site, {}), 20)
    await timed("alert for all sites", lambda: dry_run(engine, alert, everywhere, {}), 20)
    await bot.add_staff(*(person(f"crc{n}", f"协调员{n}", "crc", "BIG", [f"S{n % SITES}"]) for n in range(staff - 2)))

    async def morning():
        bot.clock.set(f"{TODAY} 08:00")
        while await bot.db.fetchval("SELECT count(*) FROM outbox WHERE state = 'sent'") < staff:  # noqa: ASYNC110
            await asyncio.sleep(0.2)

    await timed(f"{staff} alerts at one time, until all are sent", morning)
    assert await bot.db.fetchval("SELECT count(DISTINCT staff_id) = count(*) FROM outbox")


async def main(urls, study, participants, staff):
    clock = ShiftedClock()
    clock.set(f"{TODAY} 07:00")
    async with FakeWeCom(lambda: clock.now().timestamp()) as wecom:
        settings = {
            "server": {"port": 0},
            "database": {"url": urls.database},
            "redis": {"url": urls.redis},
            "wecom": {"app": wecom.settings},
        }
        bot = await Deployment(settings, clock, wecom, None, worker=True).start()
        try:
            await measure(bot, study, participants, staff)
        finally:
            await bot.stop()


if __name__ == "__main__":
    participants, staff = (int(number) for number in [*sys.argv[1:], *["10000", "1000"][len(sys.argv) - 1 :]])
    with tempfile.TemporaryDirectory() as scratch:
        study = load_study(write_study(Path(scratch), participants))
        with embedded_servers(Path(scratch) / "servers", "conda-forge") as urls:
            uvloop.run(main(urls, study, participants, staff))
