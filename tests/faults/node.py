"""`xinglin` with its clock moved, and with a bug that one word sets off."""

import os
from datetime import timedelta

from bot import wiring
from bot.cli import main
from engine.clock import Clock
from engine.turn.skill import Skill
from tests.support.deployment import Extra

POISON = "触发故障"


class Buggy(Skill):
    name = "buggy"

    async def read(self, turn):
        if POISON in turn.request.text:
            raise RuntimeError(turn.request.text)


if __name__ == "__main__":
    shift, real_now, features = timedelta(seconds=float(os.environ["CLOCK_SHIFT"])), Clock.now, wiring.features
    Clock.now = lambda self: real_now(self) + shift
    wiring.features = lambda: [Extra(Buggy), *features()]
    main()
