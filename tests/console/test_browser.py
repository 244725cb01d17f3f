"""Each page in Chromium, at a phone's width and a laptop's."""

import json
import re

from playwright.async_api import expect

from engine.queues.outbox import Outgoing, queue
from tests.console.client import MARKUP, ask_for_key
from tests.console.conftest import TRACKER
from tests.support.fakes.model import call

expect.set_options(timeout=20_000)


async def enter(page, bot, staff_id):
    await page.goto(f"{bot.url}/console/sign-in?key={await ask_for_key(bot, staff_id)}")
    await page.get_by_role("button", name="登录").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("今日")


async def follow(page, *links):
    for name in links:
        await page.get_by_role("link", name=name, exact=True).first.click()
        await page.wait_for_load_state()


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).last.click()


async def shows(page, words):
    await expect(page.locator("main")).to_contain_text(words)


async def say(page, text):
    await page.locator(".messenger[data-ready] textarea").fill(text)
    await page.keyboard.press("Enter")


async def test_signing_in_today_and_signing_out(hospital, page, look):
    hospital.wecom.outside_range.add("markup")
    await queue(hospital.db, Outgoing("markup", MARKUP, "morning-alert"))
    await page.goto(f"{hospital.url}/console")
    await shows(page, "给杏林发 控制台")
    await look("stranger")
    await page.goto(f"{hospital.url}/console/sign-in?key={await ask_for_key(hospital, 'chief')}")
    await look("sign-in")
    await press(page, "以 林岚 的身份登录")

    await expect(page.locator(".urgent")).to_contain_text("P016 晕厥<img")
    await expect(page.locator("#undelivered")).to_contain_text(MARKUP)
    await expect(page.locator("#sources .tag")).to_have_text(["正常", "正常"])
    assert await page.evaluate("document.cookie") == ""
    await look("today")
    hospital.wecom.outside_range.clear()
    await press(page, "重发")
    await shows(page, "没有未送达的消息")
    await hospital.settle()
    assert MARKUP in hospital.wecom.texts("markup")[0]

    await press(page, "退出")
    await shows(page, "已退出")


async def test_chat_and_the_review_of_an_answer(hospital, page, look):
    await enter(page, hospital, "chief")
    await follow(page, "对话")
    await say(page, "导出超窗")
    async with page.expect_download() as saving:
        await page.locator("a.file").first.click()
    assert (await saving.value).suggested_filename.endswith(".xlsx")

    hospital.model.script(call("read_clinical_data", id="P005"), f"查到了 {MARKUP}")
    await say(page, f"看看五号 {MARKUP}")
    await expect(page.locator(".theirs").last).to_contain_text("查到了 <img")
    await press(page, "不好")
    await expect(page.get_by_role("button", name="不准确")).to_be_visible()
    await look("chat")
    await press(page, "不准确")
    await shows(page, "复核队列")

    await follow(page, "复核")
    await look("ratings")
    await follow(page, f"看看五号 {MARKUP}")
    await expect(page.locator(".steps")).to_contain_text("V5")
    await look("trace")
    await press(page, "标为已复核")
    await shows(page, "没有待复核的回答")

    await follow(page, "用量")
    await expect(page.locator(".rows")).to_contain_text("林岚")
    await look("usage")
    await follow(page, "审计")
    await shows(page, "复核回答")
    await look("audit")


async def test_a_study(hospital, page, look):
    await enter(page, hospital, "chief")
    await follow(page, "研究")
    await expect(page.locator(".timeline li", has_text="P012")).to_contain_text("最后一天")
    await expect(page.get_by_role("img", name="累计入组 25 人")).to_be_visible()
    await look("study")
    await page.get_by_label("中心").select_option("02")
    await expect(page.get_by_role("img", name="累计入组 8 人")).to_be_visible()
    await page.get_by_role("link", name="已超窗").click()
    await expect(page.locator(".timeline h3")).to_have_text([re.compile("P046")])

    await follow(page, "数据核查")
    await expect(page.locator(".rows li").first).to_contain_text("禁用药")
    await look("findings")
    await follow(page, "研究说明")
    await page.get_by_label("研究说明").fill(f"</textarea>{MARKUP}")
    await press(page, "保存")
    await shows(page, "已保存")
    await expect(page.get_by_label("研究说明")).to_have_value(f"</textarea>{MARKUP}")
    await look("note")

    await follow(page, "术后随访", "上传登记表")
    newer = TRACKER.replace("T02", "T03").replace("2020-04-06", "<img id=injected>")
    await page.get_by_label("登记表").set_input_files(
        {"name": "新.csv", "mimeType": "text/csv", "buffer": newer.encode()}
    )
    await press(page, "读取并预览")
    await shows(page, "<img id=injected>")
    await look("tracker")
    await press(page, "确认无误，替换现有数据")
    await shows(page, "已导入")
    await shows(page, "T03")
    await look("study-with-gaps")


