import asyncio
import contextlib
import signal
from types import SimpleNamespace

import aiohttp
import psutil
import pytest
from playwright.async_api import expect

from bot import wiring
from bot.demo.app import PERSONAS, demo_settings, running_demo
from bot.settings import Address, Settings
from tests.console.client import Client
from tests.support.deployment import ShiftedClock, eventually, in_own_task
from tests.support.processes import free_port, launch, wait_until_serving

SERVER_IDS = ("postgres/postmaster.pid", "valkey.pid")


@pytest.fixture
def demo(servers, database_url, tmp_path):
    """The demo in the test's own loop, on a database of the test's servers."""

    @contextlib.asynccontextmanager
    async def start(now=None, **given):
        clock = ShiftedClock()
        if now:
            clock.set(now)
        urls = {"database": Address(url=database_url), "redis": Address(url=servers.redis)}
        settings = demo_settings(Settings(**given), 0, tmp_path).model_copy(update=urls)
        async with (
            in_own_task(running_demo(settings, wiring.features(), clock)) as address,
            aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http,
        ):
            yield SimpleNamespace(url=address.rstrip("/"), http=http)

    return start


async def text_of(running, path):
    async with running.http.get(running.url + path) as response:
        return await response.text()


async def test_every_persona_and_suggestion_works_without_a_model(demo, page, look):
    async with demo() as running:
        await page.goto(running.url)
        await expect(page.locator(".thread")).to_contain_text("P012 V3", timeout=20_000)
        await page.get_by_text("怎么连接").click()
        await expect(page.get_by_text("XINGLIN_MODEL__API_KEY")).to_be_visible()
        await look("demo")
        for staff_id, persona in PERSONAS.items():
            await page.locator(f"[value={staff_id}]").click()
            await page.locator(f"[value={staff_id}][aria-pressed=true]").wait_for()
            for number, question in enumerate(persona.questions):
                await page.locator(".messenger[data-ready] .suggestions button").nth(number).dblclick()
                await page.locator(".thread:not([data-waiting]) .mine").get_by_text(question, exact=True).wait_for()
            await expect(page.locator(".thread")).not_to_contain_text("没能处理")
            await expect(page.locator(".mine")).to_have_count(len(persona.questions))
        await page.get_by_role("link", name="以何平的身份打开控制台").click()
        await expect(page.locator("#undelivered")).to_contain_text("没有未送达的消息")


@pytest.mark.parametrize("now", ["2026-03-08 03:00", "2026-10-01 23:30", "2026-06-03 08:10"])
async def test_the_alert_arrives_once_on_any_day_and_hour(demo, now):
    async with demo(now) as running:

        async def alerts():
            return (await text_of(running, "/")).count("今天最后一天")

        await eventually(alerts)
        assert (await text_of(running, "/console/")).count("晨报") == 1


async def test_the_printed_address_opens_without_cookies(demo):
    async with demo() as running, aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http:
        response = await http.get(running.url, allow_redirects=False)
        assert response.status == 200 and "杏林" in await response.text()


async def test_each_start_is_fresh_and_a_model_is_named(demo):
    async with demo() as running:
        client = Client(running)
        token = (await text_of(running, "/")).partition('name="csrf" value="')[2][:64]
        assert (await running.http.post(f"{running.url}/console/chat", data={"csrf": token, "text": "旧话"})).ok
        assert (await client.request("GET", "/", {"Host": "other.example.org"})).status == 403
    async with demo(model={"base_url": f"http://127.0.0.1:{free_port()}/v1", "name": "some-model"}) as running:
        page = await text_of(running, "/")
        assert "some-model" in page
        assert "旧话" not in page


async def test_the_command_ignores_real_servers_stays_on_loopback_and_stops_cleanly(tmp_path, state_dir, xinglin):
    port, log, config = free_port(), tmp_path / "log", tmp_path / "real.toml"
    config.write_text('[server]\nhost = "0.0.0.0"\n[trial]\nstudies = ["absent.toml"]\n')
    real = {"XINGLIN_DATABASE__URL": f"postgresql://app@/app?host={tmp_path}"}
    process = launch("demo", "--port", port, "--config", config, log=log, **real)
    try:
        await asyncio.to_thread(wait_until_serving, process, port)
        await eventually(lambda: f"http://127.0.0.1:{port}/" in log.read_text())
        listening = [each.laddr for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
        assert listening == [("127.0.0.1", port)]
        assert "already running" in (await asyncio.to_thread(xinglin, "demo", "--port", 0, ok=False)).stderr
        servers = state_dir / "demo" / "servers"
        started = [psutil.Process(int((servers / file).read_text().split()[0])) for file in SERVER_IDS]
    finally:
        process.send_signal(signal.SIGINT)
        await asyncio.to_thread(process.wait, 60)

    assert (process.returncode, len(log.read_text().splitlines())) == (0, 2), log.read_text()
    await eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in started))
    assert not (state_dir / "servers").exists()
