"""The files that a study consists of, for a backup."""

import sys
from pathlib import Path

from bot.features.trial.tracker_versions import versions_of
from engine.errors import UserError
from skills.trial.study.config import load_study

TABLES = (".xpt", ".csv")


def files_of(path: Path) -> list[Path]:
    """The study's own file and its source's. A folder stands for the tables in it, and a tracker has its versions."""
    try:
        named = [value for _, value in load_study(path).source if isinstance(value, Path)]
    except UserError as error:
        print(f"{error}; its source's files are left out.", file=sys.stderr)
        named = []
    return [path, *(file for each in named for file in _inside(each))]


def _inside(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.suffix.lower() in TABLES)
    return [path, *versions_of(path).values()]
