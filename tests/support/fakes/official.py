"""WeChat's side of an Official Account in safe mode."""

import itertools
from collections import deque

from aiohttp import web

from tests.support.fakes.http import FakeServer, unlabelled
from tests.support.fakes.personal import Quota, cut
from tests.support.fakes.wecom import AES_KEY, TOKEN, MediaStore, callback, reply

APP_ID, SECRET = "wxtestaccount", "official-secret-value"
_ids = itertools.count(10**16)


class FakeOfficial(FakeServer):
    def __init__(self, now):
        self.quota = Quota(now)
        self.shown = []
        self.media = MediaStore(now)
        self.faults = deque()  # for the next sends: an errcode, or "drop" to deliver and then cut the connection

    def routes(self):
        return [
            web.post("/cgi-bin/stable_token", self._token),
            web.post("/cgi-bin/message/custom/send", self._send),
            web.get("/cgi-bin/media/get", self._download),
        ]

    @property
    def settings(self):
        keys = {"secret": SECRET, "token": TOKEN, "encoding_aes_key": AES_KEY}
        return {"app_id": APP_ID, **keys, "api_base": f"{self.url}/cgi-bin"}

    def texts(self, user):
        return [unlabelled(text) for to, text in self.shown if to == user]

    def write(self, user, text=None, **fields):
        """The `params` and `data` of the callback."""
        self.quota.renew(user)
        post = callback(APP_ID, FromUserName=user, MsgId=next(_ids), **fields or {"MsgType": "text", "Content": text})
        return post | {"params": post["params"] | {"encrypt_type": "aes"}}

    async def _token(self, request):
        if await request.json() != {"grant_type": "client_credential", "appid": APP_ID, "secret": SECRET}:
            return reply(40125)
        return web.json_response({"access_token": "stable", "expires_in": 7200})

    async def _download(self, request):
        return self.media.serve(request, 0 if request.query["access_token"] == "stable" else 40001)

    async def _send(self, request):
        body = await request.json()
        if request.query["access_token"] != "stable":
            return reply(40001)
        if isinstance(fault := self.faults.popleft() if self.faults else None, int) and fault:
            return reply(fault)
        if code := {None: 0, "count": 45047, "window": 45015}[self.quota.spend(body["touser"])]:
            return reply(code)
        self.shown.append((body["touser"], cut(body["text"]["content"])))
        if fault == "drop" and request.transport:
            request.transport.abort()
        return reply()
