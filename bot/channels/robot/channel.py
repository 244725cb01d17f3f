"""The robot as a channel. Only the process that holds the connection answers and sends for it."""

import asyncio
import contextlib
import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from bot.accounts import binding
from bot.channels.api import Refused
from bot.channels.base import (
    UNREADABLE,
    Abilities,
    Attachment,
    Channel,
    Host,
    Message,
    Parcel,
    TryAgain,
    Unconfirmed,
    Undeliverable,
)
from bot.channels.envelope import clean
from bot.channels.markup import as_markdown, button_card
from bot.channels.robot.connection import Connection, RobotSettings
from bot.channels.robot.link import Frame, Link
from bot.channels.robot.media import Media
from bot.channels.robot.pushing import push
from bot.channels.robot.reading import CHANNEL, read_event, read_message
from bot.channels.robot.spool import Spool, read_spooled
from bot.channels.robot.stream import TEXT_BYTES, Stream
from bot.channels.wecom.app import RATES, WeComApp
from engine.db.pool import Outage, transaction
from engine.people.staff import find_staff
from engine.queues.outbox import Destination, File

log = logging.getLogger(__name__)

WELCOME = "你好，我是杏林。发“帮助”看看我能做什么。"
STORE_AT_ONCE = 200
STORE_AGAIN_SECONDS = 0.5
TRIES_UNCONFIRMED = 3  # the platform has no duplicate check, so each try of a push may be shown


