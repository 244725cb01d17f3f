import asyncio

import pytest

from bot.accounts.tokens import create_token
from skills.case.coding.packs import DRG, ICD
from tests.coding.conftest import ICD_FILES, SCHEME, write
from tests.support.deployment import eventually


@pytest.fixture
def packs(tmp_path):
    ICD.add(write(tmp_path / "icd", ICD_FILES))
    DRG.add(write(tmp_path / "drg", {f"{name}.csv": content for name, content in SCHEME.items()}))


@pytest.fixture
async def clinic(packs, deploy):
    """Starts the product, with `analyze` for the API and `chat` for a message and all the work that it sets going."""

    async def start(**tables):
        bot = await deploy(**tables)
        tokens = {who: await create_token(bot.db, f"{who}{id(bot)}", who, "test") for who in ("doc", "doc2")}

        async def analyze(text, thread=None, who="doc", status=200):
            body = {"patient_description": text} | ({"thread_id": thread} if thread else {})
            headers = {"Authorization": f"Bearer {tokens[who]}"} if who else {}
            async with bot.http.post(f"{bot.url}/api/v1/clinical/analyze", json=body, headers=headers) as reply:
                assert reply.status == status, await reply.text()
                return await reply.json()

        async def finish():
            await bot.settle()
            await eventually(
                lambda: bot.db.fetchval("SELECT count(*) = 0 FROM clinical_case WHERE status = 'running'"), 90
            )
            await bot.settle()

        async def chat(text, who="doc"):
            before = len(bot.wecom.texts(who))
            await bot.say(who, text)
            await finish()
            return "\n".join(bot.wecom.texts(who)[before:])

        bot.analyze, bot.chat, bot.finish = analyze, chat, finish
        return bot

    return start


@pytest.fixture
async def bot(clinic):
    return await clinic()


@pytest.fixture
def command(xinglin):
    """The command in a thread, so that the fake model on this loop can answer it."""
    return lambda *arguments, **options: asyncio.to_thread(xinglin, *arguments, **options)
