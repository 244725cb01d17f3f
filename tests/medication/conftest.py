import pytest

from skills.medication.checker import Checker
from skills.medication.rules import loader


@pytest.fixture(scope="session")
def checker():
    return Checker(loader.load())
