"""The [trial] table of the settings file."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, SecretStr

from engine.settings import Section


class TrialSettings(Section):
    studies: list[Path] = Field(default_factory=list)
    # Goes into the address that REDCap's Data Entry Trigger calls. Without it that route is closed.
    trigger_secret: Annotated[SecretStr, Field(min_length=16)] | None = None
    all_clear: bool = False  # send the morning alert also when there is nothing to do
