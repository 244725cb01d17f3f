import asyncio
import contextlib
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import asyncpg
import pytest
from blockbuster import blockbuster_ctx
from hypothesis import settings

from bot import wiring
from bot.runtime import watch
from bot.runtime.embedded import embedded_servers
from engine.turn.skill import Skill
from engine.turn.tools import Tool
from tests.support.deployment import STAFF, Deployment, Extra, ShiftedClock
from tests.support.fakes.model import FakeModel
from tests.support.fakes.wecom import FakeWeCom
from tests.support.processes import CONDA_CHANNEL

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture(autouse=True)
def state_dir(tmp_path, monkeypatch):
    """No test sees the packs or servers of whoever runs it."""
    monkeypatch.setenv("XINGLIN_STATE_DIR", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def xinglin():
    """Runs the installed command and returns the finished process."""

    def run(*arguments, stdin=None, ok=True, **environment):
        command = [Path(sys.executable).with_name("xinglin"), *map(str, arguments)]
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=os.environ | environment, timeout=120
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == ok, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with embedded_servers(tmp_path_factory.mktemp("servers"), CONDA_CHANNEL) as urls:
        yield urls


_database_numbers = itertools.count()


@pytest.fixture
def database_url(servers):
    """An empty database."""
    name = f"test_{next(_database_numbers)}"

    async def execute(sql):
        connection = await asyncpg.connect(servers.database)
        await connection.execute(sql)
        await connection.close()

    def run(sql):
        # Not asyncio.run, which would unset the loop of an async test.
        with contextlib.closing(asyncio.new_event_loop()) as loop:
            loop.run_until_complete(execute(sql))

    run(f"CREATE DATABASE {name}")
    yield servers.database.replace("/postgres?", f"/{name}?")
    run(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def service_settings(servers, database_url):
    return {"server": {"port": 0}, "database": {"url": database_url}, "redis": {"url": servers.redis}}


@pytest.fixture
def config_file(tmp_path, service_settings):
    """Writes a settings file for the test's database, with any further tables: `config_file(model={...})`."""

    def lines(name, table):
        yield f"[{name}]"
        yield from (f"{key} = {json.dumps(value)}" for key, value in table.items() if not isinstance(value, dict))
        for key, value in table.items():
            yield from lines(f"{name}.{key}", value) if isinstance(value, dict) else ()

    def write(**tables):
        path = tmp_path / "config.toml"
        merged = service_settings | tables
        path.write_text("\n".join(line for name, table in merged.items() for line in lines(name, table)))
        return path

    return write


@pytest.fixture
def no_blocking_calls():
    """Product code that blocks the event loop raises."""
    with blockbuster_ctx(scanned_modules=["bot", "engine", "skills"]) as guard:
        for function in guard.functions.values():
            # asyncpg looks for a password file and certificates whenever it opens a connection.
            function.can_block_in("asyncpg/connect_utils.py", "_parse_connect_arguments")
            function.can_block_in("medication/evidence/store.py", "_rows")  # indexed reads of a local file
            function.can_block_in("bot/server.py", "build_app")  # once, before anything is served
        yield


@pytest.fixture
async def deploy(service_settings, no_blocking_calls, monkeypatch):
    """Starts the product. Keywords beyond these are tables of the settings file; `model=None` runs without one.

    Several deployments in one test share the database, the clock and the fakes.
    """
    monkeypatch.setattr(watch, "PATIENCE_SECONDS", float("inf"))  # a slow test must not find its jobs run for it
    clock = ShiftedClock()
    async with contextlib.AsyncExitStack() as stack:
        fake_wecom = await stack.enter_async_context(FakeWeCom(lambda: clock.now().timestamp()))
        fake_model = await stack.enter_async_context(FakeModel())

        async def start(*, staff=STAFF, worker=False, now=None, **tables):
            if now:
                clock.set(now)
            merged = service_settings | {"model": fake_model.settings, "wecom": {"app": fake_wecom.settings}}
            merged["limits"] = {"throttle": False}
            for name, table in tables.items():
                merged[name] = table and merged.get(name, {}) | table
            deployment = Deployment(merged, clock, fake_wecom, fake_model, worker)
            stack.push_async_callback(deployment.stop)
            return await deployment.start(staff)

        start.wecom, start.model, start.clock = fake_wecom, fake_model, clock
        yield start


@pytest.fixture
async def bot(deploy):
    return await deploy()


@pytest.fixture
def with_skill(monkeypatch):
    def add(**members):
        build = wiring.features
        extra = type("Extra", (Skill,), {"name": "extra", **members})
        monkeypatch.setattr(wiring, "features", lambda: [*build(), Extra(extra)])

    return add


@pytest.fixture
def with_tools(with_skill):
    return lambda *functions: with_skill(tools=[Tool.from_function(function) for function in functions])
