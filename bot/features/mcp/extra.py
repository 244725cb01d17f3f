"""Loading the modules that need the extra."""

import sys
from importlib import import_module
from importlib.util import find_spec

from engine.errors import UserError


def load(module: str) -> None:
    """Imports a module of this folder, which is too slow for the event loop. Says how to add the extra if need be."""
    if not find_spec("mcp"):
        raise UserError(
            f"MCP is not installed. In Xinglin's source folder, run: {sys.executable} -m pip install '.[mcp]'"
        )
    import_module(f"{__package__}.{module}")
