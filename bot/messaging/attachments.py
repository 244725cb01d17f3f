"""Turns a message's attachments into text before it is routed, so that masking and checks see them as typed.

Nothing that is fetched is stored. The text is the turn's, and so falls under retention and erasure.
"""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from bot.channels.base import Attachment, Channel, Message, TryAgain, Undeliverable
from bot.channels.envelope import clean
from engine.errors import UserError
from engine.queues.outbox import File
from engine.turn.answer import Part, Receipt
from engine.turn.router import with_choice
from engine.turn.skill import Skills
from engine.turn.speech import Speech, heard
from engine.turn.transcript import Transcript
from engine.turn.turn import Turn

log = logging.getLogger(__name__)

MAX_ATTACHMENTS = 6
RETRY_SECONDS = 1
TOO_MANY = f"一条消息只读前 {MAX_ATTACHMENTS} 个附件，其余的请分开发。"
NOT_FETCHED = "附件没能下载，没有读。请再发一次。"
NOT_TAKEN = "这种文件我读不了。请发照片、截图，或把内容打字发给我。"


async def with_attachments(turn: Turn, message: Message, channel: Channel) -> tuple[Turn, list[Transcript]]:
    """The turn with what its attachments say before its own words. What a skill did with a file is in its answer."""
    transcripts = [heard(message.text)] if message.spoken else []
    if not message.attachments:
        return turn, transcripts
    turn.progress("正在读附件…")
    for attachment in message.attachments[:MAX_ATTACHMENTS]:
        try:
            taken = await _take(turn, attachment, channel)
        except UserError as error:  # a verdict on the rest must not pass as one on the whole
            taken = Transcript("", "", [str(error)])
        turn.note("attachment", kind=attachment.kind)
        if isinstance(taken, Transcript):
            transcripts.append(taken)
        else:
            turn.answer.add(taken)
    transcripts += [Transcript("", "", [TOO_MANY])] if message.attachments[MAX_ATTACHMENTS:] else []
    request = replace(
        turn.request,
        text="\n".join(filter(None, [*(each.text for each in transcripts), turn.request.text])),
        doubts=list(dict.fromkeys(doubt for each in transcripts for doubt in each.doubts)),
        attached=any(attachment.kind != "voice" for attachment in message.attachments),
    )
    turn = replace(turn, request=request)
    return (turn if message.text else with_choice(turn)), transcripts


def show(turn: Turn, transcripts: Sequence[Transcript]) -> None:
    """Adds what was read or heard, and the doubts that no verdict has asked about."""
    said = turn.answer.render() if transcripts else ""
    for each in transcripts:
        turn.answer.add(Receipt("\n".join(filter(None, [each.shown, *(d for d in each.doubts if d not in said)]))))


async def _take(turn: Turn, attachment: Attachment, channel: Channel) -> Transcript | Part:
    if attachment.kind == "voice":
        speech = turn.engine.service(Speech)
        speech.require()
        return await speech.transcribe((await _fetch(attachment, channel)).content)
    file = await _fetch(attachment, channel)
    for skill in turn.engine.service(Skills).serving(turn.caller):
        if taken := await skill.take_file(turn, file):
            return taken
    raise UserError(NOT_TAKEN)


async def _fetch(attachment: Attachment, channel: Channel) -> File:
    try:
        try:
            file = await channel.fetch(attachment)
        except TryAgain:
            await asyncio.sleep(RETRY_SECONDS)
            file = await channel.fetch(attachment)
    except (TryAgain, Undeliverable) as error:
        log.warning("an attachment could not be fetched", extra={"channel": channel.name, "why": str(error)})
        raise UserError(NOT_FETCHED) from None
    return File(PureWindowsPath(clean(file.name)).name.lstrip(".")[-60:] or "文件", file.content)
