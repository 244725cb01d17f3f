"""A private PostgreSQL and Valkey on Unix sockets. The first to need them starts them; the last stops them."""

import asyncio
import contextlib
import fcntl
import logging
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import platformdirs

from engine.errors import UserError

log = logging.getLogger(__name__)

PACKAGES = ("postgresql 18.*", "valkey-server 9.*")
WAIT_SECONDS = 120
LOOK_SECONDS = 2
POSTGRES_SOCKET, VALKEY_SOCKET, VALKEY_PID = ".s.PGSQL.5432", "valkey.sock", "valkey.pid"


@dataclass(frozen=True)
class Urls:
    database: str
    redis: str


@contextlib.contextmanager
def embedded_servers(folder: Path, channel: str) -> Iterator[Urls]:
    try:
        servers = Servers(folder, channel)
    except OSError as error:
        raise UserError(f"cannot set up the embedded servers: {error}") from error
    with contextlib.closing(servers), (folder / "users.lock").open("w") as users:
        try:
            with _locked(folder / "change.lock"):
                fcntl.flock(users, fcntl.LOCK_SH)
                servers.start()
            with _kept_running(servers, folder / "change.lock"):
                yield servers.urls
        finally:
            with _locked(folder / "change.lock"), contextlib.suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                servers.stop_valkey()
                servers.stop_postgres()


@contextlib.contextmanager
def _kept_running(servers: "Servers", lock: Path) -> Iterator[None]:
    """Starts again whichever server dies while the block runs."""
    leaving = threading.Event()

    def keep() -> None:
        while not leaving.wait(LOOK_SECONDS):
            try:
                if not servers.running:
                    log.warning("an embedded server has stopped; starting it again")
                    with _locked(lock):
                        servers.start()
            except (UserError, OSError) as error:  # such as a full disk, which someone may yet clear
                log.error("an embedded server did not start", extra={"why": str(error)})

    keeper = threading.Thread(target=keep, name="embedded servers", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        leaving.set()
        keeper.join()


class Servers:
    def __init__(self, folder: Path, channel: str) -> None:
        self._programs = _install(channel)
        self._folder = folder / "servers"
        self._log = folder / "servers.log"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._fd = os.open(self._folder, os.O_RDONLY)
        self._as_user: dict[str, Any] = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        # Through a descriptor, `nobody` reaches a folder under /root, and a socket's path stays within 107 bytes.
        linux = sys.platform == "linux"
        self._inside = f"/proc/self/fd/{self._fd}" if linux else str(self._folder)
        self._outside = f"/proc/{os.getpid()}/fd/{self._fd}" if linux else str(self._folder)
        self.urls = Urls(
            f"postgresql://xinglin@/postgres?host={quote(self._outside)}&port=5432",
            f"unix://{self._outside}/{VALKEY_SOCKET}",
        )

    @property
    def running(self) -> bool:
        return self._answers(POSTGRES_SOCKET) and self._answers(VALKEY_SOCKET)

    def start(self) -> None:
        """Starts whichever is not running."""
        data = f"{self._inside}/postgres"
        if not (self._folder / "postgres").exists():
            # Under another name until it is whole, so that an interrupted first start leaves nothing half made.
            shutil.rmtree(self._folder / "postgres.new", ignore_errors=True)
            self._run("initdb", f"-D{data}.new", "-Uxinglin", "-Atrust", "-EUTF8", "--no-locale")
            (self._folder / "postgres.new").rename(self._folder / "postgres")
        if not self._answers(POSTGRES_SOCKET):
            _clear_if_stale(self._folder / "postgres" / "postmaster.pid")
            _clear_if_stale(self._folder / f"{POSTGRES_SOCKET}.lock")
            options = f"-h '' -p 5432 -k '{self._inside}' -c log_error_verbosity=terse -c log_min_error_statement=panic"
            self._run("pg_ctl", "start", "-D", data, "-o", options, "-t", str(WAIT_SECONDS))
        if not self._answers(VALKEY_SOCKET):
            files = ["--unixsocket", f"{self._inside}/{VALKEY_SOCKET}", "--pidfile", f"{self._inside}/{VALKEY_PID}"]
            self._run("valkey-server", "--port", "0", "--save", "", "--daemonize", "yes", *files)
            self._wait_for_valkey(up=True)

    def stop_valkey(self) -> None:
        if self._answers(VALKEY_SOCKET):
            os.kill(int((self._folder / VALKEY_PID).read_text()), signal.SIGTERM)
            self._wait_for_valkey(up=False)

    def stop_postgres(self, mode: str = "fast") -> None:
        if self._answers(POSTGRES_SOCKET):
            self._run("pg_ctl", "stop", "-D", f"{self._inside}/postgres", "-m", mode)

    def close(self) -> None:
        os.close(self._fd)

    def _run(self, program: str, *arguments: str) -> None:
        with self._log.open("ab") as output:
            done = subprocess.run(
                [self._programs / program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"},
                pass_fds=[self._fd],
                start_new_session=True,  # Ctrl-C must reach us first, so that turns in flight can finish
                check=False,
                **self._as_user,
            )
        if done.returncode:
            raise UserError(f"the embedded {program} failed; see {self._log}")

    def _answers(self, name: str) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(f"{self._outside}/{name}") == 0

    def _wait_for_valkey(self, *, up: bool) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while (self._answers(VALKEY_SOCKET) and (self._folder / VALKEY_PID).exists()) != up:
            if time.monotonic() > deadline:
                raise UserError(f"the embedded Valkey did not {'start' if up else 'stop'}; see {self._log}")
            time.sleep(0.02)


def _clear_if_stale(lock_file: Path) -> None:
    """After a crash PostgreSQL's lock file may be empty, or name a number that another process has since been given."""
    try:
        command = Path("/proc", lock_file.read_text().split()[0], "cmdline").read_bytes()
    except (OSError, IndexError, ValueError):
        command = b""
    if not command.partition(b"\0")[0].endswith(b"/postgres"):
        lock_file.unlink(missing_ok=True)


def programs_folder() -> Path:
    """Root's own cache is out of `nobody`'s reach, so root uses the machine's."""
    cache = platformdirs.site_cache_path if os.geteuid() == 0 else platformdirs.user_cache_path
    return cache("xinglin") / "postgresql-18-valkey-9" / "bin"


def _install(channel: str) -> Path:
    prefix = programs_folder().parent
    if not (prefix / "installed").exists():
        umask = os.umask(0o022)
        try:
            prefix.mkdir(parents=True, exist_ok=True)
            with _locked(prefix / "install.lock"):
                if not (prefix / "installed").exists():
                    print("Installing PostgreSQL and Valkey (once, about 55 MB)...", file=sys.stderr)
                    asyncio.run(_download(channel, prefix))
                    (prefix / "installed").touch()
        finally:
            os.umask(umask)
    return programs_folder()


async def _download(channel: str, prefix: Path) -> None:
    import rattler

    try:
        records = await rattler.solve([channel], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=prefix / "downloads", show_progress=sys.stderr.isatty())
    except Exception as error:  # rattler's errors share no base class
        reason = str(error).partition("\n")[0]
        raise UserError(f"embedded.channel: cannot install from {channel} ({reason}); try a mirror") from error


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
