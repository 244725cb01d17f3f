"""What PDFium finds on one page: runs of text and ruled lines, as the page is seen, with y counted downwards."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from engine.files.documents.blocks import RAISED

SLACK = 2.5  # points by which lines that are meant to meet may miss
MAX_SEGMENTS = 20_000  # more is a drawing


@dataclass(slots=True)
class Run:
    """Characters on one line with no wide gap between them."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    bold: bool = False
    tabbed: bool = False  # of a whole line: it is set in columns

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    def beside(self, other: "Run") -> bool:
        return min(self.bottom, other.bottom) - max(self.top, other.top) > 0.3 * min(self.height, other.height)


class Rule(NamedTuple):
    at: float  # y of a level one, x of an upright one
    start: float
    end: float


class Page(NamedTuple):
    runs: list[Run]  # in the order in which they were written, which is that of reading
    level: list[Rule]
    upright: list[Rule]


def read_page(page: Any) -> Page:
    text = page.get_textpage()
    turn = _turn(text)
    level, upright = _rules(page, turn)
    return Page(list(_runs(text, turn, upright)), level, upright)


def _turn(text: Any) -> complex:
    """What sets most of the text upright, since a wide table is often printed sideways."""
    count = text.count_chars()
    angles = [raw.FPDFText_GetCharAngle(text.raw, at) for at in range(0, count, count // 25 + 1)]
    quarters = [round(angle / 1.5708) % 4 for angle in angles] or [0]
    return 1j ** max(range(4), key=quarters.count)


def _seen(x: float, y: float, turn: complex) -> tuple[float, float]:
    point = complex(x, y) * turn
    return point.real, -point.imag


def _characters(text: Any, turn: complex) -> Iterator[tuple[int, Run]]:
    """Heights come from the size of the type, since fonts give their characters boxes of any height."""
    box, matrix, handle, spaces = raw.FS_RECTF(), raw.FS_MATRIX(), text.raw, ""
    x, y = ctypes.c_double(), ctypes.c_double()
    for at in range(text.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, at)
        character = "-" if code == 2 else chr(min(code, 0x10FFFF))  # 2 is a hyphen that ends a line
        if character.isspace():
            spaces = " " if character == " " else spaces
        elif raw.FPDFText_GetLooseCharBox(handle, at, box):
            raw.FPDFText_GetCharOrigin(handle, at, x, y)
            raw.FPDFText_GetMatrix(handle, at, matrix)
            size = max(abs(raw.FPDFText_GetFontSize(handle, at) * complex(matrix.c, matrix.d)), 1)
            left, right = sorted((_seen(box.left, box.top, turn)[0], _seen(box.right, box.bottom, turn)[0]))
            _, baseline = _seen(x.value, y.value, turn)
            yield at, Run(spaces + character, left, baseline - 0.85 * size, right, baseline + 0.15 * size)
            spaces = ""


def _runs(text: Any, turn: complex, upright: list[Rule]) -> Iterator[Run]:
    run, last, raised = None, None, False
    for at, each in _characters(text, turn):
        if run and last and _goes_on(last, each, upright):
            # 10⁹ must not become 109.
            lifted = each.height < 0.85 * last.height and each.bottom < last.bottom - 0.2 * last.height
            raised = each.text.isdigit() and last.text[-1].isdigit() and (lifted or (raised and each.top == last.top))
            chinese = last.text[-1] > "\u2e80" and each.text[-1] > "\u2e80"
            run.text += each.text.translate(RAISED) if raised else each.text[-1] if chinese else each.text
            run.right = max(run.right, each.right)
            run.bold = run.bold and (not each.text.isalpha() or _is_bold(text, at))
            if each.height > run.height:
                run.top, run.bottom = each.top, each.bottom
        else:
            if run:
                yield run
            run = Run(each.text, each.left, each.top, each.right, each.bottom, _is_bold(text, at))
        last = each
    if run:
        yield run


def _goes_on(last: Run, character: Run, upright: list[Rule]) -> bool:
    gap, size = character.left - last.right, max(last.height, character.height)
    if not (-1.5 * size < gap < 0.9 * size and last.beside(character)):
        return False
    parted = gap > 1 or len(character.text) > 1
    return not (parted and any(last.x < x < character.x and top < last.y < bottom for x, top, bottom in upright))


def _is_bold(text: Any, at: int) -> bool:
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(text.raw, at, name, len(name), None)
    return any(word in name.value.lower() for word in (b"bold", b"simhei"))


def _rules(page: Any, turn: complex) -> tuple[list[Rule], list[Rule]]:
    level, upright = [], []
    for count, ((x1, y1), (x2, y2)) in enumerate(_strokes(page, turn)):
        if count > MAX_SEGMENTS:
            return [], []
        if abs(y1 - y2) < 1 < abs(x1 - x2):
            level.append(Rule(y1, min(x1, x2), max(x1, x2)))
        elif abs(x1 - x2) < 1 < abs(y1 - y2):
            upright.append(Rule(x1, min(y1, y2), max(y1, y2)))
    return _merged(level), _merged(upright)


def _strokes(page: Any, turn: complex) -> Iterator[tuple[tuple[float, float], tuple[float, float]]]:
    """The straight pieces of what is stroked, and of filled shapes that are thin enough to be lines."""
    x, y, fill, stroked = ctypes.c_float(), ctypes.c_float(), ctypes.c_int(), ctypes.c_int()
    for path in page.get_objects(filter=[raw.FPDF_PAGEOBJ_PATH], max_depth=4):
        raw.FPDFPath_GetDrawMode(path.raw, fill, stroked)
        matrix, holder = path.get_matrix(), path.container
        while holder is not None:
            matrix, holder = matrix.multiply(holder.get_matrix()), holder.container
        shapes: list[list[tuple[float, float]]] = [[]]
        for at in range(min(raw.FPDFPath_CountSegments(path.raw), MAX_SEGMENTS)):
            segment = raw.FPDFPath_GetPathSegment(path.raw, at)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            if raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
                shapes.append([])
            across, up = matrix.on_point(x.value, y.value)
            shapes[-1].append(_seen(across, up, turn))
        for points in filter(None, shapes):
            if stroked.value or any(max(side) - min(side) < SLACK for side in zip(*points, strict=True)):
                yield from pairwise(points)


def _merged(pieces: list[Rule]) -> list[Rule]:
    """Whole lines from the pieces in which they were drawn, in order."""
    tracks: list[list[Rule]] = []
    for piece in sorted(pieces):
        if not tracks or piece.at - tracks[-1][0].at > SLACK:
            tracks.append([])
        tracks[-1].append(piece)
    rules: list[Rule] = []
    for track in tracks:
        at = track[0].at
        for _, start, end in sorted(track, key=lambda piece: piece.start):
            if rules and rules[-1].at == at and start <= rules[-1].end + SLACK:
                rules[-1] = rules[-1]._replace(end=max(end, rules[-1].end))
            else:
                rules.append(Rule(at, start, end))
    return [rule for rule in rules if rule.end - rule.start > 2 * SLACK]
