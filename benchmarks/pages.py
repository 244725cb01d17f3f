"""How long each page of the console takes over HTTP, at two sizes: python -m benchmarks.pages [PARTICIPANTS...]"""

import asyncio
import contextlib
import gc
import math
import os
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

from benchmarks.api import DRUGS
from bot.accounts import keys
from bot.demo.protocol import word_file
from bot.runtime import watch
from bot.runtime.embedded import embedded_servers
from engine.clock import Clock
from engine.people.staff import Caller, Grant, Role
from skills.trial.skill import WARM_SECONDS
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import sync
from tests.console.client import Client
from tests.support.deployment import Deployment, person

REPEATS = 9
SIZES = (1_000, 10_000)  # participants; everything else grows with them
MESSAGES_EACH = 100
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
# For each participant: three calls, of which one in ten still counts, and two records. For a hundred: two SAEs, one in
# ten of them open, and three versions of a document.
WORK = """
CREATE TEMP VIEW each AS
SELECT n, 'P' || lpad((n % {count})::text, 5, '0') AS subject, lpad((n % {sites} + 1)::text, 2, '0') AS site,
       'u' || n % 499 AS who, now() - (3 * {count} - n) * interval '100 days' / (3 * {count}) AS at,
       repeat('家属说下周再来，', n % 12 + 1) AS text FROM generate_series(1, 3 * {count}) n;
INSERT INTO trial_note (study, subject, visit, kind, day, text, times, staff_id, at, settled)
SELECT 'BIG', subject, 'V' || n % 12 + 1, 'no_answer', at, '', 1, who, at, n % 10 > 0 FROM each;
INSERT INTO trial_record (id, study, subject, kind, text, handled_by, staff_id, at)
SELECT nextval('trial_record_id'), 'BIG', subject, (ARRAY['contact', 'deviation', 'query'])[n % 3 + 1], text,
       CASE WHEN n % 3 = 2 THEN 'u1' END, who, at FROM each WHERE n > {count};
INSERT INTO trial_clock (study, subject, site, what, criteria, aware_at, basis, opened_at, closed_at, closed_by)
SELECT 'BIG', subject, site, text, '{{hospitalisation}}', at, 'stated', at, CASE WHEN n % 1500 > 0 THEN at END, 'u0'
FROM each WHERE n % 150 = 0;
INSERT INTO document (study, title, version, file_name, digest, chinese, unread_pages, added_by, added_at)
SELECT 'BIG', '操作规程' || n / 300, 'V' || n, n || '.pdf', n, true, '[]', who, at FROM each WHERE n % 100 = 0;
"""
PAGES = ["", "?show=call&all=1", "calls", "chat", "chat/thread", "documents", "studies/BIG", "studies/BIG?site=01"]
PAGES += [f"studies/BIG/{page}" for page in ("findings", "tracker", "note", "sae", "sae/1", "sae.xlsx", "records")]
PAGES += ["studies/BIG/records?topic=质疑", "studies/BIG/records.xlsx", "medication", "medication/drug?q=华法林"]
PAGES += ["medication/rules", "medication/rules?q=华法林", "medication/packs", "skills", "skills/edit", "staff"]
PAGES += ["people/u1", "ratings", "ratings/100", "audit", "audit?actor=nobody", "usage"]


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


def forms(count):
    """By name: the page and its fields. A prescription has 5 lines, and a document 100 paragraphs, for 1,000 people."""
    orders = "\n".join(f"{DRUGS[n % len(DRUGS)]} 1片 qd" for n in range(max(count // 200, 1)))
    protocol = word_file("\n".join(f"# 第{n}节\n{'受试者应在访视窗口内到院。' * 20}" for n in range(count // 10)))
    return {
        "a prescription on the bench": ("medication", {"text": f"男，72岁，房颤，胃溃疡\n{orders}"}),
        "recording a call": ("studies/BIG/calls", {"subject": "P00001", "visit": "V1", "kind": "no_answer"}),
        "previewing a document": ("documents", {"file": ("方案V1.docx", protocol), "study": "BIG"}),
    }


async def measure(request):
    times, cpu = [], time.process_time()
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        answer = await request()
        times.append((time.perf_counter() - start) * 1000)
        assert answer.status == 200, answer.words
    first, *rest = times
    return f"{first:8.0f}{statistics.median(rest):8.0f}{(time.process_time() - cpu) * 1000 / len(times):8.0f}"


@contextlib.asynccontextmanager
async def hospital(count):
    """A running product with a study of that size and its history, and the client of the one who sees most."""
    watch.PATIENCE_SECONDS = math.inf  # or the server would do the absent worker's jobs, and write 500 alerts
    with tempfile.TemporaryDirectory() as name, embedded_servers(Path(name), "conda-forge") as urls:
        trial = {"studies": [write_study(Path(name), count)]}
        settings = {"server": {"port": 0}, "database": {"url": urls.database}, "trial": trial}
        bot = await Deployment(settings, Clock(), None, None, worker=False).start(STAFF)
        gc.freeze()  # as `xinglin serve` does once it is up
        try:
            await sync(bot.engine, bot.engine.service(Studies).studies["BIG"])
            await bot.db.execute(HISTORY.format(count=count * MESSAGES_EACH) + WORK.format(count=count, sites=SITES))
            await bot.db.execute("VACUUM ANALYZE")
            await asyncio.sleep(WARM_SECONDS + 4)  # a request right after a large sync waits for the server to load it
            client, link = Client(bot), keys.new_key()
            await keys.store_key(bot.db, "link", link, "u0", bot.clock.now())
            await client.use(link)
            yield client
        finally:
            await bot.stop()


async def timings(count):
    async with hospital(count) as client:
        requests = {f"/console/{page}": partial(client.get, page) for page in PAGES}
        requests |= {name: partial(client.post, page, **fields) for name, (page, fields) in forms(count).items()}
        return {name: await measure(request) for name, request in requests.items()}


if __name__ == "__main__":
    sizes = [*map(int, sys.argv[1:])] or SIZES
    results = [asyncio.run(timings(size)) for size in sizes]
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores. Milliseconds: first, median, mean CPU")
    print(*(f"{size:>17,} people" for size in sizes), sep="")
    for name in results[0]:
        print(*(result[name] for result in results), f"  {name}", sep="")
