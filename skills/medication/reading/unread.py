"""Accounts for the clinical words that no name or rule explained, so that a verdict can say what it did not read."""

import re
from collections.abc import Iterator
from dataclasses import replace

from engine.text.folding import fold
from skills.medication import words
from skills.medication.facts import Entity
from skills.medication.reading.lexicon import Lexicon
from skills.medication.reading.tokens import EDGE, Token, link, tags

_MAX_GUESSES = 100
_LONGEST_DISEASE = 8  # characters
_LONGEST_PHRASE = 10

_DISEASE_ENDINGS = tuple(words.listed("disease_endings"))
_NOT_DISEASES = frozenset(words.listed("not_diseases"))
_GUESSES = words.table("guesses")
_IN_A_PHRASE = "word rash illness once done filler number degree not have onset operation answer"


def name_diseases(lexicon: Lexicon, typed: str, tokens: list[Token]) -> list[Token]:
    """The tokens, with one for each stretch that is spelt as a disease, or nearly so, or stands as an allergen."""
    named: list[Token] = []
    for token in tokens:
        first = token
        if (
            named
            and _are_loose(named[-1], token)
            and (meant := lexicon.misspelt_condition(named[-1].text + token.text))
        ):
            token = named.pop().through(token, "", tags("condition illness"))
            token.entities = [Entity(typed[token.start : token.end], meant, "condition", uncertain=True)]
        elif token("word suffix") and _ends_a_disease(token):
            while first.touches and first.previous("word") and token.end - first.previous.start <= _LONGEST_DISEASE:
                first = first.previous
            if (token.end - first.start > 2 and not _is_only_an_ending(first, token)) or token.next("allergic"):
                while named and named[-1].start >= first.start:
                    named.pop()
                token = first.through(token, "", tags("condition illness"))
                token.entities = [Entity(typed[token.start : token.end], "", "condition")]
        named.append(token)
    return link(named)


def _are_loose(first: Token, second: Token) -> bool:
    """Whether two characters touch, and make no word."""
    both_words = "word" in second.tags and "word" in first.tags
    return both_words and len(first.text) == len(second.text) == 1 and second.touches


def _is_only_an_ending(first: Token, last: Token) -> bool:
    """What is left of 溃疡性疾病 once 溃疡 has been read."""
    return first is last and last.text in ("性疾病", "综合症")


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
        else:
            guesses += [replace(each, status=entity.status, patient=entity.patient) for each in guess_at([entity.text])]
    for entity in unlisted:
        entity.name, entity.status = entity.text, "unlisted"
    return guesses


def phrases(typed: str, tokens: list[Token]) -> list[str]:
    """What is said of the body in words that mean nothing to us, items listed with drugs, and unspelt regimens."""
    return list(dict.fromkeys(typed[first.start : last.end] for first, last in _unread(tokens)))


def _unread(tokens: list[Token]) -> Iterator[tuple[Token, Token]]:
    covered = 0
    for token in tokens:
        if "latin" in token.tags and token.after("regimen", over="number") and not token.later("drug", until="end"):
            yield token, token.after("regimen", over="number")
        elif "word" in token.tags and (last := _end_of_a_listed_item(token)):
            covered = last.end
            yield token, last
        elif token("body rash") and token.start >= covered:
            first, last = _phrase_around(token)
            covered = last.end
            if last.end - first.start > 1 and not _needs_no_reading(token, last):
                yield first, last


def _end_of_a_listed_item(first: Token) -> Token:
    """Ordinary words that are listed with a drug may be one all the same: 护肝片和垂盆草."""
    if first.previous("word") and first.touches:
        return EDGE
    last = first
    while last.next("word") and last.next.touches and last.end - first.start < _LONGEST_PHRASE:
        last = last.next
    after_a_drug = first.previous("and") and first.previous.previous("drug")
    before_a_drug = last.next("and") and last.next.next("drug") and first.previous("take and end pause")
    return last if (after_a_drug or before_a_drug) and last.end - first.start > 1 else EDGE


def _phrase_around(token: Token) -> tuple[Token, Token]:
    first = last = token
    leading = "word illness" if len(token.text) > 1 else "word illness filler adverb have"  # 只有一个肾
    while first.touches and first.previous(leading) and token.end - first.previous.start <= _LONGEST_PHRASE / 2:
        first = first.previous
    reached = token
    while reached.next.touches and reached.next(_IN_A_PHRASE) and reached.next.end - first.start <= _LONGEST_PHRASE:
        reached = reached.next
        last = reached if reached("word rash illness") else last
    return first, last


def _needs_no_reading(token: Token, last: Token) -> bool:
    """It is denied or normal, or it is the reaction that made a drug an allergen."""
    if token.earlier("formal avert") or token.previous("not") or last.later("normal negative tolerated"):
        return True
    return any(entity.status == "allergy" for entity in token.earlier("drug").entities)


def guess_at(unread: list[str]) -> list[Entity]:
    """胃里烂过一个洞 may well be an ulcer. A guess is asked about only where it would change the verdict."""
    return [
        Entity(phrase, condition, "condition", uncertain=True, aside=True)
        for phrase in unread
        for condition, pattern in _GUESSES.items()
        if re.search(pattern, fold(phrase))
    ]
