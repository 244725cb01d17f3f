"""The child process behind `engine.files.ocr`: finds the strips of text in a picture, and reads each character."""

import io
import math
from functools import cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from rapidocr import RapidOCR
from rapidocr.utils.process_img import get_rotate_crop_image

from engine.errors import UserError
from engine.files.ocr_page import Glyph, Strip

MAX_PIXELS = 64_000_000
MAX_RATIO = 30
MAX_STRIPS = 800
READ_PIXELS, FIND_PIXELS = 4_000_000, 1_100_000  # text is found on a smaller copy than it is read from
STRIP_HEIGHT = 48  # what the model takes
FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF"]

Array = NDArray[Any]


class Recogniser:
    def __init__(self) -> None:
        models = files("rapidocr") / "models"  # named here, so that rapidocr never downloads one
        ocr: Any = RapidOCR(
            params={
                "Global.log_level": "critical",
                "EngineConfig.onnxruntime.intra_op_num_threads": 1,
                "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
                "Det.limit_side_len": 32,
                "Det.box_thresh": 0.4,
                "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
            }
        )
        # Its own pipeline gives one confidence a strip, in which a doubtful digit is lost.
        self._finder, self._reader = ocr._load_det_model(), ocr._load_rec_model()
        self._alphabet = ["", *self._reader.postprocess_op.character[1:]]

    def strips(self, data: bytes) -> list[Strip]:
        picture = _decode(data)
        boxes = self._find(picture)
        if turns := self._quarter_turns(picture, boxes):
            picture = np.ascontiguousarray(np.rot90(picture, turns))
            boxes = self._find(picture)
        strips = [Strip(box.tolist(), self._read(_crop(picture, box))) for box in boxes]
        return [strip for strip in strips if strip.glyphs]

    def _find(self, picture: Array) -> list[Array]:
        scale = min(math.sqrt(FIND_PIXELS / (picture.shape[0] * picture.shape[1])), 2)
        found = self._finder(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)).boxes
        if found is not None and len(found) > MAX_STRIPS:
            raise UserError("图片里的字太多，没有读。请只截取要读的部分再发。")
        return [] if found is None else [(box / scale).astype(np.float32) for box in found]

    def _quarter_turns(self, picture: Array, boxes: list[Array]) -> int:
        """How the page must be turned to stand upright: whichever way its longest strips read best."""
        longest = sorted(boxes, key=lambda box: max(_size(box)) / (min(_size(box)) or 1))[-5:]
        sideways = sum(height > width for width, height in map(_size, longest)) > len(longest) / 2
        crops = [get_rotate_crop_image(picture, box) for box in longest]  # which turns a tall one to the left
        crops = [crop[:, : 8 * len(crop)] for crop in crops]
        upright, inverted = (
            sum(glyph.sure**4 for crop in crops for glyph in self._read(np.rot90(crop, turns))) for turns in (0, 2)
        )
        return sideways + 2 * (inverted > upright)

    def _read(self, crop: Array) -> list[Glyph]:
        """The model gives each slice of a strip a chance for each character, and for none."""
        width = min(max(round(STRIP_HEIGHT * crop.shape[1] / crop.shape[0]), 16), 3200)
        scaled = cv2.resize(np.ascontiguousarray(crop), (width, STRIP_HEIGHT)).astype(np.float32) / 127.5 - 1
        padded = np.pad(scaled, ((0, 0), (0, 16), (0, 0)))
        chances = self._reader.session(padded.transpose(2, 0, 1)[None])[0]
        best = chances.argmax(axis=1)
        starts = [at for at, code in enumerate(best) if code and (not at or code != best[at - 1])]
        glyphs: list[Glyph] = []
        for start, end in zip(starts, [*starts[1:], len(best)], strict=False):
            # Its rival may stand in its place, or in the gap after it, as a faint decimal point does.
            rivals = chances[start if glyphs else 0 : end].max(axis=0)
            sure = float(rivals[best[start]])
            rivals[[0, -1, best[start], best[start - 1], best[min(end, len(best) - 1)]]] = 0  # -1 is the space
            rival = int(rivals.argmax())
            place = (start + 0.5) / len(best) * padded.shape[1] / width
            glyphs.append(Glyph(self._alphabet[best[start]], place, sure, self._alphabet[rival], float(rivals[rival])))
        return glyphs


def _decode(data: bytes) -> Array:
    try:
        opened = Image.open(io.BytesIO(data), formats=FORMATS)
        if opened.width * opened.height > MAX_PIXELS or max(opened.size) > MAX_RATIO * min(opened.size):
            raise UserError("图片太大或太长，没有读。请不要发原图，或只截取要读的部分。")
        scale = min(math.sqrt(READ_PIXELS / (opened.width * opened.height)), 1)
        opened.thumbnail((opened.width * scale, opened.height * scale))
        picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError("这不是能读的图片，或已损坏。请发 JPEG 或 PNG。") from error
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return cv2.cvtColor(np.asarray(on_white), cv2.COLOR_RGBA2BGR)


def _size(box: Array) -> tuple[float, float]:
    return math.dist(box[0], box[1]), math.dist(box[0], box[3])


def _crop(picture: Array, box: Array) -> Array:
    """The strip, set level. A tall one is left standing, for it is a lone 1."""
    width, height = (max(round(side), 1) for side in _size(box))
    level = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    transform = cv2.getPerspectiveTransform(box, level)
    return cv2.warpPerspective(picture, transform, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)


@cache
def recogniser() -> Recogniser:
    cv2.setNumThreads(1)
    Image.MAX_IMAGE_PIXELS = None  # _decode has its own limit, with a message
    return Recogniser()
