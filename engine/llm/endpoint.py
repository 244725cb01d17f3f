"""The HTTP side of a chat completion: one request, its retries, and its body or stream."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import TYPE_CHECKING

from engine.llm.errors import ModelUnavailable
from engine.llm.response import Response, refusal
from engine.llm.settings import ModelSettings

if TYPE_CHECKING:
    from openai import AsyncOpenAI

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
        self._client: asyncio.Task[AsyncOpenAI] | None = None

    def client(self) -> "asyncio.Task[AsyncOpenAI]":
        """Loads the client in the background, since importing openai takes most of a second."""
        self._client = self._client or asyncio.create_task(asyncio.to_thread(self._connect))
        return self._client

    async def close(self) -> None:
        if self._client:
            await (await self._client).close()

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
        client = await asyncio.shield(self.client())
        import httpx2
        import openai

        try:
            # What is spelt out here, the client would work out or copy anew for each request.
            url = f"{client.base_url}chat/completions"
            options: openai.RequestOptions = {"max_retries": 0, "timeout": None, "headers": {}, "params": {}}
            # Always as a stream of bytes, since providers do not all answer in the form that was asked for.
            posted = await client.post(url, cast_to=httpx2.Response, content=request, options=options, stream=True)
            async with aclosing(posted) as http:
                return await _read(http.aiter_bytes(), on_growth)
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise _Passing(ModelUnavailable(f"the connection failed ({type(error).__name__})")) from error
        except openai.APIStatusError as error:
            status, http = error.status_code, error.response
            failure, throttled = refusal(status, http.content[:MAX_BODY_BYTES]), status == TOO_MANY_REQUESTS
            if throttled or status == 408 or status >= 500:
                raise _Passing(failure, throttled=throttled, retry_after=http.headers.get("Retry-After", "")) from None
            raise failure from None

    def _connect(self) -> "AsyncOpenAI":
        import openai

        class Client(openai.AsyncOpenAI):
            def platform_headers(self) -> dict[str, str]:
                """No provider needs to be told this machine's system and versions, and each header costs time."""
                return {}

        return Client(
            base_url=str(self._settings.base_url),
            api_key=self._settings.api_key.get_secret_value().strip(),
            http_client=openai.DefaultAioHttpClient(),
        )


async def _read(blocks: AsyncIterator[bytes], on_growth: Callable[[Response], None]) -> Response:
    """Reads a stream of events or one JSON body, whichever comes."""
    response, unread, streaming = Response(), bytearray(), False
    received = 0
    async for block in blocks:
        unread += block
        received += len(block)
        streaming = streaming or unread[:64].lstrip().startswith(STREAM_OPENINGS)
        if streaming and b"\n" in block:
            *lines, unread = unread.split(b"\n")
            for line in lines:
                _add_event(response, line)
            on_growth(response)
        if len(unread) > MAX_BODY_BYTES or received > MAX_STREAM_BYTES:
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
