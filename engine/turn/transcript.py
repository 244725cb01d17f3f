"""What a picture or a voice message says, in words."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Transcript:
    text: str  # is answered as if it had been typed
    shown: str  # follows the answer, for the person to compare
    doubts: Sequence[str] = ()  # questions about what may have been misread
