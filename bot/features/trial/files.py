"""The files that a study consists of, for a backup."""

import sys
from pathlib import Path

from engine.errors import UserError
from skills.trial.study.config import load_study


def files_of(path: Path) -> list[Path]:
    """The study's own file and its source's. A folder stands for the files in it."""
    try:
        named = [value for _, value in load_study(path).source if isinstance(value, Path)]
    except UserError as error:
        print(f"{error}; its source's files are left out.", file=sys.stderr)
        named = []
    return [path, *(file for each in named for file in _inside(each))]


def _inside(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
