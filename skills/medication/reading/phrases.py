"""Quotes a condition or an allergy as a person would, with the words that qualify it: 严重骨质疏松, 磺胺过敏."""

import re

from skills.medication import words
from skills.medication.reading.numbers import TIME
from skills.medication.reading.tokens import Token

_BEFORE = re.compile(f"{words.any_of(words.listed('qualifiers_before'))}{{0,3}}$")
_AFTER = re.compile(
    f"{words.any_of(words.listed('qualifiers_after'))}{{0,3}}(?:(?<=后)第?{TIME}|(?:[1-4一二三四]|iv|i{{1,3}})[期级度])?"
)
_SAYS_ALLERGY = re.compile("(?:类?(?:药物?|抗生素)?(?:严重)?过敏(?:性休克)?史?|皮试阳性)?")
_LONGEST_QUALIFIER = 12


def add(typed: str, folded: str, names: list[Token]) -> None:
    for at, name in enumerate(names):
        allergen = name.entities[0].status == "allergy"
        if name("drug") and not allergen:
            continue
        first = at - 1 if at and _one_phrase(names[at - 1], name) else at
        last = at + 1 if at + 1 < len(names) and _one_phrase(name, names[at + 1]) else at
        start, end = names[first].start, names[last].end
        floor = max(names[first - 1].order_end if first else 0, start - _LONGEST_QUALIFIER)
        ceiling = names[last + 1].start if last + 1 < len(names) else len(typed)
        before = _BEFORE.search(folded, floor, start)
        after = _SAYS_ALLERGY.match(folded, end) if allergen else _AFTER.match(folded, end, ceiling)
        for entity in name.entities:
            entity.phrase = typed[before.start() if before else start : after.end() if after else end].lstrip("的")


def _one_phrase(first: Token, second: Token) -> bool:
    """糖尿病视网膜病变, 低钾2.8."""
    touch = first.end == second.start and first("illness") and second("illness value")
    return touch and first.entities[0].status == second.entities[0].status
