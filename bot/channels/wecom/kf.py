"""微信客服: personal WeChat through the app's token. Its callback only says that there is something to fetch."""

import asyncio
import contextlib
import logging
import re
from datetime import UTC, datetime
from typing import Any
from xml.etree.ElementTree import Element

import asyncpg

from bot.channels.api import Refused, Reply, diagnosing
from bot.channels.base import UNREADABLE, Abilities, Attachment, Host, Message, Parcel, TryAgain
from bot.channels.contents import FROM_CUSTOMER, FROM_SYSTEM, from_item
from bot.channels.envelope import clean
from bot.channels.personal import TEXT_BYTES, PersonalWeChat
from bot.channels.wecom.app import WeComApp
from engine.db.pool import Connection, is_outage, transaction
from engine.errors import UserError
from engine.queues.outbox import File, reroute, tell_admins
from engine.settings import Section

log = logging.getLogger(__name__)

SWEEP_SECONDS = 1  # for a callback that a process took and then died
# Callbacks can be lost, so it also fetches unprompted. The platform throttles that tightly.
UNPROMPTED_SECONDS = 300
RETRY_SECONDS, RETRY_REFUSED_SECONDS = 2, 60
STALE_TOKEN, REPEATED_MSGID = 95007, 95033
MENU_HEAD_BYTES, MENU_ITEM_BYTES, MENU_ITEMS = 1024, 128, 10
OUR_MSGID = re.compile(r"(\d{1,18})_\d+_[0-9a-f]+")
FAILURES = {
    0: "原因未知",
    1: "客服账号已删除",
    2: "应用已关闭",
    4: "此人已超过 48 小时没有发消息",
    5: "会话已关闭",
    6: "超过 5 条的限制",
    8: "企业主体未验证",
    10: "此人拒收",
    11: "企业没有成员登录过企业微信 App，请让一人登录",
    12: "客服组件禁止发这类消息",
    13: "被平台的安全限制拦截",
}


class KfSettings(Section):
    open_kfid: str


