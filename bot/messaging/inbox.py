"""The path of one message, from its acknowledgement to its reply. Owns the table `inbox`.

    receive   store it under the platform's key; only then does the channel acknowledge
    claim     take each person's oldest unanswered message
    answer    who is this? -> open the turn -> read its attachments -> think -> commit the reply and its effects

Committing wakes bot.messaging.delivery, which sends. The worker profiles the conversation once it is idle.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import compress

import asyncpg

from bot.accounts import binding
from bot.accounts.tokens import digest
from bot.channels.base import Channel, Message
from bot.messaging import attachments
from bot.messaging.quotes import scopes_of_quote, text_and_quote
from engine import metrics
from engine.db.pool import Connection, Executor, Pool, is_outage, transaction
from engine.queues import outbox
from engine.queues.outbox import REPLY, SECRET, Destination, Outgoing
from engine.queues.pump import FREE, Pump
from engine.turn.answer import Answer, Footnote, Receipt
from engine.turn.engine import Engine
from engine.turn.store import commit, open_turn
from engine.turn.think import MAX_MESSAGE_CHARS, think
from engine.turn.turn import Request, Turn

log = logging.getLogger(__name__)

# A message that has taken its process down this often gets an apology instead of another try.
MAX_ATTEMPTS = 4
APOLOGY = "抱歉，处理这条消息时出错了，其中的操作都没有执行。请换个说法再发一次，或联系管理员。"
APOLOGY_AFTER_FINDINGS = "抱歉，处理这条消息时出错了。以上内容有效，其余的操作都没有执行。请再发一次，或联系管理员。"
UNSUPPORTED = "我只能读文字、图片和文件，这条没有处理。请把内容打字发给我。"
PARTLY_READ = "（其中的视频、表情等我读不了，没有读。）"
QUOTE_FORBIDDEN = "引用的内容涉及你已无权查看的受试者数据，这条没有处理。请去掉引用再发。"
DONE = "已处理。"
BUSY = "现在提问的人很多。你的消息已收到，请稍等。"
SENT_IN_PRIVATE = "这条回答不便发在群里，已私发给你。"

_STORE = """
WITH stored AS (INSERT INTO inbox (channel, key, lane, message) VALUES ($1, $2, $3, $4)
                ON CONFLICT DO NOTHING RETURNING id)
SELECT (SELECT id FROM stored)
"""

_CLAIM = f"""
UPDATE inbox SET owner = $1, attempts = attempts + 1
WHERE answered_at IS NULL AND {FREE} AND id = ANY(ARRAY(
    SELECT id FROM (SELECT DISTINCT ON (lane) id, owner, channel FROM inbox WHERE answered_at IS NULL
                    ORDER BY lane, owner IS NULL, id) head
    WHERE channel = ANY($4) AND {FREE} ORDER BY id LIMIT $3))
