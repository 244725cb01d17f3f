"""The heavy libraries that are installed only on request."""

import sys
from importlib.util import find_spec

from engine.errors import UserError


def require(extra: str, refusal: str, *modules: str) -> None:
    """If one of the extra's modules is missing, raises `refusal` followed by the command that adds it."""
    if not all(map(find_spec, modules)):
        raise UserError(f"{refusal}{sys.executable} -m pip install '.[{extra}]'")


def require_in_chat(extra: str, purpose: str, *modules: str) -> None:
    require(extra, f"这台服务器还不能{purpose}，请先打字发给我。管理员可以在杏林的源码目录里运行：", *modules)