class WeComKf(PersonalWeChat):
    name = "wecom_kf"
    abilities = Abilities(text_bytes=TEXT_BYTES, files=True, push=True)
    quota_error = 95001

    def __init__(self, settings: KfSettings, host: Host, app: WeComApp) -> None:
        super().__init__(host)
        self._kfid = settings.open_kfid
        self._api = app.api
        self._started_at = host.clock.now()
        self._signalled = asyncio.Event()
        app.listeners["kf_msg_or_event"] = self._callback

    async def run(self) -> None:
        started = False
        while True:
            self._signalled.clear()
            try:
                if not started:
                    await self._signal("")
                    started = True
                while await self._fetch_if_due():
                    self._host.wake()
            except Exception as error:  # the cursor has not moved, and the other channels must go on
                log.warning("fetching from 微信客服 was interrupted", exc_info=not is_outage(error))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._signalled.wait(), SWEEP_SECONDS)

    async def diagnose(self) -> None:
        with diagnosing("wecom.kf"):
            reply = await self._api.post("kf/account/list", {"offset": 0, "limit": 100})
        accounts = {each["open_kfid"]: each for each in reply.get("account_list", ())}
        if self._kfid not in accounts:
            known = "、".join(f"{kfid}（{each.get('name')}）" for kfid, each in accounts.items())
            raise UserError(f"wecom.kf.open_kfid: 没有这个客服账号。现有：{known or '无'}")
        if accounts[self._kfid].get("manage_privilege") is False:
            raise UserError("wecom.kf: 请在“微信客服 → 通过 API 管理会话消息”里把这个客服账号交给本应用")

    async def fetch(self, attachment: Attachment) -> File:
        return await self._api.media(attachment.source)

    async def _post(self, parcel: Parcel) -> None:
        if parcel.file:
            kind, content = "file", {"media_id": await self._api.upload("file", parcel.file.name, parcel.file.content)}
        else:
            kind, content = _worded(parcel)
        # The platform refuses a repeated id, so a retry cannot show twice.
        body = {
            "touser": parcel.to.address,
            "open_kfid": self._kfid,
            "msgid": parcel.key,
            "msgtype": kind,
            kind: content,
        }
        try:
            await self._api.post("kf/send_msg", body)
        except Refused as error:
            if error.code != REPEATED_MSGID:
                raise

    async def _callback(self, xml: Element) -> None:
        if xml.findtext("OpenKfId") == self._kfid:
            await self._signal(xml.findtext("Token", ""))
            self._signalled.set()

    async def _signal(self, token: str) -> None:
        sql = """INSERT INTO kf_cursor (open_kfid, token, backlog_until) VALUES ($1, $2, $3)
                 ON CONFLICT (open_kfid) DO UPDATE SET token = coalesce(nullif($2, ''), kf_cursor.token),
                                                       signals = kf_cursor.signals + 1, due_at = now()"""
        await self._host.db.execute(sql, self._kfid, token, self._started_at.replace(microsecond=0))

    async def _fetch_if_due(self) -> bool:
        """One page, by one process at a time, committed with its cursor."""
        async with transaction(self._host.db) as db:
            if not await db.fetchval("SELECT pg_try_advisory_xact_lock(hashtext($1))", self._kfid):
                return False
            state = await db.fetchrow("SELECT * FROM kf_cursor WHERE open_kfid = $1 AND due_at <= now()", self._kfid)
            if state is None:
                return False
            try:
                page = await self._page(state)
            except (TryAgain, Refused) as error:
                await self._fetch_later(db, state, await self._pause_after(db, error))
                return False
            await self._store(db, state, page)
            return True

    async def _page(self, state: asyncpg.Record) -> Reply:
        body = {"open_kfid": self._kfid} | ({"cursor": state["next_cursor"]} if state["next_cursor"] else {})
        if state["token"]:
            try:
                return await self._api.post("kf/sync_msg", body | {"token": state["token"]})
            except Refused as error:
                if error.code != STALE_TOKEN:
                    raise
        return await self._api.post("kf/sync_msg", body)

    async def _store(self, db: Connection, state: asyncpg.Record, page: Reply) -> None:
        for item in page.get("msg_list", ()):
            try:
                await self._take(db, item, state["backlog_until"])
            except UNREADABLE:  # or the cursor would stay before it for ever
                log.warning("微信客服 sent an item that cannot be read", exc_info=True)
        # A page may be empty and still not be the last.
        more = bool(page.get("has_more"))
        sql = """UPDATE kf_cursor SET next_cursor = $2, backlog_until = CASE WHEN $3 THEN backlog_until END
                 WHERE open_kfid = $1"""
        await db.execute(sql, self._kfid, page.get("next_cursor") or state["next_cursor"], more)
        if not more:
            await self._fetch_later(db, state, UNPROMPTED_SECONDS)

    async def _take(self, db: Connection, item: Reply, backlog_until: datetime | None) -> None:
        sent_at = datetime.fromtimestamp(item["send_time"], UTC)
        if backlog_until and sent_at < backlog_until:
            return
        if item.get("origin") == FROM_CUSTOMER or (item.get("origin"), item.get("msgtype")) == (FROM_SYSTEM, "text"):
            message = from_item(Message(self.name, item["msgid"], item["external_userid"]), item)
            await self._accept(db, message, sent_at)
        elif item.get("event", {}).get("event_type") == "msg_send_fail":
            await self._bounce(db, item["event"])

    async def _bounce(self, db: Connection, event: Reply) -> None:
        """The platform accepted a message and then did not deliver it."""
        if ours := OUR_MSGID.fullmatch(event.get("fail_msgid", "")):
            why = FAILURES.get(event["fail_type"], f"类型 {event['fail_type']:d}")
            await self._spend_all(db, clean(event["external_userid"]))
            await reroute(db, int(ours[1]), self.name, f"微信客服没有送达：{why}")

    async def _pause_after(self, db: Connection, error: TryAgain | Refused) -> float:
        log.warning("fetching from 微信客服 failed", extra={"why": str(error)})
        if isinstance(error, TryAgain):
            return max(error.seconds, RETRY_SECONDS)
        await tell_admins(db, f"收不到微信客服的消息：{error}。", key=f"kf:{self._host.clock.now():%F}")
        return RETRY_REFUSED_SECONDS

    async def _fetch_later(self, db: Connection, state: asyncpg.Record, seconds: float) -> None:
        """Unless another callback has come meanwhile."""
        sql = "UPDATE kf_cursor SET due_at = now() + make_interval(secs => $3) WHERE open_kfid = $1 AND signals = $2"
        await db.execute(sql, self._kfid, state["signals"], seconds)


def _worded(parcel: Parcel) -> tuple[str, dict[str, Any]]:
    """A menu where one fits, since it costs no further message. A click comes back as its text."""
    choices = [choice for choice in parcel.choices if len(choice.encode()) <= MENU_ITEM_BYTES][:MENU_ITEMS]
    if not choices or len(parcel.text.encode()) > MENU_HEAD_BYTES:
        return "text", {"content": parcel.text}
    items = [{"type": "click", "click": {"id": f"c{n}", "content": choice}} for n, choice in enumerate(choices)]
    return "msgmenu", {"head_content": parcel.text, "list": items}
