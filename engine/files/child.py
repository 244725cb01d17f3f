"""Parsing other people's files in a child process, where a file that needs too much memory or time harms nothing.

    sheets = in_child(name, parse_workbook, data)    # blocks; on the event loop, call it through a thread

The function, its arguments and its result are pickled. A child is kept a while for the next file.
"""

import atexit
import contextlib
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from engine.errors import UserError

Result = TypeVar("Result")

MAX_MEMORY = 2**30  # of address space
MAX_CPU_SECONDS = 120
WAIT_PER_CPU_SECOND = 4  # a busy machine gives a child only a share of a core
IDLE_SECONDS = 120


class TooMuch(Exception):
    """The child met a limit, or crashed. The text says which, in words for the file's owner."""


class Children:
    """Up to `at_once` children with the same limits. Further calls wait."""

    def __init__(self, at_once: int, memory: int, cpu_seconds: int, environment: Mapping[str, str] = {}) -> None:
        self._memory, self._cpu_seconds, self._environment = memory, cpu_seconds, environment
        self._room = threading.Semaphore(at_once)
        self._lock = threading.Lock()
        self.idle: dict[subprocess.Popen[bytes], threading.Timer] = {}
        atexit.register(self.stop)

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Raises TooMuch, the function's own UserError, or a RuntimeError for a bug in it."""
        with self._room:
            child = self._take()
            try:
                result: Result
                result, error = _exchange(child, (function, arguments))
            except BaseException as failure:
                _end(child)
                if isinstance(failure, OSError | EOFError | MemoryError | pickle.UnpicklingError):
                    raise TooMuch(self._cause(child.returncode)) from None
                raise
            self._keep(child)
        if error:
            raise error
        return result

    def stop(self, only: subprocess.Popen[bytes] | None = None) -> None:
        """Ends the idle children, or that one if it is idle."""
        with self._lock:
            for child in [each for each in self.idle if only in (None, each)]:
                self.idle.pop(child).cancel()
                _end(child)

    def _take(self) -> subprocess.Popen[bytes]:
        with self._lock:
            while self.idle:
                child, timer = self.idle.popitem()
                timer.cancel()
                if child.poll() is None:
                    return child
                _end(child)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self._memory), str(self._cpu_seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a parser's complaints may quote the file
            env={**os.environ, **self._environment},
            start_new_session=True,  # Ctrl-C is for the parent
        )

    def _keep(self, child: subprocess.Popen[bytes]) -> None:
        with self._lock:
            timer = self.idle[child] = threading.Timer(IDLE_SECONDS, self.stop, [child])
            timer.daemon = True
            timer.start()

    def _cause(self, status: int) -> str:
        if -status in (signal.SIGPROF, signal.SIGALRM):
            return f"{self._cpu_seconds} 秒内没有读完"
        return f"读取所需的内存超过 {self._memory // 2**20} MB，或文件已损坏"


READERS = Children(2, MAX_MEMORY, MAX_CPU_SECONDS)


def in_child(name: str, function: Callable[..., Result], *arguments: object) -> Result:
    """Returns `function(*arguments)`. `name` is the file's, for the refusal."""
    try:
        return READERS.call(function, *arguments)
    except TooMuch as error:
        raise UserError(f"{name}: {error}。请删掉用不到的内容，或拆成几份") from error


def _exchange(child: subprocess.Popen[bytes], request: object) -> Any:
    assert child.stdin and child.stdout
    pickle.dump(request, child.stdin)
    child.stdin.flush()
    return pickle.load(child.stdout)


def _end(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(BrokenPipeError), child:  # leaving closes its pipes and waits for it
        child.kill()


def _serve(memory: int, cpu_seconds: int) -> None:
    """The child's side. It ends when its input closes, when memory runs out, or by the signal of either timer."""
    _, inherited = resource.getrlimit(resource.RLIMIT_AS)
    memory = memory if inherited == resource.RLIM_INFINITY else min(memory, inherited)
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the file
    os.nice(5)
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # what a library prints must not pass for an answer
        while sys.stdin.buffer.peek():  # type: ignore[union-attr]
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            signal.alarm(cpu_seconds * WAIT_PER_CPU_SECOND)
            pickle.dump(_outcome(), answers)
            answers.flush()
            signal.alarm(0)


def _outcome() -> tuple[object, Exception | None]:
    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        return function(*arguments), None
    except MemoryError:
        raise
    except UserError as error:
        return None, UserError(str(error))
    except Exception as error:  # noqa: BLE001 (the parent gets its place, and not its text, which may quote the file)
        return None, RuntimeError("".join([f"{type(error).__name__}\n", *traceback.format_tb(error.__traceback__)]))


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
