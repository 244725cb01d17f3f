"""Queueing a message, in the same transaction as whatever it reports."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine.db.pool import Executor
from engine.people.staff import Scope, all_staff, storable

REPLY = "reply"
FORWARD = "forward"
FAILURE_NOTICE = "failure_notice"

_COLUMNS = "key, lane, kind, staff_id, channel, address, in_group, handle, turn_id, text, choices, file_name, file, scopes, urgent"  # noqa: E501
INSERT = f"""INSERT INTO outbox ({_COLUMNS}) SELECT {_COLUMNS} FROM jsonb_populate_recordset(NULL::outbox, $1)
             ON CONFLICT (key) DO NOTHING"""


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
    """For what went wrong with nobody waiting on it. `text` holds no participant data."""
    admins = [person for person in await all_staff(db) if person.is_admin]
    await queue(db, *(Outgoing(admin.id, text, FAILURE_NOTICE, key=f"{key}:{admin.id}") for admin in admins))
