import asyncio

import asyncpg
import psutil
import pytest

from engine.db.migrate import migrate
from engine.db.pool import Outage, connect, transaction
from engine.errors import UserError
from tests.support.processes import free_port, running


async def test_processes_that_start_together_migrate_once(database_url):
    steps = {"part": {1: "CREATE TABLE t (n int); SELECT pg_sleep(0.1)", 2: "INSERT INTO t VALUES (1)"}}
    async with connect(database_url) as db:
        await asyncio.gather(*(migrate(db, steps) for _ in range(4)))
        assert await db.fetchval("SELECT count(*) FROM t") == 1


async def test_a_failed_migration_changes_nothing_and_a_newer_database_is_refused(database_url):
    first = {1: "CREATE TABLE t (n int)"}
    async with connect(database_url) as db:
        await migrate(db, {"part": first})
        with pytest.raises(asyncpg.PostgresError):
            await migrate(db, {"part": first | {2: "INSERT INTO t VALUES (1)", 3: "nonsense"}})
        assert await db.fetchval("SELECT count(*) FROM t") == 0
        await migrate(db, {"part": first | {2: "SELECT"}})
        with pytest.raises(UserError, match="newer"):
            await migrate(db, {"part": first})


def test_the_embedded_servers_are_shared_keep_their_data_and_stop_on_exit(xinglin, tmp_path, monkeypatch):
    # Private, and too long for a socket's path.
    (tmp_path / "private").mkdir(mode=0o700)
    state = tmp_path / "private" / ("状态 " * 20).strip()
    monkeypatch.setenv("XINGLIN_STATE_DIR", str(state))
    (tmp_path / "staff.csv").write_text("id,name,role\nli,李娜,doctor\n")
    port = free_port()
    with running("serve", port=port, log=tmp_path / "log", XINGLIN_SERVER__PORT=str(port)) as server:
        xinglin("staff", "import", tmp_path / "staff.csv")
        pids = [
            int((state / "servers" / name).read_text().split()[0]) for name in ("postgres/postmaster.pid", "valkey.pid")
        ]
        servers = [psutil.Process(pid) for pid in pids]
    assert server.returncode == 0, (tmp_path / "log").read_text()
    _, alive = psutil.wait_procs(servers, timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    assert "李娜" in xinglin("staff", "list").stdout


async def test_a_transaction_tells_its_blocks_errors_from_an_outage(database_url):
    async with connect(database_url) as pool:
        with pytest.raises(FileNotFoundError):
            async with transaction(pool) as db:
                await db.execute("CREATE TABLE undone ()")
                raise FileNotFoundError
        assert await pool.fetchval("SELECT to_regclass('undone')") is None
        with pytest.raises(Outage):
            async with transaction(pool) as db:
                db.driver.terminate()
