"""How long each page of the console takes over HTTP: python -m benchmarks.pages [PARTICIPANTS [MESSAGES]]"""

import asyncio
import gc
import os
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from bot.accounts import keys
from bot.runtime.embedded import embedded_servers
from engine.clock import Clock
from engine.people.staff import Caller, Grant, Role
from skills.trial.skill import WARM_SECONDS
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import sync
from tests.console.client import Client
from tests.support.deployment import Deployment, person

REPEATS = 9
SITES, VISITS = 20, range(1, 13)
STUDY = 'id = "BIG"\nname = "大型研究"\ntarget = 12000\nsource = { kind = "tracker", path = "tracker.csv" }\n'
STUDY += "".join(f'[[visits]]\nid = "V{n}"\nweek = {4 * n}\nwindow = 3\n' for n in VISITS)
# The one who sees most: every site, and everything that an admin may.
STAFF = [Caller("u0", "林岚", (Grant(Role.ADMIN), Grant(Role.PI, "BIG")))]
STAFF += [person(f"u{n}", f"协调员{n}", "crc", "BIG", [f"{n % SITES + 1:02}"]) for n in range(1, 500)]

# Over 100 days. One message in ten is a push, one in a thousand failed, and one answer in a hundred is rated.
HISTORY = """
ALTER TABLE turn DISABLE TRIGGER USER;
CREATE TEMP VIEW made AS
SELECT n, 'u' || n % 499 AS who, now() - ({count} - n) * interval '100 days' / {count} AS at,
       repeat('访视窗口', 20) AS text, '[["BIG", "01"]]'::jsonb AS scopes FROM generate_series(1, {count}) n;
INSERT INTO turn SELECT n, who, 'web:', at, '本周', text, NULL, NULL, scopes, '[{{"step": "read"}}]' FROM made;
INSERT INTO outbox (lane, kind, staff_id, channel, address, in_group, handle, turn_id, text, choices, scopes, urgent,
                    created_at, state, error)
SELECT who, CASE WHEN n % 10 = 0 THEN 'morning-alert' ELSE 'reply' END, who,
       CASE WHEN n % 7 = 0 THEN 'web' ELSE 'wecom_app' END, who, false, '{{}}', n, text, '[]', scopes, false, at,
       CASE WHEN n % 1000 = 0 THEN 'failed' ELSE 'sent' END, CASE WHEN n % 1000 = 0 THEN '不在可见范围' END FROM made;
INSERT INTO rating SELECT n, who, false, '不准确', '', at FROM made WHERE n % 100 = 0;
INSERT INTO audit (at, actor, action, study, subjects, detail)
SELECT at, who, 'view', 'BIG', '{{P00001}}', '' FROM made WHERE n % 4 = 0;
INSERT INTO token_use SELECT id, current_date - back, 5000 FROM staff, generate_series(0, 99) back;
SELECT setval('turn_id', {count});
ALTER TABLE turn ENABLE TRIGGER USER;
"""
PAGES = ["studies/BIG", "studies/BIG?site=01", "studies/BIG/findings", "studies/BIG/tracker", "studies/BIG/note"]
PAGES += ["", "chat", "chat/thread", "medication", "medication/rules", "medication/rules?q=华法林", "medication/packs"]
PAGES += [
    "skills",
    "skills/edit",
    "staff",
    "people/u1",
    "ratings",
    "ratings/100",
    "audit",
    "audit?actor=nobody",
    "usage",
]


def write_study(folder, count):
    """Enrolled over two years. One visit in fifty is missing, and one in two hundred is unreadable."""
    today, lines = Clock().now().date(), ["筛选号,中心,入组日期," + ",".join(f"V{n}实际日期" for n in VISITS)]
    for number in range(count):
        enrolled = today - timedelta(number % 730)
        cells = []
        for n in VISITS:
            held, luck = enrolled + timedelta(28 * n + number % 3), (number * 13 + n) % 200
            cells.append("" if held >= today or luck < 4 else "问过了" if luck == 4 else str(held))
        lines.append(",".join([f"P{number:05}", f"{number % SITES + 1:02}", str(enrolled), *cells]))
    (folder / "tracker.csv").write_text("\n".join(lines), "utf-8")
    (folder / "study.toml").write_text(STUDY, "utf-8")
    return folder / "study.toml"


async def measure(name, request):
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        answer = await request()
        times.append((time.perf_counter() - start) * 1000)
        assert answer.status == 200, (name, answer.status)
    first, *rest = times
    print(
        f"{name:<34} first {first:6.0f} ms, then median {statistics.median(rest):4.0f} ms, slowest {max(rest):4.0f} ms"
    )


async def main(settings, messages):
    bot = await Deployment(settings, Clock(), None, None, worker=False).start(STAFF)
    gc.freeze()  # as `xinglin serve` does once it is up
    try:
        await sync(bot.engine, bot.engine.service(Studies).studies["BIG"])
        await bot.db.execute(HISTORY.format(count=messages))
        await bot.db.execute("VACUUM ANALYZE")
        await asyncio.sleep(WARM_SECONDS + 4)  # a request right after a large sync waits for the server to load it
        client, link = Client(bot), keys.new_key()
        await keys.store_key(bot.db, "link", link, "u0", bot.clock.now())
        await client.use(link)
        print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        for page in PAGES:
            await measure(f"/console/{page}", lambda page=page: client.get(page))
        drugs = "房颤，胃溃疡，在吃华法林、胺碘酮、辛伐他汀、地高辛、二甲双胍、奥美拉唑，想加布洛芬、克拉霉素"
        await measure("checking eight drugs", lambda: client.post("medication", text=drugs))
    finally:
        await bot.stop()


if __name__ == "__main__":
    given = [*map(int, sys.argv[1:])]
    participants, messages = given + [10_000, 1_000_000][len(given) :]
    with tempfile.TemporaryDirectory() as name, embedded_servers(Path(name), "conda-forge") as urls:
        trial = {"studies": [write_study(Path(name), participants)]}
        asyncio.run(main({"server": {"port": 0}, "database": {"url": urls.database}, "trial": trial}, messages))
