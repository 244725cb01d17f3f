"""Patients whose name is also a word that masking spares, such as the herb 白薇."""

import re
from collections.abc import Iterator

from engine.masking import name_cues as cues
from engine.masking.kinds import Hit, Kind
from engine.masking.name_words import PLAIN_SURNAMES, SURE_SURNAMES, TELLING_CHARACTERS

# Most brand names start with a character that is also a surname (安, 艾, 乐), or have three characters.
NAME = f"[{SURE_SURNAMES}{PLAIN_SURNAMES}白石][{TELLING_CHARACTERS}]"
AFTER_PATIENT = re.compile(rf"(?:患者|病人|患儿|产妇|孕妇|受试者|床(?<=[\d号]床))[ :]{{0,2}}({NAME})")
ENDS = re.compile(r"\s*(?:[,。;]|\Z)|[今昨][天日晚]|[发住出入][烧热院]|的(?:家属|病|化验|医嘱)")
# What is said of a drug and not of a person, in the same clause.
OF_A_DRUG = re.compile(r"[^,。;]{0,6}(?:过敏|停[用药了]|[加减过]量|[用吃]完)")


def possible_namesakes(text: str) -> Iterator[Hit]:
    """Words shaped like a name, where a patient's name would stand. Each counts only if it is a spared word."""
    for found in AFTER_PATIENT.finditer(text):
        end = found.end()
        if cues.DEMOGRAPHICS.match(text, end) or (ENDS.match(text, end) and not OF_A_DRUG.match(text, end)):
            yield Hit(found.start(1), end, Kind.NAME)
