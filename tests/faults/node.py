"""`xinglin` on the cluster's clock, with a bug that one word sets off, and less patience for a lost worker."""

import mmap
import struct
from datetime import timedelta

from bot import wiring
from bot.cli import main
from bot.runtime import watch
from engine.clock import Clock
from engine.files.paths import state_dir
from engine.turn.skill import Skill
from tests.support.deployment import Extra

POISON = "触发故障"
SHIFT_FILE, SHIFT = "clock-shift", struct.Struct("d")


async def _alert(turn, _):
    return f"晨报 {turn.now.month}月{turn.now.day}日"


class Buggy(Skill):
    name = "buggy"
    actions = {"dated_alert": _alert}

    async def read(self, turn):
        if POISON in turn.request.text:
            raise RuntimeError(turn.request.text)


if __name__ == "__main__":
    with (state_dir() / SHIFT_FILE).open("rb") as file:
        shift = mmap.mmap(file.fileno(), SHIFT.size, access=mmap.ACCESS_READ)
    real_now, features = Clock.now, wiring.features
    Clock.now = lambda self: real_now(self) + timedelta(seconds=SHIFT.unpack(shift)[0])
    wiring.features = lambda: [Extra(Buggy), *features()]
    watch.LOOK_SECONDS, watch.PATIENCE_SECONDS = 0.5, 3
    main()
