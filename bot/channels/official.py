"""A WeChat Official Account (公众号), in safe mode only: the other modes' signature does not cover the message."""

from collections.abc import Sequence

import orjson
from aiohttp import web
from pydantic import HttpUrl, SecretStr

from bot.channels.api import JSON, Api, Reply, diagnosing, request
from bot.channels.base import Abilities, Attachment, Host, Message, Parcel
from bot.channels.contents import from_xml
from bot.channels.envelope import AesKey, Envelope
from bot.channels.personal import TEXT_BYTES, PersonalWeChat
from engine.db.pool import transaction
from engine.queues.outbox import File
from engine.settings import Section

PATH = "/wechat/official"


class OfficialSettings(Section):
    app_id: str
    secret: SecretStr
    token: SecretStr
    encoding_aes_key: AesKey
    api_base: HttpUrl = HttpUrl("https://api.weixin.qq.com/cgi-bin")


class OfficialAccount(PersonalWeChat):
    name = "wechat_official"
    # No menus: a click on one earns only three messages within a minute.
    abilities = Abilities(text_bytes=TEXT_BYTES, push=True)
    quota_error = 45047

    def __init__(self, settings: OfficialSettings, host: Host) -> None:
        super().__init__(host)
        self._settings = settings
        self._base = str(settings.api_base).rstrip("/")
        self._envelope = Envelope(settings.token, settings.encoding_aes_key, settings.app_id)
        self._api = Api(host, settings.app_id, self._base, self._fetch_token)

    def routes(self) -> Sequence[web.RouteDef]:
        return [web.get(PATH, self._verify_url), web.post(PATH, self._callback)]

    async def diagnose(self) -> None:
        with diagnosing("wechat.official"):
            await self._api.check_secret()

    async def fetch(self, attachment: Attachment) -> File:
        return await self._api.media(attachment.source)

    async def _post(self, parcel: Parcel) -> None:
        body = {"touser": parcel.to.address, "msgtype": "text", "text": {"content": parcel.text}}
        await self._api.post("message/custom/send", body)

    async def _fetch_token(self) -> Reply:
        """A stable token leaves those of the account's other systems valid."""
        secret = self._settings.secret.get_secret_value()
        body = {"grant_type": "client_credential", "appid": self._settings.app_id, "secret": secret}
        return await request(self._host, "POST", f"{self._base}/stable_token", data=orjson.dumps(body), headers=JSON)

    async def _verify_url(self, request: web.Request) -> web.Response:
        self._envelope.verify(request.query, "signature")
        return web.Response(text=request.query.get("echostr", ""))

    async def _callback(self, request: web.Request) -> web.Response:
        if request.query.get("encrypt_type") != "aes":
            raise web.HTTPForbidden(text="switch the account to safe mode")
        xml = await self._envelope.read(request)
        if xml.findtext("MsgType") != "event":
            key, account = xml.findtext("MsgId"), xml.findtext("FromUserName")
            if not (key and account):
                raise web.HTTPBadRequest(text="not a message")
            message = from_xml(Message(self.name, f"{account}:{key}", account), xml)
            async with transaction(self._host.db) as db:
                await self._accept(db, message, self._host.clock.now())
            self._host.wake()
        return web.Response(text="success")
