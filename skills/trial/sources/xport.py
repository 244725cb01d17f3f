"""SAS transport files, version 5: 80-byte cards, a description of each variable, then rows of fixed width."""

import codecs
import struct
from collections.abc import Collection
from pathlib import Path

from engine.errors import UserError
from engine.files.tables import read_bytes

CARD = 80
HEADER = b"HEADER RECORD*******"
NUMERIC = 1


def read_xport(path: Path, wanted: Collection[str], encoding: str) -> list[dict[str, str]]:
    """The wanted variables of each row, as text. Missing values are blank."""
    data = read_bytes(path)
    if not data.startswith(HEADER + b"LIBRARY "):
        raise UserError(
            f"{path.name}: 不是第 5 版的 SAS 传输文件（XPT）。请按第 5 版导出，如 pyreadstat 的 file_format_version=5"
        )
    try:
        variables, width, body = _layout(data)
    except (ValueError, struct.error) as error:
        raise UserError(f"{path.name}: 文件损坏或不完整") from error
    kept = [variable for variable in variables if variable[0] in wanted]
    try:
        return [
            {
                name: _number(data[row + start : row + end])
                if numeric
                else _text(data[row + start : row + end], encoding)
                for name, numeric, start, end in kept
            }
            for row in range(body, len(data) - width + 1, width)
            if row < len(data) - CARD or data[row:].strip()  # the last card is padded with blanks
        ]
    except UnicodeDecodeError as error:
        raise UserError(f"{path.name}: 文字不是 {encoding} 编码，请设置 source.encoding") from error


def _layout(data: bytes) -> tuple[list[tuple[str, bool, int, int]], int, int]:
    """Each variable's name, type and place, a row's width, and where the rows begin."""
    size, count = int(data[3 * CARD + 74 : 3 * CARD + 78]), int(data[7 * CARD + 54 : 7 * CARD + 58])
    variables = []
    for place in range(8 * CARD, 8 * CARD + size * count, size):
        kind, length, name, start = struct.unpack_from(">H2xH2x8s68xI", data, place)
        if not (2 <= length <= 8 if kind == NUMERIC else length):
            raise ValueError("an impossible length")
        variables.append((name.decode("ascii").strip().upper(), kind == NUMERIC, start, start + length))
    width = max(end for *_, end in variables)
    body = data.index(HEADER + b"OBS ", 8 * CARD + size * count) + CARD
    if len(data) % CARD or data[len(data) - (len(data) - body) % width :].strip():
        raise ValueError("the last row is cut short")
    if data.find(HEADER + b"MEMBER ", body) >= 0:
        raise ValueError("more than one data set")
    return variables, width, body


def _text(cell: bytes, encoding: str) -> str:
    """SAS cuts text by bytes, so a cell that is full may end in half a character, which is dropped."""
    has_room = cell.endswith((b" ", b"\0"))
    return codecs.getincrementaldecoder(encoding)().decode(cell.strip(b" \0"), final=has_room)


def _number(cell: bytes) -> str:
    """IBM floating point: a sign, a power of 16 offset by 64, and a fraction."""
    fraction = int.from_bytes(cell[1:]) / 256 ** (len(cell) - 1)
    if not fraction:
        return "0" if cell[0] in (0, 0x80) else ""  # any other first byte is one of SAS's missing values
    value = fraction * 16.0 ** ((cell[0] & 0x7F) - 64)
    return f"{-value if cell[0] & 0x80 else value:.12g}"
