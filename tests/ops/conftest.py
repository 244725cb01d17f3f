import asyncio
from datetime import date

import pytest

from bot.demo.sample import write_sample_study
from tests.case.script import INPATIENT, Script
from tests.support.fakes.model import call


@pytest.fixture
def command(xinglin, config_file):
    """Runs a command on the test's database, without stopping the fakes in this event loop."""
    config = config_file()

    async def run(*arguments, config=config, **options):
        return await asyncio.to_thread(xinglin, *arguments, "--config", config, **options)

    return run


@pytest.fixture
def sample(tmp_path):
    """The sample study's file, and its staff."""
    return write_sample_study(tmp_path / "study", date(2027, 1, 4))


@pytest.fixture
async def used(sample, deploy):
    """A deployment where people chatted, rated, forwarded, booked, started an SAE clock and sent a case."""
    study, staff = sample
    bot = await deploy(staff=staff, now="2027-01-04 09:00", trial={"studies": [study]})
    await bot.work()
    await bot.ask("chenli", "胃溃疡能吃芬必得吗\t\\N\n'\"😀")
    await bot.ask("chenli", "👎 不准确")
    await bot.ask("wangfang", "以后7点半发")
    bot.model.script(call("send_wechat_msg", to="陈立", content="下午三点开会"), "好。")
    await bot.ask("wangfang", "告诉陈立下午三点开会")
    bot.model.script(call("book_visit", id="P013", when="明天"), "好。")
    await bot.ask("wangfang", "帮P013约明天")
    await bot.ask("wangfang", "P005 昨晚摔倒住院了")
    await bot.ask("lijing", "导出超窗")
    await bot.ask("stranger", "你好")
    Script(bot.model)
    await bot.ask("chenli", f"病例 {INPATIENT}")
    await bot.work()
    return bot
