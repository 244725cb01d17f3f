import asyncio
import io
import json
import re
import zipfile

import pytest

from bot.console.access import MAX_UPLOAD_BYTES
from engine.people.profile import MAX_NOTE_CHARS
from engine.people.staff import Scope
from engine.queues.outbox import Outgoing, queue
from skills.medication.checker import CHECKER
from tests.console.client import PUBLIC_URL, sign_in
from tests.console.conftest import TRACKER
from tests.support.deployment import person

UPLOAD = "studies/随访/tracker"


async def push(bot, *messages):
    await queue(bot.db, *messages)
    await bot.settle()


async def failed_message(bot, message):
    bot.wecom.outside_range.add(message.staff_id)
    await push(bot, message)
    bot.wecom.outside_range.clear()
    return await bot.db.fetchval("SELECT id FROM outbox WHERE state = 'failed' AND text = $1", message.text)


async def test_any_server_answers_the_chat_page_and_a_repeated_post_once(clinic, deploy):
    second = await deploy(server={"public_url": PUBLIC_URL})
    doctor = await sign_in(clinic, "doc")
    for doctor.bot in (clinic, second):
        await doctor.post("chat", text="胃溃疡能用布洛芬吗", key="same")
    await clinic.settle()

    thread = await doctor.get("chat/thread")
    assert thread.words.count("胃溃疡能用布洛芬吗") == thread.words.count("存在禁忌") == 1
    assert not any("布洛芬" in text for text in clinic.wecom.texts("doc"))
    version = re.search(r'data-version="(\w+)"', thread.text)[1]
    assert (await doctor.get(f"chat/thread?version={version}")).status == 204


async def test_the_chat_page_never_swallows_a_push(clinic):
    doctor = await sign_in(clinic, "doc")
    await doctor.ask("帮助")
    await push(clinic, Outgoing("doc", "到手机", "reminder"))
    assert await failed_message(clinic, Outgoing("doc", "到不了", "reminder"))

    assert "到手机" in clinic.wecom.texts("doc")
    assert not re.search("到手机|到不了", (await doctor.get("chat/thread")).words)
    assert "未送达" in clinic.wecom.texts("admin")[-1]


async def test_old_answers_and_files_close_when_a_site_is_taken_away(hospital):
    colleague = await sign_in(hospital, "lijing")
    await colleague.ask("P046")
    file = re.search(r"chat/files/\d+", (await colleague.ask("导出超窗")).text)[0]
    assert (await colleague.get(file)).body.startswith(b"PK")

    await hospital.add_staff(person("lijing", "李静", "crc", "XL01", ["01"]))

    assert (await colleague.get(file)).status == 404
    assert "P046" not in (await colleague.get("chat")).words


async def test_only_ones_own_answers_can_be_rated(clinic):
    thread = await (await sign_in(clinic, "doc")).ask("帮助")
    turn = re.search(r'data-rate="(\d+)"', thread.text)[1]
    assert (await (await sign_in(clinic, "doc2")).post(f"chat/turns/{turn}/rating", thumb="down")).status == 404


async def test_resend_gets_past_the_duplicate_check_once(clinic):
    admin = await sign_in(clinic, "admin")
    await push(clinic, Outgoing("doc", "三床复查", "reminder"))
    number = await failed_message(clinic, Outgoing("doc", "三床复查", "reminder"))
    today = (await admin.get("")).words
    assert "可见范围" in today
    assert "三床复查" not in today

    assert (await (await sign_in(clinic, "doc2")).post(f"messages/{number}/resend")).status == 404
    assert [(await admin.post(f"messages/{number}/resend")).status for _ in range(2)] == [303, 404]
    await clinic.settle()

    first, again = clinic.wecom.texts("doc")
    assert again.startswith("【补发") and again.endswith(first)

    clinic.clock.advance(seconds=5)
    await admin.post(f"messages/{await failed_message(clinic, Outgoing('doc', again, 'reminder'))}/resend")
    await clinic.settle()
    assert [text.count("【补发") for text in clinic.wecom.texts("doc")] == [0, 1, 1]


async def test_resend_checks_the_recipients_rights_again(hospital):
    number = await failed_message(hospital, Outgoing("lijing", "P046 超窗", "alert", scopes=[Scope("XL01", "02")]))
    await hospital.add_staff(person("lijing", "李静", "crc", "XL01", ["01"]))

    refusal = await (await sign_in(hospital, "heping")).post(f"messages/{number}/resend")

    assert "无权查看" in refusal.words
    assert await hospital.db.fetchval("SELECT state FROM outbox WHERE id = $1", number) == "failed"


async def test_a_tracker_changes_nothing_until_that_very_file_is_confirmed(hospital):
    chief, newer = (
        await sign_in(hospital, "chief"),
        TRACKER + "T03,=1+1,周晓,2020-03-16,下周吧\nT04,=1+1,,2020-03-16,\n",
    )
    preview = await chief.post(UPLOAD, ("新表.csv", newer.encode("gbk")))
    assert all(words in preview.words for words in ("新增 2", "猜的", "下周吧", "不读取"))
    assert "周晓" not in preview.words

    swapped = await chief.post(UPLOAD, ("新表.csv", TRACKER.encode()), confirm=preview.value("confirm"))
    assert "没有导入" in swapped.words
    assert hospital.tracker.read_text("utf-8") == TRACKER

    assert (await chief.post(UPLOAD, ("新表.csv", newer.encode("gbk")), confirm=preview.value("confirm"))).status == 303
    assert "T04" in (await chief.get("studies/随访")).words
    assert hospital.tracker.with_name("tracker.previous.csv").read_text("utf-8") == TRACKER

    sheets = ""
    for file in re.findall(r"chat/files/\d+", (await chief.ask("导出超窗")).text):
        book = zipfile.ZipFile(io.BytesIO((await chief.get(file)).body))
        sheets += "".join(book.read(name).decode() for name in book.namelist())
    assert "=1+1" in sheets
    assert "<f>" not in sheets


