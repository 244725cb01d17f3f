"""Adds to a message's facts what only the inserts can recognise: their products, and the words of their clauses."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from engine.text.folding import fold
from skills.medication.evidence.library import Library
from skills.medication.facts import Entity, Facts

# The reader is shown one of these in place of words that it does not know, and so says whether they are denied or past.
_A_DRUG, _A_DISEASE = "依曲韦林", "嗜铬细胞瘤"
_CONTEXT_CHARS = 60
_SPARE_CHARS = 2
_PHRASE_CHARS = 4
MAX_PLACES = 5
_NOT = frozenset("不无未没非")
_CLAUSE = re.compile(r"[^\s,。;、?!]+")


def complete(library: Library, facts: Facts, text: str, earlier: Iterable[Entity]) -> Facts:
    facts = _with_products(library, facts, text)
    return replace(facts, entities=[*facts.entities, *_clause_words(library, facts, text, [*facts.drugs, *earlier])])


def may_hold(letters: set[str], words: str) -> bool:
    """A quick look, which spares most words a search."""
    return len(letters.intersection(words)) >= min(len(set(words)), 3)


def find_words(words: str, folded: str, *, nearly: bool = False) -> Iterator[tuple[int, int]]:
    """Where a text has these words. Longer ones may be reordered or padded (体质虚寒 for 体虚寒), but not changed.

    `nearly` also allows a third of their characters to be missing.
    """
    wanted = set(words) - set("的性病症")
    if len(wanted) < 3 or words in folded:
        yield from (found.span() for found in re.finditer(re.escape(words), folded))
        return
    enough = len(wanted) - len(wanted) // 3 if nearly and len(wanted) > 3 else len(wanted)
    if len(wanted.intersection(folded)) < enough:
        return
    for clause in _CLAUSE.finditer(folded):
        for start in (at for at in range(*clause.span()) if folded[at] in wanted):
            window = folded[start : min(start + len(words) + _SPARE_CHARS, clause.end())]
            if len(held := wanted.intersection(window)) >= enough:
                length = max(map(window.index, held)) + 1
                if _NOT.isdisjoint(set(window[:length]) - wanted):
                    yield start, start + length
                break


def _with_products(library: Library, facts: Facts, text: str) -> Facts:
    spans, floor = [], 0
    known = [entity.text for entity in facts.entities if entity.kind == "drug" and not entity.uncertain]
    for start, end in library.store.names_in(fold(text)):
        typed = text[start:end]
        is_new = start >= floor and not _within(known, text, start, end) and not _is_ours(library, typed)
        if is_new and (product := library.product(typed)):
            spans.append((start, end, product))
            floor = end
    if not spans:
        return facts
    products = []
    for start, end, product in spans:
        sample = _in_place(library, text, start, end, _A_DRUG) or Entity("", "", "drug")
        products.append(replace(sample, text=text[start:end], name=product, phrase=""))
    # What the reader made of a product's name goes: the 感冒 of 感冒丸, and its guesses.
    rest = text
    for start, end, _ in spans:
        rest = rest[:start] + "\n" * (end - start) + rest[end:]
    entities = [entity for entity in facts.entities if entity.text in rest or entity.text not in text]
    unknown = [name for name in facts.unknown if name.text in rest or name.text not in text]
    if len(unknown) < len(facts.unknown):  # an unknown name may have run on into a second one
        unknown += [name for name in library.read(rest).unknown if name not in unknown]
    return replace(facts, entities=entities + list({_said(each): each for each in products}.values()), unknown=unknown)


def _said(entity: Entity) -> object:
    return entity.text, entity.status, entity.route, entity.patient


def _is_ours(library: Library, name: str) -> bool:
    """Whether the reader knows the name as something that is no drug, which a brand must not take over."""
    return any(e.text == name and e.kind != "drug" and e.status != "unlisted" for e in library.read(name).entities)


def _within(names: list[str], text: str, start: int, end: int) -> bool:
    return any(text.find(name, max(end - len(name), 0), start + len(name)) >= 0 for name in names)


def _clause_words(library: Library, facts: Facts, text: str, drugs: list[Entity]) -> Iterator[Entity]:
    """The stretches of the message that say what a clause says, where the reader has no name for it."""
    folded = fold(text)
    for drug in facts.entities:
        if drug.kind == "drug" and drug.status != "allergy":
            folded = folded.replace(fold(drug.text), "。" * len(drug.text))
    letters = set(folded)
    sought = (item for drug in drugs for item in library.watched(drug).by_words.items())
    terms = [bans[0][1].term for spelling, bans in sought if may_hold(letters, spelling)]
    known = [entity.text for entity in facts.entities if entity.status != "unlisted"]
    for spelling, unread in {term.spelling: not term.needs for term in terms}.items():
        exact = list(find_words(spelling, folded))
        for start, end in (exact or list(find_words(spelling, folded, nearly=unread)))[:MAX_PLACES]:
            if _within(known, text, start, end):
                continue  # the reader has it
            sample = _in_place(library, text, start, end, _A_DISEASE) or Entity("", "", "condition")
            if sample.status in ("present", "past"):
                clause = next(each for each in _CLAUSE.finditer(folded) if each.end() > start)
                phrase = text[
                    max(clause.start(), start - _PHRASE_CHARS) : max(min(clause.end(), end + _PHRASE_CHARS), end)
                ]
                doubtful = sample.uncertain or not exact
                yield replace(sample, text=text[start:end], name=spelling, phrase=phrase, uncertain=doubtful)
                break


def _in_place(library: Library, text: str, start: int, end: int, sample: str) -> Entity | None:
    """What the reader makes of a name that it knows, in this place. Only a short text can tell patients apart."""
    reach = _CONTEXT_CHARS if len(text) > 10 * _CONTEXT_CHARS else len(text)
    facts = library.read(text[max(start - reach, 0) : start] + sample + text[end : end + reach])
    found = next((entity for entity in facts.entities if entity.name == sample), None)
    return replace(found, patient=0) if found and reach < len(text) else found
