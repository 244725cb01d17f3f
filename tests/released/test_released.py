"""What commit 36a8183 stored opens whole. make.py.txt made the files, from invented data: never make them again."""

import asyncio
import gzip
import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

from tests.case.script import Script
from tests.ops.contents import contents, execute
from tests.support.deployment import eventually

HERE = Path(__file__).parent
ROWS = json.loads((HERE / "rows.json").read_text())
TOKEN = {"Authorization": "Bearer xl_invented"}


@pytest.fixture(params=["database", "backup"])
def upgraded(request, database_url, state_dir, config_file, xinglin, tmp_path):
    """The old database and packs, or the old backup, after a command has opened them. Gives the study's file."""
    config = config_file()
    if request.param == "backup":
        xinglin("restore", HERE / "backup.zip", "--config", config)
    else:
        shutil.copytree(HERE / "packs", state_dir / "packs")
        dump = gzip.decompress((HERE / "database.sql.gz").read_bytes()).decode()
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(execute(database_url, re.sub(r"(?m)^\\(un)?restrict .*", "", dump)))  # those are for psql
    assert "chenli" in xinglin("staff", "list", "--config", config).stdout
    shutil.unpack_archive(HERE / "study.zip", tmp_path / "study")
    return tmp_path / "study" / "study.toml"


async def test_no_row_is_lost(upgraded, database_url):
    now = await contents(database_url)
    assert {table: len(now[table]) for table, rows in ROWS.items() if len(now[table]) < rows} == {}


async def test_people_go_on_where_they_stopped(upgraded, deploy, monkeypatch):
    # An id that the old inbox holds would be taken for a redelivery.
    monkeypatch.setattr("tests.support.fakes.wecom._ids", itertools.count(2 * 10**15))
    bot = await deploy(staff=(), now="2027-01-04 09:05", trial={"studies": [upgraded]})

    # Conversations in mid-flight: a patient with an allergy, a participant, a rating and a case.
    allergic = await bot.ask("chenli", "那阿莫西林呢")
    assert "⛔" in allergic and "青霉素" in allergic
    assert "P001" in await bot.ask("wangfang", "他今早去世了")
    assert await bot.db.fetchval("SELECT count(*) FROM trial_clock") == ROWS["trial_clock"] + 1
    await bot.ask("lijing", "太啰嗦")
    assert await bot.db.fetchval("SELECT count(*) FROM rating WHERE reason IN ('太啰嗦', '不准确')") == 2
    Script(bot.model)
    await bot.say("zhangmingyuan", "都没有")
    await eventually(lambda: any("5/5" in text for text in bot.wecom.texts("zhangmingyuan")))
    assert await bot.db.fetchval("SELECT count(*) FROM clinical_case") == 1

    # Memory, a booking, the SAE clock and the study's note.
    assert "07:30" in await bot.ask("wangfang", "你记了我啥")
    assert re.search("1/5|01-05", await bot.ask("wangfang", "P013"))
    assert "P005" in await bot.ask("zhangmingyuan", "SAE")
    shown = await bot.ask("zhangmingyuan", "关闭SAE P005 已上报")
    assert "提到“住院”" in shown and "已由张明远关闭" in await bot.ask("zhangmingyuan", "1")
    await bot.ask("wangfang", "讲个笑话")
    assert "随机日称为 D1" in bot.model.seen

    # The reminder and the hospital's own skill, next morning.
    bot.clock.set("2027-01-05 09:01")
    await bot.work()
    assert [sum(words in text for text in bot.wecom.texts("chenli")) for words in ("查房", "该写病历了")] == [1, 1]


async def test_the_packs_and_the_token_still_work(upgraded, deploy):
    bot = await deploy(staff=(), model=None)

    async def post(path, **body):
        async with bot.http.post(f"{bot.url}/api/v1/{path}", json=body, headers=TOKEN) as response:
            assert response.status == 200, await response.text()
            return await response.json()

    for text, action in [("5岁，杏林止咳方", "BLOCK"), ("孕妇，杏林宁", "BLOCK"), ("氨溴索、zorblaxine", "WARN")]:
        assert (await post("medication/check", text=text))["action_type"] == action, text
    assert (await post("clinical/icd10/search", query="急性阑尾炎"))["results"][0]["code"] == "K35.800x001"
    assert "ES35" in json.dumps(await post("clinical/drg/group", diagnoses=["J15.902"], sex="male", age_years=68))
