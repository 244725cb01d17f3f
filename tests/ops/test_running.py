import asyncio
import stat

import aiohttp
import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from bot.accounts.tokens import create_token
from bot.settings import load_settings
from engine.db.pool import connect
from engine.people.roster import save_staff
from tests.ops.contents import execute
from tests.support.deployment import STAFF, eventually
from tests.support.fakes import wecom
from tests.support.fakes.model import call, hang
from tests.support.processes import free_port, launch, wait_until_serving


async def get(bot, path, token=""):
    async with bot.http.get(bot.url + path, headers={"Authorization": f"Bearer {token}"}) as reply:
        return reply.status, await reply.text()


def test_init_writes_private_working_settings_and_never_overwrites(xinglin, tmp_path):
    xinglin("init", tmp_path)
    file = tmp_path / "config.toml"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and load_settings(file).server.port == 8080
    file.write_text("# mine")
    assert "already exists" in xinglin("init", file, ok=False).stderr and file.read_text() == "# mine"


async def test_readiness_follows_the_worker_and_the_database(bot):
    assert await get(bot, "/readyz") == (200, '{"status": "ready"}')
    await bot.db.execute("UPDATE process SET role = 'server'")
    assert await get(bot, "/readyz") == (200, '{"status": "no worker"}')
    bot.db.driver.terminate()
    assert await get(bot, "/readyz") == (503, '{"status": "no database"}')
    assert (await get(bot, "/api/v1/openapi.json", "xl_any"))[0] == 503
    assert (await get(bot, "/healthz"))[0] == 200


async def test_metrics_need_an_administrators_token(bot):
    admin, doctor = [await create_token(bot.db, who, who, "test") for who in ("admin", "doc")]
    assert [(await get(bot, "/metrics", token))[0] for token in ("", doctor)] == [401, 403]

    async def samples():
        families = text_string_to_metric_families((await get(bot, "/metrics", admin))[1])
        return {sample.name: sample.value for family in families for sample in family.samples}

    before = await samples()
    await bot.ask("doc", "写一句问候")
    after = await samples()
    for name, step in {"turn_seconds_count": 1, "model_seconds_count": 1, "tokens_today": 120}.items():
        assert after[f"xinglin_{name}"] - before[f"xinglin_{name}"] == step


@pytest.mark.parametrize("hangs", [False, True])
async def test_sigterm_finishes_the_turn_in_flight_or_leaves_it_to_the_next_server(
    deploy, config_file, database_url, tmp_path, hangs
):
    port, stopping = free_port(), asyncio.Event()

    async def late(_):
        await stopping.wait()
        await asyncio.sleep(0.3)
        return "想好了。"

    deploy.model.script(hang if hangs else late, "想好了。")
    config = config_file(
        server={"port": port, "drain_seconds": 1 if hangs else 60},
        model=deploy.model.settings,
        wecom={"app": deploy.wecom.settings},
    )
    server = launch("serve", "--config", config, log=tmp_path / "log")
    try:
        await asyncio.to_thread(wait_until_serving, server, port)
        async with connect(database_url) as db, aiohttp.ClientSession() as http:
            await save_staff(db, STAFF, "test")
            await http.post(f"http://127.0.0.1:{port}/wecom/app", **wecom.text_callback("doc", "写一句问候"))
        await eventually(lambda: deploy.model.requests)
        server.terminate()
        stopping.set()
        assert await asyncio.to_thread(server.wait, 30) == 0
    finally:
        server.kill()
    if hangs:
        assert deploy.wecom.texts("doc") == []
        await execute(database_url, "DELETE FROM process")  # instead of waiting for its heartbeat to lapse
        await (await deploy()).settle()
    assert deploy.wecom.texts("doc") == ["想好了。"]


async def test_doctor_passes_a_sound_deployment_and_messages_nobody(sample, deploy, command, config_file):
    study, staff = sample
    bot = await deploy(staff=staff)
    echo = lambda body: f"分机号是 {body['messages'][-1]['content']}"  # noqa: E731
    first_words = lambda body: body["messages"][1]["content"]  # noqa: E731
    bot.model.script("你好", call("get_extension", department="药剂科"), echo, {"years": 62}, first_words)
    config_file(model=bot.model.settings, wecom={"app": bot.wecom.settings}, trial={"studies": [str(study)]})
    lines = (await command("doctor")).stdout.splitlines()
    assert all(line.startswith("ok") for line in lines), lines
    assert all(part in "".join(lines) for part in ("XL01 has 30", "tools", "JSON", "redis", "worker", "wecom_app"))
    assert not bot.wecom.sends


async def test_doctor_says_how_to_fix_each_failure(sample, deploy, command, config_file, tmp_path):
    study, _ = sample
    (tmp_path / "study" / "records.csv").unlink()
    deploy.model.script("你好", "我不会用工具", lambda _: web.Response(status=400))
    config_file(
        redis={"url": f"unix://{tmp_path}/no.sock"},
        model=deploy.model.settings,
        wecom={"app": deploy.wecom.settings | {"secret": "s3cr3t"}},
        trial={"studies": [str(study)]},
    )
    said = (await command("doctor", ok=False)).stdout
    failures = [line for line in said.splitlines() if line.startswith("FAIL")]
    advice = ["records.csv", "function calling", "enable_thinking", "window", "redis.url", "xinglin worker", "secret"]
    assert all(fix in line for fix, line in zip(advice, failures, strict=True)) and "s3cr3t" not in said


async def test_doctor_goes_on_without_the_database(deploy, command, config_file, database_url):
    deploy.model.script(lambda _: web.Response(status=401))
    config_file(database={"url": database_url.replace("xinglin@", "nobody:s3cr3t@")}, model=deploy.model.settings)
    said = (await command("doctor", ok=False)).stdout
    assert "model.api_key" in said and "pg_hba.conf" in said and "s3cr3t" not in said
