"""Fetching what a person attached, with a cap on its size and time."""

import json
from urllib.parse import unquote

import aiohttp
from yarl import URL

from bot.channels.base import Host, TryAgain
from engine.errors import UserError
from engine.queues.outbox import File

MAX_BYTES = 20 * 2**20  # also the most that media/get gives in one request
TOO_LARGE = f"附件超过 {MAX_BYTES // 2**20} MB，没有读。照片请不要发原图，文件请在控制台上传。"
TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=10, sock_read=20)


async def download(host: Host, url: URL) -> File:
    """Raises TryAgain, or a UserError for one that is too large."""
    content = bytearray()
    try:
        async with host.http.get(url, allow_redirects=False, timeout=TIMEOUT) as response:
            if response.status != 200:
                raise TryAgain(f"HTTP {response.status}")
            async for chunk in response.content.iter_any():
                content += chunk
                if max(len(content), response.content_length or 0) > MAX_BYTES:
                    raise UserError(TOO_LARGE)
            disposition = response.content_disposition
    except (aiohttp.ClientError, TimeoutError) as error:
        # Not chained: aiohttp's text holds the URL, which opens the file.
        raise TryAgain(f"连接失败（{type(error).__name__}）") from None
    return File(unquote(disposition.filename or "") if disposition else "", bytes(content))


def error_code(file: File) -> int:
    """Tencent reports a failure as JSON under HTTP 200, and not always with that type."""
    if file.name or len(file.content) > 1000:
        return 0
    try:
        return int(json.loads(file.content)["errcode"])
    except (ValueError, LookupError, TypeError):
        return 0
