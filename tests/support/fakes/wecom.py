"""WeCom's side of a self-built app: its API with the documented limits, and the callbacks that it makes."""

import asyncio
import base64
import hashlib
import itertools
import json
import os
import re
import time
from collections import deque
from dataclasses import dataclass
from urllib.parse import quote
from xml.sax.saxutils import escape

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.support.fakes.http import FakeServer, unlabelled

CORP_ID, AGENT_ID, SECRET, TOKEN = "wwtestcorp", 1000002, "app-secret-value", "testtoken"
AES_KEY = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG"
REPEAT_MARK = re.compile(r"\n（同样的内容，第\d+次）\Z")  # most tests are about something else; `body` keeps it
_ids = itertools.count(10**15)


def seal(plaintext, receive_id=CORP_ID, aes_key=AES_KEY):
    """Written from the documentation, without the library that the product uses."""
    key, data = base64.b64decode(aes_key + "="), plaintext.encode()
    frame = os.urandom(16) + len(data).to_bytes(4, "big") + data + receive_id.encode()
    pad = 32 - len(frame) % 32
    encryptor = Cipher(algorithms.AES(key), modes.CBC(key[:16])).encryptor()
    return base64.b64encode(encryptor.update(frame + bytes([pad]) * pad)).decode()


def signed_query(ciphertext, token=TOKEN):
    timestamp, nonce = str(int(time.time())), str(next(_ids))
    signature = hashlib.sha1("".join(sorted([token, timestamp, nonce, ciphertext])).encode()).hexdigest()
    return {"msg_signature": signature, "timestamp": timestamp, "nonce": nonce}


def sealed(xml, receive_id=CORP_ID):
    """The `params` and `data` of a POST."""
    ciphertext = seal(xml, receive_id)
    return {"params": signed_query(ciphertext), "data": f"<xml><Encrypt><![CDATA[{ciphertext}]]></Encrypt></xml>"}


def callback(receive_id=CORP_ID, **fields):
    inner = "".join(f"<{tag}>{escape(str(value))}</{tag}>" for tag, value in fields.items())
    return sealed(f"<xml><ToUserName>{receive_id}</ToUserName><CreateTime>1</CreateTime>{inner}</xml>", receive_id)


def text_callback(user, text):
    return callback(FromUserName=user, MsgType="text", Content=text, MsgId=next(_ids), AgentID=AGENT_ID)


def press_callback(user, card, key):
    assert key in [button["key"] for button in card["button_list"]]
    event = {"Event": "template_card_event", "EventKey": key, "TaskId": card["task_id"], "AgentID": AGENT_ID}
    return callback(FromUserName=user, MsgType="event", **event)


def card_is_valid(card, used_task_ids):
    keys = [button["key"] for button in card["button_list"]]
    return (
        re.fullmatch(r"[\w@-]{1,128}", card["task_id"], re.ASCII)
        and card["task_id"] not in used_task_ids
        and card["main_title"]["title"]
        and 1 <= len(keys) == len(set(keys)) <= 6
    )


class MediaStore:
    """What people have sent, behind media/get. A failure is JSON under HTTP 200, and as plain text."""

    def __init__(self, now):
        self._now, self._items, self.fetched = now, {}, []

    def put(self, content, name=""):
        media_id = f"in-{next(_ids)}"
        self._items[media_id] = (content, name or media_id, self._now() + 3 * 86400)
        return media_id

    def serve(self, request, token_error):
        self.fetched.append(request.query["media_id"])
        content, name, until = self._items.get(request.query["media_id"], (b"", "", 0))
        if code := token_error or (40007 if self._now() > until else 830002 if len(content) > 20 * 2**20 else 0):
            return web.Response(text=json.dumps({"errcode": code, "errmsg": "error"}))
        return web.Response(body=content, headers={"Content-Disposition": f'attachment; filename="{quote(name)}"'})


@dataclass
class Shown:
    """What a member's phone shows."""

    user: str
    kind: str
    text: str
    body: dict
    file: bytes | None = None


