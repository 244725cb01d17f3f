"""Adding, replacing and removing documents, and what becomes of them."""

import asyncio
import io
from datetime import timedelta

import pytest

from bot.demo.protocol import sample_protocol, word_file
from bot.ops.personal_data import erase_person, export_person
from bot.runtime.process import migrations_of
from engine.turn.commands import Command
from skills.documents import adding
from tests.console.client import MARKUP, sign_in
from tests.documents.pdfs import pdf, table
from tests.ops.contents import execute

SECOND = word_file(f"# 用法{MARKUP}\n漏服的一律不再补服。")
ALLOCATIONS = {
    "table": word_file("|随机号|组别\n" + "\n".join(f"|{n}|{'AB'[n % 2]}" for n in range(1, 9))),
    "lines": word_file("\n".join(f"P00{n} {'试验组' if n % 2 else '安慰剂'}" for n in range(1, 9))),
    "english": pdf(table([["Subject", "Site", "Treatment"], *([f"01-10{n}", "01", "Placebo"] for n in range(8))])),
}


async def upload(client, name, data, **fields):
    preview = await client.post("documents", (name, data), **fields)
    assert (await client.post("documents", (name, data), confirm=preview.value("confirm"), **fields)).status == 303
    return preview


async def test_a_new_version_is_previewed_added_and_undone(team):
    bot = await team(model=None)
    client, fields = await sign_in(bot, "wangfang"), {"study": "XL01", "title": "示例研究方案", "version": "V2.0"}
    stale = await client.post("documents", ("新.docx", SECOND), confirm="of another file", **fields)
    assert "取代 V1.0" in stale.words and "没有添加" in stale.words and "<img src=x" not in stale.text
    assert "V1.0" in await bot.ask("site2", "方案 漏服")

    await upload(client, "新.docx", SECOND, **fields)
    assert "V2.0 现行" in (await client.get("documents")).words
    assert "一律不再补服" in await bot.ask("site2", "方案 漏服")
    assert "已经添加过" in (await client.post("documents", ("另一份.docx", SECOND), study="XL01")).words

    await client.post("documents/2/remove")
    assert "V1.0" in await bot.ask("site2", "方案 漏服")
    await client.post("documents/2/restore")
    assert "V2.0" in await bot.ask("site2", "方案 漏服")


async def test_who_may_manage_what(team):
    bot = await team(model=None)
    for staff_id, study, removal in [("zhaomin", "XL01", 403), ("heping", "XL01", 404), ("chenli", "", 404)]:
        client = await sign_in(bot, staff_id)
        assert (await client.post("documents", ("新.docx", SECOND), study=study)).status == 403
        assert (await client.post("documents/1/remove")).status == removal
        assert ("示例研究方案" in (await client.get("documents")).words) == (staff_id == "zhaomin")
    assert (await (await sign_in(bot, "wangfang")).post("documents", ("新.docx", SECOND), study="")).status == 403
    await upload(await sign_in(bot, "heping"), "用药须知.docx", SECOND, study="")
    assert "《用药须知" in await bot.ask("chenli", "文件 漏服")


async def test_an_allocation_list_needs_confirmation(team):
    bot = await team(model=None)
    client = await sign_in(bot, "wangfang")
    for name, data in ALLOCATIONS.items():
        preview = await client.post("documents", (name, data), study="XL01")
        assert "可能破盲" in preview.words, name
    assert "比现行的 V1.0 旧" in (await client.post("documents", ("示例研究方案V0.9.docx", SECOND), study="XL01")).words
    assert await bot.db.fetchval("SELECT count(*) FROM document") == 1


async def test_real_protocols_are_not_taken_for_allocation_lists(team, shared):
    bot = await team(model=None)
    for name in ("lzzt_protocol.pdf", "cmaise_sepsis_protocol.docx", "ms_guideline_2023.pdf"):
        data = await asyncio.to_thread((shared / "documents/data" / name).read_bytes)
        assert (await adding.prepare(bot.engine, data, name, "XL01", "lijing")).warnings == []


async def test_adding_from_chat(team, with_skill):
    async def sent(turn, words):
        return await adding.add_from_chat(turn, ALLOCATIONS["lines"], "名单.docx", "XL01", confirmed=bool(words[1]))

    with_skill(commands=[Command("附件(确定)?", sent)])
    bot = await team(model=None)
    assert "PI 或 CRC" in await bot.ask("zhaomin", "附件确定")
    assert "还没有添加" in await bot.ask("wangfang", "附件")
    assert "名单" not in await bot.ask("wangfang", "文件列表")
    assert (await bot.ask("wangfang", "附件确定")).startswith("已添加《名单》")
    assert "名单" in await bot.ask("site2", "文件列表")


async def test_export_erasure_and_retention(team):
    bot = await team(model=None, retention={"days": 30})
    await bot.add("# 采血\n采血前核对腕带。", "采血SOP.docx")
    migrations, exported = await asyncio.to_thread(migrations_of, bot.engine.services), io.BytesIO()
    await export_person(bot.db, migrations, "lijing", exported, "test")
    assert "采血SOP" in exported.getvalue().decode() and "腕带" not in exported.getvalue().decode()
    assert (await erase_person(bot.db, migrations, "lijing", "test", dry_run=False)).kept["document"] == 2

    await (await sign_in(bot, "wangfang")).post("documents/2/remove")
    bot.clock.shift += timedelta(days=31)
    await bot.work()
    assert [row["document_id"] for row in await bot.db.fetch("SELECT document_id FROM document_text")] == [1]


@pytest.fixture
def docs(xinglin, config_file, tmp_path):
    config = config_file()
    (tmp_path / "staff.csv").write_text("id,name,role,study,sites\nw,王芳,crc,XL01,全部\n")
    xinglin("staff", "import", tmp_path / "staff.csv", "--config", config)
    return lambda *words, **options: xinglin("docs", *words, "--config", config, **options)


def test_the_commands(docs, tmp_path):
    first, second = tmp_path / "方案V1.0.docx", tmp_path / "方案 V2.0.docx"
    first.write_bytes(sample_protocol())
    second.write_bytes(ALLOCATIONS["table"])
    assert "--hospital" in docs("add", first, ok=False).stderr
    assert "现有：XL01" in docs("add", first, "--study", "XL9", ok=False).stderr
    docs("add", first, "--study", "xl01")
    assert "--yes" in docs("add", second, "--study", "XL01", ok=False).stderr
    assert "取代 V1.0" in docs("add", second, "--study", "XL01", "--yes").stdout
    assert "现行的是《方案》V1.0" in docs("remove", 2, "--purge").stdout
    assert docs("list").stdout.split("\t")[:5] == ["1", "XL01", "方案", "V1.0", "现行"]


async def test_a_backup_holds_the_documents(team, xinglin, config_file, database_url, tmp_path):
    bot, config = await team(model=None), config_file()
    await bot.stop()
    await asyncio.to_thread(xinglin, "backup", tmp_path / "all.zip", "--config", config)
    await execute(database_url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    await asyncio.to_thread(xinglin, "restore", tmp_path / "all.zip", "--config", config)
    await bot.start()
    assert "次日不得加倍" in await bot.ask("wangfang", "方案 漏服")
