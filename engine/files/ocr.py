"""Reads the printed text in a picture, on this machine.

    read_picture(data).text        # blocks; on the event loop: (await recognise(data)).text

The work is done by `ocr_process`, in a child that is started on need and leaves when idle, since it holds 500 MB.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

from engine import extras
from engine.errors import UserError
from engine.files.child import Children, TooMuch
from engine.files.ocr_page import Page, Strip, lay_out

MAX_PICTURE_BYTES = 20 * 2**20
TOO_LARGE = f"图片超过 {MAX_PICTURE_BYTES // 2**20} MB，没有读。请不要发原图，或只截取要读的部分。"
GAVE_UP = "这张图片没能识别完。请只截取要读的部分再发，或打字发给我。"

# One thread a library, and no report to onnxruntime's makers.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
CHILD = Children(1, memory=3 * 2**30, cpu_seconds=30, environment=_ENVIRONMENT)
_SIGNATURES = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|BM....\0\0\0\0|RIFF....WEBP", re.DOTALL)
_QUEUE = ThreadPoolExecutor(1, "ocr")  # pictures that wait take none of the threads that turns need


def is_picture(data: bytes) -> bool:
    """By its first bytes, since a platform may give no name."""
    return bool(_SIGNATURES.match(data))


def read_picture(data: bytes) -> Page:
    """The rows of a JPEG, PNG, WebP, BMP or GIF. Raises UserError when it cannot be read, or the extra is missing."""
    extras.require_in_chat("photos", "识别图片", "rapidocr", "onnxruntime")
    if len(data) > MAX_PICTURE_BYTES:
        raise UserError(TOO_LARGE)
    try:
        return lay_out(CHILD.call(_strips, data))
    except TooMuch as error:
        raise UserError(GAVE_UP) from error


async def recognise(data: bytes) -> Page:
    return await asyncio.get_running_loop().run_in_executor(_QUEUE, read_picture, data)


def _strips(data: bytes) -> list[Strip]:
    """Runs in the child, which alone imports the libraries."""
    from engine.files.ocr_process import recogniser

    return recogniser().strips(data)
