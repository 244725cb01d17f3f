"""Puts the strips of text that were found in a picture into rows and cells, by their position."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from engine.text.folding import fold

MIN_SURE, MAX_RIVAL = 0.7, 0.12
_SAME = str.maketrans("×*μ", "xxu")  # a rival that would mean the same is none


class Glyph(NamedTuple):
    """A character as read. `place` runs from 0 to 1 along its strip, and `rival` is the next best reading."""

    text: str
    place: float
    sure: float
    rival: str
    rival_chance: float

    @property
    def doubtful(self) -> bool:
        if fold(self.rival).translate(_SAME) == fold(self.text).translate(_SAME):
            return self.sure + self.rival_chance < MIN_SURE
        return self.text != " " and (self.sure < MIN_SURE or self.rival_chance > MAX_RIVAL)


class Strip(NamedTuple):
    """A run of text. Its corners go clockwise from the top left."""

    corners: Sequence[Sequence[float]]
    glyphs: Sequence[Glyph]

    @property
    def width(self) -> float:
        return math.dist(self.corners[0], self.corners[1])

    @property
    def height(self) -> float:
        return math.dist(self.corners[0], self.corners[3])

    @property
    def angle(self) -> float:
        (x0, y0), (x1, y1), *_ = self.corners
        return math.atan2(y1 - y0, x1 - x0)

    def point(self, place: float) -> complex:
        """A point of its middle line."""
        a, b, c, d = (complex(*corner) for corner in self.corners)
        return ((a + d) * (1 - place) + (b + c) * place) / 2


@dataclass(frozen=True, eq=False)
class Cell:
    """Words that stand together, on the straightened page. It has a glyph for each character."""

    glyphs: Sequence[Glyph]
    left: float
    right: float
    middle: float
    height: float

    @cached_property
    def text(self) -> str:
        return "".join(glyph.text for glyph in self.glyphs)

    @property
    def doubts(self) -> list[int]:
        """The places in `text` that may be misread."""
        return [at for at, glyph in enumerate(self.glyphs) if glyph.doubtful]

    def with_rival(self, at: int) -> "Cell":
        """The same, with the next best reading at that place."""
        text, place, sure, rival, chance = self.glyphs[at]
        return replace(
            self, glyphs=[*self.glyphs[:at], Glyph(rival, place, chance, text, sure), *self.glyphs[at + 1 :]]
        )

    def part(self, start: int, end: int) -> "Cell":
        """A piece of it, placed by counting characters, of which a Chinese one is twice as wide."""
        widths = [1 if character.isascii() else 2 for character in self.text]
        left, right = (self.left + (self.right - self.left) * sum(widths[:at]) / sum(widths) for at in (start, end))
        return replace(self, glyphs=self.glyphs[start:end], left=left, right=right)


@dataclass(frozen=True)
class Page:
    rows: Sequence[Sequence[Cell]]  # from the top, and each from the left

    @property
    def text(self) -> str:
        """A line for each row, with a tab between its cells."""
        return "\n".join("\t".join(cell.text for cell in row) for row in self.rows)


def lay_out(strips: Sequence[Strip]) -> Page:
    slant = _Slant(strips)
    rows: list[list[Cell]] = []
    # Going from the left, each cell joins the row that ends nearest its level. That follows a page which is bent.
    for cell in sorted((cell for strip in strips for cell in _cells(strip, slant)), key=lambda cell: cell.left):
        beside = [row for row in rows if _continues(row[-1], cell)]
        if beside:
            min(beside, key=lambda row: abs(row[-1].middle - cell.middle)).append(cell)
        else:
            rows.append([cell])
    return Page(sorted(rows, key=lambda row: median(cell.middle for cell in row)))


def _continues(last: Cell, cell: Cell) -> bool:
    height = (last.height + cell.height) / 2
    return abs(last.middle - cell.middle) < 0.55 * height and cell.left > last.right - height


class _Slant:
    """Undoes a page's tilt, and the way in which its lines fan out when the phone is held at an angle."""

    def __init__(self, strips: Sequence[Strip]) -> None:
        long = [strip for strip in strips if strip.width > 3 * strip.height]
        self._centre = sum(strip.point(0.5) for strip in long) / (len(long) or 1)
        # A strip's angle is the surer the longer it is. The fit is a weighted line, from the top to the bottom.
        samples = [(strip.width**2, (strip.point(0.5) - self._centre).imag, strip.angle) for strip in long]
        total = sum(weight for weight, _, _ in samples) or 1
        mean_y = sum(weight * y for weight, y, _ in samples) / total
        angle = sum(weight * angle for weight, _, angle in samples) / total
        spread = sum(weight * ((y - mean_y) ** 2 + 50**2) for weight, y, _ in samples) or 1
        self._fan = sum(weight * (y - mean_y) * (each - angle) for weight, y, each in samples) / spread
        self._centre += mean_y * 1j
        self._turn = complex(math.cos(angle), -math.sin(angle))

    def level(self, point: complex) -> complex:
        turned = (point - self._centre) * self._turn
        return complex(turned.real, turned.imag / max(1 + self._fan * turned.real, 0.5))


def _cells(strip: Strip, slant: _Slant) -> Iterator[Cell]:
    """Cuts a strip where it has run over the gap between two columns."""
    inked = [at for at, glyph in enumerate(strip.glyphs) if glyph.text.strip()]
    half = {at: strip.height * (0.2 if strip.glyphs[at].text.isascii() else 0.36) / strip.width for at in inked}
    runs = [inked[:1]] if inked else []
    for before, at in pairwise(inked):
        gap = strip.glyphs[at].place - half[at] - strip.glyphs[before].place - half[before]
        if gap * strip.width > 0.6 * strip.height:
            runs.append([])
        runs[-1].append(at)
    for run in runs:
        glyphs = strip.glyphs[run[0] : run[-1] + 1]
        left = slant.level(strip.point(glyphs[0].place - half[run[0]]))
        right = slant.level(strip.point(glyphs[-1].place + half[run[-1]]))
        yield Cell(glyphs, left.real, right.real, (left + right).imag / 2, strip.height)
