import pytest

from bot import wiring
from engine.turn.skill import Skill


@pytest.fixture
def with_skill(monkeypatch):
    def add(**members):
        build = wiring.build_skills
        extra = type("Extra", (Skill,), {"name": "extra", **members})
        monkeypatch.setattr(wiring, "build_skills", lambda settings: [*build(settings), extra()])

    return add
