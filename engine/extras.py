"""The heavy libraries that are installed only on request."""

import sys
from importlib.util import find_spec

from engine.errors import UserError


def require(extra: str, purpose: str, *modules: str) -> None:
    """Raises a UserError that says how to add the extra, if one of its modules is missing."""
    if not all(map(find_spec, modules)):
        command = f"{sys.executable} -m pip install '.[{extra}]'"
        raise UserError(f"这台服务器还不能{purpose}，请先打字发给我。管理员可以在杏林的源码目录里运行：{command}")
