"""停止回复: dropping one's own replies that still wait for the platform's rate."""

from engine.queues import outbox
from engine.turn.answer import Part, Receipt
from engine.turn.commands import Command, Words
from engine.turn.skill import Skill
from engine.turn.turn import Turn

STOPPED = "好，还在排队的回答不再发了，其中的用药警告也不会再发，需要的请重新问。已记下的内容、提醒和通知不受影响。"


class BacklogSkill(Skill):
    name = "backlog"

    def __init__(self) -> None:
        self.commands = [Command("(?P<plain>停止回复)|(?:别|不要|不用)再?[发回]了", _stop, "回答太多", ["停止回复"])]


async def _stop(turn: Turn, words: Words) -> Part | None:
    """With nothing waiting, 别发了 is about something else."""
    chat = turn.request.origin
    lane = f"{chat.channel}:{chat.address}" if chat else ""
    if not await outbox.is_waiting(turn.engine.db, lane):
        return Receipt("没有还在排队的回答。") if words["plain"] else None
    turn.effects.append(lambda db: outbox.cancel_replies(db, lane, turn.caller.id, turn.id))
    return Receipt(STOPPED)