async def test_medication(clinic, page, look):
    await enter(page, clinic, "admin")
    await follow(page, "研究")
    await shows(page, "还没有接入研究")
    await look("no-study")
    await follow(page, "用药")
    await follow(page, "规则")
    await page.get_by_label("查找规则").fill("芬必得")
    await press(page, "查找")
    await shows(page, "消化性溃疡")
    await shows(page, "来源：内置规则")
    await look("rules")
    await follow(page, "数据包")
    await shows(page, "DDInter")
    await look("packs")


async def test_skills_and_staff(hospital, page, look):
    await hospital.ask("chenli", "以后7点半发")
    await enter(page, hospital, "chief")
    await follow(page, "技能", "新建技能")
    await press(page, "检查")
    await shows(page, "定义有效")
    editor, skill = page.get_by_label("技能的 JSON"), {"name": "午报", "description": MARKUP, "trigger_type": "cron"}
    await editor.fill(json.dumps(skill | {"cron_schedule": "0 25 * * *", "action": "morning_alert"}))
    await press(page, "保存")
    await shows(page, "cron_schedule 有误")
    await editor.fill((await editor.input_value()).replace("0 25", "0 12"))
    await press(page, "检查")
    await expect(page.locator("#outcome .tag")).to_have_text([re.compile("12:00")] * 5)
    await press(page, "保存")
    await press(page, "确认保存并运行")
    await expect(editor).to_have_count(0)  # the editor's page shows the description too
    await shows(page, MARKUP)
    await look("skills")
    await follow(page, "午报")
    await page.get_by_label("收件人").select_option("wangfang")
    await press(page, "试运行")
    await shows(page, "P012 V3")
    assert not any("P012 V3" in text for text in hospital.wecom.texts("wangfang"))
    await look("skill")
    await editor.fill((await editor.input_value()).replace("0 12", "0 13"))
    await press(page, "保存")
    await expect(page.locator(".diff .added")).to_contain_text("0 13")
    await look("skill-changes")
    await press(page, "停用")
    await expect(page.locator("#stopped")).to_contain_text("午报")

    await follow(page, "人员")
    await shows(page, MARKUP)
    roster = "账号,姓名,角色,研究,中心\nwangfang,王芳,cra,XL01,01、02\nouyang,阿依古丽·买买提明·吐尔逊,医生,,\n"
    await page.get_by_label("人员表").set_input_files(
        {"name": "s.csv", "mimeType": "text/csv", "buffer": roster.encode()}
    )
    await press(page, "预览")
    await shows(page, "失去 CRC")
    await look("staff")
    await press(page, "确认导入")
    await shows(page, "已导入")
    await page.get_by_label("企业微信账号").fill("chenli")
    await page.get_by_label("姓名", exact=True).fill("陈立")
    await page.get_by_label("角色").select_option("cra")
    await page.get_by_label("研究编号").fill("XL01")
    await page.get_by_label("中心").fill("全部")
    await press(page, "添加")
    await expect(page.locator("#memory")).to_contain_text("07:30")
    await press(page, "生成绑定码")
    await expect(page.locator("#code code")).to_have_text(re.compile(r"XL(-\w{4}){3}"))
    await look("person")
    await page.get_by_label("角色 2").select_option("")
    await press(page, "保存")
    await expect(page.locator("#roles")).not_to_contain_text("CRA")
    await press(page, "全部清除")
    await shows(page, "还没有记下任何偏好")
    await press(page, "移出名单")
    await expect(page.get_by_role("heading", level=1)).to_have_text("人员")
    assert "没有使用权限" in await hospital.ask("chenli", "你好")
