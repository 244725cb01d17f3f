"""Where Xinglin keeps its own files."""

import os
from pathlib import Path

import platformdirs


def state_dir() -> Path:
    """The folder of the embedded servers and the packs."""
    return Path(os.environ.get("XINGLIN_STATE_DIR") or platformdirs.user_state_dir("xinglin")).absolute()
