"""The demo: the whole product on loopback with a sample study, where anyone may be anyone."""

import asyncio
import contextlib
import fcntl
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.accounts import keys
from bot.channels.web import WebChat
from bot.console.access import (
    COOKIE,
    IS_DEMO,
    PROCESS,
    Pages,
    Refusal,
    Viewer,
    keep_session,
    not_found,
    see_other,
    signed_in,
)
from bot.console.app import as_page
from bot.console.pages.chat import read_thread
from bot.demo.protocol import add_sample_protocol
from bot.demo.sample import write_sample_study
from bot.feature import Feature
from bot.messaging import inbox
from bot.runtime.process import Process, database_url, open_process
from bot.runtime.worker import working
from bot.server import build_app, serving
from bot.settings import ServerSettings, Settings
from engine.clock import Clock
from engine.db import pool as db
from engine.definitions.store import load_definition
from engine.definitions.triggers import fire
from engine.errors import UserError
from engine.people.roster import save_staff
from engine.people.staff import all_staff
from skills.trial.settings import TrialSettings
from skills.trial.store.studies import Studies
from skills.trial.sync.sync import sync

HOST = "127.0.0.1"
MORNING_ALERT = "morning-alert"
PRESCRIPTION = """男 72岁，房颤，胃溃疡
华法林钠片 3mg qd
布洛芬缓释胶囊 0.3g bid
氨氯地平片 10mg tid"""


@dataclass(frozen=True)
class Persona:
    title: str
    sees: str
    questions: Sequence[str]


PERSONAS = {
    "wangfang": Persona(
        "CRC",
        "01 中心的晨报、访视和待办",
        [
            "本周",
            "P005",
            "P011能吃布洛芬吗",
            "方案 漏服",
            "预筛 男 78岁，BMI 27，eGFR 62",
            "数据核查",
            "导出超窗",
            "以后7点半发",
        ],
    ),
    "chenli": Persona(
        "医生",
        "核对用药，看不到受试者",
        [PRESCRIPTION, "患者有消化道溃疡史，能用布洛芬吗", "28岁女性，想用异维A酸", "华法林和胺碘酮能一起用吗"],
    ),
    "zhangmingyuan": Persona("PI", "全部中心的例外和 SAE", ["入组进度", "安全性", "SAE", "超窗", "周报", "入排标准"]),
    "heping": Persona("管理员", "在控制台管理人员和技能", ["帮助", "你记了我啥"]),
}

pages = Pages()


def demo_settings(given: Settings, port: int, folder: Path) -> Settings:
    """Built without reading the environment, so that no real database, channel or study can come in."""
    return Settings.model_construct(
        server=ServerSettings(host=HOST, port=port),
        embedded=given.embedded,
        model=given.model,
        trial=TrialSettings(studies=[folder / "study" / "study.toml"]),
    )


@contextlib.contextmanager
def only_demo_in(folder: Path) -> Iterator[None]:
    """A second one would wipe the first one's database."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context((folder / "demo.lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError("a demo is already running; stop it, or set XINGLIN_STATE_DIR to another folder") from None
        except OSError as error:
            raise UserError(f"cannot write to {folder} ({error.strerror}); set XINGLIN_STATE_DIR") from error
        yield


@contextlib.asynccontextmanager
async def running_demo(settings: Settings, features: Sequence[Feature], clock: Clock) -> AsyncIterator[str]:
    """Empties the database, and yields the chat page's address."""
    async with db.connect(database_url(settings), size=1) as pool:
        await pool.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    _, staff = await asyncio.to_thread(write_sample_study, settings.trial.studies[0].parent, clock.now().date())
    async with open_process(settings, features, "all", clock) as process:
        engine = process.engine
        await engine.start()
        process.channels[WebChat.name] = WebChat(partial(inbox.keep_progress, engine.db), push=True)
        await save_staff(engine.db, staff, "(demo)")
        # Nothing is caught up: each person's alert is sent when they are picked, so that it is seen to arrive.
        await engine.db.execute("UPDATE definition SET since = $1", clock.now())
        for study in engine.service(Studies).studies.values():
            await sync(engine, study)
        await add_sample_protocol(engine)
        async with serving(process, _demo_app(process)) as port, working(process):
            yield f"http://{HOST}:{port}/"


def _demo_app(process: Process) -> web.Application:
    app = build_app(process, _chat_page)
    app[IS_DEMO] = True
    app.middlewares.extend([as_page, _only_by_a_loopback_name])
    app.add_routes(pages)
    return app


@web.middleware
async def _only_by_a_loopback_name(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A web page could reach this port through a name of its own that it points here."""
    if request.headers.get("Host", "").lower().rsplit(":", 1)[0] not in (HOST, "localhost"):
        raise Refusal(403, "演示只能通过 127.0.0.1 或 localhost 打开。")
    return await handler(request)


async def _chat_page(request: web.Request) -> web.Response:
    viewer = await signed_in(request)
    if not (viewer and viewer.caller.id in PERSONAS):
        # Not a redirect, which a client without cookies would follow for ever.
        session = await _session_for(request, next(iter(PERSONAS)))
        with_session = request.clone(headers={"Host": request.host, "Cookie": f"{COOKIE}={session}"})
        return keep_session(request, await _chat_page(with_session), session)
    staff = {person.id: person for person in await all_staff(viewer.engine.db)}
    page = viewer.render(
        "demo",
        personas=[(staff[staff_id], persona) for staff_id, persona in PERSONAS.items() if staff_id in staff],
        suggestions=PERSONAS[viewer.caller.id].questions,
        thread=await read_thread(viewer),
        model=viewer.process.settings.model,
    )
    await _send_morning_alert(viewer)
    return page


@pages.post("/")
async def _pick(viewer: Viewer) -> web.Response:
    return keep_session(viewer.request, see_other("/"), await _session_for(viewer.request, viewer.field("person")))


async def _session_for(request: web.Request, staff_id: str) -> str:
    engine = request.app[PROCESS].engine
    listed = {person.id for person in await all_staff(engine.db)}
    # Whoever was removed in the console gives way to the next.
    if not (chosen := next((each for each in (staff_id, *PERSONAS) if each in listed and each in PERSONAS), None)):
        raise not_found()
    return await keys.open_session(engine.db, chosen, engine.clock.now())


async def _send_morning_alert(viewer: Viewer) -> None:
    """The real definition, for this person alone, once a day."""
    engine = viewer.engine
    if (alert := await load_definition(engine.db, MORNING_ALERT)) and alert.is_for(viewer.caller):
        own = alert.model_copy(update={"recipients": [viewer.caller.id]})
        await fire(engine, engine.db, own, str(viewer.now.date()), {})
        engine.wake()
