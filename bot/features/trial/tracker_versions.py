"""The earlier versions of a tracker, kept in a folder beside it."""

import shutil
from datetime import datetime
from pathlib import Path

from engine.errors import UserError


def versions_of(tracker: Path) -> dict[str, Path]:
    """By name, the newest first."""
    return {file.stem: file for file in sorted(_folder(tracker).glob(f"[0-9]*{tracker.suffix}"), reverse=True)}


def keep_version(tracker: Path, now: datetime) -> Path:
    """Keeps the file as it is, named by its number and the time when it was replaced."""
    kept = _folder(tracker) / f"{len(versions_of(tracker)) + 1:04}_{now:%Y-%m-%d_%H%M%S}{tracker.suffix}"
    copy_whole(tracker, kept)
    copy_whole(tracker, tracker.with_name(f"{tracker.stem}.previous{tracker.suffix}"))
    return kept


def copy_whole(source: Path, target: Path) -> None:
    """The copy is no more open to others than the file that it replaces or keeps."""
    draft = target.with_name(f".{target.name}.new")
    try:
        target.parent.mkdir(exist_ok=True)
        draft.touch(0o600)
        shutil.copyfile(source, draft)
        shutil.copymode(target if target.exists() else source, draft)
        draft.replace(target)
    except OSError as error:
        raise UserError(f"服务器上的 {target.name} 无法写入（{error.strerror}），数据没有改动。") from error


def _folder(tracker: Path) -> Path:
    return tracker.with_name(f"{tracker.stem}.versions")
