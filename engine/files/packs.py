"""Data that users add from its publishers. A pack is one file in the state folder, replaced whole or not at all."""

import asyncio
import contextlib
import ctypes
import hashlib
import json
import math
import os
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from engine.errors import UserError
from engine.files.paths import state_dir
from engine.files.tables import MAX_FILE_BYTES

DOWNLOAD_TIMEOUT_SECONDS = 60
RECHECK_SECONDS = 1.0
SQLITE_SIGNATURE = b"SQLite format 3\0"

T = TypeVar("T")


class Contents(NamedTuple):
    """A converted pack, and one line that tells the user what is in it."""

    data: bytes
    summary: str
    losses: Sequence[str] = ()  # what installing it would weaken, which a person must confirm


class Database(NamedTuple):
    """Converts a pack that stays on disk, as an SQLite file. `fill` writes its tables and returns the summary."""

    fill: Callable[[Path, sqlite3.Connection], str]


class Unconfirmed(UserError):
    """Nothing was installed. Add the pack again with `token` to accept exactly these losses."""

    def __init__(self, losses: Sequence[str]) -> None:
        super().__init__(f"导入会放宽 {len(losses)} 处核对结果，确认之前没有安装")
        self.losses = losses
        self.token = hashlib.sha256("\n".join(losses).encode()).hexdigest()


@dataclass(frozen=True)
class Installed:
    """The first line of a pack's file, or the one row of its table `pack`."""

    format: int
    summary: str
    source: str
    added: str

    @property
    def line(self) -> bytes:
        return json.dumps(asdict(self)).encode()


