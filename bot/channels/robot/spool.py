"""The robot's messages on disk, while the database cannot take them. Its methods block."""

import hashlib
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import orjson

from bot.channels.base import Message
from engine.files.paths import state_dir


class Spool:
    """A file a batch. Servers that share the folder may both store one, and the inbox absorbs the second."""

    def __init__(self, bot_id: str) -> None:
        self._bot_id = bot_id

    @property
    def _folder(self) -> Path:
        return state_dir() / "spool" / hashlib.sha256(self._bot_id.encode()).hexdigest()[:16]

    def write(self, messages: Sequence[Message]) -> None:
        """Raises OSError. Only its owner can read the file, and it appears whole or not at all."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            with (draft := Path(scratch, "draft")).open("wb") as file:
                file.write(orjson.dumps(messages))
                file.flush()
                os.fsync(file.fileno())
            draft.rename(self._folder / f"{time.time_ns()}-{os.getpid()}.json")

    def files(self) -> list[Path]:
        """Oldest first."""
        return sorted(self._folder.glob("*.json"))


def read_spooled(file: Path) -> list[Message]:
    try:
        return [Message.from_stored(stored) for stored in orjson.loads(file.read_bytes())]
    except FileNotFoundError:  # another server has stored it
        return []
