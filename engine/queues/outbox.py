"""Messages on their way out. Owns the table `outbox`. Queue one in the same transaction as whatever it reports."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from asyncpg import Record

from engine.db.batching import Batching
from engine.db.pool import Executor
from engine.people.staff import Scope, all_staff, scopes_from, storable
from engine.queues.pump import FREE

REPLY = "reply"
FORWARD = "forward"
FAILURE_NOTICE = "failure_notice"
SECRET = "secret"  # a reply that holds a credential, whose text is not kept

_COLUMNS = "key, lane, kind, staff_id, channel, address, in_group, handle, turn_id, text, choices, file_name, file, scopes, urgent"  # noqa: E501
INSERT = f"""INSERT INTO outbox ({_COLUMNS}) SELECT {_COLUMNS} FROM jsonb_populate_recordset(NULL::outbox, $1)
             ON CONFLICT (key) DO NOTHING"""

# A message for a channel that this process cannot use is left to another for five minutes.
_STRANDED = "due_at < now() - interval '5 minutes'"
_CLAIM = f"""
UPDATE outbox SET owner = $1, attempts = attempts + 1
WHERE state = 'pending' AND {FREE} AND id = ANY(ARRAY(
    SELECT id FROM (SELECT DISTINCT ON (lane) id, lane, owner, channel, due_at FROM outbox WHERE state = 'pending'
                    ORDER BY lane, owner IS NULL, id) head
    WHERE due_at <= now() AND {FREE}
      AND (channel IS NULL OR channel = ANY($4) OR {_STRANDED})
    ORDER BY lane NOT LIKE 'urgent:%', id LIMIT $3))
RETURNING *, now() - failing_since AS failing_for, now() - created_at AS age, {_STRANDED} AS stranded
"""

# A row that was rerouted while it was being sent is no longer this attempt's to finish.
_FINISH = f"""
UPDATE outbox SET state = $3, error = $4, done_at = now(),
                  text = CASE WHEN kind = '{SECRET}' THEN '（含凭据，已清除。请重新获取）' ELSE text END
