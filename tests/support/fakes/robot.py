"""WeCom's side of a smart robot's WebSocket, with the documented limits."""

import asyncio
import base64
import contextlib
import itertools
import os
import time
from collections import deque
from dataclasses import dataclass, field
from urllib.parse import quote

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from markdown_it import MarkdownIt

from tests.support.fakes.http import FakeServer, unlabelled
from tests.support.fakes.wecom import card_is_valid

BOT_ID, SECRET, NAME = "bot", "robot-secret-value", "Study Bot"
BAD_REQUEST, BAD_REQ_ID, TOO_OFTEN, EXPIRED, NOT_SUBSCRIBED, BAD_SECRET = 40058, 846605, 846607, 846608, 846609, 853000
_ids = itertools.count(1)
_markdown = MarkdownIt().enable(["strikethrough", "table"])


def displayed(markdown):
    """What a CommonMark renderer shows. Whatever it takes for markup is lost, and a soft break is a space."""
    shows = {"hardbreak": "\n", "softbreak": " "}
    paragraphs = [token.children for token in _markdown.parse(markdown) if token.type == "inline"]
    return "\n\n".join(
        "".join(each.content if each.type == "text" else shows.get(each.type, "") for each in paragraph)
        for paragraph in paragraphs
    )


@dataclass
class Bubble:
    """One message on a phone. A stream's frames overwrite its text."""

    chat: str
    kind: str
    began: float
    frames: list = field(default_factory=list)
    finished: bool = True
    feedback_id: str | None = None
    payload: object = None

    @property
    def text(self):
        return displayed(self.frames[-1])


