"""Makes a token, with its entities, of each name and value that the lexicon finds."""

from engine.errors import UserError
from skills.medication import words
from skills.medication.concepts import Meaning
from skills.medication.facts import Entity, Unknown
from skills.medication.reading import forms
from skills.medication.reading.lexicon import Lexicon, Span
from skills.medication.reading.tokens import Token, tags

MAX_MENTIONS = 1500

_TAGS = {"population": "population", "food": "food", "allergen": "food", "gene": "illness gene"}
_REACTIONS = frozenset(words.listed("reactions"))


def find(lexicon: Lexicon, typed: str, folded: str) -> list[Token]:
    spans = lexicon.scan(folded, typed)
    if len(spans) > MAX_MENTIONS:
        raise UserError(f"药名和病名超过 {MAX_MENTIONS} 处，请分开核对")
    names: list[Token] = []
    for at, span in enumerate(spans):
        if span.meanings and not lexicon.is_drug(span.meanings) and _is_injected(folded, span, names):
            span = span._replace(meanings=lexicon.vaccine_against(folded[span.start : span.end]) or span.meanings)
        if lexicon.is_drug(span.meanings):
            floor, ceiling = (
                names[-1].end if names else 0,
                spans[at + 1].start if spans[at + 1 : at + 2] else len(typed),
            )
            wrapping = forms.wrap(folded, span.start, span.end - span.suffix, floor, ceiling)
            names.append(_drug(lexicon, typed, folded, span, wrapping))
        elif span.shared and at and span.meanings and span.meanings == spans[at - 1].meanings:
            names[-1] = _fact(lexicon, typed, folded, spans[at - 1]._replace(end=span.end))  # 纯母乳喂养
        else:
            names.append(_fact(lexicon, typed, folded, span))
    return names


def _is_injected(folded: str, disease: Span, names: list[Token]) -> bool:
    """In 打乙肝 and 卡介苗和乙肝 a disease stands for its vaccine."""
    listed = names and names[-1].text.endswith("苗") and folded[names[-1].end : disease.start] in ("和", "与", "及")
    return bool(listed) or folded.endswith(("打", "打了", "打过", "接种", "接种了", "接种过"), 0, disease.start)


def _drug(lexicon: Lexicon, typed: str, folded: str, span: Span, wrapping: forms.Wrapping) -> Token:
    start, end = wrapping.start, wrapping.end
    token = Token(start, end, folded[start:end], tags("drug"))
    token.entities = [_entity(lexicon, typed[start:end], meaning) for meaning in span.meanings]
    for entity in token.entities:
        if entity.kind == "drug":
            entity.form, entity.route = wrapping.form, wrapping.route or entity.route
    if span.misspelt or len(span.meanings) > 1:
        token.doubt()
        token.unknown = Unknown(typed[start:end], tuple(entity.name for entity in token.entities))
    return token


def _entity(lexicon: Lexicon, typed: str, meaning: Meaning) -> Entity:
    if lexicon.is_drug([meaning]):
        return Entity(typed, meaning.concept, "drug", route=meaning.route)
    return Entity(typed, meaning.concept, "condition")


def _fact(lexicon: Lexicon, typed: str, folded: str, span: Span) -> Token:
    text = typed[span.start - span.shared : span.end]
    token = Token(span.start, span.end, folded[span.start : span.end], tags("value" if span.value else "ignored"))
    if span.value:
        token.entities = [Entity(text, span.value.measure, "value", value=span.value)]
    elif span.meanings:
        name = span.meanings[0].concept
        kind = "illness reaction" if name in _REACTIONS else _TAGS.get(lexicon.concepts[name].kind, "illness")
        token.tags = tags(f"condition {kind}")
        token.entities = [_entity(lexicon, text, meaning) for meaning in span.meanings]
        token.mark("denied" if span.stance == "denials" else "present")
        if span.misspelt or span.stance == "suspicions" or len(span.meanings) > 1:
            token.doubt()
    return token
