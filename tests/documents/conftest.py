import asyncio

import pytest

from bot.demo.protocol import FILE_NAME, sample_protocol, word_file
from bot.demo.sample import write_sample_study
from skills.documents import adding
from tests.console.client import PUBLIC_URL
from tests.support.deployment import person


@pytest.fixture
def team(deploy, tmp_path):
    """The sample study with its protocol. 王芳 sees site 01, 吴桐 site 02, and 陈立 is not on the team."""

    async def start(**tables):
        study, staff = await asyncio.to_thread(write_sample_study, tmp_path, deploy.clock.now().date())
        staff.append(person("site2", "吴桐", "crc", "XL01", ["02"]))
        bot = await deploy(staff=staff, trial={"studies": [study]}, server={"public_url": PUBLIC_URL}, **tables)

        async def add(text, name, study="XL01"):
            data = await asyncio.to_thread(word_file, text) if text else await asyncio.to_thread(sample_protocol)
            await adding.add(bot.engine, await adding.prepare(bot.engine, data, name, study, "lijing"))

        bot.add = add
        await add("", FILE_NAME)
        await bot.work()  # the first import is announced
        return bot

    return start
