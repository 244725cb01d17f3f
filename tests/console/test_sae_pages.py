"""SAE records and a tracker's versions at the console."""

import re

from bot.console.access import COOKIE
from tests.console.client import MARKUP, sign_in
from tests.console.conftest import TRACKER

RECORD, UPLOAD = "studies/XL01/sae/1", "studies/随访/tracker"


async def test_only_a_pi_who_saw_everything_closes_a_record_and_it_can_be_undone(hospital):
    pi, crc, cra = [await sign_in(hospital, who) for who in ("zhangmingyuan", "wangfang", "zhaomin")]
    seen = (await pi.get(RECORD)).value("seen")
    await hospital.ask("wangfang", f"P016头上缝了三针{MARKUP}")
    assert "有了新内容" in (await pi.post(RECORD, verdict="not_serious", seen=seen)).words
    page = await pi.get(RECORD)
    assert MARKUP in page.words and "<img src=x" not in page.text
    assert "只有 PI" in (await crc.post(RECORD, verdict="not_serious", seen=page.value("seen"))).words
    assert "只有查看权限" in (await cra.post(RECORD, report="ethics", sent="1")).words

    await crc.post(RECORD, report="ethics", sent="1")
    assert "申办方未报 · 伦理已报 · 随访报告未报" in (await cra.get("studies/XL01/sae")).words
    await pi.post(RECORD, verdict="reported", seen=(await pi.get(RECORD)).value("seen"))
    assert "待随访报告" in (await crc.get("studies/XL01/sae")).words
    await crc.post(RECORD, reopen="1")
    assert "请立即上报申办方" in (await pi.get(RECORD)).words
    assert (await crc.get("studies/XL01/sae.xlsx")).body.startswith(b"PK")


async def test_another_sites_record_does_not_exist(hospital):
    await hospital.ask("lijing", "P046住院了")
    crc = await sign_in(hospital, "wangfang")
    assert (await crc.get("studies/XL01/sae/2")).status == 404
    assert (await crc.post("studies/XL01/sae/2", report="ethics", sent="1")).status == 404
    assert "P046" not in (await crc.get("studies/XL01/sae")).words


async def test_a_preview_names_what_would_be_lost_and_every_version_can_be_restored(hospital):
    chief = await sign_in(hospital, "chief")
    for text, warning in [
        (TRACKER.replace("2020-04-06", ""), "T02 已做的访视 V1 不见了"),
        (TRACKER.replace("中心", "地点"), "T01 不再属于原来的中心"),
    ]:
        preview = await chief.post(UPLOAD, ("t.csv", text.encode()))
        assert warning in preview.words
        await chief.post(UPLOAD, ("t.csv", text.encode()), confirm=preview.value("confirm"))
    await hospital.work()
    assert "T01 不再属于原来的中心" in "".join(hospital.wecom.texts("site1"))

    _, oldest = re.findall("<option>(.*?)</option>", (await chief.get(UPLOAD)).text)
    assert (await chief.post(UPLOAD, version="../tracker")).status == 404
    preview = await chief.post(UPLOAD, version=oldest)
    assert (await chief.post(UPLOAD, version=oldest, confirm=preview.value("confirm"))).status == 303
    assert hospital.tracker.read_text("utf-8") == TRACKER


async def test_the_pages_fit_a_phone(hospital, page, look):
    await hospital.ask("wangfang", f"P016头上缝了三针{MARKUP}")
    session = (await sign_in(hospital, "zhangmingyuan")).session
    await page.context.add_cookies([{"name": COOKIE, "value": session, "url": hospital.url}])
    await page.goto(f"{hospital.url}/console/studies/XL01/sae")
    await look("sae")
    await page.click("text=#1 P016")
    await look("sae-record")
    await page.click("button:text-is('不是SAE')")
    await page.wait_for_selector("text=撤销关闭")
