"""Accounts for the clinical words that no name or rule explained, so that a verdict can say what it did not read."""

from collections.abc import Iterator
from dataclasses import replace

from engine.text.folding import fold
from skills.medication import words
from skills.medication.facts import Entity
from skills.medication.reading.lexicon import Lexicon
from skills.medication.reading.tokens import EDGE, Token, link, tags

MAX_UNREAD = 8
_MAX_GUESSES = 100
_LONGEST = 20  # characters

_DISEASE_ENDINGS = tuple(words.listed("disease_endings"))
_NOT_DISEASES = frozenset(words.listed("not_diseases"))
_COMPLAINTS = frozenset(words.listed("complaint_characters")[0])
_DAMAGE = frozenset(words.listed("damage_characters")[0])
_ORGANS = words.table("organs")
_BOUNDS = "end pause and colon open close drug value dose take wish can ask"


def name_diseases(typed: str, tokens: list[Token]) -> list[Token]:
    """The tokens, with one for each word that is spelt as a disease or stands as an allergen."""
    named: list[Token] = []
    for token in tokens:
        named.append(token)
        if "word" not in token.tags or not _ends_a_disease(token):
            continue
        first = token
        while first.previous("word") and not first.spaced and len(named) > 1 and named[-2] is first.previous and token.end - first.start < 6:
            named.pop()
            first = first.previous
        if token.end - first.start > 2 or token.next("allergic"):
            named[-1] = Token(first.start, token.end, "", tags("condition illness"))
            named[-1].entities = [Entity(typed[first.start : token.end], "", "condition")]
            named[-1].spaced, named[-1].section = first.spaced, first.section
        elif first is not token:
            named[-1:] = [first, token]
    return link(named)


def _ends_a_disease(token: Token) -> bool:
    if token.next("allergic"):
        return token.before("carry", over="word").text == "对"
    return token.text.endswith(_DISEASE_ENDINGS) and token.text not in _NOT_DISEASES and not token.next("word")


def list_the_unlisted(lexicon: Lexicon, entities: list[Entity]) -> list[Entity]:
    """Marks the conditions that we do not know, and returns guesses at them, to be asked about if they matter."""
    guesses = []
    unlisted = [e for e in entities if e.kind == "condition" and not e.name and e.status in ("present", "past")]
    for entity in unlisted[:_MAX_GUESSES]:
        if guess := lexicon.similar_condition(fold(entity.text)):
            guesses.append(replace(entity, name=guess, uncertain=True, aside=True))
    for entity in unlisted:
        entity.name, entity.status = entity.text, "unlisted"
    return guesses


def complaints(typed: str, tokens: list[Token]) -> list[str]:
    """The phrases that speak of the body in words we have no meaning for, unless they are denied."""
    return list(dict.fromkeys(_complaints(typed, tokens)))[:MAX_UNREAD]


def _complaints(typed: str, tokens: list[Token]) -> Iterator[str]:
    covered = 0
    for token in tokens:
        if token.start < covered or not token("word rash") or _COMPLAINTS.isdisjoint(token.text):
            continue
        first = last = token
        while not (first.spaced or first.previous(f"{_BOUNDS} patient")) and token.end - first.start < _LONGEST:
            first = first.previous
        while not (last.next.spaced or last.next(_BOUNDS)) and last.end - first.start < _LONGEST:
            last = last.next
        covered = last.end
        if not (token.earlier("formal avert") or last.later("normal negative") or last("normal negative") or _is_explained(token)):
            while last is not token and last("filler add adverb pronoun me"):
                last = last.previous
            yield typed[first.start : last.end]


def _is_explained(token: Token) -> bool:
    drug = token.earlier("drug") if token("rash") else EDGE
    return bool(drug.entities) and drug.entities[0].status == "allergy"


def guess_at(phrases: list[str]) -> list[Entity]:
    """胃里烂过一个洞 may well be an ulcer. A guess is asked about only where it would change the verdict."""
    return [
        Entity(phrase, condition, "condition", uncertain=True, aside=True)
        for phrase in phrases
        if not _DAMAGE.isdisjoint(fold(phrase))
        for organ, condition in _ORGANS.items()
        if organ in fold(phrase)
    ]
