"""Reads the printed text in a picture, on this machine.

    read_picture(data).text        # blocks; on the event loop: (await recognise(data)).text

The work is done by `ocr_process`, a child that is started on need and leaves when idle, since it holds 500 MB.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from engine import extras
from engine.errors import UserError
from engine.files.ocr_page import Glyph, Page, Strip, lay_out

MAX_PICTURE_BYTES = 20 * 2**20
IDLE_SECONDS = 120
TOO_LARGE = f"图片超过 {MAX_PICTURE_BYTES // 2**20} MB，没有读。请不要发原图，或只截取要读的部分。"
GAVE_UP = "这张图片没能识别完。请只截取要读的部分再发，或打字发给我。"

# One thread a library, and no report to onnxruntime's makers.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
_SIGNATURES = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|BM....\0\0\0\0|RIFF....WEBP", re.DOTALL)
_QUEUE = ThreadPoolExecutor(1, "ocr")  # pictures that wait take none of the threads that turns need


def is_picture(data: bytes) -> bool:
    """By its first bytes, since a platform may give no name."""
    return bool(_SIGNATURES.match(data))


def read_picture(data: bytes) -> Page:
    """The rows of a JPEG, PNG, WebP, BMP or GIF. Raises UserError when it cannot be read, or the extra is missing."""
    extras.require("photos", "识别图片", "rapidocr", "onnxruntime")
    if len(data) > MAX_PICTURE_BYTES:
        raise UserError(TOO_LARGE)
    reply = json.loads(CHILD.ask(data) or json.dumps({"error": GAVE_UP}))
    if "error" in reply:
        raise UserError(reply["error"])
    return lay_out([Strip(corners, [Glyph(*glyph) for glyph in glyphs]) for corners, glyphs in reply["strips"]])


async def recognise(data: bytes) -> Page:
    return await asyncio.get_running_loop().run_in_executor(_QUEUE, read_picture, data)


class Child:
    """Takes a picture's length and bytes, and answers with a line. It ends when its input is closed."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()
        self._idle: threading.Timer | None = None

    def ask(self, data: bytes) -> bytes:
        """Its answer; none if it met one of its limits and died."""
        with self._lock:
            if self._idle:
                self._idle.cancel()
            if self.process is None or self.process.poll() is not None:
                command = [sys.executable, "-P", "-m", "engine.files.ocr_process"]
                pipe = subprocess.PIPE
                self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | _ENVIRONMENT)
            assert self.process.stdin and self.process.stdout
            with suppress(BrokenPipeError):
                self.process.stdin.write(len(data).to_bytes(4) + data)
                self.process.stdin.flush()
            if not (answer := self.process.stdout.readline()).endswith(b"\n"):
                self.stop()
                return b""
            self._idle = threading.Timer(IDLE_SECONDS, self.stop)
            self._idle.daemon = True
            self._idle.start()
            return answer

    def stop(self) -> None:
        with self._lock:
            if self.process:
                self.process.communicate()
                self.process = None


CHILD = Child()
