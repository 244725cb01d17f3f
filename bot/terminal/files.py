"""Writing a file that holds secrets or patient data."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from engine.errors import UserError


@contextlib.contextmanager
def new_private_file(path: Path) -> Iterator[IO[bytes]]:
    """Only its owner can read it, it appears whole or not at all, and it replaces nothing."""
    _refuse_existing(path)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".xinglin-") as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _refuse_existing(path)
            draft.rename(path)
    except OSError as error:
        raise UserError(f"{path}: cannot write ({error.strerror or error})") from error


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise UserError(f"{path} already exists, and is left as it is")
