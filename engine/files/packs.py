"""Data that users add from its publishers. A pack is one file in the state folder, replaced whole or not at all."""

import asyncio
import json
import math
import os
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from engine.errors import UserError
from engine.files.paths import state_dir
from engine.files.tables import MAX_FILE_BYTES

DOWNLOAD_TIMEOUT_SECONDS = 60
RECHECK_SECONDS = 1.0

T = TypeVar("T")


class Contents(NamedTuple):
    """A converted pack, and one line that tells the user what is in it."""

    data: bytes
    summary: str


@dataclass(frozen=True)
class Installed:
    """The first line of a pack's file."""

    format: int
    summary: str
    source: str
    added: str


@dataclass(frozen=True)
class PackKind:
    """`convert` takes a file or folder, and raises UserError on a bad one. Raise `format` when its output changes."""

    name: str
    title: str
    convert: Callable[[Path], Contents]
    licence: str = ""
    urls: Sequence[str] = ()
    format: int = 1

    @property
    def path(self) -> Path:
        return state_dir() / "packs" / f"{self.name}.pack"

    def add(self, source: Path, origin: str = "") -> Installed:
        if not source.exists():
            raise UserError(f"{source}: 没有这个文件或文件夹")
        data, summary = self.convert(source)
        added = datetime.now(UTC).isoformat(timespec="seconds")
        installed = Installed(self.format, summary, origin or source.absolute().name, added)
        try:
            _replace(self.path, json.dumps(asdict(installed)).encode() + b"\n" + data)
        except OSError as error:
            raise UserError(f"{self.path}: 无法写入（{error.strerror}）") from error
        return installed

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
            self.path.unlink()
        except FileNotFoundError:
            raise UserError(f"没有安装 {self.name}") from None

    def installed(self) -> Installed | None:
        try:
            with self.path.open("rb") as file:
                return self._header(file.readline())
        except FileNotFoundError:
            return None

    def read(self) -> bytes | None:
        """What `convert` made, or None when the pack is not installed."""
        try:
            header, _, data = self.path.read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        if self._header(header).format != self.format:
            raise UserError(f"{self.name} 数据包来自另一版本的杏林，请重新 xinglin data add {self.name}")
        return data

    def stamp(self) -> tuple[int, int] | None:
        """Changes whenever the pack does."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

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
            self._checked_at = time.monotonic()
            return self._built[1]

    async def current(self) -> T:
        """For the event loop. Looks at the files at most once a second."""
        if self._built and time.monotonic() - self._checked_at < RECHECK_SECONDS:
            return self._built[1]
        return await asyncio.to_thread(self.get)


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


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