WHERE id = $1 AND channel IS NOT DISTINCT FROM $2
"""


# $1 is null for an admin, who sees that a message went to anyone.
_WHOSE = "($1::text IS NULL OR staff_id = $1)"
_LISTED = f"""SELECT outbox.id, kind, staff_id, coalesce(staff.name, staff_id, '名单外的人') AS name, text, scopes,
                     created_at, state, error
              FROM outbox LEFT JOIN staff ON staff.id = staff_id WHERE {_WHOSE}"""
_TODAY = "created_at >= date_trunc('day', now(), $2)"
_PUSH = f"kind <> '{REPLY}' AND kind <> '{SECRET}'"

GAUGES = {
    "outbox_waiting": ("Messages not yet sent", "SELECT count(*) FROM outbox WHERE state = 'pending'"),
    "outbox_retrying": (
        "Messages whose last send failed, and that are being tried again",
        "SELECT count(failing_since) FROM outbox WHERE state = 'pending'",
    ),
    "outbox_failed": ("Messages given up on", "SELECT count(*) FROM outbox WHERE state = 'failed'"),
}


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Destination:
    """The chat that a question came from."""

    channel: str
    address: str
    in_group: bool = False
    handle: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Outgoing:
    staff_id: str | None
    text: str
    kind: str  # for the console and for reports of failure: "reply", "forward", a definition's name
    key: str | None = None  # a second message with the same key is dropped
    scopes: Collection[Scope] = ()  # the recipient must still hold these when it leaves
    urgent: bool = False  # goes during quiet hours
    file: File | None = None
    choices: Sequence[str] = ()  # buttons, where a channel has them; pressing one is typing it
    destination: Destination | None = None  # none: whichever channel reaches the person
    turn_id: int | None = None

    def as_row(self) -> dict[str, Any]:
        to = self.destination
        # Urgent pushes have a lane of their own, so that one held for quiet hours does not hold them.
        lane = f"{to.channel}:{to.address}" if to else f"{'urgent' if self.urgent else 'push'}:{self.staff_id}"
        return {
            "key": self.key,
            "lane": lane,
            "kind": self.kind,
            "staff_id": self.staff_id,
            "channel": to and to.channel,
            "address": to and to.address,
            "in_group": bool(to and to.in_group),
            "handle": to.handle if to else {},
            "turn_id": self.turn_id,
            "text": self.text,
            "choices": self.choices,
            "file_name": self.file and self.file.name,
            "file": self.file and "\\x" + self.file.content.hex(),
            "scopes": storable(self.scopes),
            "urgent": self.urgent or to is not None,
        }


async def queue(db: Executor, *messages: Outgoing) -> None:
    await db.execute(INSERT, [message.as_row() for message in messages])


async def tell_admins(db: Executor, text: str, key: str) -> None:
    """Tells every admin of a failure that nobody is waiting on. `text` holds no participant data."""
    admins = [person for person in await all_staff(db) if person.is_admin]
    await queue(db, *(Outgoing(admin.id, text, FAILURE_NOTICE, key=f"{key}:{admin.id}") for admin in admins))


async def reroute(db: Executor, message_id: int, channel: str, why: str) -> None:
    """Takes a message off a channel that failed, even if it reported success. Another gets the whole message."""
    await db.execute(
        """UPDATE outbox SET state = CASE WHEN staff_id IS NULL THEN 'failed' ELSE 'pending' END, error = $3,
               done_at = CASE WHEN staff_id IS NULL THEN now() END, due_at = now(), failing_since = NULL, owner = NULL,
               refused_by = CASE WHEN in_group THEN refused_by ELSE refused_by || channel END,
               lane = concat(CASE WHEN urgent THEN 'urgent:' ELSE 'push:' END, staff_id),
               channel = NULL, address = NULL, in_group = false, handle = '{}', parts_sent = 0
           WHERE id = $1 AND channel = $2""",
        message_id,
        channel,
        why,
    )


async def claim(db: Executor, process: int, running: list[int], room: int, channels: list[str]) -> list[Record]:
    """Takes the first message of each free lane."""
    return await db.fetch(_CLAIM, process, running, room, channels)


async def assign(db: Executor, row: Record, channel: str, address: str) -> None:
    sql = "UPDATE outbox SET channel = $2, address = $3, owner = NULL, attempts = 0 WHERE id = $1"
    await db.execute(sql, row["id"], channel, address)


async def mark_parts_sent(db: Executor, row: Record, parts: int) -> None:
    sql = "UPDATE outbox SET parts_sent = $3 WHERE id = $1 AND channel = $2"
    await db.execute(sql, row["id"], row["channel"], parts)


async def keep_media_id(db: Executor, message_id: int, media_id: str) -> None:
    await db.execute("UPDATE outbox SET media_id = $2 WHERE id = $1", message_id, media_id)


def is_urgent_push(row: Record) -> bool:
    return bool(row["lane"].startswith("urgent:"))


async def move_to_lane(db: Executor, row: Record, lane: str) -> None:
    await db.execute("UPDATE outbox SET lane = $2 WHERE id = $1", row["id"], lane)


async def postpone(db: Executor, row: Record, seconds: float, failure: str | None = None) -> None:
    sql = """UPDATE outbox SET owner = NULL, due_at = now() + make_interval(secs => $2), error = coalesce($3, error),
                 failing_since = CASE WHEN $3::text IS NOT NULL THEN coalesce(failing_since, now()) END
             WHERE id = $1 AND channel IS NOT DISTINCT FROM $4"""
    await db.execute(sql, row["id"], seconds, failure, row["channel"])


async def finish(db: Executor | Batching, row: Record, state: str, why: str | None = None) -> None:
    await db.fetchrow(_FINISH, row["id"], row["channel"], state, why)


async def reroute_all(db: Executor, channel: str, address: str, why: str) -> None:
    """Reroutes whatever waits for this address."""
    sql = "SELECT id FROM outbox WHERE state = 'pending' AND channel = $1 AND address = $2"
    for row in await db.fetch(sql, channel, address):
        await reroute(db, row["id"], channel, why)


async def is_waiting(db: Executor, lane: str) -> bool:
    return bool(await db.fetchval("SELECT 1 FROM outbox WHERE lane = $1 AND state = 'pending'", lane))


async def cancel_replies(db: Executor, lane: str, staff_id: str, before_turn: int) -> None:
    """Spares one that is being sent or is half sent, and one that a stream waits for."""
    sql = """UPDATE outbox SET state = 'cancelled', error = '本人取消', done_at = now()
             WHERE lane = $1 AND state = 'pending' AND staff_id = $2 AND turn_id < $3 AND kind = $4
               AND owner IS NULL AND parts_sent = 0 AND handle = '{}'"""
    await db.execute(sql, lane, staff_id, before_turn, REPLY)


async def retry_now(db: Executor, lane: str) -> None:
    sql = "UPDATE outbox SET due_at = now(), failing_since = NULL WHERE lane = $1 AND state = 'pending'"
    await db.execute(sql, lane)


async def start_of_answer(db: Executor, row: Record) -> Destination | None:
    """Where the first message of the same answer went, if it went anywhere."""
    sql = """SELECT channel, address, in_group FROM outbox
             WHERE created_at = $1 AND turn_id = $2 AND id < $3 AND kind = $4 AND channel IS NOT NULL
             ORDER BY id LIMIT 1"""
    start = await db.fetchrow(sql, row["created_at"], row["turn_id"], row["id"], REPLY)
    return Destination(*start) if start else None


async def scopes_of_matches(db: Executor, staff_id: str, ignored: str, patterns: list[str]) -> set[Scope]:
    """The scopes of the person's messages that are LIKE a pattern, once what `ignored` matches is taken out."""
    sql = """SELECT DISTINCT scopes FROM outbox
             WHERE staff_id = $1 AND scopes <> '[]' AND regexp_replace(text, $2, '', 'g') LIKE ANY($3)"""
    return scopes_from(scope for row in await db.fetch(sql, staff_id, ignored, patterns) for scope in row["scopes"])


