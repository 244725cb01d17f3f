"""Whose each fact is: the patient's, a relative's, a nursing mother's child's, or one of several patients'."""

import re
from bisect import bisect_right

from skills.medication.facts import FEMALE, MALE, Entity
from skills.medication.reading.tokens import Token
from skills.medication.rules.graph import ConflictGraph

MAX_PATIENTS = 30

_MOTHERS = frozenset(["妊娠", "哺乳期", "备孕", "产后"])
_FEMALE = re.compile("女(?![儿朋友婿])|她|老太|奶奶|阿姨|大[妈娘姐]|姑娘|(?<![a-z])(?:female|woman)")
_MALE = re.compile(
    "男(?![科朋友方医护]|性化)|老先生|大[爷叔]|老爷子|小伙|老头|前列腺(?!素)|(?<![a-z])(?:male|man)(?![a-z])"
)
_STATED_SEX = re.compile("男|女(?!儿)|male")
_ANOTHER_SUBJECT = "end pause patient self me pronoun"


def sex(typed: str, folded: str) -> list[Entity]:
    word = _FEMALE.search(folded) or _MALE.search(folded)
    return [Entity(typed[word.start() : word.end()], FEMALE if word.re is _FEMALE else MALE, "sex")] if word else []


def mark_relatives(tokens: list[Token], folded: str) -> None:
    stated = _STATED_SEX.search(folded)
    for token in tokens:
        if "illness" in token.tags and _is_family_history(token):
            token.mark("relative")
        elif "relative" in token.tags and _is_not_the_patient(token, bool(stated and stated.start() < token.start)):
            for name in token.up_to(token.later(_ANOTHER_SUBJECT)):
                if name.present and name.entities[0].name != "哺乳期":
                    name.mark("relative")


def _is_family_history(name: Token) -> bool:
    if name.section == "family":
        return name.earlier("heading relative patient self")("heading relative")
    return bool(name.last.after("family", over="done") or name.first.before("family", over="have"))


def _is_not_the_patient(relative: Token, after_a_sex: bool) -> bool:
    """People also ask on a relative's behalf, so a clause is set aside only when there is another patient."""
    if not _is_the_subject(relative) or relative.later("wish can").later("drug"):
        return False
    end = relative.later(_ANOTHER_SUBJECT)
    also = end.later("have choose alike", until="drug condition")
    if also.previous.text == "也" and also.previous.previous("patient self me pronoun") and also.closes():
        return False
    whose = relative.before("patient me pronoun", over="done")
    introduced = after_a_sex or relative.earlier("value patient", until="")
    if whose("patient") or relative("patient") or (introduced and not whose("me")):
        return True
    return _turns_to_the_patient(end.previous, whose)


def _is_the_subject(relative: Token) -> bool:
    """Whether the relative has or takes something, rather than tells, buys, lends or shares it."""
    verb = relative.next
    if verb.text == "的" or relative.before("and", over="pronoun me") or (verb("take") and verb("for weak")):
        return False
    return bool(
        relative.after(
            "condition value drug", over="adverb all past have once ongoing take carry colon now time degree"
        )
    )


def _turns_to_the_patient(token: Token, whose: Token) -> bool:
    if token.later("for", until="").next("pronoun relative"):
        return False
    own = token.later("self", until="")
    if own.previous("me") or (whose("pronoun") and own.previous.text == whose.text):
        return True
    verb = token.later("me", until="").after("take have", over="adverb now ongoing wish can not")
    if verb and not verb("for"):
        return True
    patient = token.later("patient", until="")
    in_general = patient.previous("condition") and patient.touches  # 糖尿病患者能吃吗
    return not whose("me") and bool((patient and not in_general) or own.later("not tolerated"))


def number_the_patients(tokens: list[Token]) -> None:
    """Patients are kept apart only when each has drugs of their own, and nothing is said of them together."""
    marks = [token for token in tokens if token("bed another patient") and _opens_a_patient(token)]
    labels = {(mark.previous if mark("bed") else mark.next).text + mark.text for mark in marks}
    if not marks or len(labels) < len(marks) or any(token("all they") for token in tokens):
        return
    starts = [0, *(mark.start for mark in (marks if marks[0]("another") else marks[1:]))]
    numbers = {token: bisect_right(starts, token.start) for token in tokens if token.entities}
    if 1 < len(starts) == len({number for token, number in numbers.items() if token("drug")}) <= MAX_PATIENTS:
        for token, number in numbers.items():
            for entity in token.entities:
                entity.patient = number


def _opens_a_patient(token: Token) -> bool:
    """3床, 另一个病人 or 患者乙, at the start of a clause."""
    first = token.previous if token("bed") else token
    named = first("number") or (token("another") and token.next("patient")) or token.next.text in ("甲", "乙", "丙")
    return (
        named and (first.previous("end pause colon") or first.spaced) and not token.after("done alike", over="patient")
    )


def set_aside_the_child(graph: ConflictGraph, tokens: list[Token]) -> None:
    """In 哺乳期，宝宝3个月 the patient is the mother, unless the drug is for the child."""
    present = [(t, graph.tags_of(t.entities[0])) for t in tokens if t("population value") and t.present]
    children = [token for token, kinds in present if "儿童" in kinds and _age(token) < 10]
    mothers = [token for token, kinds in present if not _MOTHERS.isdisjoint(kinds)]
    adults = mothers + [token for token, _ in present if _age(token) >= 18]
    if not children or not adults or any(_is_for_the_child(token, children) for token in tokens if token("drug")):
        return
    for_the_parent = any(token("drug") and token.earlier("mother me self") for token in tokens)
    if for_the_parent or (mothers and mothers[0].start < children[0].start):
        for child in children:
            if child.entities[0].patient == adults[0].entities[0].patient:
                child.mark("relative")


def _age(token: Token) -> float:
    value = token.entities[0].value
    return value.high if value and value.measure == "age" else -1


def _is_for_the_child(drug: Token, children: list[Token]) -> bool:
    who = drug.earlier("mother me self pronoun population value")
    return who.text == "他" or who.previous("for") or (who in children and bool(who.between(drug, "take")))