@dataclass(frozen=True)
class PackKind:
    """`convert` takes a file or folder, and raises UserError on a bad one. Raise `format` when its output changes."""

    name: str
    title: str
    convert: Callable[[Path], Contents] | Database
    licence: str = ""
    urls: Sequence[str] = ()
    format: int = 1

    @property
    def path(self) -> Path:
        return state_dir() / "packs" / f"{self.name}.pack"

    def add(self, source: Path, origin: str = "", confirmed: str = "") -> Installed:
        """`confirmed` is the token of the `Unconfirmed` that an earlier try raised."""
        if not source.exists():
            raise UserError(f"{source}: 没有这个文件或文件夹")
        added = datetime.now(UTC).isoformat(timespec="seconds")
        header = partial(Installed, self.format, source=origin or source.absolute().name, added=added)
        if isinstance(self.convert, Database):
            with _replacing(self.path) as draft, contextlib.closing(sqlite3.connect(draft)) as db:
                db.executescript("PRAGMA journal_mode = OFF; CREATE TABLE pack (header BLOB)")
                installed = header(self.convert.fill(source, db))
                db.execute("INSERT INTO pack (header) VALUES (?)", [installed.line])
                db.commit()
            return installed
        data, summary, losses = self.convert(source)
        if losses and (unconfirmed := Unconfirmed(losses)).token != confirmed:
            raise unconfirmed
        with _replacing(self.path) as draft:
            draft.write_bytes(header(summary).line + b"\n" + data)
        return header(summary)

    def preview(self, source: Path) -> tuple[str, Sequence[str]]:
        """The summary and the losses of what `add` would install."""
        if isinstance(self.convert, Database):
            with contextlib.closing(sqlite3.connect("")) as scratch:
                return self.convert.fill(source, scratch), ()
        return self.convert(source)[1:]

    def fetch(self, mirror: str = "") -> Installed:
        """Downloads the publisher's files, or files of the same names under `mirror`, and adds them."""
        if not self.urls:
            raise UserError(f"{self.name} 没有下载地址，请用 xinglin data add {self.name} 文件")
        with tempfile.TemporaryDirectory() as folder:
            for url in self.urls:
                base, _, name = url.rpartition("/")
                base = mirror.rstrip("/") or base
                Path(folder, name).write_bytes(_download(f"{base}/{name}"))
            return self.add(Path(folder), origin=base)

    def remove(self) -> None:
        try:
            self.path.replace(_previous(self.path))
        except FileNotFoundError:
            raise UserError(f"没有安装 {self.name}") from None

    def undo(self) -> None:
        """Takes back the last install or removal. That can be undone in turn."""
        if not self.can_undo():
            raise UserError(f"{self.name} 没有可以撤销的改动")
        if self.previous():
            with _replacing(self.path) as draft:
                shutil.copyfile(_previous(self.path), draft)
        else:
            self.remove()

    def can_undo(self) -> bool:
        return _previous(self.path).exists()

    def previous(self) -> Installed | None:
        """What `undo` would bring back."""
        with contextlib.suppress(UserError):  # empty, or damaged
            return self._installed_at(_previous(self.path))
        return None

    def installed(self) -> Installed | None:
        return self._installed_at(self.path)

    def _installed_at(self, path: Path) -> Installed | None:
        try:
            with path.open("rb") as file:
                line = file.readline()
        except FileNotFoundError:
            return None
        if line.startswith(SQLITE_SIGNATURE):
            with contextlib.closing(_connect(path)) as db:
                return self._header_in(db)
        return self._header(line)

    def open(self) -> sqlite3.Connection | None:
        """What a `Database` filled, read-only. It stays as it is now, whatever is installed later."""
        if not self.path.exists():
            return None
        db = _connect(self.path)
        self._refuse_other_format(self._header_in(db))
        return db

    def read(self) -> bytes | None:
        """What `convert` made, or None when the pack is not installed."""
        try:
            header, _, data = self.path.read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        self._refuse_other_format(self._header(header))
        return data

    def stamp(self) -> tuple[int, int] | None:
        """Changes whenever the pack does."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _refuse_other_format(self, header: Installed) -> None:
        if header.format != self.format:
            raise UserError(f"{self.name} 数据包来自另一版本的杏林，请重新 xinglin data add {self.name}")

    def _header_in(self, db: sqlite3.Connection) -> Installed:
        try:
            (line,) = db.execute("SELECT header FROM pack").fetchone()
        except sqlite3.Error:
            line = b""  # reported as damaged
        return self._header(line)

    def _header(self, line: bytes) -> Installed:
        try:
            return Installed(**json.loads(line))
        except (ValueError, TypeError) as error:
            raise UserError(f"{self.name} 数据包已损坏，请重新 xinglin data add {self.name}") from error


class Live(Generic[T]):
    """Something built from packs, and built again when one of them changes."""

    def __init__(self, build: Callable[[], T], *kinds: PackKind) -> None:
        self._build = build
        self._kinds = kinds
        self._lock = threading.Lock()
        self._built: tuple[object, T] | None = None
        self._checked_at = -math.inf

    def get(self) -> T:
        """Blocks: for commands and threads."""
        with self._lock:
            stamps = [kind.stamp() for kind in self._kinds]
            if self._built is None or self._built[0] != stamps:
                self._built = stamps, self._build()
                _give_back_memory()
            self._checked_at = time.monotonic()
            return self._built[1]

    async def current(self) -> T:
        """For the event loop. Looks at the files at most once a second."""
        if self._built and time.monotonic() - self._checked_at < RECHECK_SECONDS:
            return self._built[1]
        return await asyncio.to_thread(self.get)


def _give_back_memory() -> None:
    """glibc keeps what a thread has freed, and building an index frees megabytes. Other C libraries lack this call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True, check_same_thread=False)


def _previous(path: Path) -> Path:
    """The pack before the last change. An empty file means that there was none."""
    return path.with_suffix(".previous")


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Yields a draft, which takes the path's place once it is whole. What was there is kept for an undo."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            yield (draft := Path(folder, path.name))
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            kept = Path(folder, "kept")
            kept.touch()
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(path, kept)
            draft.replace(path)
            kept.replace(_previous(path))
    except (OSError, sqlite3.OperationalError) as error:
        raise UserError(f"{path}: 无法写入（{getattr(error, 'strerror', error)}）") from error


def _download(url: str) -> bytes:
    import http.client
    import urllib.request

    if not url.startswith(("https://", "http://")):
        raise UserError(f"{url}: 不是 http 或 https 地址")
    try:
        with urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response:
            data: bytes = response.read(MAX_FILE_BYTES + 1)
            unread = response.length
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(f"{url}: 下载失败（{error}）") from error
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{url}: 文件超过 {MAX_FILE_BYTES // 2**20} MB")
    if unread:
        raise UserError(f"{url}: 下载中断，请重试")
    return data
