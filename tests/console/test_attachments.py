"""Files sent on the chat page."""

import asyncio

from tests.console.client import PUBLIC_URL, ask_for_key, sign_in
from tests.console.conftest import TRACKER
from tests.support.sheets import needs_fonts, picture


async def send(client, name, content):
    assert (await client.post("chat/attach", (name, content))).status == 204
    await client.bot.settle()
    return (await client.get("chat/thread")).words


async def test_a_tracker_gets_a_preview_and_changes_nothing(hospital):
    newer = TRACKER.replace("T02,02,钱大勇", "T03,02,周晓").encode()
    words = await send(await sign_in(hospital, "chief"), "新表.csv", newer)
    assert all(
        each in words for each in ("读到 2 人，新增 1 人", "将被删去 1 人：T02", f"{PUBLIC_URL}/console/studies/")
    )
    assert "周晓" not in words
    assert hospital.tracker.read_text("utf-8") == TRACKER

    refused = await send(await sign_in(hospital, "site1"), "新表.csv", newer)
    assert "每个中心" in refused
    assert "T02" not in refused
    assert "找不到" in await send(await sign_in(hospital, "chief"), "别的.csv", "甲,乙\n1,2\n".encode())


async def test_a_photo_is_sent_from_the_browser_with_its_caption(clinic, page, look):
    await asyncio.to_thread(needs_fonts)
    photo = await asyncio.to_thread(picture, "布洛芬缓释胶囊\t0.3g bid")
    await page.goto(f"{clinic.url}/console/sign-in?key={await ask_for_key(clinic, 'doc')}")
    await page.click("button.primary")
    await page.wait_for_selector("nav")
    await page.goto(f"{clinic.url}/console/chat")
    await page.wait_for_selector(".messenger[data-ready]")
    await page.fill("textarea", "患者有胃溃疡")
    async with page.expect_file_chooser() as chooser:
        await page.get_by_label("发图片或文件").click()
    await (await chooser.value).set_files({"name": "处方.png", "mimeType": "image/png", "buffer": photo})
    await page.get_by_text("从图片读到").wait_for(timeout=60_000)
    assert "⛔" in await page.inner_text(".thread")
    await look("chat-photo")
