"""The robot's pictures and files. Each is encrypted, at an address that lasts five minutes."""

import asyncio
import base64
from collections.abc import Awaitable, Callable

from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from yarl import URL

from bot.channels.base import Attachment, Host, Message, Undeliverable
from bot.channels.downloads import download
from engine.queues.outbox import File

MAX_HELD = 20
HOLD_SECONDS = 1800


class Media:
    """Fetches on arrival, since a message may wait behind others for longer than its address lasts.

    What is fetched is held in memory only: the process that has the connection also answers.
    """

    def __init__(self, host: Host, platform: str, is_staff: Callable[[str], Awaitable[bool]]) -> None:
        self._host = host
        self._platform = URL(platform).host
        self._is_staff = is_staff
        self._held: dict[Attachment, asyncio.Task[File | None]] = {}

    def fetch_ahead(self, message: Message) -> None:
        for attachment in message.attachments:
            if len(self._held) < MAX_HELD and attachment not in self._held:
                self._held[attachment] = asyncio.create_task(self._early(message.account, attachment))
                asyncio.get_running_loop().call_later(HOLD_SECONDS, self._held.pop, attachment, None)

    async def fetch(self, attachment: Attachment) -> File:
        early = self._held.pop(attachment, None)
        return (early and await early) or await self._download(attachment)

    def close(self) -> None:
        for task in self._held.values():
            task.cancel()
        self._held.clear()

    async def _early(self, account: str, attachment: Attachment) -> File | None:
        try:
            if await self._is_staff(account):
                return await self._download(attachment)
        except Exception:  # noqa: BLE001 - its turn tries again, and says what went wrong
            pass
        self._held.pop(attachment, None)
        return None

    async def _download(self, attachment: Attachment) -> File:
        try:
            url = URL(attachment.source, encoded=True)  # or its signature would be spelt anew
            if url.scheme != "https" and url.host != self._platform:
                raise Undeliverable("下载地址无效")
            file = await download(self._host, url)
            return File(file.name, await asyncio.to_thread(_decrypted, file.content, attachment.key))
        except ValueError:
            raise Undeliverable("无法解密") from None


def _decrypted(content: bytes, aeskey: str) -> bytes:
    """The padding is to 32 bytes, not AES's 16."""
    key = base64.b64decode(aeskey + "==")
    cipher, unpadder = Cipher(algorithms.AES(key), modes.CBC(key[:16])).decryptor(), padding.PKCS7(256).unpadder()
    return unpadder.update(cipher.update(content) + cipher.finalize()) + unpadder.finalize()
