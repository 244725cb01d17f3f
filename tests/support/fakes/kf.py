"""WeCom with 微信客服: a signal, a log read by cursor, and sends that may fail after they were accepted."""

import itertools
import re
from collections import deque

from aiohttp import web

from tests.support.fakes.personal import Quota, cut
from tests.support.fakes.wecom import FakeWeCom, Shown, callback, reply

OPEN_KFID = "wktestaccount"
_ids = itertools.count(1)


class FakeKf(FakeWeCom):
    def __init__(self, now):
        super().__init__(now)
        self.quota = Quota(now)
        self.log = []
        self.page_size = 1000
        self.empty_pages = 0  # that still say has_more
        self.fetched = []  # the msgid of each item that was handed out
        self.kf_faults = deque()  # an errcode, "drop", or ("bounce", fail_type)
        self._sync_tokens = {}
        self._msgids = set()

    def routes(self):
        return [
            *super().routes(),
            web.post("/cgi-bin/kf/sync_msg", self._sync),
            web.post("/cgi-bin/kf/send_msg", self._send_kf),
            web.post("/cgi-bin/kf/account/list", self._accounts),
        ]

    def write(self, user, text=None, *, origin=3, ago=0, **payload):
        if origin == 3:
            self.quota.renew(user)
        payload = payload or {"msgtype": "text", "text": {"content": text}}
        self._append(origin, ago, open_kfid=OPEN_KFID, external_userid=user, **payload)

    def item(self, kind, content, name=""):
        """What the log holds for a picture, a voice message or a file. One over the limit becomes a notice."""
        if len(content) > (20 if kind == "file" else 2) * 2**20:
            return {"msgtype": "text", "text": {"content": "[文件过大]"}}
        return {"msgtype": kind, kind: {"media_id": self.media.put(content, name)}}

    def signal(self):
        token = f"sync-{next(_ids)}"
        self._sync_tokens[token] = self.now() + 600
        return callback(MsgType="event", Event="kf_msg_or_event", Token=token, OpenKfId=OPEN_KFID)

    def _append(self, origin, ago=0, **item):
        self.log.append({"msgid": f"kf{next(_ids)}", "send_time": int(self.now() - ago), "origin": origin, **item})

    async def _accounts(self, request):
        account = {"open_kfid": OPEN_KFID, "name": "杏林", "manage_privilege": True}
        return reply(self.token_error(request), account_list=[account])

    async def _sync(self, request):
        body = await request.json()
        if code := self.token_error(request) or (0 if body["open_kfid"] == OPEN_KFID else 95000):
            return reply(code)
        if "token" in body and self.now() > self._sync_tokens.get(body["token"], 0):
            return reply(95007)
        start = int(body.get("cursor", 0))
        page = [] if self.empty_pages else self.log[start : start + self.page_size]
        more = bool(self.empty_pages) or start + len(page) < len(self.log)
        self.empty_pages = max(self.empty_pages - 1, 0)
        self.fetched += [item.get("msgid") for item in page if isinstance(item, dict)]
        return reply(next_cursor=str(start + len(page)), has_more=int(more), msg_list=page)

    async def _send_kf(self, request):
        body = await request.json()
        user, kind = body["touser"], body["msgtype"]
        fault = self.kf_faults.popleft() if self.kf_faults else None
        if code := self.token_error(request) or (fault if isinstance(fault, int) else self._kf_refusal(body)):
            return reply(code)
        self._msgids.add(body["msgid"])
        if isinstance(fault, tuple):
            failure = {"external_userid": user, "fail_msgid": body["msgid"], "fail_type": fault[1]}
            self._append(4, msgtype="event", event={"event_type": "msg_send_fail", "open_kfid": OPEN_KFID, **failure})
        elif kind == "file":
            self.shown.append(self._as_shown(body))
        else:
            self.shown.append(Shown(user, "text", cut(body[kind].get("content") or body[kind]["head_content"]), body))
        if fault == "drop":
            request.transport.abort()
        return reply(msgid=body["msgid"])

    def _kf_refusal(self, body):
        menu = body.get("msgmenu", {"head_content": "", "list": []})
        if not re.fullmatch(r"[\w-]{1,32}", body["msgid"], re.ASCII) or body["msgtype"] == "markdown":
            return 40058
        if len(menu["head_content"].encode()) > 1024 or len(menu["list"]) > 10:
            return 40058
        if body["msgid"] in self._msgids:
            return 95033
        return {None: 0, "count": 95001, "window": 95002}[self.quota.spend(body["touser"])]
