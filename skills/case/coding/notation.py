"""How 医保版 codes are written."""

import re
from functools import lru_cache

from engine.text.folding import narrow
from skills.case.coding.model import Axis

DIAGNOSIS = re.compile(r"[A-Z]\d\d\.[\dx]\d\d(?:x\d{3})?(?:\+[A-Z]\d\d(?:\.\d)?\*)?")
PROCEDURE = re.compile(r"\d\d\.\d[\dx](?:[\dA-Z]{2,3}(?:x\d{3})?|\dx\d{4})")
MORPHOLOGY = re.compile(r"M?\d{4,6}/\d")
NUMBER = re.compile(r"(\d{1,2})\.(\d{1,4})")


@lru_cache(2**16)
def canonical(code: str) -> str:
    """The table's spelling: half-width, capitals but for the x, and the zeros that Excel drops from 00.0100."""
    code = "".join(narrow(code).split()).upper().replace("†", "+").replace("×", "X")
    if number := NUMBER.fullmatch(code):
        return f"{number[1]:0>2}.{number[2]:0<4}"
    return code[:1] + code[1:].replace("X", "x")


def axis_of(code: str) -> Axis | None:
    """None when the code does not have the shape of either."""
    if DIAGNOSIS.fullmatch(code):
        return Axis.DIAGNOSIS
    return Axis.PROCEDURE if PROCEDURE.fullmatch(code) else None
