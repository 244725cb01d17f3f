"""Where Xinglin keeps its own files."""

import os
import shutil
from pathlib import Path

import platformdirs

# PostgreSQL takes room for its log 16 MB at a time.
LOW_BYTES, FULL_BYTES = 500 * 2**20, 32 * 2**20


def state_dir() -> Path:
    """The folder of the embedded servers and the packs."""
    return Path(os.environ.get("XINGLIN_STATE_DIR") or platformdirs.user_state_dir("xinglin")).absolute()


def free_bytes() -> int:
    """The room on the state folder's disk. The folder need not exist yet."""
    return shutil.disk_usage(next(folder for folder in (state_dir(), *state_dir().parents) if folder.exists())).free
