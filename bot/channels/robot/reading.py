"""A robot's callback as a Message."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

from bot.channels.base import Attachment, Malformed, Message
from bot.channels.envelope import clean
from bot.channels.robot.link import Frame
from engine.people.ratings import INACCURATE
from engine.turn.turn import Rating

CHANNEL = "wecom_robot"
HELPFUL = {1: True, 2: False, 3: None}  # 3 withdraws the rating
HELP, ABOUT_QUOTE = "帮助", "请看引用的内容"
RELAYED = "经智能助理或频道转来的消息，杏林不处理。请在单聊或群聊里直接问杏林。"


def read_message(body: Frame, name: str, handle: Mapping[str, Any]) -> Message:
    if body.get("compat_info"):  # another model may have worded it, and could soften the answer
        return replace(_sender(body), text=RELAYED, kind="refused", handle=handle)
    own, quoted = list(_pieces(body)), list(_pieces(body["quote"])) if body.get("quote") else []
    text, quote = ("\n".join(piece for piece in each if isinstance(piece, str)) for each in (own, quoted))
    attachments = [piece for piece in quoted + own if isinstance(piece, Attachment)]
    message = replace(_sender(body), quote=quote, handle=handle, attachments=attachments)
    if message.group:
        text = without_mention(text, name)
    if not (text or attachments) and None in own:
        return replace(message, kind="unsupported")
    if not text and (quote or not attachments):
        # A bare mention under a quote asks about the quote, and one alone asks what the robot is for.
        text = ABOUT_QUOTE if quote else HELP
    kind: Literal["partial", "text"] = "partial" if None in own + quoted else "text"
    return replace(message, text=text, kind=kind, spoken=body["msgtype"] == "voice")


def read_event(body: Frame) -> Message | None:
    event = body["event"]
    if event["eventtype"] == "template_card_event":
        return replace(_sender(body), text=clean(event["template_card_event"]["event_key"]))
    if event["eventtype"] == "feedback_event":
        feedback = event["feedback_event"]
        # Irrelevant, incomplete, wrong, badly analysed: each of the platform's reasons is for a reviewer.
        reason = INACCURATE if feedback.get("inaccurate_reason_list") else None
        rating = Rating(int(feedback["id"]), HELPFUL[feedback["type"]], reason)
        if not 0 < rating.turn_id < 2**63:
            raise Malformed
        # What someone thinks of an answer is their own business, so it is followed up in private.
        return replace(_sender(body), group="", text=clean(feedback.get("content") or ""), rating=rating)
    return None


def without_mention(text: str, name: str) -> str:
    """The platform leaves mentions in the text, and a name may hold spaces."""
    own = f"@{re.escape(name)}"
    if not re.search(own, text, re.IGNORECASE):
        return re.sub(r"\A@\S+(?:\s+|\Z)", "", text)
    return re.sub(rf"\A(?:@\S+\s+)*?{own}\s*|{own}\s*", "", text, flags=re.IGNORECASE).strip()


def _sender(body: Frame) -> Message:
    group = body["chatid"] if body.get("chattype") == "group" else ""
    return Message(CHANNEL, clean(body["msgid"]), clean(body["from"]["userid"]), group=clean(group))


def _pieces(part: Frame) -> Iterator[str | Attachment | None]:
    """None stands for something that cannot be read."""
    kind = part.get("msgtype")
    if kind in ("text", "voice"):
        yield clean(part[kind].get("content") or "") or None
    elif kind == "mixed":
        for item in part["mixed"]["msg_item"]:
            yield from _pieces(item)
    elif kind in ("image", "file") and (media := part.get(kind) or {}).get("url") and media.get("aeskey"):
        yield Attachment(kind, clean(media["url"]), clean(media["aeskey"]))
    else:
        yield None
