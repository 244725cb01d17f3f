"""The WeCom self-built app (自建应用). It sends plain text, which also shows inside personal WeChat."""

import contextlib
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from aiohttp import web
from pydantic import HttpUrl, SecretStr

from bot.channels.api import Api, Refused, Reply, diagnosing, request
from bot.channels.base import Abilities, Attachment, Channel, Host, Message, Parcel, Undeliverable
from bot.channels.contents import from_xml
from bot.channels.envelope import AesKey, Envelope
from bot.channels.markup import button_card, without_links
from engine.queues import outbox
from engine.queues.outbox import File
from engine.settings import Section

PATH = "/wecom/app"
# WeCom drops a request whose JSON it has seen within the interval. A retry must be dropped and an intended repeat
# must not. Delivery numbers a repeated text. The interval differs too, for repeats that a restored database forgot.
DUPLICATE_CHECK_SECONDS = range(3600, 4 * 3600)

# WeCom drops the excess over 30 a minute and 1,000 an hour without a word. Safety messages may use the rest.
RATES = ((28, 61), (980, 3601))


class AppSettings(Section):
    corp_id: str
    agent_id: int
    secret: SecretStr
    token: SecretStr
    encoding_aes_key: AesKey
    api_base: HttpUrl = HttpUrl("https://qyapi.weixin.qq.com/cgi-bin")
    cards: bool = True  # personal WeChat shows a placeholder for each


class WeComApp(Channel):
    name = "wecom_app"

    def __init__(self, settings: AppSettings, host: Host) -> None:
        self.abilities = Abilities(2048, cards=settings.cards, files=True, push=True, rates=RATES, drops_repeats=True)
        # Who takes the events that belong to another channel, by the event's name.
        self.listeners: dict[str, Callable[[Element], Awaitable[None]]] = {}
        self._settings = settings
        self._host = host
        self._base = str(settings.api_base).rstrip("/")
        self._envelope = Envelope(settings.token, settings.encoding_aes_key, settings.corp_id)
        self.api = Api(host, f"{settings.corp_id}:{settings.agent_id}", self._base, self._fetch_token)

    def routes(self) -> Sequence[web.RouteDef]:
        return [web.get(PATH, self._verify_url), web.post(PATH, self._callback)]

    async def diagnose(self) -> None:
        with diagnosing("wecom.app"):
            await self.api.check_secret()
            await self.api.get("agent/get", agentid=str(self._settings.agent_id))

    async def user_id_of(self, encrypted: str) -> str | None:
        """The user id behind one that a robot was given. Raises TryAgain."""
        with contextlib.suppress(Refused):
            reply = await self.api.post("batch/openuserid_to_userid", {"open_userid_list": [encrypted]})
            return next((str(each["userid"]) for each in reply.get("userid_list", ())), None)
        return None

    def escape(self, text: str) -> str:
        return without_links(text)

    async def fetch(self, attachment: Attachment) -> File:
        return await self.api.media(attachment.source)

    async def send(self, parcel: Parcel) -> None:
        if parcel.file:
            if not (media_id := parcel.media_id):
                media_id = await self.api.upload("file", parcel.file.name, parcel.file.content)
                await outbox.keep_media_id(self._host.db, parcel.message_id, media_id)
            await self._send(parcel, "file", {"media_id": media_id})
        elif parcel.text:
            await self._send(parcel, "text", {"content": parcel.text})
        else:
            with contextlib.suppress(Refused):  # the text before it says what to type
                await self._send(parcel, "template_card", button_card(parcel.key, parcel.choices))

    async def _send(self, parcel: Parcel, kind: str, content: dict[str, Any]) -> None:
        if "|" in parcel.to.address or parcel.to.address == "@all":
            raise Undeliverable("账号无效")
        reply = await self.api.post(
            "message/send",
            {
                "touser": parcel.to.address,
                "agentid": self._settings.agent_id,
                "msgtype": kind,
                kind: content,
                "enable_duplicate_check": 1,
                "duplicate_check_interval": DUPLICATE_CHECK_SECONDS[parcel.message_id % len(DUPLICATE_CHECK_SECONDS)],
            },
        )
        if reply.get("invaliduser"):
            raise Undeliverable("此成员不在应用的可见范围内")
        if reply.get("unlicenseduser"):
            raise Undeliverable("此成员没有接口许可")

    async def _fetch_token(self) -> Reply:
        credentials = {"corpid": self._settings.corp_id, "corpsecret": self._settings.secret.get_secret_value()}
        return await request(self._host, "GET", f"{self._base}/gettoken", params=credentials)

    async def _verify_url(self, request: web.Request) -> web.Response:
        return web.Response(text=self._envelope.open(request.query, request.query.get("echostr", "")))

    async def _callback(self, request: web.Request) -> web.Response:
        xml = await self._envelope.read(request)
        if listener := self.listeners.get(xml.findtext("Event", "")):
            await listener(xml)
        elif message := self._message(xml):
            await self._host.receive(message)
        return web.Response()

    def _message(self, xml: Element) -> Message | None:
        kind, account = xml.findtext("MsgType"), xml.findtext("FromUserName")
        if kind == "event" and xml.findtext("Event") != "template_card_event":
            return None
        if not (kind and account):
            raise web.HTTPBadRequest(text="not a message")
        if kind == "event":
            choice = xml.findtext("EventKey", "")
            return Message(self.name, f"{xml.findtext('TaskId')}:{account}:{choice}", account, choice)
        key = xml.findtext("MsgId") or hashlib.sha256("\0".join(xml.itertext()).encode()).hexdigest()
        return from_xml(Message(self.name, key, account), xml)
