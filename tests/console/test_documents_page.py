"""The documents page in a browser. tests/documents has the rest."""

from playwright.async_api import expect

from bot.console.access import COOKIE
from bot.demo.protocol import sample_protocol, word_file
from tests.console.client import MARKUP, sign_in

FILES = {"方案V1.0.docx": sample_protocol(), "方案V2.0.docx": word_file(f"# {MARKUP}\n漏服的一律不再补服。")}


async def test_two_versions_are_previewed_and_added(hospital, page, look):
    client = await sign_in(hospital, "wangfang")
    await page.context.add_cookies([{"name": COOKIE, "value": client.session, "url": hospital.url}])
    await page.goto(f"{hospital.url}/console/documents")
    for name, data in FILES.items():
        await page.locator("[type=file]").set_input_files({"name": name, "mimeType": "application/zip", "buffer": data})
        await page.get_by_role("button", name="读取并预览").click()
        await page.get_by_text("目录的开头").click()
        await look("documents")
        await page.get_by_role("button", name="确认添加").click()
        await expect(page.locator(".rows")).to_contain_text(f"{name[2:6]} 现行")
