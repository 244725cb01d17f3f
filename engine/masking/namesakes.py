"""Patients whose name is also a word that masking spares, such as the herb 白薇."""

import re

from engine.masking import name_cues as cues
from engine.masking.kinds import Hit, Kind
from engine.masking.names import LIKELY_SURNAME, TELLING

PATIENT = re.compile(r"(?:患者|病人|患儿|产妇|孕妇|受试者|[\d号] ?床|(?P<label>姓 {0,3}名|名字|名叫))[ :是为叫]{0,3}\Z")
LONGEST_CUE = 8
NAME_SHAPE = re.compile(f"{LIKELY_SURNAME}{TELLING}{{1,2}}")
# What is said of a drug and not of a person.
OF_A_DRUG = re.compile(
    r"过敏|中毒|[和与及、+]|[能可要已]?(?:停|[加减过]量|用[了量])| ?[\d.]+ ?(?:m?g|克|钱)", re.IGNORECASE
)


def is_a_patient(text: str, hit: Hit) -> bool:
    """Whether a name stands where only a person would, whatever else its characters mean."""
    cue = hit.kind is Kind.NAME and PATIENT.search(text, max(hit.start - LONGEST_CUE, 0), hit.start)
    if not cue:
        return False
    if cue["label"]:
        return True
    if not NAME_SHAPE.fullmatch(text, hit.start, hit.end):
        return False
    return bool(cues.DEMOGRAPHICS.match(text, hit.end)) or not OF_A_DRUG.match(text, hit.end)