RETURNING id, message, attempts
"""

GAUGES = {
    "inbox_waiting": ("Messages not yet answered", "SELECT count(*) FROM inbox WHERE answered_at IS NULL"),
    "inbox_oldest_seconds": (
        "Age of the oldest message not yet answered",
        "SELECT extract(epoch FROM now() - min(received_at)) FROM inbox WHERE answered_at IS NULL",
    ),
}


class Inbox:
    def __init__(self, engine: Engine, claims: Pool, process: int, channels: Mapping[str, Channel]) -> None:
        self._engine = engine
        self._claims = claims
        self._process = process
        self._channels = channels
        self.pump = Pump(self._claim, self._answer, engine.limits.turns_at_once)

    async def receive(self, *messages: Message, db: Executor | None = None) -> list[int | None]:
        """With `db`, they are stored in the caller's transaction, in one round trip."""
        batch = [
            (message.channel, message.key, _lane(message.channel, message.account), message) for message in messages
        ]
        if db:
            rows = [*await db.fetchmany(_STORE, batch)]
        else:
            rows = [row for each in batch if (row := await self._engine.batched.fetchrow(_STORE, *each))]
        turn_ids = [row["id"] for row in rows]
        if self.pump.full:
            await outbox.queue(db or self._engine.db, *map(self._busy_notice, compress(messages, turn_ids)))
            self._engine.wake(jobs=False)
        self.pump.wake()
        return turn_ids

    def _busy_notice(self, message: Message) -> Outgoing:
        key = f"busy:{_lane(message.channel, message.account)}:{self._engine.clock.now():%F %R}"
        return Outgoing(None, BUSY, "busy", key, destination=message.origin)

    async def _claim(self, running: list[int], room: int) -> Sequence[asyncpg.Record]:
        ready = [name for name, channel in self._channels.items() if channel.ready]
        return await self._claims.fetch(_CLAIM, self._process, running, room, ready)

    async def _answer(self, row: asyncpg.Record) -> None:
        message, turn_id = Message.from_stored(row["message"]), row["id"]
        text, quote = text_and_quote(message.text, message.quote)
        # One character too many is enough to be refused, and the rest need not be masked and kept.
        message = replace(message, text=text[: MAX_MESSAGE_CHARS + 1], quote=quote[: MAX_MESSAGE_CHARS + 1])
        if row["attempts"] > MAX_ATTEMPTS:
            return await self._close(turn_id, message, APOLOGY)
        if message.kind in ("resume", "refused"):
            return await self._close(turn_id, message, text if message.kind == "refused" else "")

        channel = self._channels[message.channel]
        staff_id = await channel.staff_id_of(message.account)
        chat = f"{message.channel}:{message.group}"
        request = Request(chat, message.text, message.origin, message.quote, message.rating)
        turn = await open_turn(self._engine, staff_id, request, turn_id) if staff_id else None
        code = binding.code_in(f"{message.text}\n{message.quote}")
        if code and (turn is None or await binding.is_issued(self._engine.db, code)):
            return await self._redeem(turn_id, message, code, needed=channel.binds and turn is None)
        if turn is None:
            return await self._close(turn_id, message, "" if message.rating else _how_to_join(channel, staff_id))

        if message.quote:
            turn.conversation.scopes |= await scopes_of_quote(self._engine.db, turn.caller.id, message.quote)
            if not turn.caller.may_see_all(turn.conversation.scopes):
                return await self._close(turn_id, message, QUOTE_FORBIDDEN)
        if on_progress := channel.progress(message.reply_to, turn_id):
            turn = replace(turn, on_progress=on_progress)
        elif not (channel.has_quota or message.group):
            turn = replace(turn, send_ahead=partial(_send_ahead, turn, message))
        await _think_and_commit(turn, message, channel, last_try=row["attempts"] == MAX_ATTEMPTS)

    async def _redeem(self, message_id: int, message: Message, code: str, *, needed: bool) -> None:
        async with transaction(self._engine.db) as db:
            await _mark_answered(db, message_id, message, await binding.redeem(db, message.origin, code, needed=needed))
        self._engine.wake(jobs=False)

    async def _close(self, message_id: int, message: Message, reply: str) -> None:
        async with transaction(self._engine.db) as db:
            await _mark_answered(db, message_id, message, reply)
        self._engine.wake(jobs=False)


def _lane(channel: str, account: str) -> str:
    return f"{channel}:{account.lower()}"


async def unanswered(db: Executor, channel: str, account: str) -> list[asyncpg.Record]:
    sql = """SELECT id, message ->> 'text' AS text, message #>> '{handle,progress}' AS progress
             FROM inbox WHERE answered_at IS NULL AND lane = $1 ORDER BY id"""
    return await db.fetch(sql, _lane(channel, account))


async def keep_progress(db: Executor, message_id: int, text: str) -> None:
    """Keeps the answer so far inside its message, so that any server can show it and it goes when that is answered."""
    sql = """UPDATE inbox SET message = jsonb_set(message, '{handle,progress}', to_jsonb($2::text))
             WHERE id = $1 AND answered_at IS NULL
               AND pg_column_size(message) < 200000  -- one that holds an upload is too large to write again"""
    await db.execute(sql, message_id, text)


