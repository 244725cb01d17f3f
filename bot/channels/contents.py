"""What a message of the app, the Official Account or 微信客服 holds: its words and its attachments."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

from bot.channels.base import Attachment, Message
from bot.channels.envelope import clean

FORWARDED = "转发的聊天记录："
FROM_CUSTOMER, FROM_SYSTEM = 3, 4  # the origins of 微信客服's items
MAX_DEPTH = 3  # of chats forwarded inside forwarded chats
_MEDIA = ("image", "voice", "file")
# What WeChat writes in place of a sticker.
_PLACEHOLDER = re.compile(r"[【\[](?:收到不支持的消息类型，暂无法显示|Unsupported Message)[】\]]")
# 微信客服 puts a text in place of media that are too large. Its wording is not documented.
_OVERSIZE = re.compile(
    r"[【\[]?(?:该|此|收到的?)?(?:(?:图片|语音|视频|文件|媒体)[、/]?)+(?:消息)?的?(?:大小)?已?"
    r"(?:[过太]大|超[过出限])[^?？\n]{0,20}"
)
TOO_LARGE = "微信客服只转 2 MB 以内的图片和语音、20 MB 以内的文件，这条没有处理。发照片请不要选“原图”，或打字发给我。"


def from_xml(message: Message, xml: Element) -> Message:
    """Fills in a message from the app's or the Official Account's callback."""
    kind, media_id = xml.findtext("MsgType", ""), xml.findtext("MediaId")
    if kind == "voice" and (heard := xml.findtext("Recognition", "").strip()):
        return replace(message, text=heard, spoken=True)
    if media_id and kind in _MEDIA:
        return _holding(message, [Attachment(kind, media_id)])
    return _holding(message, [xml.findtext("Content", "").strip() or None] if kind == "text" else [None])


def from_item(message: Message, item: Mapping[str, Any]) -> Message:
    """Fills in a message from an item of 微信客服's log."""
    pieces = list(_pieces(item, 0))
    if item.get("msgtype") == "text" and (item["origin"] == FROM_SYSTEM or _OVERSIZE.fullmatch(str(pieces[0]))):
        return replace(message, text=TOO_LARGE, kind="refused")
    # The heading keeps another person's words from being taken for a command.
    return _holding(message, [FORWARDED, *pieces] if item.get("msgtype") == "merged_msg" and any(pieces) else pieces)


def _pieces(item: Mapping[str, Any], depth: int) -> Iterator[str | Attachment | None]:
    """None stands for something that cannot be read. The speakers' names are left out."""
    kind = item.get("msgtype", "text")
    content = item.get(kind) or {}
    if kind == "merged_msg" and depth < MAX_DEPTH:
        for entry in content.get("item", ()):
            try:
                yield from _pieces({"msgtype": entry["msgtype"], **json.loads(entry["msg_content"])}, depth + 1)
            except (ValueError, LookupError, TypeError, AttributeError):
                yield None
    elif kind in _MEDIA and content.get("media_id"):
        yield Attachment(kind, clean(content["media_id"]))
    else:
        yield (clean(content.get("content", "")) or None) if kind == "text" else None


def _holding(message: Message, pieces: list[str | Attachment | None]) -> Message:
    words = [piece for piece in pieces if isinstance(piece, str) and not _PLACEHOLDER.fullmatch(piece)]
    attachments = [piece for piece in pieces if isinstance(piece, Attachment)]
    if not (words or attachments):
        return replace(message, kind="unsupported")
    text, whole = "\n".join(words), len(words) + len(attachments) == len(pieces)
    return replace(message, text=text, attachments=attachments, kind="text" if whole else "partial")
