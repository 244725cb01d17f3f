"""The black-box harness in ../shared/bench, on Xinglin and then on its control bot: python -m benchmarks.peers"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from bot.runtime.embedded import embedded_servers
from tests.support.processes import CONDA_CHANNEL, XINGLIN

BENCH = Path(__file__).resolve().parents[2] / "shared" / "bench"
CONFIG = ("--config", BENCH / "config.toml")


def harness(url: str, *command: object, folder: Path) -> dict[str, dict]:
    arguments = ["--url", url, "--command", shlex.join(map(str, command)), *sys.argv[1:]]
    output = subprocess.check_output([sys.executable, BENCH / "bench.py", *arguments], cwd=folder, text=True)
    print(output)
    return {figures.get("scenario"): figures for figures in map(json.loads, output.splitlines())}


def main() -> None:
    if not BENCH.is_dir():
        sys.exit("skipped: ../shared is absent")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with embedded_servers(folder, CONDA_CHANNEL) as urls:
            os.environ.update(
                XINGLIN_STATE_DIR=name, XINGLIN_DATABASE__URL=urls.database, XINGLIN_REDIS__URL=urls.redis
            )
            subprocess.run([XINGLIN, "staff", "import", BENCH / "staff.csv", *CONFIG], check=True)
            ours = harness("http://127.0.0.1:18090/wecom/app", XINGLIN, "serve", *CONFIG, folder=folder)
        control = harness("http://127.0.0.1:8080/callback", sys.executable, BENCH / "control_bot.py", folder=folder)
    for scenario, figures in ours.items():
        if "per_second" in figures:
            rate = figures["per_second"] / control[scenario]["per_second"]
            p99 = figures["answer_ms"][1] / control[scenario]["answer_ms"][1]
            print(f"{scenario:<22} of the control's rate {rate:.2f}, of its p99 {p99:.2f}")


if __name__ == "__main__":
    main()
