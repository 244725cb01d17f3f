"""Sending a message that answers no frame: a text, a card, or a file in chunks."""

import base64
import contextlib
from typing import Any

from bot.channels.api import Refused
from bot.channels.base import Parcel, Unconfirmed, Undeliverable
from bot.channels.markup import button_card
from bot.channels.robot.link import Link
from bot.channels.robot.stream import thumbs
from engine.queues.outbox import Destination, File

CHUNK_BYTES, MAX_FILE_BYTES = 512 * 1024, 20 * 2**20
SINGLE_CHAT, GROUP_CHAT = 1, 2


async def push(link: Link, parcel: Parcel) -> None:
    if parcel.file:
        await _send(link, parcel.to, "file", {"media_id": await _upload(link, parcel.file)})
    elif parcel.text:
        await _send(link, parcel.to, "markdown", {"content": parcel.text, **thumbs(parcel.turn_id)})
    else:
        with contextlib.suppress(Refused):  # the text before it says what to type
            await _send(link, parcel.to, "template_card", button_card(parcel.key, parcel.choices))


async def _send(link: Link, to: Destination, kind: str, content: dict[str, Any]) -> None:
    chat = {"chatid": to.address, "chat_type": GROUP_CHAT if to.in_group else SINGLE_CHAT}
    await link.call("aibot_send_msg", {**chat, "msgtype": kind, kind: content})


async def _upload(link: Link, file: File) -> str:
    """Returns the media id."""
    size = len(file.content)
    if size > MAX_FILE_BYTES:
        raise Undeliverable("文件超过 20 MB")
    starts = range(0, size, CHUNK_BYTES)
    about = {"type": "file", "filename": file.name, "total_size": size, "total_chunks": len(starts)}
    upload = {"upload_id": (await link.call("aibot_upload_media_init", about))["upload_id"]}
    for index, start in enumerate(starts):
        data = base64.b64encode(file.content[start : start + CHUNK_BYTES]).decode()
        chunk = {**upload, "chunk_index": index, "base64_data": data}
        try:
            await link.call("aibot_upload_media_chunk", chunk)
        except Unconfirmed:  # a repeated chunk is harmless, and saves starting from nothing
            await link.call("aibot_upload_media_chunk", chunk)
    return str((await link.call("aibot_upload_media_finish", upload))["media_id"])
