"""Load and seeded faults together, then a count of what each person was shown.

`python -m tests.faults.ledger` runs the long version.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path

import aiohttp

from bot import wiring
from bot.runtime.process import open_engine
from bot.settings import Settings
from engine.definitions import triggers
from engine.definitions.schema import Definition
from engine.definitions.store import save_definition
from engine.people.roster import save_staff
from engine.queues.jobs import schedule
from tests.faults.cluster import Cluster
from tests.faults.node import POISON
from tests.support.deployment import eventually, person
from tests.support.fakes.wecom import text_callback

PEOPLE = [f"user{number}" for number in range(40)]
COLLEAGUE, NIGHT_OWL = "colleague", "nightowl"
SECONDS_PER_FAULT = 1.5
LETTERS = str.maketrans("0123456789", "abcdefghij")  # a long number would be masked, and a short word may be a drug


async def run(folder, seed, messages, faults, long_waits=False):
    rng = random.Random(seed)
    seconds = faults * SECONDS_PER_FAULT
    async with Cluster(folder, seconds_to_midnight=seconds / 2 + 5).running() as cluster:
        reminders = await _prepare(cluster, rng, count=messages // 20, within=seconds)
        cluster.start_nodes()
        await eventually(lambda: cluster.log.count('"serving"') == cluster.log.count('"working"') == 2, 120)
        asked = {user: [] for user in PEOPLE}
        async with aiohttp.ClientSession() as http, asyncio.TaskGroup() as tasks:
            each = messages // len(PEOPLE)
            for user in PEOPLE:
                pace = random.Random(f"{seed}{user}")
                tasks.create_task(_converse(cluster, http, user, asked[user], each, seconds / each, pace))
            struck = await _strike(cluster, rng, faults, long_waits)
        await _until_quiet(cluster)
        return _count(cluster, asked, reminders) | {"faults": sum(struck.values()), "kinds_of_fault": len(struck)}


async def _prepare(cluster, rng, count, within):
    """Returns the texts of the reminders that must each arrive once."""
    async with open_engine(Settings(**cluster.settings), wiring.features(), cluster.clock) as engine:
        await save_staff(engine.db, [person(name, name) for name in (*PEOPLE, COLLEAGUE, NIGHT_OWL)], "test")
        triggered = {
            "midnight": {"trigger_type": "cron", "cron_schedule": "0 0 * * *"},
            "note": {"trigger_type": "webhook"},
        }
        for name, trigger in triggered.items():
            rule = {"logic": {"==": [1, 1]}, "message": "{what}" if name == "note" else "午夜"}
            await save_definition(
                engine, Definition(name=name, recipients=[NIGHT_OWL], hard_rules=[rule], **trigger), "test"
            )
        for number in range(count):
            due = cluster.clock.now() + timedelta(seconds=rng.uniform(0, within))
            payload = {"name": "note", "payload": {"what": f"提醒{number}"}}
            await schedule(
                engine.db, triggers.JOB, str(number), due, payload, staff_id=NIGHT_OWL, immediate=number % 2 == 0
            )
    return ["【midnight】\n午夜", *(f"【note】\n提醒{number}" for number in range(count))]


async def _converse(cluster, http, user, asked, count, pause, rng):
    for number in range(count):
        marker = f"ref-{PEOPLE.index(user):03}{number:07}".translate(LETTERS)
        text = rng.choices([f"随便聊聊 {marker}", f"请转告 {COLLEAGUE} {marker}", f"{POISON} {marker}"], [90, 8, 2])[0]
        callback = text_callback(user, text)
        # Delivered until it is acknowledged, and now and then once more.
        for _ in range(1 + (rng.random() < 0.05)):
            await _deliver(http, list(cluster.ports.values()), callback, rng)
        asked.append((marker, text))
        await asyncio.sleep(rng.uniform(0, 2 * pause))


async def _deliver(http, ports, callback, rng):
    for _ in range(600):
        url = f"http://127.0.0.1:{rng.choice(ports)}/wecom/app"
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            async with asyncio.timeout(5), http.post(url, **callback) as response:
                if response.status == 200:
                    return
        await asyncio.sleep(0.2)
    raise AssertionError("no server acknowledged")


async def _strike(cluster, rng, count, long_waits):
    faults, struck = cluster.faults(rng, long_waits), Counter()
    rounds = (rng.sample(list(faults), len(faults)) for _ in itertools.count())
    for name in itertools.islice(itertools.chain.from_iterable(rounds), count):
        await asyncio.gather(faults[name](), asyncio.sleep(SECONDS_PER_FAULT))
        struck[name] += 1
    return struck


async def _until_quiet(cluster):
    async with open_engine(Settings(**cluster.settings), wiring.features(), cluster.clock) as engine:
        await eventually(
            lambda: engine.db.fetchval(
                """SELECT NOT EXISTS (SELECT FROM inbox WHERE answered_at IS NULL)
                      AND NOT EXISTS (SELECT FROM outbox WHERE state = 'pending')
                      AND NOT EXISTS (SELECT FROM job WHERE done_at IS NULL AND kind = 'definition')
                      AND EXISTS (SELECT FROM job WHERE key LIKE 'midnight%')"""
            ),
            seconds=600,
        )


def _count(cluster, asked, reminders):
    ledger = Counter(dict.fromkeys(("lost", "answered_twice", "out_of_order", "forwards_wrong"), 0))
    forwards = Counter(text.split()[-1] for text in cluster.wecom.texts(COLLEAGUE))
    for user, questions in asked.items():
        replies = cluster.wecom.texts(user)
        ledger["messages"] += len(questions)
        ledger["lost"] += max(len(questions) - len(replies), 0)
        ledger["answered_twice"] += max(len(replies) - len(questions), 0)
        for (marker, _), reply in zip(questions, replies, strict=False):
            apology = "ref-" not in reply and "抱歉" in reply
            ledger["apologies"] += apology
            ledger["out_of_order"] += not apology and marker not in reply
            ledger["forwards_wrong"] += forwards[marker] != ("已发给" in reply)
    shown = Counter(cluster.wecom.texts(NIGHT_OWL))
    return {
        **ledger,
        "forwards": forwards.total(),
        "reminders": len(reminders),
        "reminders_missed": sum(shown[text] == 0 for text in reminders),
        "reminders_doubled": sum(shown[text] > 1 for text in reminders),
        "resent_under_duplicate_check": cluster.wecom.absorbed,
        "processes_exited": len(cluster.exited),
        "message_text_in_logs": cluster.log.count("ref-") + cluster.log.count("access-token"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(asyncio.run(run(Path(scratch), **vars(options), long_waits=True)), indent=1))