async def failed(db: Executor, staff_id: str | None, offset: int, limit: int) -> list[Record]:
    sql = f"{_LISTED} AND state = 'failed' ORDER BY id DESC OFFSET $2 LIMIT $3"
    return await db.fetch(sql, staff_id, offset, limit)


async def retrying(db: Executor, staff_id: str | None, limit: int) -> list[Record]:
    sql = f"{_LISTED} AND state = 'pending' AND error IS NOT NULL ORDER BY lane, id LIMIT $2"
    return await db.fetch(sql, staff_id, limit)


async def pushed_today(db: Executor, staff_id: str | None, zone: str, limit: int) -> list[Record]:
    sql = f"{_LISTED} AND {_PUSH} AND {_TODAY} AND state <> 'failed' ORDER BY created_at DESC LIMIT $3"
    return await db.fetch(sql, staff_id, zone, limit)


async def counts_today(db: Executor, staff_id: str | None, zone: str) -> Record | None:
    sql = f"""SELECT count(*) FILTER (WHERE NOT ({_PUSH})) AS replies, count(*) FILTER (WHERE {_PUSH}) AS pushes
              FROM outbox WHERE {_WHOSE} AND {_TODAY} AND state = 'sent'"""
    return await db.fetchrow(sql, staff_id, zone)


async def dismiss(db: Executor, staff_id: str | None, message_id: int, why: str) -> Record | None:
    """Takes a failed message off the list, and returns it."""
    sql = f"UPDATE outbox SET state = 'cancelled', error = $3 WHERE id = $2 AND state = 'failed' AND {_WHOSE}"
    return await db.fetchrow(f"{sql} RETURNING *", staff_id, message_id, why)


async def web_thread(db: Executor, staff_id: str, limit: int) -> list[Record]:
    """The latest messages to a person in the web chat, oldest first, each with its question and rating."""
    sql = """
        SELECT sent.*, turn.text AS question, rating.helpful, turn.trace @> '[{"step": "rating"}]' AS about_rating
        FROM (SELECT id, kind, turn_id, text, choices, file_name, scopes, created_at FROM outbox
              WHERE channel = 'web' AND address = $1 ORDER BY id DESC LIMIT $2) sent
        LEFT JOIN turn ON turn.id = sent.turn_id AND turn.staff_id = $1
        LEFT JOIN rating ON rating.staff_id = $1 AND rating.turn_id = turn.id
        ORDER BY sent.id"""
    return await db.fetch(sql, staff_id, limit)


async def find_file(db: Executor, message_id: int, staff_id: str) -> Record | None:
    sql = "SELECT id, file_name, file, scopes FROM outbox WHERE id = $1 AND staff_id = $2 AND file IS NOT NULL"
    return await db.fetchrow(sql, message_id, staff_id)


async def expire(db: Executor, before: datetime) -> None:
    """Deletes older messages. One with a key keeps the key, which stops it from being made a second time."""
    await db.execute("DELETE FROM outbox WHERE state <> 'pending' AND done_at < $1 AND key IS NULL", before)
    # With its text gone, a failed message must not be offered for resending.
    sql = """UPDATE outbox SET text = '', choices = '[]', handle = '{}', file = NULL, file_name = NULL,
                               state = replace(state, 'failed', 'cancelled')
             WHERE state <> 'pending' AND done_at < $1 AND (text <> '' OR file IS NOT NULL)"""
    await db.execute(sql, before)
