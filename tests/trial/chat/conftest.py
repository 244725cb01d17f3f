import asyncio
import csv
from datetime import date

import pytest

from bot.demo.sample import write_sample_study
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import sync

MONDAY = date(2027, 1, 4)


class Export:
    """The sample study's REDCap export, which a test edits as a coordinator would."""

    def __init__(self, folder):
        self.study, self.staff = write_sample_study(folder, MONDAY)
        self.path = folder / "records.csv"
        with self.path.open(encoding="utf-8", newline="") as file:
            self.rows = list(csv.DictReader(file))
        self._columns = list(self.rows[0])

    def enter(self, subject, event="v1", form="", instance="", **values):
        key = dict(zip(self._columns, (subject, f"{event}_arm_1", form, str(instance)), strict=False))
        row = next((row for row in self.rows if key.items() <= row.items()), None)
        self.rows += [] if row else [row := key]
        row.update(values)
        self.save()

    def save(self):
        with self.path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, self._columns)
            writer.writeheader()
            writer.writerows(self.rows)


@pytest.fixture
def export(tmp_path):
    return Export(tmp_path / "study")


@pytest.fixture
def start_trial(deploy, export):
    """The product on the sample study, early on its Monday, synced."""

    async def start(*more_staff, now="2027-01-04 07:00", trial=None, **settings):
        trial = {"studies": [export.study]} | (trial or {})
        bot = await deploy(staff=[*export.staff, *more_staff], now=now, trial=trial, **settings)

        async def read_again(**options):
            await sync(bot.engine, bot.engine.service(Studies).studies["XL01"], **options)
            await bot.work()

        async def at(time):
            """What each person is sent once the clock has moved on to this time."""
            before = {person.id: len(bot.wecom.texts(person.id)) for person in [*export.staff, *more_staff]}
            bot.clock.set(time)
            await bot.work()
            while await bot.db.fetchval("SELECT count(*) FROM job WHERE kind = 'definition' AND done_at IS NULL"):
                bot.clock.advance(seconds=2)  # an alert that waited for a sync
                await asyncio.sleep(0)
                await bot.work()
            return {who: "\n".join(bot.wecom.texts(who)[count:]) for who, count in before.items()}

        async def close_sae(subject, choice="1"):
            await bot.ask("zhangmingyuan", f"关闭SAE {subject}")
            return await bot.ask("zhangmingyuan", choice)

        bot.sync, bot.at, bot.close_sae = read_again, at, close_sae
        await bot.work()
        return bot

    return start


@pytest.fixture
async def trial(start_trial):
    return await start_trial()
