"""Sending what the outbox holds: in order, within the platforms' limits, and never failing in silence."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

import asyncpg

from bot.channels.base import Channel, Parcel, QuotaSpent, TryAgain, Undeliverable
from bot.channels.split import split
from bot.messaging import repeats
from engine.db.pool import Connection, Pool, is_outage, transaction
from engine.people.profile import load_profiles
from engine.people.staff import find_staff, scopes_from
from engine.queues import outbox
from engine.queues.outbox import (
    FAILURE_NOTICE,
    FORWARD,
    REPLY,
    Destination,
    File,
    Outgoing,
    queue,
    reroute,
    tell_admins,
)
from engine.queues.pump import Pump
from engine.turn.engine import Engine
from engine.turn.store import asker_of

log = logging.getLogger(__name__)

SENDS_AT_ONCE = 200
LONGEST_BACKOFF_SECONDS = 30
WAIT_FOR_ONLY_CHANNEL = timedelta(hours=24)
# Urgent pushes may pass each rate by this much, so chat always leaves them room, and they get the next that frees up.
URGENT_EXTRA_SENDS = 2
WITHDRAWN = "你的权限刚有变动，这条回答没有发出。"

_WAIT_FOR_RATE = """
SELECT max(extract(epoch FROM oldest + make_interval(secs => seconds) - now()))
FROM unnest($3::int[], $4::int[]) AS rate (sends, seconds),
LATERAL (SELECT at AS oldest FROM recent_send WHERE channel = $1 AND address = $2
         ORDER BY at DESC OFFSET sends - 1 LIMIT 1) counted
