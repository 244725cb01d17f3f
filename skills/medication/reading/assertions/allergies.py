"""Which drugs and foods the patient reacts to."""

from dataclasses import replace

from skills.medication import words
from skills.medication.reading.tokens import EDGE, Token, tags
from skills.medication.rules.graph import ConflictGraph

_REMEDIES = frozenset(words.listed("remedies_for_reactions"))
_SIGNS = tags("allergic allergic_to skin_test positive rash reaction heading")
# What may stand between an allergen and 过敏.
_LINKS = "suffix medicine all have past degree will adverb done once then when history"


def mark(graph: ConflictGraph, tokens: list[Token]) -> None:
    if all(_SIGNS.isdisjoint(token.tags) for token in tokens):
        return
    items = [token for token in tokens if token("drug food") and token.present]
    for item in items:
        if word := _allergy_word(item):
            _mark_as_said(item, word)
        elif _is_introduced(item) or (item("drug") and _caused_a_reaction(graph, item)):
            item.mark("allergy")
    _mark_the_section(graph, items)
    _propose_again(items)


def _allergy_word(item: Token) -> Token:
    """The 过敏 or 皮试阳性 that is said of an item. In 吃华法林、青霉素过敏 it is said only of the last."""
    last = item.last.next.later("close") if item.last.next("open") and not item.last.next.next("allergic") else item.last
    word = last.after("allergic positive", over=f"{_LINKS} not whether maybe skin_test test colon open")
    if not word and last.next("suffix"):
        word = last.later("allergic", until="end pause take")  # 等解热镇痛药过敏
    if not word and _stands_alone(item):
        word = _after_the_pause(item)
    if word("positive") and not (last.between(word, "skin_test") or last.previous("skin_test")):
        return EDGE
    taken = item.first.before("take", over="ongoing done") and not last.between(word, "all then when")
    return EDGE if word and taken and item is not item.last else word


def _stands_alone(item: Token) -> bool:
    return item.first.previous("end pause") and item.order_end == item.end


def _after_the_pause(item: Token) -> Token:
    """青霉素，过敏 and 青霉素，头孢都过敏."""
    word = item.after("allergic", over="pause forbid take will")
    if word and word.next("end pause"):
        return word
    return item.next.next.last.after("allergic", over="all") if item.next("pause") and item.next.next.next("all") else EDGE


def _mark_as_said(item: Token, word: Token) -> None:
    lead = item.first.before("not whether maybe avert unsure", over="carry have adverb degree")
    answer = word.after("answer negative", over="colon history")
    asked = word.next("ask then_what risk") and not word.next.next.next("allergic")
    if item.last.between(word, "whether maybe") or lead("whether maybe unsure"):
        item.mark("allergy")
        item.doubt()
    elif lead("not") or item.last.between(word, "not") or (answer and answer.next("end pause")):
        item.mark("denied")
    elif word.next.text == "吗" and item.previous.text == "对":
        item.mark("allergy")
        item.doubt()
    elif not (lead("avert") or (asked and word.next.text != "?") or _belongs_to_the_next(word)):
        item.mark("allergy")


def _belongs_to_the_next(word: Token) -> bool:
    """In 阿莫西林 过敏史青霉素 it is a heading."""
    return word.spaced and word.next("drug colon") and not word.next.spaced


def _is_introduced(item: Token) -> bool:
    """过敏的药有青霉素, allergic to sulfa, and 除青霉素外无其他过敏."""
    if item.first.previous("except"):
        return bool(item.later("allergic"))
    word = item.first.before("allergic allergic_to", over="medicine done have colon adverb open")
    if not word or not (word("allergic_to") or word.between(item.first, "have colon adverb open")):
        return False
    if word.before("not", over="medicine degree"):
        item.mark("denied" if word("allergic_to") else "present")
        return False
    return word("allergic_to") or not word.previous("drug food") and bool(word.between(item.first, "medicine colon open") or word.text != "过敏")


def _caused_a_reaction(graph: ConflictGraph, drug: Token) -> bool:
    """吃别嘌醇起了皮疹, 头孢曲松过敏性休克史. Without a word between, a remedy stands beside what it treats."""
    reaction = drug.after("rash reaction", over="take done once then when onset cause degree pause adverb suffix medicine")
    if not reaction or reaction.next("ask then_what") or reaction.after("better", over="adverb already done degree"):
        return False
    if drug.between(reaction, "will") and reaction.later("ask"):
        return False
    if drug.between(reaction, "pause"):
        used = drug.previous("once") or drug.next("then")
        return used and bool(drug.between(reaction, "onset"))
    touches = drug.next is reaction and not (reaction.spaced and not reaction.text.isascii())
    remedy = not _REMEDIES.isdisjoint(graph.tags(drug.entities[0].name))
    return (touches and not remedy) or bool(drug.between(reaction, "then when onset cause done once"))


def _mark_the_section(graph: ConflictGraph, items: list[Token]) -> None:
    """Under 过敏史 a name is an allergen until the list gives way to a dose, a verb or a question."""
    listed: list[Token] = []
    for item in items:
        if item.section == "allergy" and item.present and _goes_on_with_the_list(item):
            item.mark("allergy")
            listed.append(item)
    if len(listed) > 1 and not any(item.present and item("drug") for item in items):
        last = listed[-1]
        concept = graph.knowledge.concepts.get(last.entities[0].name)
        loose = last.first is last and not last.line and last.previous.text != ";"
        if loose and last("drug") and concept and concept.kind != "class":
            last.mark("present")  # 过敏史:青霉素 阿莫西林


def _goes_on_with_the_list(item: Token) -> bool:
    if item.earlier("take wish can add switch answer", until="heading") or item.order_end > item.end:
        return False
    first = not item.first.earlier("drug food", until="heading")
    return first or not (item.earlier("illness", until="heading drug close").text and item.previous("pause")) and not (
        item.last.next("can take ask") or item.previous.text == "。"
    )


def _propose_again(items: list[Token]) -> None:
    """In 吃别嘌醇起了皮疹，还能吃吗 the drug is both the allergen and what is asked about."""
    drugs = [item for item in items if item("drug")]
    allergens = [drug for drug in drugs if drug.entities[0].status == "allergy"]
    if len(allergens) == 1 and not any(drug.present for drug in drugs):
        again = allergens[0].later("can wish still", until="")
        if again and (again.after("take ask", over="add carry") or again.previous("add")):
            allergens[0].entities.append(replace(allergens[0].entities[0], status="present"))
