"""Load on all four channels and seeded faults together, then a count of what each person was shown.

`python -m tests.faults.ledger --messages N --faults N` runs it at any size, and exits with 1 if a promise was broken.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import logging
import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import aiohttp

from bot import wiring
from bot.accounts.binding import bind
from bot.channels.personal import RESUME
from bot.runtime.process import open_engine
from bot.settings import Settings
from engine.db.pool import Outage
from engine.definitions import triggers
from engine.definitions.schema import Definition
from engine.definitions.store import save_definition
from engine.people.roster import save_staff
from engine.queues.jobs import schedule
from tests.faults.cluster import SERVERS, WORKERS, Cluster
from tests.faults.node import POISON
from tests.faults.phones import PHONES
from tests.faults.strikes import DISK_SWITCH, KINDS, Strikes
from tests.support.deployment import person

PEOPLE = [f"user{number}" for number in range(40)]
COLLEAGUE, NIGHT_OWL, ADMIN = "colleague", "nightowl", "admin"
START, ALERT_HOUR = "2027-01-04 23:59:30", 8
# In a short run and a long one: the least time that a fault is given, and about what it takes, which paces the load.
SECONDS_PER_FAULT = {False: (0.2, 1.8), True: (2, 2.8)}
LETTERS = str.maketrans("0123456789", "abcdefghij")  # a long number would be masked, and a short word may be a drug
MARKER = re.compile("ref-[a-j]{10}")

MUST_BE_ZERO = (
    *("forwards_wrong", "reminders_missed", "reminders_doubled", "alerts_silently_missed"),
    *("processes_exited", "message_text_in_logs"),
)
# These have no duplicate check for a push, so a send whose outcome is unknown may show twice.
MAY_DOUBLE = ("wecom_robot", "wechat_official")


def broken_promises(counts):
    broken = {name: counts[name] for name in MUST_BE_ZERO}
    for channel, row in counts["channels"].items():
        names = ["lost", "out_of_order", *([] if channel in MAY_DOUBLE else ["doubles"])]
        broken |= {f"{channel} {name}": row[name] for name in names}
    return {name: count for name, count in broken.items() if count}


async def run(folder, seed, messages, faults, long=False):
    """A long run also meets rate limits of a minute, and gives each fault its full time."""
    least, usual = SECONDS_PER_FAULT[long]
    rng, seconds = random.Random(seed), faults * usual
    async with (
        Cluster(folder, START).running() as cluster,
        open_engine(Settings(**cluster.settings), wiring.features(), cluster.clock) as engine,
        aiohttp.ClientSession() as http,
    ):
        kinds = zip(PEOPLE, itertools.cycle(PHONES))
        phones = [kind(cluster, http, user, random.Random(f"{seed}{user}")) for user, kind in kinds]
        await _prepare(engine, phones)
        await cluster.start(*SERVERS, *WORKERS)
        reminders = Reminders(cluster, engine.db)
        strikes = Strikes(cluster, rng, lambda sql: _surely(engine.db.execute, sql), reminders.add, long)
        async with asyncio.TaskGroup() as tasks:
            for phone in phones:
                tasks.create_task(_converse(phone, messages // len(PEOPLE), seconds))
            tasks.create_task(reminders.spread(messages // 20, seconds))
            struck = await _strike(strikes, rng, faults, least)
        await _until_quiet(cluster, engine.db, phones)
        return {"faults": struck.total(), "kinds_of_fault": len(struck)} | _count(cluster, phones, reminders.texts)


class Reminders:
    """Jobs for servers and for workers, each of which must be shown once."""

    def __init__(self, cluster, db):
        self._cluster, self._db = cluster, db
        self.texts = []

    async def add(self, immediate=False):
        what = f"提醒{len(self.texts)}"
        self.texts.append(text := f"【note】\n{what}")
        job = (triggers.JOB, what, self._cluster.clock.now(), {"name": "note", "payload": {"what": what}})
        await _surely(schedule, self._db, *job, staff_id=NIGHT_OWL, immediate=immediate)
        return lambda: any(each.text == text for each in self._cluster.wecom.shown[-5000:])

    async def spread(self, count, seconds):
        for number in range(count):
            await self.add(immediate=number % 2 == 0)
            await asyncio.sleep(seconds / count)


async def _surely(query, *arguments, **options):
    while True:
        with contextlib.suppress(Outage):
            return await query(*arguments, **options)
        await asyncio.sleep(0.2)


async def _prepare(engine, phones):
    staff = [person(name, name) for name in (*PEOPLE, COLLEAGUE, NIGHT_OWL)]
    await save_staff(engine.db, [*staff, person(ADMIN, ADMIN, "admin")], "test")
    for phone in phones:
        if phone.has_quota:
            await bind(engine.db, phone.channel, phone.account, phone.user, "test")
    alert = {"trigger_type": "cron", "cron_schedule": f"0 {ALERT_HOUR} * * *", "action": "dated_alert"}
    note = {"trigger_type": "webhook", "hard_rules": [{"logic": {"==": [1, 1]}, "message": "{what}"}]}
    for name, fields in {"alert": alert, "note": note}.items():
        await save_definition(engine, Definition(name=name, recipients=[NIGHT_OWL], **fields), "test")
    await engine.db.execute(DISK_SWITCH)


async def _converse(phone, count, seconds):
    for number in range(count):
        marker = f"ref-{PEOPLE.index(phone.user):03}{number:07}".translate(LETTERS)
        opening = phone.rng.choices(["随便聊聊", f"请转告 {COLLEAGUE}", POISON], [90, 8, 2])[0]
        await phone.write(f"{opening} {marker}")
        phone.written.append(marker)
        await asyncio.sleep(phone.rng.uniform(0, 2 * seconds / count))


async def _strike(strikes, rng, count, least_seconds):
    struck = Counter()
    rounds = (rng.sample(KINDS, len(KINDS)) for _ in itertools.count())
    for name in itertools.islice(itertools.chain.from_iterable(rounds), count):
        await asyncio.gather(getattr(strikes, name)(), asyncio.sleep(least_seconds))
        struck[name] += 1
    return struck


async def _until_quiet(cluster, db, phones):
    """Quiet three times in a row, with planning up to date. People whose quota is spent ask for the rest."""
    busy = """SELECT EXISTS (SELECT FROM inbox WHERE answered_at IS NULL)
                  OR EXISTS (SELECT FROM outbox WHERE state = 'pending')
                  OR EXISTS (SELECT FROM job WHERE done_at IS NULL AND kind = 'definition' AND due_at <= $1)
                  OR EXISTS (SELECT FROM kf_cursor WHERE due_at <= now())
                  OR NOT EXISTS (SELECT FROM planning WHERE abs(extract(epoch FROM planned_at - $1)) < 5)"""
    held = "SELECT address FROM outbox WHERE state = 'pending' AND error LIKE '%额度%'"
    quiet = 0
    async with asyncio.timeout(600):
        while quiet < 3:
            await asyncio.sleep(0.5)
            spooled = any(cluster.folder.glob("spool/*/*.json")) or cluster.robot.socket is None
            quiet = 0 if spooled or await _surely(db.fetchval, busy, cluster.clock.now()) else quiet + 1
            waiting = {row["address"] for row in await _surely(db.fetch, held)}
            for phone in phones:
                if phone.account in waiting:
                    await phone.write(RESUME)


def _tally(asked, replies):
    """An apology names no question, so those between two answers must be as many as the questions between them."""
    row, places, answered = Counter(), {marker: at for at, marker in enumerate(asked)}, set()
    last, apologies = -1, 0
    for reply in [*replies, None]:
        if reply is not None and not (marker := MARKER.search(reply)):
            apologies += "抱歉" in reply
            continue
        at = len(asked) if reply is None else places[marker[0]]
        if at in answered:
            row["doubles"] += 1
        elif at < last:
            row.update(out_of_order=1, lost=-1)
        else:
            skipped = at - last - 1
            row.update(apologies=apologies, lost=max(skipped - apologies, 0), doubles=max(apologies - skipped, 0))
            last, apologies = at, 0
        answered.add(at)
    return row


def _count(cluster, phones, reminders):
    channels, confirmed = defaultdict(Counter), Counter()
    for phone in phones:
        asked, replies = phone.acknowledged(), phone.shown()
        by_the_app = [] if phone.channel == "wecom_app" else cluster.wecom.texts(phone.user)
        row = _tally(asked, replies)
        row["lost"] = max(row["lost"] - len(by_the_app), 0)
        row.update(messages=len(phone.written), unacknowledged=len(phone.written) - len(asked))
        row.update(sent_by_the_app_instead=len(by_the_app), out_of_order=0)
        channels[phone.channel].update(row)
        confirmed.update({MARKER.search(text)[0] for text in replies + by_the_app if "已发给" in text})
    forwards = Counter(text.split()[-1] for text in cluster.wecom.texts(COLLEAGUE))
    shown, log = Counter(cluster.wecom.texts(NIGHT_OWL)), cluster.log
    return {
        "channels": {name: dict(sorted(row.items())) for name, row in channels.items()},
        "forwards": forwards.total(),
        "forwards_wrong": sum(forwards[marker] != confirmed[marker] for marker in {*forwards, *confirmed}),
        "reminders": len(reminders),
        "reminders_missed": sum(shown[text] == 0 for text in reminders),
        "reminders_doubled": sum(shown[text] > 1 for text in reminders),
        **_count_alerts(cluster),
        "resent_under_duplicate_check": cluster.wecom.absorbed,
        "processes_exited": len(cluster.exited),
        "message_text_in_logs": log.count("ref-") + log.count("access-token"),
    }


def _count_alerts(cluster):
    first, last = datetime.fromisoformat(START).date(), (cluster.clock.now() - timedelta(hours=ALERT_HOUR)).date()
    dates = (first + timedelta(days=number + 1) for number in range((last - first).days))
    days = {f"{day.month}月{day.day}日" for day in dates}
    told = "\n".join([*cluster.wecom.texts(NIGHT_OWL), *cluster.wecom.texts(ADMIN)])
    sent = days.intersection(re.findall(r"晨报 (\S+)", told))
    reported = days.intersection("、".join(re.findall(r"(\S+)的“alert”没有发出", told)).split("、")) - sent
    return {
        "alerts_sent": len(sent),
        "alerts_reported_missed": len(reported),
        "alerts_silently_missed": len(days - sent - reported),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=100)
    logging.getLogger("asyncpg").setLevel(logging.CRITICAL)  # this process meets each outage too
    with tempfile.TemporaryDirectory() as scratch:
        result = asyncio.run(run(Path(scratch), **vars(parser.parse_args()), long=True))
    print(json.dumps(result, indent=1))
    sys.exit(f"Broken: {broken}" if (broken := broken_promises(result)) else 0)
