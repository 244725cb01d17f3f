"""The installed command as a long-running process."""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

XINGLIN = Path(sys.executable).with_name("xinglin")
CONDA_CHANNEL = os.environ.get("XINGLIN_EMBEDDED__CHANNEL", "conda-forge")


def free_port():
    """Below the range of outgoing connections, so that it is still free when a process restarts on it."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", 20000 + secrets.randbelow(10000)))
            return probe.getsockname()[1]


def launch(*arguments, log, **environment):
    with log.open("ab") as output:
        command = [XINGLIN, *map(str, arguments)]
        return subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | environment)


def wait_until_serving(process, port, seconds=120):
    deadline = time.monotonic() + seconds
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{port}/healthz", timeout=5):
            return
        assert process.poll() is None, "it exited"
        assert time.monotonic() < deadline, "it never served"
        time.sleep(0.05)


@contextlib.contextmanager
def running(*arguments, port, log, **environment):
    process = launch(*arguments, log=log, **environment)
    try:
        wait_until_serving(process, port)
        yield process
    finally:
        process.terminate()
        process.wait(60)
