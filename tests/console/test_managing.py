"""What an admin changes: staff and skills, and what the audit log then tells."""

import json

from engine.definitions.checking import known_fields
from engine.definitions.store import load_definitions
from engine.definitions.triggers import fire
from engine.people.staff import Grant, Role, find_staff
from engine.turn.skill import Skills
from engine.turn.store import open_turn
from engine.turn.turn import Request
from tests.console.client import sign_in

RULE = {"rows": "visits", "logic": {"==": [{"var": "subject"}, "P005"]}, "message": "{subject} 要复查"}
SKILL = {"name": "nudge", "trigger_type": "cron", "cron_schedule": "0 9 1 1 *", "hard_rules": [RULE]}


def skill(**changes):
    return json.dumps(SKILL | changes)


async def grants(bot, staff_id):
    return (await find_staff(bot.db, staff_id)).grants


async def test_a_role_must_mean_what_it_says_and_can_be_narrowed(hospital):
    admin, who = await sign_in(hospital, "heping"), {"id": "new", "name": "新人"}
    for role, study, sites, cause in [
        ("pi", "XL01", "02", "不能限定中心"),
        ("crc", "", "", "没有填研究"),
        ("crc", "XL99", "01", "“XL99”不存在"),
        ("crc", "XL01", "09", "“09”不存在"),
    ]:
        assert cause in (await admin.post("staff", role=role, study=study, sites=sites, **who)).words
    assert not await find_staff(hospital.db, "new")

    for sites in ("01、02", "02"):
        await admin.post("staff", role="crc", study="XL01", sites=sites, **who)
    assert await grants(hospital, "new") == (Grant(Role.CRC, "XL01", ("02",)),)

    form = {"version": (await admin.get("people/new")).value("version"), "name": "改名", "role2": "doctor"}
    assert [(await admin.post("people/new", **form)).status for _ in range(2)] == [303, 400]
    assert "new: crc XL01 02 → doctor，改了姓名" in (await admin.get("audit?actor=改名")).words


async def test_a_staff_import_is_previewed_and_undone(hospital):
    admin, before = await sign_in(hospital, "heping"), await grants(hospital, "wangfang")
    unread = ("s.csv", "账号,姓名,角色,课题,分中心\nwangfang,王芳,crc,XL01,01\n".encode())
    assert "课题" in (await admin.post("staff/import", unread)).words
    rows = "账号,姓名,角色,所属研究,所在中心\nwangfang,王芳,crc,XL01,02\nchenli,陈立,医生,,\na,甲,医生,,\nb,乙,医生,,\n"
    file = ("s.csv", rows.encode())

    preview = (await admin.post("staff/import", file)).words
    assert "会改动 3 人，其中 1 人失去角色" in preview
    assert "失去 CRC XL01 01中心 获得 CRC XL01 02中心" in preview
    assert await grants(hospital, "wangfang") == before

    await admin.confirm("staff/import", file)
    assert await grants(hospital, "wangfang") != before
    assert "chenli" not in str(await hospital.db.fetch("SELECT detail FROM audit WHERE actor = 'heping'"))
    await admin.post("staff", id="b", name="乙", role="admin")
    await admin.confirm("staff/undo")
    assert await grants(hospital, "wangfang") == before
    assert [bool(await find_staff(hospital.db, each)) for each in "ab"] == [False, True]


async def test_a_report_outlasts_its_reporter_and_is_reviewed_with_what_came_before(clinic):
    for text in ("他有胃溃疡", "能用布洛芬吗", "不准确"):
        await clinic.ask("doc", text)
    await clinic.ask("doc", "都忘了吧")
    assert "留给复核" in await clinic.ask("doc", "你记了我啥")
    admin, turn = await sign_in(clinic, "admin"), await clinic.db.fetchval("SELECT turn_id FROM rating")
    await admin.post("people/doc/remove")

    assert "能用布洛芬吗" in (await admin.get("ratings")).words
    assert "他有胃溃疡" in (await admin.get(f"ratings/{turn}")).words
    await admin.post(f"ratings/{turn}", note="规则无误")
    assert "规则无误" in (await admin.get("ratings?show=reviewed")).words


async def test_a_skill_that_could_never_send_is_refused(hospital):
    admin = await sign_in(hospital, "heping")
    for changes, cause in [
        ({"hard_rules": [RULE | {"logic": {"<=": [{"var": "days_until"}, 3]}}]}, "没有“days_until”"),
        ({"hard_rules": [RULE | {"rows": "participants", "message": "{nothing}"}]}, "没有“nothing”"),
        ({"hard_rules": [RULE | {"rows": "payload"}]}, "请用 rows"),
        ({"recipients": ["nobody"]}, "没有账号“nobody”"),
        ({"roles": ["nurse"], "colour": 1}, "colour: 没有这一项"),
    ]:
        assert cause in (await admin.post("skills", text=skill(**changes))).words

    turn = await open_turn(hospital.engine, "chief", Request("test"))
    for rows, names in (await known_fields(hospital.engine)).items():
        found = await hospital.engine.service(Skills).rows[rows](turn)
        assert {name for row in found for name in row} == set(names), rows


async def test_a_skill_is_renamed_stopped_resumed_and_taken_back(hospital):
    admin = await sign_in(hospital, "heping")

    async def form(name):
        return {"name": name, "version": (await admin.get(f"skills/edit?name={name}")).value("version")}

    async def running():
        return (await load_definitions(hospital.db)).keys() & {"nudge", "poke"}

    await admin.confirm("skills", text=skill())
    preview = await admin.post("skills", text=skill(roles=["pi"]), **await form("nudge"))
    assert "不再发给" in preview.words
    await admin.confirm("skills", text=skill(description="第二版"), **await form("nudge"))
    assert "第二版" not in (await admin.get("skills/edit?name=nudge&previous=1")).words

    older_tab = await form("nudge")
    await admin.post("skills/remove", name="nudge")
    assert "没有保存" in (await admin.post("skills", text=skill(), **older_tab)).words
    assert not await running()
    await admin.post("skills/resume", name="nudge")
    assert await running() == {"nudge"}
    await admin.confirm("skills", text=skill(name="poke"), **await form("nudge"))
    assert await running() == {"poke"}


async def test_the_audit_log_tells_who_saw_a_participant(hospital):
    admin, chief = await sign_in(hospital, "heping"), await sign_in(hospital, "chief")
    await admin.confirm("skills", text=skill(recipients=["zhaomin"]))
    await fire(hospital.engine, hospital.db, (await load_definitions(hospital.db))["nudge"].definition, "once", {})
    await hospital.work()
    masked = (await admin.post("skills/dry-run", text=skill())).words
    assert "○○ 要复查" in masked
    assert "P005" not in masked
    await chief.post("skills/dry-run", text=skill(), person="wangfang")

    first, second = [(await chief.get("audit?subject=p5")).text.partition("<table")[2] for _ in range(2)]
    assert first == second
    assert [name in first for name in ("赵敏", "林岚", "何平")] == [True, True, False]

    hospital.model.script("没有")
    await admin.post("skills/dry-run", text=skill(hard_rules=[], soft_instructions=[{"instruction": "问好"}]))
    assert "何平" in (await admin.get("usage")).words.partition("每人的用量")[2]
