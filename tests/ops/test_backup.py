import asyncio
import json
import random
import stat
import zipfile
from pathlib import Path

import pytest

from bot import wiring
from bot.feature import services_of
from bot.ops.backup import back_up, restore
from bot.ops.encryption import new_key
from bot.runtime.process import migrations_of
from bot.settings import Settings
from engine.db.migrate import migrate
from engine.db.pool import connect
from engine.errors import UserError
from tests.ops.contents import contents, execute

WIPE = "DROP SCHEMA public CASCADE; CREATE SCHEMA public"
ONE_PERSON = """INSERT INTO staff VALUES ('li', '李娜', '[]')"""
MIGRATIONS = migrations_of(services_of(wiring.features(), Settings()))


@pytest.fixture
async def small_backup(database_url, tmp_path):
    async with connect(database_url) as db:
        await migrate(db, MIGRATIONS)
        await db.execute(ONE_PERSON)
        await back_up(db, MIGRATIONS, tmp_path / "small.zip", tmp_path)
    return tmp_path / "small.zip"


def edited(path, change):
    """A backup with sound checksums, whose manifest or members `change` has altered."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(path.with_name("edited.zip"), "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path.with_name("edited.zip")


async def test_backup_wipe_and_restore_returns_every_table_equal(used, command, database_url, tmp_path, state_dir):
    await used.stop()
    (state_dir / "packs").mkdir(parents=True, exist_ok=True)
    (state_dir / "packs" / "other.pack").write_bytes(pack := random.randbytes(1000))
    await command("backup", tmp_path / "all.zip")
    before = await contents(database_url)
    assert all(before[table] for table in ("rating", "memory", "trial_note", "trial_clock", "clinical_case"))
    assert stat.S_IMODE((tmp_path / "all.zip").stat().st_mode) == 0o600

    await execute(database_url, WIPE)
    (state_dir / "packs" / "other.pack").unlink()
    await command("restore", tmp_path / "all.zip", PATH="")
    assert await contents(database_url) == before
    assert (state_dir / "packs" / "other.pack").read_bytes() == pack
    await used.start()
    assert "07:30" in await used.ask("wangfang", "你记了我啥")


async def test_a_backup_is_one_moment_of_a_busy_server(deploy, command, database_url, tmp_path):
    bot = await deploy(model=None)
    backup = asyncio.ensure_future(command("backup", tmp_path / "busy.zip"))
    while not backup.done():
        await bot.ask("doc", "帮助")
    await backup
    assert "stop it first" in (await command("restore", tmp_path / "busy.zip", "--replace", ok=False)).stderr
    await bot.stop()
    await command("restore", tmp_path / "busy.zip", "--replace")
    async with connect(database_url) as db:
        counts = await db.fetchval(
            """SELECT ((SELECT count(answered_at) FROM inbox), (SELECT count(*) FROM turn),
                       (SELECT count(*) FROM outbox))"""
        )
    assert len(set(counts)) == 1 and counts[0] > 0


async def test_an_embedded_deployment_moves_to_a_plain_users_database(xinglin, config_file, database_url, tmp_path):
    (tmp_path / "staff.csv").write_text("id,name,role\nli,李娜,doctor\n")
    assert "--config" in xinglin("backup", tmp_path, ok=False).stderr
    xinglin("staff", "import", tmp_path / "staff.csv")
    xinglin("backup", tmp_path)
    [backup] = tmp_path.glob("xinglin-*.zip")
    assert "already exists" in xinglin("backup", backup, ok=False).stderr

    await execute(database_url, "CREATE ROLE plain LOGIN; GRANT CREATE ON SCHEMA public TO plain")
    await execute(database_url, "CREATE TABLE payroll AS SELECT 1 AS n")
    own = ("--config", config_file(database={"url": database_url.replace("xinglin@", "plain@")}))
    xinglin("restore", backup, *own)
    assert "--replace" in xinglin("restore", backup, *own, ok=False).stderr
    xinglin("restore", backup, "--replace", *own)
    after = await contents(database_url)
    assert "李娜" in after["staff"][0] and after["payroll"] == ['{"n": 1}']


async def test_an_older_backup_is_migrated_forward(database_url, tmp_path):
    async with connect(database_url, size=1) as db:
        await migrate(db, {"engine": {1: MIGRATIONS["engine"][1]}})
        await db.execute(ONE_PERSON)
        await back_up(db, MIGRATIONS, tmp_path / "old.zip", tmp_path)
        await migrate(db, MIGRATIONS)
        upgraded = await contents(database_url)
        await restore(db, MIGRATIONS, tmp_path / "old.zip", Path(), replace=True)
    assert await contents(database_url) == upgraded


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, _: manifest.update(format=2, tables="another shape"), "upgrade Xinglin"),
        (lambda manifest, _: manifest["versions"].update(engine=999), "upgrade Xinglin"),
        (lambda manifest, _: manifest["versions"].update(unheard_of=1), "upgrade Xinglin"),
        (lambda manifest, _: manifest["tables"].pop("staff"), "its tables"),
        (lambda manifest, _: manifest["sequences"].clear(), "its tables"),
        (lambda manifest, _: manifest.update(packs=["../outside.pack"]), "damaged"),
        (lambda _, members: members.pop("tables/turn"), "damaged"),
        (lambda _, members: members.update({"tables/staff": b""}), "damaged"),
        (lambda _, members: members.update({"tables/staff": b"li\n"}), "do not fit"),
    ],
)
async def test_a_newer_or_wrong_backup_changes_nothing(small_backup, database_url, change, cause):
    before = await contents(database_url)
    async with connect(database_url, size=1) as db:
        with pytest.raises(UserError, match=cause):
            await restore(db, MIGRATIONS, edited(small_backup, change), Path(), replace=True)
    assert await contents(database_url) == before


async def test_damage_anywhere_is_refused_or_harmless(small_backup, database_url, tmp_path):
    sound, before, chance = small_backup.read_bytes(), await contents(database_url), random.Random(1)
    flipped = [sound[:at] + bytes([sound[at] ^ 0x55]) + sound[at + 1 :] for at in chance.sample(range(len(sound)), 15)]
    async with connect(database_url, size=1) as db:
        for damaged in (b"", b"PGDMP", sound[:-30], *flipped):
            (tmp_path / "damaged.zip").write_bytes(damaged)
            try:
                await restore(db, MIGRATIONS, tmp_path / "damaged.zip", Path(), replace=True)
            except UserError as error:
                assert "damaged" in str(error)
            assert await contents(database_url) == before


async def test_another_pack_is_replaced_only_when_told(database_url, state_dir, tmp_path):
    pack = state_dir / "packs" / "rules.pack"
    pack.parent.mkdir(parents=True)
    pack.write_text("old")
    async with connect(database_url, size=1) as db:
        await migrate(db, MIGRATIONS)
        await back_up(db, MIGRATIONS, tmp_path / "packs.zip", tmp_path)
        await db.execute(WIPE)
        pack.write_text("new")
        with pytest.raises(UserError, match="rules pack"):
            await restore(db, MIGRATIONS, tmp_path / "packs.zip", Path(), replace=False)
        assert pack.read_text() == "new"
        await restore(db, MIGRATIONS, tmp_path / "packs.zip", Path(), replace=True)
    assert pack.read_text() == "old"


async def test_an_encrypted_backup_brings_the_studies_files_to_a_new_machine(
    sample, command, config_file, xinglin, database_url, tmp_path
):
    study, _ = sample
    config = config_file(trial={"studies": ["study/study.toml", "lost.toml"]})
    await command("staff", "list")
    public = (await asyncio.to_thread(xinglin, "backup-key", tmp_path / "key")).stdout.strip()
    assert "lost.toml" in (await command("backup", tmp_path / "all.age", "--encrypt-to", public)).stderr
    assert not zipfile.is_zipfile(tmp_path / "all.age")

    (new := tmp_path / "new" / "study").mkdir(parents=True)
    (new / "dictionary.csv").write_text("newer")
    moved = config.rename(new.parent / "config.toml")
    (tmp_path / "other key").write_text(new_key()[0])
    for key, cause in (([], "--key"), (["--key", tmp_path / "other key"], "not this backup's key")):
        assert cause in (await command("restore", tmp_path / "all.age", *key, config=moved, ok=False)).stderr
    await command("restore", tmp_path / "all.age", "--replace", "--key", tmp_path / "key", config=moved)
    for name in ("study.toml", "records.csv", "form_events.csv"):
        assert (new / name).read_bytes() == study.with_name(name).read_bytes()
    [aside] = new.parent.glob("restored-*/*")
    assert (new / "dictionary.csv").read_text() == "newer"
    assert aside.read_bytes() == study.with_name("dictionary.csv").read_bytes()


async def test_a_restore_writes_no_file_outside_the_settings_folder(small_backup, database_url, tmp_path):
    def add_a_file(manifest, members):
        manifest["files"], members["files/0"] = ["../outside.csv"], b"rows"

    (folder := tmp_path / "settings").mkdir()
    async with connect(database_url, size=1) as db:
        await restore(db, MIGRATIONS, edited(small_backup, add_a_file), folder, replace=True)
    assert [file.name for file in folder.glob("*/*")] == ["0-outside.csv"] and not (tmp_path / "outside.csv").exists()
