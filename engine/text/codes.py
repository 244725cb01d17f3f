"""Codes, such as a participant's, as people type them."""

import re

from engine.text.folding import narrow


def spelling(code: str) -> str:
    """A participant's code without the width, case, marks and leading zeros that people vary: Ｐ-005 is P5."""
    parts = re.findall(r"\d+|[^\W\d_]+", narrow(code).upper())
    return "-".join(part.lstrip("0") or "0" if part.isdecimal() else part for part in parts)