async def test_a_tracker_is_replaced_only_by_someone_who_records_for_all_of_it(hospital):
    own_site = ("t.csv", "".join(TRACKER.splitlines(keepends=True)[:2]).encode())
    for staff_id in ("site1", "monitor", "heping"):
        assert (await (await sign_in(hospital, staff_id)).post(UPLOAD, own_site)).status == 403

    chief, coordinator = await sign_in(hospital, "chief"), await sign_in(hospital, "site1")
    preview = await chief.post(UPLOAD, own_site)
    assert "这份表里没有 T02" in preview.words
    await chief.post(UPLOAD, own_site, confirm=preview.value("confirm"))
    assert (await coordinator.post(UPLOAD, own_site)).status == 200
    assert (await coordinator.post(UPLOAD, ("t.csv", TRACKER.encode()))).status == 403
    hospital.tracker.write_text(TRACKER, "utf-8")
    assert (await coordinator.post(UPLOAD, own_site)).status == 403


async def test_bad_uploads_are_named_and_lose_nothing(hospital):
    chief = await sign_in(hospital, "chief")
    for file, cause in [
        (None, "选择文件"),
        (("t.xlsx", b"PK"), ".csv"),
        (("../t.csv", "甲,乙\n1,2\n".encode()), "找不到"),
        (("t.csv", TRACKER.partition("\n")[0].encode()), "受试者"),
        (("t.csv", io.BytesIO(bytes(MAX_UPLOAD_BYTES))), "超过 50 MB"),
    ]:
        assert cause in (await chief.post(UPLOAD, file)).words
    assert hospital.tracker.read_text("utf-8") == TRACKER


async def test_a_studys_note_is_bounded_its_admins_and_reaches_the_model(hospital):
    await hospital.add_staff(person("other", "他人", "admin", "随访"))
    admin, note = await sign_in(hospital, "heping"), "studies/XL01/note"
    assert (await admin.post(note, text="长" * (MAX_NOTE_CHARS + 1))).status == 400
    assert (await admin.post(note, text="随机日称为 D1")).status == 303
    for staff_id in ("other", "zhangmingyuan"):
        assert (await (await sign_in(hospital, staff_id)).post(note, text="改了")).status == 403

    await hospital.ask("wangfang", "讲个笑话")
    assert "随机日称为 D1" in hospital.model.seen


async def test_an_admin_cannot_lock_themself_out(clinic):
    admin = await sign_in(clinic, "admin")
    assert (await admin.post("people/admin/remove")).status == 400
    assert (await admin.post("staff/import", ("s.csv", "账号,姓名,角色\nadmin,何平,医生\n".encode()))).status == 400
    assert (
        await admin.confirm("staff/import", ("s.csv", "账号;姓名;角色\nnew;新人;医生\n".encode("gbk")))
    ).status == 303
    assert "新人" in (await admin.get("staff")).words


async def test_a_new_skill_does_not_replace_one_of_the_same_name(clinic):
    admin = await sign_in(clinic, "admin")
    text = json.dumps({"name": "morning-alert", "trigger_type": "webhook", "action": "morning_alert"})
    assert "已有" in (await admin.post("skills", text=text)).words


async def test_the_hospitals_own_rules_apply_once_uploaded(clinic):
    admin, table = (
        await sign_in(clinic, "admin"),
        "a,b,severity,mechanism,advice\n二甲双胍,氯雷他定,禁忌,本院规定,不用\n",
    )
    assert (await admin.confirm("medication/packs/rules", ("本院.csv", table.encode()))).status == 303
    assert "来自 本院.csv" in (await admin.get("medication/packs")).words
    weaker = ("本院.csv", "编号,级别\ncardio-001,关闭\n".encode())
    preview = await admin.post("medication/packs/rules", weaker)
    assert "依那普利 + " in preview.words
    assert "已关闭" not in (await admin.get("medication/rules?q=cardio-001")).words
    token = preview.value("confirm")
    assert (await admin.post("medication/packs/rules", weaker, confirm=token)).status == 303
    await asyncio.to_thread(CHECKER.get)
    assert "已关闭" in (await admin.get("medication/rules?q=cardio-001")).words
    assert "消化性溃疡" in (await admin.get("medication/drug?q=芬必得")).words
    assert "没有认出" in (await admin.get("medication/drug?q=没有的药")).words
    packs = await admin.get("medication/packs")
    undone = [await admin.post("medication/packs/rules/undo", version=packs.value("version")) for _ in range(2)]
    assert [answer.status for answer in undone] == [303, 400]
    assert (
        "本院规定" in (await asyncio.to_thread(lambda: CHECKER.get().check("二甲双胍和氯雷他定"))).findings[0].mechanism
    )
    assert (await admin.post("medication/packs/rules/remove")).status == 303
    assert "已安装" not in (await admin.get("medication/packs")).words


@pytest.mark.parametrize("odd", ["%00", "%ED%A0%80", "9" * 30, "²", "0001-01-01"])
async def test_odd_addresses_get_an_answer(clinic, odd):
    admin = await sign_in(clinic, "admin")
    query = "&".join(
        f"{name}={odd}" for name in ("page", "q", "actor", "subject", "shown", "show", "day", "name", "key", "severity")
    )
    for page in (
        "",
        "calls",
        "chat/thread",
        "audit",
        "usage",
        "staff",
        "skills/edit",
        "sign-in",
        "medication/rules",
        f"people/{odd}",
    ):
        assert (await admin.get(f"{page}?{query}")).status in (200, 400, 401, 404), page
