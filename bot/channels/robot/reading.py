"""A robot's callback as a Message."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bot.channels.base import Malformed, Message
from bot.channels.envelope import clean
from bot.channels.robot.link import Frame
from engine.people.ratings import INACCURATE
from engine.turn.turn import Rating

CHANNEL = "wecom_robot"
HELPFUL = {1: True, 2: False, 3: None}  # 3 withdraws the rating
HELP, ABOUT_QUOTE = "帮助", "请看引用的内容"


def read_message(body: Frame, name: str, handle: Mapping[str, Any]) -> Message:
    text, whole = _words(body)
    quote, quote_whole = _words(body["quote"]) if body.get("quote") else ("", True)
    message = replace(_sender(body), quote=quote, handle=handle)
    if message.group:
        text = without_mention(text, name)
    if not text and not whole:
        return replace(message, kind="unsupported")
    # A bare mention under a quote asks about the quote, and one alone asks what the robot is for.
    return replace(
        message, text=text or (ABOUT_QUOTE if quote else HELP), kind="text" if whole and quote_whole else "partial"
    )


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


def _words(part: Frame) -> tuple[str, bool]:
    """Its text, and whether that is all of it."""
    kind = part.get("msgtype")
    if kind in ("text", "voice"):
        text = clean(part[kind].get("content") or "")
        return text, bool(text)
    if kind == "mixed":
        items = [_words(item) for item in part["mixed"]["msg_item"]]
        return "\n".join(text for text, _ in items if text), all(whole for _, whole in items)
    return "", False