async def expire(db: Executor, before: datetime) -> None:
    await db.execute("DELETE FROM inbox WHERE answered_at < $1", before)


async def _think_and_commit(turn: Turn, message: Message, channel: Channel, *, last_try: bool) -> None:
    try:
        turn, transcripts = await attachments.with_attachments(turn, message, channel)
        if message.kind == "unsupported":
            turn.answer.add(Receipt(UNSUPPORTED))
        elif turn.request.text or not message.attachments:
            with metrics.TURN_SECONDS.time():
                await think(turn)
        attachments.show(turn, transcripts)
        if message.kind == "partial":
            turn.answer.add(Footnote(PARTLY_READ))
        await _commit(turn, message)
    except Exception as error:  # a bug of ours: the person gets an apology, with any warning that code had found
        if is_outage(error) and not last_try:
            raise
        log.exception("a turn failed", extra={"turn": turn.id})
        metrics.TURN_FAILURES.inc()
        found = turn.answer.safety
        apology = Footnote(APOLOGY_AFTER_FINDINGS if found else APOLOGY)
        answer = Answer([*found, apology], personal=turn.answer.personal, secret=turn.answer.secret)
        failed = replace(turn, answer=answer, forwards=[], outgoing=[], effects=[], trace=[{"step": "failed"}])
        await _commit(failed, message)


async def _commit(turn: Turn, message: Message) -> None:
    whole = turn.answer.render()
    replies = _replies(turn, message, turn.answer.unsent().render() if turn.answer.sent else whole)
    await commit(turn, whole, [*turn.messages_to_others(), *replies])


async def _send_ahead(turn: Turn, message: Message, text: str) -> None:
    """Sends findings before the model is asked. The key keeps a turn that is run again from sending them twice."""
    key, scopes = f"ahead:{turn.id}:{digest(text).hex()[:16]}", turn.conversation.scopes
    ahead = Outgoing(turn.caller.id, text, REPLY, key, scopes, destination=message.origin, turn_id=turn.id)
    await outbox.queue(turn.engine.db, replace(ahead, choices=turn.answer.choices))
    turn.engine.wake(jobs=False)


def _replies(turn: Turn, message: Message, text: str) -> list[Outgoing]:
    """The messages that carry the reply. The first goes to `reply_to`, and so ends the stream where there is one."""
    if (message.rating or turn.answer.sent) and not (text or turn.answer.files):
        return []
    in_private = message.group and turn.private
    to = Destination(message.channel, message.account) if in_private else message.origin
    kind = SECRET if turn.answer.secret else REPLY
    reply = Outgoing(
        turn.caller.id, text or DONE, kind, scopes=turn.conversation.scopes, destination=to, turn_id=turn.id
    )
    notices = [Outgoing(None, SENT_IN_PRIVATE, REPLY, turn_id=turn.id)] if in_private else []
    files = [replace(reply, text=file.name, file=file) for file in turn.answer.files]
    messages = [*notices, replace(reply, choices=turn.answer.choices), *files]
    return [replace(messages[0], destination=message.reply_to), *messages[1:]]


async def _mark_answered(db: Connection, message_id: int, message: Message, reply: str) -> None:
    """Answers without a turn, and keeps nothing of what was said."""
    closed = await db.fetchval(
        "UPDATE inbox SET answered_at = now(), message = NULL WHERE id = $1 AND answered_at IS NULL RETURNING id",
        message_id,
    )
    if closed and reply:
        await outbox.queue(db, Outgoing(None, reply, REPLY, destination=message.reply_to, turn_id=message_id))


def _how_to_join(channel: Channel, staff_id: str | None) -> str:
    ways = [f"请联系管理员，把账号 {staff_id} 加入杏林的人员名单。"] if staff_id else []
    if channel.binds:
        ways.append("已在名单上的，请在企业微信里对杏林发“绑定微信”或找管理员要绑定码，再在单聊里把码发给我。")
    return "".join(["你还没有使用权限。", *ways])
