"""Contacts, deviations and queries, from chat and from the console."""

import re

from bot.console.access import COOKIE
from tests.console.client import MARKUP, sign_in
from tests.support.workbooks import sheets_in

PAGE = "studies/XL01/records"


async def test_a_query_goes_to_its_owner_and_back(hospital):
    assert "质疑 #1" in await hospital.ask("zhaomin", "发质疑 P005 第4周体重没填")
    assert "第4周体重没填" in "".join(hospital.wecom.texts("wangfang"))
    assert "只有查看权限" in await hospital.ask("zhaomin", "记偏离 P005 漏做心电图")
    assert "没有记录" in await hospital.ask("zhaomin", "答复质疑 1 补了")
    assert "没有记录" in await hospital.ask("wangfang", "关闭质疑 1")
    await hospital.ask("wangfang", "答复质疑 1 已补录")
    assert "已补录" in hospital.wecom.texts("zhaomin")[-1]
    assert "已答复，王芳负责" in await hospital.ask("zhaomin", "质疑")
    await hospital.ask("zhaomin", "关闭质疑 1")
    assert "已关闭" in await hospital.ask("wangfang", "质疑")
    assert "已撤销关闭质疑 #1" in await hospital.ask("zhaomin", "撤销")
    assert "已答复" in await hospital.ask("wangfang", "质疑")


async def test_a_deviation_joins_the_computed_ones_and_its_words_are_still_watched(hospital):
    assert "疑似SAE" in await hospital.ask("wangfang", "记偏离 P005 昨晚住院了，漏做心电图")
    assert "漏做心电图" in await hospital.ask("zhaomin", "超窗")
    await hospital.ask("wangfang", "撤销")
    assert "漏做心电图" not in await hospital.ask("zhaomin", "超窗")


async def test_the_page_records_lists_exports_and_undoes_within_ones_sites(hospital):
    await hospital.ask("lijing", "记联系 P046 家属说在外地")
    crc, monitor = await sign_in(hospital, "wangfang"), await sign_in(hospital, "zhaomin")
    assert (await crc.post(PAGE, kind="contact", subject="p5", text=f"13812345678 {MARKUP}")).status == 303
    assert (await crc.post(PAGE, kind="booked", subject="P018", visit="v2", day="2027-01-07")).status == 303
    assert (await monitor.post(PAGE, kind="query", subject="P005", text="=1+1")).status == 303
    for client, subject, kind in ((crc, "P046", "contact"), (monitor, "P018", "booked"), (crc, "P005", "closed")):
        assert (
            await client.post(PAGE, kind=kind, subject=subject, text="x", visit="v2", day="2027-01-04")
        ).status == 400
    assert "严重不良事件" in (await crc.post(PAGE, kind="contact", subject="P005", text="昨晚住院了")).words
    assert (await crc.post(f"{PAGE}/1", step="undo")).status == 404
    assert (await monitor.post(f"{PAGE}/2", step="undo")).status == 400
    assert (await crc.post(f"{PAGE}/3", step="answered", text="已改")).status == 303
    page = await crc.get(PAGE)
    assert "已答复" in page.words and not re.search("P046|13812345678|<img src=x", page.text)
    assert "已约1/7" in await hospital.ask("wangfang", "P018")
    undo = re.search(r'/console/(studies/XL01/notes/\d+/undo)"', page.text)[1]
    assert [(await client.post(undo)).status for client in (monitor, crc)] == [404, 303]
    assert "已约1/7" not in await hospital.ask("wangfang", "P018")
    rows = sheets_in((await crc.get(f"{PAGE}.xlsx")).body, "a.xlsx")[0].rows[1:]
    assert [(row[0], row[1], row[5], row[7]) for row in rows] == [
        ("P005", "答复质疑 #3", "", "王芳"),
        ("P005", "质疑 #3", "已答复", "赵敏"),
        ("P018", "预约", "已撤销", "王芳"),
        ("P005", "联系 #2", "", "王芳"),
    ]


async def test_the_page_fits_a_phone(hospital, page, look):
    await hospital.ask("zhaomin", f"发质疑 P005 第4周体重没填{MARKUP}")
    await hospital.ask("wangfang", "记偏离 P012 漏做心电图")
    session = (await sign_in(hospital, "wangfang")).session
    await page.context.add_cookies([{"name": COOKIE, "value": session, "url": hospital.url}])
    await page.goto(f"{hospital.url}/console/{PAGE}")
    await page.get_by_label("答复或理由").fill("已补录")
    await page.get_by_role("button", name="答复").click()
    await page.wait_for_selector("text=已答复")
    await look("records")
