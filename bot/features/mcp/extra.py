"""Loading the modules that need the extra."""

from importlib import import_module

from engine import extras


def load(module: str) -> None:
    """Imports a module of this folder, which is too slow for the event loop. Says how to add the extra if need be."""
    extras.require("mcp", "MCP is not installed. In Xinglin's source folder, run: ", "mcp")
    import_module(f"{__package__}.{module}")