class FakeWeCom(FakeServer):
    def __init__(self, now=time.time):
        self.now = self.duplicate_clock = now
        self.shown = []
        self.media = MediaStore(now)
        self.sends = []
        self.absorbed = 0  # by the duplicate check
        self.tokens_issued = 0
        self.token_requests = 0
        self.outside_range = set()
        self.unlicensed = set()
        self.per_minute = None  # 30 makes it drop the excess, as WeCom does
        self.latency = 0
        # What the next sends meet: an errcode, or "drop" to deliver and then cut the connection.
        self.faults = deque()
        self.encrypted_ids = {}  # as a robot sees them, to user ids
        self._tokens = {}
        self._seen = {}
        self._media = {}
        self._times = {}

    def routes(self):
        return [
            web.get("/cgi-bin/gettoken", self._issue_token),
            web.post("/cgi-bin/message/send", self._send),
            web.post("/cgi-bin/media/upload", self._upload),
            web.get("/cgi-bin/media/get", self._download),
            web.get("/cgi-bin/agent/get", self._agent),
            web.post("/cgi-bin/batch/openuserid_to_userid", self._decrypt_ids),
        ]

    @property
    def settings(self):
        keys = {"secret": SECRET, "token": TOKEN, "encoding_aes_key": AES_KEY}
        return {"corp_id": CORP_ID, "agent_id": AGENT_ID, **keys, "api_base": f"{self.url}/cgi-bin"}

    def texts(self, user):
        return [
            unlabelled(shown.text)
            for shown in self.shown
            if shown.user.lower() == user.lower() and shown.kind == "text"
        ]

    def files(self, user):
        return {shown.text: shown.file for shown in self.shown if shown.user == user and shown.kind == "file"}

    def cards(self, user=None):
        cards = [shown for shown in self.shown if shown.kind == "template_card"]
        return [shown.body["template_card"] for shown in cards if user in (None, shown.user)]

    def revoke_tokens(self):
        self._tokens.clear()

    def token_error(self, request):
        expires_at = self._tokens.get(request.query.get("access_token"))
        return 40014 if expires_at is None else 42001 if self.now() >= expires_at else 0

    async def _issue_token(self, request):
        self.token_requests += 1
        if (request.query["corpid"], request.query["corpsecret"]) != (CORP_ID, SECRET):
            return reply(40001)
        self.tokens_issued += 1
        token = f"access-token-{self.tokens_issued}"
        self._tokens = {token: self.now() + 7200}  # a second fetcher would invalidate the first one's
        return reply(access_token=token, expires_in=7200)

    async def _agent(self, request):
        return reply(self.token_error(request) or (0 if request.query["agentid"] == str(AGENT_ID) else 40056))

    async def _decrypt_ids(self, request):
        asked, known = (await request.json())["open_userid_list"], self.encrypted_ids
        return reply(
            self.token_error(request),
            userid_list=[{"open_userid": each, "userid": known[each]} for each in asked if each in known],
            invalid_open_userid_list=[each for each in asked if each not in known],
        )

    async def _download(self, request):
        return self.media.serve(request, self.token_error(request))

    async def _upload(self, request):
        if code := self.token_error(request):
            return reply(code)
        part = await (await request.multipart()).next()
        content = bytes(await part.read())
        if part.name != "media" or not 5 < len(content) <= 20 * 2**20:
            return reply(40058)
        media_id = f"media-{len(self._media)}"
        self._media[media_id] = (part.filename, content)
        return reply(type=request.query["type"], media_id=media_id)

    async def _send(self, request):
        body = json.loads(await request.read())
        # The strictest reading of the documentation: the interval is no part of what is compared.
        raw = json.dumps(body | {"duplicate_check_interval": None})
        self.sends.append(body)
        fault = self.faults.popleft() if self.faults else None
        await asyncio.sleep(self.latency)
        if code := self.token_error(request) or (fault if isinstance(fault, int) else self._refusal(body)):
            return reply(code)
        user = body["touser"]
        if user in self.outside_range:
            return reply(invaliduser=user.lower())
        if user in self.unlicensed:
            return reply(unlicenseduser=user.lower())
        if body.get("enable_duplicate_check") and self.duplicate_clock() < self._seen.get(raw, 0):
            self.absorbed += 1
        elif self._within_rate(user):
            self._seen[raw] = self.duplicate_clock() + body.get("duplicate_check_interval", 1800)
            self.shown.append(self._as_shown(body))
        if fault == "drop" and request.transport:
            request.transport.abort()
        return reply(msgid=str(next(_ids)))

    def _refusal(self, body):
        if body.get("agentid") != AGENT_ID:
            return 40056
        if body.get("duplicate_check_interval", 0) > 4 * 3600:
            return 40058
        if body["msgtype"] == "text" and not body["text"]["content"]:
            return 44004
        if body["msgtype"] == "template_card":
            return 0 if card_is_valid(body["template_card"], [card["task_id"] for card in self.cards()]) else 42014
        return 40007 if body["msgtype"] == "file" and body["file"]["media_id"] not in self._media else 0

    def _within_rate(self, user):
        recent = self._times[user] = [at for at in self._times.get(user, [])[-40:] if self.now() - at < 60]
        recent.append(self.now())
        return self.per_minute is None or len(recent) <= self.per_minute

    def _as_shown(self, body):
        user, kind = body["touser"], body["msgtype"]
        if kind == "file":
            name, content = self._media[body["file"]["media_id"]]
            return Shown(user, kind, name, body, content)
        text = body[kind].get("content", "").encode()[:2048].decode(errors="ignore")
        return Shown(user, kind, REPEAT_MARK.sub("", text), body)


def reply(errcode=0, **fields):
    return web.json_response({"errcode": errcode, "errmsg": "error" if errcode else "ok", **fields})
