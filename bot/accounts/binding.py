"""One person, many accounts: a single-use code ties an outside account to a member of staff."""

import re
import secrets

import asyncpg

from bot.accounts.tokens import digest
from engine.db import audit
from engine.db.pool import Connection, Executor, Pool, transaction
from engine.errors import UserError
from engine.people.staff import find_staff
from engine.queues.outbox import Destination, Outgoing, queue, reroute_all, tell_admins
from engine.text.folding import narrow
from engine.turn.answer import Receipt
from engine.turn.commands import Command, Words
from engine.turn.skill import Skill
from engine.turn.turn import Turn

CODE_MINUTES = 30
ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # no 0, O, 1, I or L
WRONG_PER_ACCOUNT, WRONG_OVERALL = 5, 100  # in an hour
# Where the employer vouches for who is writing. An account that a code let in cannot let in more.
TRUSTED_CHANNELS = ("wecom_app", "wecom_robot")

_GROUP = "([0-9A-Z]{4})"
CODE = re.compile(rf"(?<![0-9A-Z])XL[-\s]?{_GROUP}[-\s]?{_GROUP}[-\s]?{_GROUP}(?![0-9A-Z])")
ASK = "(?:我要|获取)?绑定(?:码|(?:个人)?微信|账号)?"


async def create_code(db: Pool, staff_id: str, actor: str) -> str:
    """The person sends it from the account to be bound, within CODE_MINUTES. It replaces their earlier code."""
    code = _new_code()
    async with transaction(db) as connection:
        if not (person := await find_staff(connection, staff_id)):
            raise UserError(f"名单里没有 {staff_id}")
        await _store_code(connection, code, person.id, actor)
    return code


async def list_accounts(db: Executor, staff_id: str | None = None) -> list[asyncpg.Record]:
    """Rows of `channel`, `account`, `staff_id`, `name` and `bound_at`."""
    return await db.fetch(
        """SELECT account.*, name FROM account JOIN staff ON staff.id = staff_id
           WHERE $1::text IS NULL OR lower(staff_id) = lower($1) ORDER BY staff_id, bound_at""",
        staff_id,
    )


async def unbind(db: Pool, channel: str, account: str, actor: str) -> None:
    """Takes the account's access away. What was waiting to be sent to it goes another way."""
    async with transaction(db) as connection:
        where = (channel, account)
        owner = await connection.fetchval(
            "DELETE FROM account WHERE channel = $1 AND account = $2 RETURNING staff_id", *where
        )
        if not owner:
            raise UserError(f"{channel} 上没有绑定账号 {account}")
        await reroute_all(connection, channel, account, "账号已解绑")
        await audit.record(connection, actor, "account.unbind", detail=f"{channel} {account} from {owner}")


async def bind(db: Executor, channel: str, account: str, staff_id: str, actor: str) -> None:
    if await db.fetchval(
        "INSERT INTO account (channel, account, staff_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1",
        channel,
        account,
        staff_id,
    ):
        await audit.record(db, actor, "account.bind", detail=f"{channel} {account} to {staff_id}")


async def owner_of(db: Executor, channel: str, account: str) -> str | None:
    owner: str | None = await db.fetchval(
        "SELECT staff_id FROM account WHERE channel = $1 AND account = $2", channel, account
    )
    return owner


def code_in(text: str) -> str | None:
    """However a phone's keyboard spelt it, and whatever was pasted with it."""
    found = CODE.search(narrow(text).upper())
    return "-".join(("XL", *found.groups())) if found else None


async def is_issued(db: Executor, code: str) -> bool:
    """From staff, what looks like a code may be a drug order: Toprol XL 50mg once with food."""
    return bool(await db.fetchval("SELECT 1 FROM binding_code WHERE digest = $1", digest(code)))


async def redeem(db: Connection, chat: Destination, code: str, *, needed: bool) -> str:
    """The reply to a message that holds a code. `needed` is whether its account is one that a code could let in."""
    if chat.in_group:
        await db.execute("DELETE FROM binding_code WHERE digest = $1", digest(code))
        return "绑定码不能发在群里，这个码已不能再用。请重新获取，并在单聊里发给我。"
    if not needed:
        return "这个账号不用绑定。请在要绑定的那个微信里发送绑定码。"
    if await _guessed_too_often(db, chat):
        return "绑定码输错的次数太多，请一小时后再试。"
    owner = await db.fetchval(
        "DELETE FROM binding_code WHERE digest = $1 AND expires_at > now() RETURNING staff_id", digest(code)
    )
    if not (person := owner and await find_staff(db, owner)):
        await db.execute("INSERT INTO wrong_code (channel, account) VALUES ($1, $2)", chat.channel, chat.address)
        return "绑定码不对、已用过或已过期，请重新获取。"
    await bind(db, chat.channel, chat.address, person.id, person.id)
    await queue(db, Outgoing(person.id, "刚有一个账号绑定到你名下。如果不是你本人，请马上联系管理员解绑。", "binding"))
    return f"已绑定到{person.name}。发“帮助”看看我能做什么。"


class BindingSkill(Skill):
    """Gives a member of staff a code for another account of their own."""

    name = "binding"

    def __init__(self) -> None:
        self.commands = [Command(ASK, self._give_code, "在个人微信里用", ["绑定微信"])]

    async def _give_code(self, turn: Turn, _: Words) -> Receipt:
        if turn.request.in_group or not (turn.request.origin and turn.request.origin.channel in TRUSTED_CHANNELS):
            return Receipt("绑定码只在企业微信的单聊里发放。请在那里发“绑定微信”，或找管理员要。")
        code, turn.answer.secret = _new_code(), True
        turn.effects.append(lambda db: _store_code(db, code, turn.caller.id, turn.caller.id))
        text = f"请在要绑定的微信里，把这个码发给杏林：\n{code}\n{CODE_MINUTES} 分钟内有效，只能用一次，不要给别人。"
        return Receipt(text)


def _new_code() -> str:
    return "-".join(["XL", *("".join(secrets.choice(ALPHABET) for _ in range(4)) for _ in range(3))])


async def _store_code(db: Connection, code: str, staff_id: str, actor: str) -> None:
    sql = """INSERT INTO binding_code (staff_id, digest, expires_at) VALUES ($1, $2, now() + make_interval(mins => $3))
             ON CONFLICT (staff_id) DO UPDATE SET digest = $2, expires_at = excluded.expires_at"""
    await db.execute(sql, staff_id, digest(code), CODE_MINUTES)
    await audit.record(db, actor, "account.code", detail=staff_id)


async def _guessed_too_often(db: Connection, chat: Destination) -> bool:
    await db.execute(
        """SELECT pg_advisory_xact_lock(hashtext('binding'));
           DELETE FROM wrong_code WHERE at < now() - interval '1 hour'"""
    )
    wrong = await db.fetch(
        "SELECT channel = $1 AND account = $2 AS own, at FROM wrong_code ORDER BY at", chat.channel, chat.address
    )
    if len(wrong) >= WRONG_OVERALL:
        text = f"一小时内有 {len(wrong)} 次输错绑定码，可能有人在猜。绑定已暂停，最多一小时。"
        await tell_admins(db, text, key=f"guessing:{wrong[-1]['at']:%F %H}")
        return True
    return sum(row["own"] for row in wrong) >= WRONG_PER_ACCOUNT