class FakeRobot(FakeServer):
    def __init__(self, now=time.time):
        self.now = now
        self.bubbles = []
        self.received = []
        self.finals = []  # the chat and text of each answer and push, in the order in which they were first shown
        self.ack_delay = 0
        self.subscriptions = 0
        self.evictions = 0
        self.per_minute = None
        # What the next final frames and pushes meet: an errcode, or "drop" to deliver and then cut the connection.
        self.faults = deque()
        self.on_frame = lambda frame: None
        self.socket = None
        self._requests = {}
        self._answered = set()
        self._streams = {}
        self._written = set()
        self._uploads = {}
        self._late = []
        self._objects = {}
        self.fetched = []

    def routes(self):
        return [web.get("/", self._serve), web.get("/objects/{id}", self._download)]

    @property
    def settings(self):
        return {"bot_id": BOT_ID, "secret": SECRET, "url": f"ws://127.0.0.1:{self.port}/", "name": NAME}

    def in_chat(self, chat, *kinds):
        return [bubble for bubble in self.bubbles if bubble.chat == chat and bubble.kind in kinds]

    def texts(self, chat):
        return [unlabelled(bubble.text) for bubble in self.in_chat(chat, "stream", "markdown") if bubble.finished]

    def has_shown_a_reply_to(self, frame):
        return frame["headers"]["req_id"] in self._answered

    def frames(self, chat):
        """Everything that the chat showed at any moment."""
        return [displayed(frame) for bubble in self.in_chat(chat, "stream", "markdown") for frame in bubble.frames]

    def files(self, chat):
        return dict(bubble.payload for bubble in self.in_chat(chat, "file"))

    def cards(self, chat):
        return [bubble.payload for bubble in self.in_chat(chat, "template_card")]

    async def write(self, user, text=None, *, group=None, quote=None, **payload):
        """Returns the frame, which `deliver` can send again."""
        self._written.add(group or user)
        payload = payload or {"msgtype": "text", "text": {"content": text}}
        quoted = {"quote": {"msgtype": "text", "text": {"content": quote}}} if quote else {}
        return await self._callback("aibot_msg_callback", user, group, payload | quoted)

    def item(self, kind, content, name="photo.png"):
        """A picture or a file: encrypted under a key of its own, at an address that lasts five minutes."""
        key, pad = os.urandom(32), 32 - len(content) % 32
        sealed = Cipher(algorithms.AES(key), modes.CBC(key[:16])).encryptor().update(content + bytes([pad]) * pad)
        self._objects[number := str(next(_ids))] = (sealed, name, self.now() + 300)
        url = f"{self.url}/objects/{number}?sign=a%2Fb%3D"
        return {"msgtype": kind, kind: {"url": url, "aeskey": base64.b64encode(key).decode().rstrip("=")}}

    async def _download(self, request):
        self.fetched.append(request.match_info["id"])
        sealed, name, until = self._objects[request.match_info["id"]]
        if self.now() > until or request.rel_url.raw_query_string != "sign=a%2Fb%3D":
            raise web.HTTPForbidden
        return web.Response(
            body=sealed, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
        )

    async def event(self, user, kind, group=None, **details):
        event = {"eventtype": kind} | ({kind: details} if details else {})
        return await self._callback("aibot_event_callback", user, group, {"msgtype": "event", "event": event})

    async def deliver(self, frame):
        await self.socket.send_json(frame)

    async def evict(self):
        socket, self.socket = self.socket, None
        self.evictions += 1
        body = {"msgid": f"m{next(_ids)}", "msgtype": "event", "event": {"eventtype": "disconnected_event"}}
        await socket.send_json({"cmd": "aibot_event_callback", "headers": {"req_id": "bye"}, "body": body})
        await socket.close()

    async def _callback(self, command, user, group, payload):
        req_id, chat = f"r{next(_ids)}", {"chattype": "group", "chatid": group} if group else {"chattype": "single"}
        body = {"msgid": f"m{next(_ids)}", "aibotid": BOT_ID, "from": {"userid": user}, **chat, **payload}
        self._requests[req_id] = (group or user, payload.get("event", {}).get("eventtype", "message"))
        frame = {"cmd": command, "headers": {"req_id": req_id}, "body": body}
        await self.deliver(frame)
        return frame

    async def _serve(self, request):
        socket = web.WebSocketResponse(timeout=0.1)
        await socket.prepare(request)
        try:
            async for message in socket:
                frame = message.json()
                self.received.append(frame)
                self.on_frame(frame)
                if (outcome := await self._handle(socket, frame)) == "drop":
                    request.transport.abort()
                    break
                ack = {"errcode": 0, "body": outcome} if isinstance(outcome, dict) else {"errcode": outcome or 0}
                await self._acknowledge(socket, {"headers": frame["headers"], "errmsg": "", **ack})
        except ConnectionError:
            pass
        finally:
            if self.socket is socket:
                self.socket = None
        return socket

    async def _acknowledge(self, socket, ack):
        async def late(seconds):
            await asyncio.sleep(seconds)
            with contextlib.suppress(ConnectionError):
                await socket.send_json(ack)

        if self.ack_delay:
            self._late.append(asyncio.create_task(late(self.ack_delay)))
        else:
            await socket.send_json(ack)

    async def _handle(self, socket, frame):
        command, body = frame["cmd"].removeprefix("aibot_"), frame.get("body", {})
        if command == "subscribe":
            return await self._subscribe(socket, body)
        if socket is not self.socket:
            return NOT_SUBSCRIBED
        final = command == "send_msg" or body.get("stream", {}).get("finish")
        fault = self.faults.popleft() if final and self.faults else None
        if fault == NOT_SUBSCRIBED:
            self.socket = None  # and the socket stays open
        if isinstance(fault, int):
            return fault
        if command == "respond_msg":
            self._answered.add(frame["headers"]["req_id"])
        return getattr(self, f"_{command}")(body, *self._requests.get(frame["headers"]["req_id"], ("", ""))) or fault

    async def _subscribe(self, socket, body):
        self.subscriptions += 1
        if body != {"bot_id": BOT_ID, "secret": SECRET}:
            return BAD_SECRET
        if self.socket is not None:
            await self.evict()
        # Not before the acknowledgement is on its way.
        asyncio.get_running_loop().call_soon(setattr, self, "socket", socket)
        return 0

    def _ping(self, *_):
        return 0

    def _respond_msg(self, body, chat, cause):
        if cause != "message":
            return BAD_REQ_ID
        stream = body["stream"]
        if len(stream["content"].encode()) > 20480 or "msg_item" in stream:
            return BAD_REQUEST
        if stream["id"] not in self._streams:
            if self._too_often(chat):
                return TOO_OFTEN
            self._streams[stream["id"]] = self._show(chat, "stream", feedback_id=stream.get("feedback", {}).get("id"))
        bubble = self._streams[stream["id"]]
        if self.now() - bubble.began > 360:
            return EXPIRED
        if stream["finish"] and not (bubble.finished and bubble.frames):
            self.finals.append((chat, stream["content"]))
        bubble.frames.append(stream["content"])
        bubble.finished = stream["finish"]
        return 0

    def _send_msg(self, body, *_):
        chat, kind = body["chatid"], body["msgtype"]
        content = body[kind]
        if chat not in self._written or body["chat_type"] != (2 if chat.startswith("wr") else 1):
            return BAD_REQUEST
        if self._too_often(chat):
            return TOO_OFTEN
        if kind == "markdown" and 0 < len(content["content"].encode()) <= 20480:
            self.finals.append((chat, content["content"]))
            self._show(chat, kind, frames=[content["content"]], feedback_id=content.get("feedback", {}).get("id"))
        elif kind == "template_card" and card_is_valid(content, [card["task_id"] for card in self.cards(chat)]):
            self._show(chat, kind, payload=content)
        elif kind == "file":
            about, chunks = self._uploads[content["media_id"]]
            self._show(chat, kind, payload=(about["filename"], b"".join(chunks)))
        else:
            return BAD_REQUEST
        return 0

    def _respond_welcome_msg(self, body, chat, cause):
        if cause != "enter_chat":
            return BAD_REQ_ID
        self._show(chat, "welcome", frames=[body["text"]["content"]])
        return 0

    def _respond_update_msg(self, body, chat, cause):
        if cause != "template_card_event":
            return BAD_REQ_ID
        self._show(chat, "card_update", payload=body["template_card"])
        return 0

    def _upload_media_init(self, body, *_):
        if body["total_size"] > 20 * 2**20 or body["total_chunks"] > 100:
            return BAD_REQUEST
        upload_id = f"u{next(_ids)}"
        self._uploads[upload_id] = (body, [b""] * body["total_chunks"])
        return {"upload_id": upload_id}

    def _upload_media_chunk(self, body, *_):
        chunk = self._uploads[body["upload_id"]][1][body["chunk_index"]] = base64.b64decode(body["base64_data"])
        return BAD_REQUEST if len(chunk) > 512 * 1024 else 0

    def _upload_media_finish(self, body, *_):
        about, chunks = self._uploads[body["upload_id"]]
        return {"media_id": body["upload_id"]} if sum(map(len, chunks)) == about["total_size"] else BAD_REQUEST

    def _show(self, chat, kind, **fields):
        self.bubbles.append(Bubble(chat, kind, self.now(), **fields))
        return self.bubbles[-1]

    def _too_often(self, chat):
        recent = (bubble.chat == chat and self.now() - bubble.began < 60 for bubble in self.bubbles)
        return self.per_minute is not None and sum(recent) >= self.per_minute
