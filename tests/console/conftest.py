import asyncio
import os
import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright

from bot.demo.sample import write_sample_study
from engine.people.staff import Caller, Grant, Role
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import sync
from tests.console.client import MARKUP, PUBLIC_URL
from tests.support.deployment import person

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
SIZES = {"phone": {"width": 375, "height": 760}, "laptop": {"width": 1280, "height": 800}}

TRACKER_STUDY = """
id = "随访"
name = "术后随访"
[source]
kind = "tracker"
path = "tracker.csv"
[[visits]]
id = "V1"
week = 4
window = 3
"""
TRACKER = "筛选号,中心,姓名,入组日期,V1实际日期\nT01,01,孙丽华,2020-03-02,\nT02,02,钱大勇,2020-03-09,2020-04-06\n"


@pytest.fixture
async def hospital(deploy, tmp_path):
    """The sample study, in which 王芳 sees site 01 only, and a study that is kept in a tracker."""
    study, staff = await asyncio.to_thread(write_sample_study, tmp_path / "sample", deploy.clock.now().date())
    records = study.with_name("records.csv")
    records.write_text(records.read_text("utf-8").replace("晕厥", "晕厥<img src=x id=injected>"), "utf-8")
    (tmp_path / "tracker.toml").write_text(TRACKER_STUDY, "utf-8")
    (tmp_path / "tracker.csv").write_text(TRACKER, "utf-8")
    staff += [
        Caller("chief", "林岚", (Grant(Role.ADMIN), Grant(Role.PI, "XL01"), Grant(Role.PI, "随访"))),
        person("site1", "吴桐", "crc", "随访", ["01"]),
        person("monitor", "郑楠", "cra", "随访"),
        person("markup", MARKUP),
    ]
    studies = [study, tmp_path / "tracker.toml"]
    bot = await deploy(staff=staff, server={"public_url": PUBLIC_URL}, trial={"studies": studies})
    for each in bot.engine.service(Studies).studies.values():
        await sync(bot.engine, each)
    await bot.settle()
    bot.tracker = tmp_path / "tracker.csv"
    return bot


@pytest.fixture
async def clinic(deploy):
    """No study."""
    return await deploy(server={"public_url": PUBLIC_URL})


@pytest.fixture
async def page():
    """Chromium. A script's error, a breach of the content policy or a request to another host fails the test."""
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("no Chromium on PATH, so the browser tests are skipped")
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=QUIET)
        tab = await browser.new_page(viewport=SIZES["laptop"])
        tab.on("pageerror", faults.append)
        tab.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
        tab.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        tab.on("dialog", lambda dialog: dialog.accept())
        yield tab
        await browser.close()
    assert not faults


@pytest.fixture
def look(page):
    """Checks the page at both widths. With XINGLIN_SCREENSHOTS set to a folder, also saves pictures of it there."""

    async def at_both_widths(name):
        assert not await page.locator("#injected").count(), name
        for device, size in SIZES.items():
            await page.set_viewport_size(size)
            assert await page.evaluate("document.documentElement.scrollWidth") <= size["width"], (name, device)
            if folder := os.environ.get("XINGLIN_SCREENSHOTS"):
                await page.screenshot(path=Path(folder, f"{name}-{device}.png"), full_page=True)

    return at_both_widths
