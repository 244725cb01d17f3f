"""The batch format of the commands: one JSON object a line."""

import sys
from pathlib import Path

import orjson

from engine.errors import UserError
from engine.files.tables import decode, read_text


def read_texts(path: Path) -> list[str]:
    """The `text` of each line that is not blank. The path `-` is standard input."""
    content = decode(sys.stdin.buffer.read(), "-") if str(path) == "-" else read_text(path)
    texts = []
    for number, line in enumerate(content.split("\n"), 1):
        if not (line := line.strip().removeprefix("\ufeff")):
            continue
        try:
            item = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise UserError(f"{path.name} 第{number}行: 不是有效的 JSON（第{error.colno}列）") from error
        if not isinstance(item, dict) or not isinstance(item.get("text"), str):
            raise UserError(f'{path.name} 第{number}行: 应为 {{"text": "…"}}')
        texts.append(item["text"])
    return texts


def print_json(item: object) -> None:
    print(orjson.dumps(item).decode())