class WeComRobot(Channel):
    name = CHANNEL
    abilities = Abilities(TEXT_BYTES, cards=True, files=True, push=True, rates=RATES)
    binds = True

    def __init__(self, settings: RobotSettings, host: Host, app: WeComApp | None) -> None:
        self._settings = settings
        self._host = host
        self._app = app
        self._connection = Connection(settings, host, self._on_callback)
        self._media = Media(host, str(settings.url), self._is_staff)
        self._streams: dict[str, Stream] = {}
        # The platform takes no acknowledgement and promises no second delivery, so these wait out a database outage.
        self._unstored: list[Message] = []
        self._arrived = asyncio.Event()
        self._spool, self._spooled = Spool(settings.bot_id), True
        self._told = 0  # how many of the unstored messages' senders know of the outage
        self._unconfirmed = Counter[str]()

    @property
    def ready(self) -> bool:
        return self._connection.ready

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._connection.run())
                tasks.create_task(self._keep_storing())
        finally:
            await self._spool_all()
            with contextlib.suppress(Outage):
                await self._store_all()
            self._media.close()

    async def diagnose(self) -> None:
        await self._connection.diagnose()

    async def staff_id_of(self, account: str) -> str | None:
        """Unless a super administrator made the robot, it is given user ids in encrypted form."""
        db = self._host.db
        if owner := await binding.owner_of(db, self.name, account):
            return owner
        if not self._app or await find_staff(db, account):
            return account
        user_id = await self._app.user_id_of(account)
        if user_id and (person := await find_staff(db, user_id)):
            await binding.bind(db, self.name, account, person.id, actor=f"({self._app.name})")
        return user_id or account

    async def address_of(self, staff_id: str) -> str | None:
        sql = """SELECT account FROM contact LEFT JOIN account USING (channel, account)
                 WHERE channel = $1 AND lower(coalesce(staff_id, account)) = lower($2)
                   AND coalesce(bot_id, $3) = $3 ORDER BY wrote_at DESC"""
        address: str | None = await self._host.db.fetchval(sql, self.name, staff_id, self._settings.bot_id)
        return address

    def escape(self, text: str) -> str:
        return as_markdown(text)

    def progress(self, to: Destination, turn_id: int) -> Callable[[str], None] | None:
        return (lambda text: self._open_stream(to.handle, turn_id).show(text)) if to.handle else None

    async def fetch(self, attachment: Attachment) -> File:
        return await self._media.fetch(attachment)

    async def _is_staff(self, account: str) -> bool:
        return bool(await find_staff(self._host.db, await self.staff_id_of(account) or account))

    async def send(self, parcel: Parcel) -> None:
        link, to = self._connection.link, parcel.to
        stream = self._stream_of(to.handle) if to.handle and parcel.number == 0 else None
        if stream and not stream.too_old:
            with contextlib.suppress(Refused):
                return await stream.finish(link, parcel.text, parcel.turn_id)
        await self._push(link, parcel)
        if stream:  # only now, since another try must never write the answer into a stream that has ended
            await stream.end_after_push(link)
        return None

    async def _push(self, link: Link, parcel: Parcel) -> None:
        to = parcel.to
        if not (to.handle or to.in_group or await self._has_written(to.address)):
            raise Undeliverable("此人还没有在单聊里给机器人发过消息")
        try:
            await push(link, parcel)
        except Unconfirmed as error:
            self._unconfirmed[parcel.key] += 1
            if self._unconfirmed[parcel.key] < TRIES_UNCONFIRMED:
                raise
            del self._unconfirmed[parcel.key]
            raise Undeliverable(f"发了 {TRIES_UNCONFIRMED} 次，平台都没有确认，对方可能已收到") from error
        del self._unconfirmed[parcel.key]

    def _on_callback(self, req_id: str, body: Frame) -> None:
        if body["msgtype"] != "event":
            stream_id = hashlib.sha256(body["msgid"].encode()).hexdigest()[:32]
            handle = {"req_id": req_id, "id": stream_id, "began": self._host.clock.now().timestamp()}
            self._unstored.append(read_message(body, self._settings.name, handle))
        elif message := read_event(body):
            self._unstored.append(message)
        self._arrived.set()
        if response := _response_to(body.get("event") or {}):
            self._connection.spawn(partial(_respond, *response, req_id))

    async def _keep_storing(self) -> None:
        self._arrived.set()  # for what an earlier process spooled
        while await self._arrived.wait():
            self._arrived.clear()
            try:
                await self._store_all()
            except Outage:
                await self._spool_all()
                await asyncio.sleep(STORE_AGAIN_SECONDS)
                self._arrived.set()

    async def _store_all(self) -> None:
        if self._spooled:
            for file in await asyncio.to_thread(self._spool.files):
                try:
                    await self._store_each(await asyncio.to_thread(read_spooled, file))
                    await asyncio.to_thread(file.unlink, missing_ok=True)
                except (OSError, *UNREADABLE):  # it stays there, and must not hold up new messages
                    log.exception("spooled robot messages cannot be read")
            self._spooled = False
        await self._store_each(self._unstored)

    async def _spool_all(self) -> None:
        """Senders are told that their answer will be late. With the disk full too, their messages stay in memory."""
        if not (waiting := self._unstored[:]):
            return
        untold, self._told, self._spooled = waiting[self._told :], len(waiting), True
        with contextlib.suppress(OSError):
            await asyncio.to_thread(self._spool.write, waiting)
            del self._unstored[: len(waiting)]
            self._told = 0
        for message in untold:
            if message.handle:
                self._connection.spawn(Stream(message.handle, self._host.clock).say_held)

    async def _store_each(self, waiting: list[Message]) -> None:
        """Takes each message off the list once it is stored."""
        at_once = STORE_AT_ONCE
        while batch := waiting[:at_once]:
            try:
                await self._store(batch)
            except Outage:
                raise
            except Exception:  # one message that cannot be stored must not take others with it
                if len(batch) > 1:
                    at_once = 1
                    continue
                log.exception("a robot message was lost")
            del waiting[: len(batch)]
            self._told = 0

    async def _store(self, messages: Sequence[Message]) -> None:
        """A burst shares one commit."""
        writers = sorted({message.account for message in messages if message.handle and not message.group})
        async with transaction(self._host.db) as db:
            turn_ids = await self._host.receive(*messages, db=db)
            sql = """INSERT INTO contact (channel, account, wrote_at, bot_id) SELECT $1, unnest($2::text[]), $3, $4
                     ON CONFLICT (channel, account) DO UPDATE SET wrote_at = $3, bot_id = $4"""
            await db.execute(sql, self.name, writers, self._host.clock.now(), self._settings.bot_id)
        for message, turn_id in zip(messages, turn_ids, strict=True):
            if turn_id and message.handle:
                self._open_stream(message.handle, turn_id)
                self._media.fetch_ahead(message)
        self._host.wake()

    def _open_stream(self, handle: Mapping[str, Any], turn_id: int) -> Stream:
        """It is painted until it is closed or the link ends, and is then forgotten."""
        if stream := self._streams.get(handle["id"]):
            return stream
        stream = Stream(handle, self._host.clock)
        if painting := self._connection.spawn(partial(stream.paint, turn_id=turn_id)):
            self._streams[handle["id"]] = stream
            painting.add_done_callback(lambda _: self._streams.pop(handle["id"], None))
        return stream

    def _stream_of(self, handle: Mapping[str, Any]) -> Stream:
        """The stream that an answer belongs in, which shows no more progress."""
        stream = self._streams.get(handle["id"]) or Stream(handle, self._host.clock)
        stream.close()
        return stream

    async def _has_written(self, account: str) -> bool:
        query = "SELECT 1 FROM contact WHERE channel = $1 AND account = $2 AND coalesce(bot_id, $3) = $3"
        return bool(await self._host.db.fetchval(query, self.name, account, self._settings.bot_id))


def _response_to(event: Frame) -> tuple[str, Frame] | None:
    """What the platform wants within five seconds. A rating permits no response."""
    if event.get("eventtype") == "enter_chat":
        return "aibot_respond_welcome_msg", {"msgtype": "text", "text": {"content": WELCOME}}
    if press := event.get("template_card_event"):
        card = button_card(clean(press["task_id"]), [clean(press["event_key"])], "已选择")
        return "aibot_respond_update_msg", {"response_type": "update_template_card", "template_card": card}
    return None


async def _respond(command: str, body: Frame, req_id: str, link: Link) -> None:
    with contextlib.suppress(TryAgain, Refused):  # a courtesy, and too late by the time of a retry
        await link.call(command, body, req_id)
