import pytest

from bot import wiring
from engine.turn.skill import Skill


@pytest.fixture
def with_skill(monkeypatch):
    def add(**members):
        build = wiring.build_services
        extra = type("Extra", (Skill,), {"name": "extra", **members})
        monkeypatch.setattr(wiring, "build_services", lambda settings: [*build(settings), extra()])

    return add
