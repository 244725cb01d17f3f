"""What both routes into personal WeChat share: bound accounts, and five messages within 48 hours of the person's."""

from dataclasses import replace
from datetime import datetime, timedelta

from bot.accounts.binding import owner_of
from bot.channels.api import Refused
from bot.channels.base import Channel, Host, Message, Parcel, QuotaSpent, TryAgain, Undeliverable
from bot.channels.markup import without_links
from engine.db.pool import Connection, Executor
from engine.queues import outbox

QUOTA = 5
WINDOW = timedelta(hours=47, minutes=55)
RESUME = "继续"
LAST_ONE = f"（微信限制连发 {QUOTA} 条。回复“{RESUME}”，我才能再发）"
TEXT_BYTES = 2048 - len(f"\n\n{LAST_ONE}".encode())
# The person's next message ends a wait. This is for one that arrived just as the wait began.
LOOK_AGAIN_SECONDS = 15


class PersonalWeChat(Channel):
    binds = has_quota = True
    quota_error: int  # the platform's code for a sixth message

    def __init__(self, host: Host) -> None:
        self._host = host

    async def staff_id_of(self, account: str) -> str | None:
        return await owner_of(self._host.db, self.name, account)

    async def address_of(self, staff_id: str) -> str | None:
        sql = """SELECT account FROM account JOIN contact USING (channel, account)
                 WHERE channel = $1 AND staff_id = $2 AND sends_left > 0 AND wrote_at > $3 ORDER BY wrote_at DESC"""
        address: str | None = await self._host.db.fetchval(sql, self.name, staff_id, self._host.clock.now() - WINDOW)
        return address

    def escape(self, text: str) -> str:
        return without_links(text)

    async def send(self, parcel: Parcel) -> None:
        """The last message that the quota allows says so, so that nobody takes the silence after it for the end."""
        account = parcel.to.address
        left, wrote_at = await self._take_one(account)
        sent = parcel if left else _with_notice(parcel)
        try:
            await self._post(sent)
        except (TryAgain, Refused) as error:
            if isinstance(error, Refused) and error.code == self.quota_error:
                await self._spend_all(self._host.db, account)
                raise _spent() from error
            sql = "UPDATE contact SET sends_left = sends_left + 1 WHERE channel = $1 AND account = $2 AND wrote_at = $3"
            await self._host.db.execute(sql, self.name, account, wrote_at)
            raise
        if sent.file != parcel.file:
            raise _spent()

    async def _post(self, parcel: Parcel) -> None:
        """Hands one message to the platform."""
        raise NotImplementedError

    async def _accept(self, db: Connection, message: Message, wrote_at: datetime) -> None:
        """Stores the message. It renews the quota, and so releases whatever was waiting for that."""
        chat = f"{self.name}:{message.account}"
        if message.text.strip("“”。！! ") == RESUME and await outbox.is_waiting(db, chat):
            message = replace(message, kind="resume")
        if any(await self._host.receive(message, db=db)):
            sql = """INSERT INTO contact (channel, account, wrote_at, sends_left) VALUES ($1, $2, $3, $4)
                     ON CONFLICT (channel, account) DO UPDATE SET wrote_at = $3, sends_left = $4"""
            await db.execute(sql, self.name, message.account, wrote_at, QUOTA)
            await outbox.retry_now(db, chat)

    async def _take_one(self, account: str) -> tuple[int, datetime]:
        """How many sends are left after this one, and when the person last wrote."""
        db, mine = self._host.db, "channel = $1 AND account = $2 AND wrote_at > $3"
        arguments = (self.name, account, self._host.clock.now() - WINDOW)
        if row := await db.fetchrow(
            f"UPDATE contact SET sends_left = sends_left - 1 WHERE {mine} AND sends_left > 0 RETURNING *", *arguments
        ):
            return row["sends_left"], row["wrote_at"]
        if await db.fetchval(f"SELECT 1 FROM contact WHERE {mine}", *arguments):
            raise _spent()
        raise Undeliverable("此人已超过 48 小时没有发消息")

    async def _spend_all(self, db: Executor, account: str) -> None:
        await db.execute("UPDATE contact SET sends_left = 0 WHERE channel = $1 AND account = $2", self.name, account)


def _with_notice(parcel: Parcel) -> Parcel:
    if parcel.file:  # it cannot carry the notice, so it waits behind it
        return replace(parcel, number=parcel.number + 1, text=LAST_ONE, file=None)
    return replace(parcel, text=f"{parcel.text}\n\n{LAST_ONE}")


def _spent() -> QuotaSpent:
    return QuotaSpent(f"微信的 {QUOTA} 条额度已用完，对方没有再发消息", LOOK_AGAIN_SECONDS)
