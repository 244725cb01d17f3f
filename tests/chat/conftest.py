import pytest

from bot import wiring
from engine.turn.skill import Skill
from tests.support.deployment import Extra


@pytest.fixture
def with_skill(monkeypatch):
    def add(**members):
        build = wiring.features
        extra = type("Extra", (Skill,), {"name": "extra", **members})
        monkeypatch.setattr(wiring, "features", lambda: [*build(), Extra(extra)])

    return add
