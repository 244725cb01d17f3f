"""The studies' files in a backup. A restore writes only inside the settings file's folder, and replaces nothing."""

import filecmp
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from zipfile import ZipFile

SET_ASIDE = "restored"


def member(number: int) -> str:
    return f"files/{number}"


def save_files(archive: ZipFile, folder: Path, files: Iterable[Path]) -> list[str]:
    """Returns each one's path from `folder`. One that cannot be read must not cost the backup of the rest."""
    saved: list[str] = []
    for file in dict.fromkeys(files):
        try:
            with file.open("rb"):
                pass
        except OSError as error:
            print(f"{file} is left out ({error.strerror}).", file=sys.stderr)
        else:
            archive.write(file, member(len(saved)))
            saved.append(os.path.relpath(file.parent.resolve() / file.name, folder.resolve()))
    return saved


def restore_files(archive: ZipFile, folder: Path, saved: Sequence[str]) -> list[tuple[str, Path]]:
    """Returns those that were set aside, with where: their place is outside `folder`, or holds another version."""
    aside, spare = [], None
    for number, name in enumerate(saved):
        with tempfile.TemporaryDirectory(dir=folder, prefix=".xinglin-") as scratch:
            (draft := Path(scratch, "draft")).touch(0o600)
            with archive.open(member(number)) as source, draft.open("wb") as file:
                shutil.copyfileobj(source, file)
            place = folder / name
            if place.is_file() and filecmp.cmp(draft, place, shallow=False):
                continue
            if os.path.lexists(place) or not place.resolve().is_relative_to(folder.resolve()):
                spare = spare or Path(tempfile.mkdtemp(dir=folder, prefix=f"{SET_ASIDE}-"))
                place = spare / f"{number}-{Path(name).name}"
                aside.append((name, place))
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft, place)
    return aside