"""

_COUNT_SEND = """
WITH expired AS (DELETE FROM recent_send WHERE channel = $1 AND address = $2 AND at < now() - interval '2 hours')
INSERT INTO recent_send (channel, address) VALUES ($1, $2)
"""


class Delivery:
    def __init__(self, engine: Engine, claims: Pool, process: int, channels: Mapping[str, Channel]) -> None:
        self._engine = engine
        self._db = engine.db
        self._claims = claims
        self._process = process
        self._channels = channels
        self.pump = Pump(self._claim, self._deliver, SENDS_AT_ONCE)

    async def _claim(self, running: list[int], room: int) -> Sequence[asyncpg.Record]:
        ready = [name for name, channel in self._channels.items() if channel.ready]
        return await outbox.claim(self._claims, self._process, running, room, ready)

    async def _deliver(self, row: asyncpg.Record) -> None:
        try:
            if not await self._still_allowed(row):
                await self._cancel(row)
            elif row["channel"] is None:
                await self._choose_channel(row)
            else:
                await self._send(row)
        except TryAgain as error:
            await self._try_later(row, error)
        except Undeliverable as error:
            await self._give_up(row, str(error))
        except Exception as error:  # a bug of ours must not hold the person's later messages up for ever
            log.warning("a send was interrupted", extra={"message_id": row["id"]}, exc_info=not is_outage(error))
            await self._try_later(row, TryAgain(f"程序出错（{type(error).__name__}）"))

    async def _try_later(self, row: asyncpg.Record, error: TryAgain) -> None:
        why = str(error)
        if row["failing_for"] and row["failing_for"] > error.patience:
            return await self._give_up(row, why)
        log.warning("a send will be tried again", extra={"message_id": row["id"], "why": why})
        backoff = min(2 ** min(row["attempts"], 10) / 4, LONGEST_BACKOFF_SECONDS)
        return await outbox.postpone(self._db, row, max(error.seconds, backoff), why)

    async def _give_up(self, row: asyncpg.Record, why: str) -> None:
        """Moves the message off its channel, or fails it if it has none."""
        await (reroute(self._db, row["id"], row["channel"], why) if row["channel"] else self._fail(row, why))

    async def _still_allowed(self, row: asyncpg.Record) -> bool:
        """Rights are checked again at the last moment, since staff leave."""
        if row["channel"] and not row["scopes"]:
            return True
        person = await find_staff(self._db, row["staff_id"])
        return person is not None and person.may_see_all(scopes_from(row["scopes"]))

    async def _send(self, row: asyncpg.Record) -> None:
        channel = self._channels.get(row["channel"])
        if channel is None or not channel.ready:
            if row["stranded"] and not (channel and await self._must_wait(row)):
                raise Undeliverable("渠道未连接")
            return await outbox.postpone(self._db, row, 0)
        if row["in_group"] and row["scopes"]:
            raise Undeliverable("受试者数据不能发到群里")
        parcels = _parcels(row, channel)
        for parcel in parcels[row["parts_sent"] :]:
            if wait := await self._throttle(channel, row):
                return await outbox.postpone(self._db, row, wait)
            try:
                numbers = channel.abilities.drops_repeats and parcel.text
                await channel.send(await repeats.numbered(self._engine.batched, parcel) if numbers else parcel)
            except QuotaSpent as error:
                await self._wait_in_chat(row, parcel, str(error))
                raise
            if parcel is not parcels[-1]:
                await outbox.mark_parts_sent(self._db, row, parcel.number + 1)
        await outbox.finish(self._engine.batched, row, "sent")

    async def _must_wait(self, row: asyncpg.Record) -> bool:
        """Whether the channel that is down is the only way. A notice of failure has nobody to be reported to."""
        if row["age"] > WAIT_FOR_ONLY_CHANNEL and row["kind"] != FAILURE_NOTICE:
            return False
        return not (row["staff_id"] and await self._way_to(row, [*row["refused_by"], row["channel"]]))

    async def _wait_in_chat(self, row: asyncpg.Record, parcel: Parcel, why: str) -> None:
        """A push must not hold up the person's other pushes: it goes another way, or, if begun, waits as replies do."""
        chat = f"{row['channel']}:{row['address']}"
        if row["lane"] != chat and parcel.number == 0:
            raise Undeliverable(why)
        await outbox.move_to_lane(self._db, row, chat)

    async def _throttle(self, channel: Channel, row: asyncpg.Record) -> float:
        """The seconds to wait; or 0, and then one send is counted."""
        if not (self._engine.limits.throttle and channel.abilities.rates):
            return 0
        extra, address = URGENT_EXTRA_SENDS * outbox.is_urgent_push(row), row["address"]
        sends, seconds = zip(*((most + extra, period) for most, period in channel.abilities.rates), strict=True)
        wait = await self._db.fetchval(_WAIT_FOR_RATE, channel.name, address.lower(), sends, seconds)
        if wait and wait > 0:
            return float(wait)
        await self._db.execute(_COUNT_SEND, channel.name, address.lower())
        return 0

    async def _choose_channel(self, row: asyncpg.Record) -> None:
        if not row["urgent"]:
            profile = (await load_profiles(self._db, [row["staff_id"]])).get(row["staff_id"])
            if profile and (wait := profile.quiet_seconds_left(self._engine.clock.now())):
                return await outbox.postpone(self._db, row, min(wait, 60))
        if way := await self._way_to(row, row["refused_by"]):
            return await outbox.assign(self._db, row, way.channel, way.address)
        return await self._fail(row, row["error"] or "没有能联系到此人的渠道")

    async def _way_to(self, row: asyncpg.Record, ruled_out: Sequence[str]) -> Destination | None:
        for channel in self._channels.values():
            able = channel.abilities.push and (channel.abilities.files or row["file"] is None)
            if able and channel.name not in ruled_out and (address := await channel.address_of(row["staff_id"])):
                return Destination(channel.name, address)
        return None

    async def _cancel(self, row: asyncpg.Record) -> None:
        async with transaction(self._db) as db:
            await outbox.finish(db, row, "cancelled", "收件人已不在名单上，或已无权查看")
            if row["handle"]:  # a stream is waiting to be finished
                await queue(db, Outgoing(None, WITHDRAWN, REPLY, destination=_destination(row)))

    async def _fail(self, row: asyncpg.Record, why: str) -> None:
        log.error("a message was not delivered", extra={"message_id": row["id"], "why": why})
        async with transaction(self._db) as db:
            await outbox.finish(db, row, "failed", why)
            if row["kind"] == FAILURE_NOTICE:
                return
            person = await find_staff(db, row["staff_id"])
            name = person.name if person else row["staff_id"]
            text = f"给{name}的消息（{row['kind']}，编号 {row['id']}）未送达：{why}。可在控制台重发。"
            await tell_admins(db, text, key=f"undelivered:{row['id']}")
            if row["kind"] != FORWARD:
                await _tell_asker(db, row, name)
            elif sender := await asker_of(db, row["turn_id"]):
                await queue(
                    db,
                    Outgoing(sender, f"你转给{name}的消息未送达（{why}），请另行通知。", FAILURE_NOTICE, urgent=True),
                )


async def _tell_asker(db: Connection, row: asyncpg.Record, name: str) -> None:
    """Says, where the rest of the answer went, that this part of it failed."""
    start = await outbox.start_of_answer(db, row)
    if start is None:
        return
    if start.in_group:
        text = f"{name}，刚才的回答没能私发给你。请打开和我的单聊，在那里再问一次。"
    else:
        text = "刚才的文件没能发给你。请在企业微信里再要一次，或联系管理员。"
    await queue(db, Outgoing(None, text, FAILURE_NOTICE, f"untold:{row['turn_id']}", destination=start))


def _destination(row: asyncpg.Record) -> Destination:
    return Destination(row["channel"], row["address"], row["in_group"], row["handle"])


def _parcels(row: asyncpg.Record, channel: Channel) -> list[Parcel]:
    can = channel.abilities
    blank = Parcel(
        row["id"], 0, _destination(row), turn_id=row["turn_id"], queued_at=int(row["created_at"].timestamp())
    )
    if row["file"] is not None:
        if not can.files:
            raise Undeliverable("此渠道不能发文件")
        return [replace(blank, file=File(row["file_name"], row["file"]), media_id=row["media_id"])]
    parts = split(row["text"], can.text_bytes - repeats.MARK_BYTES * can.drops_repeats, channel.escape)
    if row["choices"] and can.cards:
        parts.append("")
    return [
        replace(blank, number=n, text=text, choices=row["choices"] if n == len(parts) - 1 else ())
        for n, text in enumerate(parts)
    ]
