"""The chats to replay, and what each answer must hold."""

from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from engine.errors import UserError
from engine.files.tables import read_text
from engine.llm.model import explain
from skills.medication.check.verdict import Action

CASES = "cases"
ALLOWED: dict[str, list[Action | None]] = {
    "alert": ["BLOCK", "CLARIFY", "WARN"],
    "clarify": ["BLOCK", "CLARIFY", "WARN"],
    "quiet": ["PASS", "CLARIFY", None],
}


class Step(BaseModel):
    say: str
    must: list[str] = []
    must_not: list[str] = []
    holds: str = ""  # a pattern that a right answer matches
    sends: dict[str, str] | None = None  # the others who are messaged, with words of that message; {} for nobody
    file: str = ""  # how an attachment's name ends
    longest: int | None = None  # characters
    verdicts: list[Action | None] = []  # those allowed; None is no check at all
    pairs: list[tuple[str, str]] = []  # conflicts that must be found, as words of `say`
    absent: list[str] = []  # words that must be the subject of no finding


class Scenario(BaseModel):
    suite: str = "trial"
    line: int | str
    who: str | None = None  # of the sample study's staff; by default a doctor whom no other scenario shares
    turns: list[Step]


class Suites(BaseModel):
    scenarios: list[Scenario]


class Script(Suites):
    now: datetime


class Case(BaseModel):
    id: int | str | None = None
    text: str = Field(pattern=r"\S")
    expect: Literal["alert", "clarify", "quiet"]
    pairs: list[tuple[str, str]] = []
    absent: list[str] = []


def shipped() -> Script:
    """All are played at the time that the trial's scenarios were written for."""
    trial = Script.model_validate_json(files("skills.trial").joinpath("scenarios.json").read_bytes())
    own = (Path(__file__).with_name(name).read_bytes() for name in ("scenarios.json", "conversations.json"))
    general = [scenario for text in own for scenario in Suites.model_validate_json(text).scenarios]
    return Script(now=trial.now, scenarios=[*general, *trial.scenarios])


def read_cases(path: Path) -> list[Scenario]:
    scenarios = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (line := line.strip().removeprefix("\ufeff")):
            continue
        try:
            case = Case.model_validate_json(line)
        except ValidationError as error:
            raise UserError(f"{path.name} line {number}: {explain(error)}") from error
        step = Step(
            say=case.text.replace("\0", ""), verdicts=ALLOWED[case.expect], pairs=case.pairs, absent=case.absent
        )
        scenarios.append(Scenario(suite=CASES, line=case.id or number, turns=[step]))
    if not scenarios:
        raise UserError(f"{path.name} holds no case")
    return scenarios
