"""The HTTP side of a chat completion: one request, its retries, and its body or stream."""

import asyncio
import random
import time
import urllib.request
from collections.abc import AsyncIterator, Callable
from functools import cached_property

import aiohttp

from engine.llm.errors import ModelUnavailable
from engine.llm.response import Response, refusal
from engine.llm.settings import ModelSettings

MAX_BODY_BYTES = 2**20
MAX_STREAM_BYTES = 2**24  # each token comes in an envelope of some 300 bytes
FIRST_PAUSE_SECONDS = 0.5
TOO_MANY_REQUESTS = 429
STREAM_OPENINGS = (b"data:", b"event:", b"id:", b"retry:", b":")


class _Passing(Exception):
    """A failure that another try may not meet."""

    def __init__(self, failure: ModelUnavailable, *, throttled: bool = False, retry_after: str = "") -> None:
        self.failure = failure
        self.throttled = throttled
        self._retry_after = retry_after

    def pause(self, retries: int) -> float:
        """Grows with each retry. Jitter keeps turns that were throttled together from coming back together."""
        backoff = FIRST_PAUSE_SECONDS * 2.0**retries * random.uniform(0.75, 1)
        if not self._retry_after.isdecimal():
            return backoff
        return max(float(self._retry_after), backoff if retries else 0)


class Endpoint:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._url = f"{str(settings.base_url).rstrip('/')}/chat/completions"

    async def close(self) -> None:
        await self._http.close()

    async def post(self, request: bytes, deadline: float, on_growth: Callable[[Response], None]) -> Response:
        """Waits out a rate limit for `retry_seconds`, and tries once more after a fault. `deadline` is monotonic."""
        last_try = min(deadline, time.monotonic() + self._settings.retry_seconds)
        retries = 0
        while True:
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    return await self._try(request, on_growth)
            except TimeoutError as error:
                raise ModelUnavailable("no answer in time") from error
            except _Passing as passing:
                pause = passing.pause(retries)
                if (retries and not passing.throttled) or time.monotonic() + pause >= last_try:
                    raise passing.failure from passing.__cause__
            await asyncio.sleep(pause)
            retries += 1

    async def _try(self, request: bytes, on_growth: Callable[[Response], None]) -> Response:
        try:
            async with self._http.post(self._url, data=request) as http:
                if http.ok:
                    return await _read(http, on_growth)
                failure = refusal(http.status, b"".join([block async for block in _blocks(http, MAX_BODY_BYTES)]))
        except aiohttp.ClientError as error:
            raise _Passing(ModelUnavailable(f"the connection failed ({type(error).__name__})")) from error
        throttled = http.status == TOO_MANY_REQUESTS
        if throttled or http.status == 408 or http.status >= 500:
            raise _Passing(failure, throttled=throttled, retry_after=http.headers.get("Retry-After", ""))
        raise failure

    @cached_property
    def _http(self) -> aiohttp.ClientSession:
        # The proxy is looked up once: trust_env would do it in a thread for each request.
        url, proxies = self._settings.base_url, urllib.request.getproxies()
        direct = urllib.request.proxy_bypass(f"{url.host}:{url.port}")
        key = self._settings.api_key.get_secret_value().strip()
        return aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
            proxy=None if direct else proxies.get(url.scheme) or proxies.get("all"),
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )


async def _read(http: aiohttp.ClientResponse, on_growth: Callable[[Response], None]) -> Response:
    """Reads a stream of events or one JSON body, whichever comes."""
    response, unread, streaming = Response(), bytearray(), False
    async for block in _blocks(http, MAX_STREAM_BYTES):
        unread += block
        streaming = streaming or unread[:64].lstrip().startswith(STREAM_OPENINGS)
        if streaming and b"\n" in block:
            *lines, unread = unread.split(b"\n")
            for line in lines:
                _add_event(response, line)
            on_growth(response)
        if len(unread) > MAX_BODY_BYTES:
            raise ModelUnavailable("the response is too large")
    if streaming:
        _add_event(response, unread)
    else:
        response.add(bytes(unread))
        response.ended = True
    return response


def _add_event(response: Response, line: bytearray) -> None:
    name, _, value = bytes(line).partition(b":")
    if name != b"data" or not (data := value.strip()):
        return
    if data == b"[DONE]":
        response.ended = True
    else:
        response.add(data)


async def _blocks(http: aiohttp.ClientResponse, most_bytes: int) -> AsyncIterator[bytes]:
    async for block in http.content.iter_any():
        if (most_bytes := most_bytes - len(block)) < 0:
            raise ModelUnavailable("the response is too large")
        yield block
