"""The pages at which people work: the bench, the call list and chat."""

import asyncio
import re

from playwright.async_api import expect

from tests.console.client import MARKUP, sign_in
from tests.console.test_browser import enter, follow, press, say, shows
from tests.support.sheets import needs_fonts, picture

PRESCRIPTION = """男 72岁，胃溃疡，高血压，青光眼
布洛芬缓释胶囊 0.3g bid
硝苯地平控释片 30mg qd 碾碎
阿托伐他汀钙片 20mg qn
盐酸二甲双胍片 0.5g tid
奥美拉唑肠溶胶囊 20mg qd
格列美脲片 20mg qd
缬沙坦胶囊 80mg qd
硫酸氢氯吡格雷片 75mg qd
阿托品片 0.3mg tid"""


async def test_the_bench(clinic, page, look):
    await enter(page, clinic, "doc")
    await follow(page, "用药")
    box = page.get_by_label("用药和病史")
    await box.fill(f"{PRESCRIPTION}\n{MARKUP}")
    await press(page, "核对")
    await expect(page.locator(".verdict h2")).to_contain_text("存在禁忌")
    await expect(page.locator("#lines li", has_text="布洛芬缓释胶囊 0.3g").locator(".tag")).to_have_text("禁忌")
    await expect(
        page.locator("#lines li", has_text="格列美脲片 20mg").locator(".pointer", has_text="剂量")
    ).to_be_visible()
    await expect(page.locator(".graph tr", has_text="胃溃疡").locator(".contraindicated a").first).to_be_visible()
    await look("medication")

    await page.locator("#lines .pointer").first.click()
    await page.locator("#findings li:target").get_by_role("link", name="规则").click()
    await expect(page.locator(".rows h3")).to_have_count(1)
    await page.go_back()
    await page.get_by_role("link", name="剂量表").last.click()
    await expect(page.locator("#doses")).to_contain_text("每日")
    await look("drug")
    await page.go_back()
    await expect(box).to_have_value(re.compile("格列美脲"))
    await expect(page.locator(".verdict")).to_have_count(1)

    await box.fill("今天天气好")
    await expect(page.locator(".verdict")).to_have_count(0)
    await press(page, "核对")
    await shows(page, "没有认出任何药名")

    await asyncio.to_thread(needs_fonts)
    photo = await asyncio.to_thread(picture, "临床诊断：胃溃疡", "布洛芬缓释胶囊\t0.3g bid")
    async with page.expect_file_chooser() as chooser:
        await press(page, "拍照或选图片")
    await (await chooser.value).set_files({"name": "处方.png", "mimeType": "image/png", "buffer": photo})
    await expect(page.locator(".verdict h2")).to_contain_text("存在禁忌", timeout=60_000)
    await expect(box).to_have_value(re.compile("布洛芬"))
    await look("medication-photo")


async def test_a_line_with_an_open_question_does_not_read_as_clear(clinic):
    words = (await (await sign_in(clinic, "doc")).post("medication", text="女 30岁\n异维A酸软胶囊 10mg bid")).words
    assert "待确认" in words
    assert "未查到冲突" not in words


async def test_rules_between_two_drugs_and_the_workbook(clinic):
    doctor = await sign_in(clinic, "doc")
    both, one = [(await doctor.get(f"medication/rules?q={q}")).text.count("<h3>") for q in ("华法林 胺碘酮", "华法林")]
    assert 0 < both < 5 < one
    assert (await doctor.get("medication/rules.xlsx")).body.startswith(b"PK")


async def test_a_call_and_a_booking_are_recorded_on_today(hospital, page, look):
    await page.clock.install()
    await enter(page, hospital, "wangfang")
    row, today = page.locator("#calls li", has_text="P012"), hospital.clock.now().date()
    await row.get_by_text("记录").click()
    await row.get_by_role("button", name="未接").click()
    await expect(row).to_contain_text("已致电1次未接")
    await row.get_by_role("button", name="撤销").click()
    await expect(row).to_contain_text("已撤销。现在：未约")
    await row.get_by_role("button", name="预约").click()
    await expect(row).to_contain_text("请选日期")
    await row.get_by_label("预约日期").fill(str(today))
    await row.get_by_label("预约时间").fill("15:30")
    await row.get_by_role("button", name="预约").click()
    await expect(row).to_contain_text("已记下预约")
    await look("calls")
    assert f"已约{today.month}/{today.day} 15:30" in await hospital.ask("wangfang", "本周")

    await page.clock.fast_forward(75_000)
    await expect(row).to_have_count(0)
    await page.locator("#calls .chip", has_text="今天").click()
    await expect(row).to_contain_text("15:30")


async def test_only_those_who_record_for_a_site_record_calls_there(hospital):
    for staff_id in ("wangfang", "zhaomin", "heping", "chenli"):
        client = await sign_in(hospital, staff_id)
        answer = await client.post("studies/XL01/calls", subject="P046", visit="V3", kind="no_answer")
        assert answer.status in (403, 404), staff_id
    assert not await hospital.db.fetchval("SELECT count(*) FROM trial_note")
    assert "上传登记表" not in (await (await sign_in(hospital, "site1")).get("studies/随访")).words


async def test_chat_streams_and_says_when_the_server_is_gone(clinic, page):
    go = asyncio.Event()

    async def when_told(_):
        await go.wait()
        return "请咨询药师。"

    await enter(page, clinic, "doc")
    await follow(page, "对话")
    clinic.model.script(when_told)
    await say(page, "患者消化性溃疡活动期，要用布洛芬，帮我写一段给家属的说明")
    await expect(page.locator(".thread[data-waiting] .theirs").last).to_contain_text("存在禁忌")
    go.set()
    await shows(page, "请咨询药师")
    await expect(page.locator(".theirs")).to_have_count(1)

    await page.get_by_label("有用").press("Enter")
    await expect(page.get_by_label("有用").first).to_have_attribute("aria-pressed", "true")
    await expect(page.get_by_label("有用").first).to_be_focused()
    await page.context.set_offline(True)
    await expect(page.locator(".offline")).to_be_visible()
    await page.context.set_offline(False)
    await expect(page.locator(".offline")).to_be_hidden()
