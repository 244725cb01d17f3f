"""How long each kind of source takes to read: python -m benchmarks.study_sources [PARTICIPANTS]"""

import asyncio
import os
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from engine.files.tables import write_workbook
from skills.trial.sources.read import read_study
from skills.trial.study.config import parse_study
from skills.trial.study.visits import due
from tests.support.fakes.redcap import TOKEN, FakeRedcap, variable
from tests.trial.data.support import write_csv

VISITS = range(1, 21)
SCHEDULE = "".join(f'[[visits]]\nid = "V{n}"\nsource = ["V{n}"]\nweek = {4 * n}\nwindow = 3\n' for n in VISITS)
REDCAP_FIELDS = '[fields]\ndates.enrolled = "rand_date"\nvisit_date = "seen"\nlabs.ALT = { field = "alt" }\n'
METADATA = [
    variable("record_id", "entry"),
    variable("rand_date", "entry", validation="date_ymd"),
    variable("seen", "visit", validation="date_ymd"),
    variable("alt", "visit", validation="number", high="500"),
    variable("unwell", "visit", "yesno"),
    variable("how", "visit", logic="[unwell] = '1'"),
]


async def measure(name, source, fields=""):
    study = parse_study(f'id = "b"\nname = "b"\nsource = {{ {source} }}\n{fields}{SCHEDULE}', "study.toml", Path())
    start = time.process_time()
    people = (await read_study(study)).participants
    read = time.process_time()
    due(study, people, date(2027, 1, 4))
    held = sum(visit.actual is not None for person in people for visit in person.visits.values())
    print(f"{name}: {held} visits read in {read - start:.1f} s, windows in {time.process_time() - read:.1f} s of CPU")


async def main(count, folder):
    table, rows = [["筛选号", "入组日期", *(f"V{n}实际日期" for n in VISITS)]], []
    for number in range(count):
        subject, enrolled = f"P{number:06}", date(2024, 1, 1) + timedelta(number % 400)
        held = [enrolled + timedelta(28 * n + number % 5) for n in VISITS]
        table.append([subject, enrolled, *held])
        rows.append({"record_id": subject, "redcap_event_name": "base_arm_1", "rand_date": str(enrolled)})
        for n, day in zip(VISITS, held, strict=True):
            entries = {"seen": str(day), "alt": str(20 + number % 60), "unwell": "0", "visit_complete": "2"}
            rows.append({"record_id": subject, "redcap_event_name": f"v{n}_arm_1", **entries})
    (folder / "tracker.xlsx").write_bytes(write_workbook({"登记表": table}))
    await measure("Excel tracker", f'kind = "tracker", path = "{folder}/tracker.xlsx"')
    typed = [[f"{c.year}.{c.month}.{c.day}" if isinstance(c, date) else c for c in row] for row in table]
    await measure("CSV tracker", f'kind = "tracker", path = "{write_csv(folder / "tracker.csv", typed, "gbk")}"')
    dictionary, records = write_csv(folder / "dictionary.csv", METADATA), write_csv(folder / "records.csv", rows)
    await measure(
        "REDCap export", f'kind = "redcap_export", dictionary = "{dictionary}", records = "{records}"', REDCAP_FIELDS
    )
    os.environ["REDCAP_TOKEN"] = TOKEN
    async with FakeRedcap(
        METADATA, rows, {"base_arm_1": ["entry"]} | {f"v{n}_arm_1": ["visit"] for n in VISITS}
    ) as server:
        await measure(
            "REDCap API, with the fake server's time", f'kind = "redcap", url = "{server.api}"', REDCAP_FIELDS
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 10_000, Path(scratch)))
