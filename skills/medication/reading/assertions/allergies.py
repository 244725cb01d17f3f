"""Which drugs and foods the patient reacts to."""

from dataclasses import replace

from skills.medication import words
from skills.medication.reading.tokens import EDGE, Token, tags
from skills.medication.rules.graph import ConflictGraph

_REMEDIES = frozenset(words.listed("remedies_for_reactions"))
_SHOCK = "休克"  # after a drug it is anaphylaxis
_SIGNS = tags("allergic allergic_to skin_test positive rash reaction heading")
# What may stand between an allergen and 过敏, and between a drug and the reaction to it.
_TO_THE_WORD = (
    "suffix medicine all have past degree will adverb done once then when history not whether maybe test colon open"
)
_TO_THE_REACTION = "take stop done once then when onset cause degree pause adverb suffix medicine"


def mark(graph: ConflictGraph, tokens: list[Token]) -> None:
    if all(_SIGNS.isdisjoint(token.tags) and not token.text.startswith(_SHOCK) for token in tokens):
        return
    items = [token for token in tokens if token("drug food") and token.present]
    for item in items:
        if word := _allergy_word(item):
            _mark_as_said(item, word)
        elif word := _introduction(item):
            item.mark("denied" if word.before("not", over="carry") else "allergy")
        elif item("drug") and (_caused_a_reaction(graph, item) or _was_stopped_for_one(item)):
            item.mark("allergy")
        elif item.later("maybe", until="end drug").after("allergic", over="will filler"):
            item.mark("allergy")  # 未做青霉素皮试，以前好像过敏
            item.doubt()
    _mark_the_section(graph, items)
    _propose_again(items)
    _mark_by_a_part_of_the_name(tokens, items)


def _allergy_word(item: Token) -> Token:
    """The 过敏 or 皮试阳性 that is said of an item. In 吃华法林、青霉素过敏 it is said only of the last."""
    last = item.last
    if last.next("open") and not last.next.next("allergic"):
        last = last.next.later("close") or last
    word = last.after("allergic positive", over=_TO_THE_WORD)
    if not word and last.next("suffix"):
        word = last.later("allergic", until="end pause take")  # 等解热镇痛药过敏
    word = word or _word_after_a_pause(item)
    if word("positive") and not (last.between(word, "skin_test") or last.previous("skin_test")):
        return EDGE
    taken = item.first.before("take", over="ongoing done") and not last.between(word, "all then when")
    return EDGE if taken and item is not item.last else word


def _word_after_a_pause(item: Token) -> Token:
    """青霉素，过敏 and 青霉素，头孢都过敏."""
    if not item.first.previous("end pause") or item.order_end > item.end:
        return EDGE
    word = item.after("allergic", over="pause forbid take will")
    if word and word.closes():
        return word
    return item.after("all", over="pause drug food and").after("allergic")


def _mark_as_said(item: Token, word: Token) -> None:
    lead = item.first.before("not whether maybe avert unsure", over="carry have adverb degree")
    answer = word.after("answer negative", over="colon history")
    asked = word.next.text in ("吗", "么") and not word.after("allergic choose have", over="ask")
    doubt = item.last.between(word, "whether maybe")
    if doubt("will"):
        return  # 会不会过敏 asks about the drug
    intolerant = word.text.endswith("耐受") and not (lead("not") or item.last.between(word, "not"))
    if doubt or intolerant or lead("whether maybe unsure") or (asked and item.first.previous.text == "对"):
        item.mark("allergy")
        item.doubt()
    elif lead("not") or item.last.between(word, "not") or (answer and answer.closes()):
        item.mark("denied")
    elif not (lead("avert") or asked or word.next("then_what risk") or (word.spaced and word.next("drug colon"))):
        item.mark("allergy")


def _introduction(item: Token) -> Token:
    """The word before an allergen: 过敏的药有青霉素, allergic to sulfa, 除青霉素外无其他过敏."""
    if item.first.previous("except"):
        return item.first.previous if item.later("allergic") else EDGE
    word = item.first.before("allergic allergic_to", over="medicine done have colon adverb open")
    if word("allergic_to"):
        return word
    of_another = word.previous("drug condition") or word.before("not", over="medicine degree")
    introduces = word.between(item.first, "medicine colon open") or (word.text != "过敏" and word.next("have adverb"))
    return word if word and introduces and not of_another else EDGE


def _caused_a_reaction(graph: ConflictGraph, drug: Token) -> bool:
    """吃别嘌醇起了皮疹, 头孢曲松过敏性休克史. Without a word between, a remedy stands beside what it treats."""
    reaction = drug.after("rash illness", over=_TO_THE_REACTION)
    shocked = reaction.text.startswith(_SHOCK) and (drug.next("then when") or reaction.next("once done"))
    if not (reaction("rash reaction") or shocked):
        return False
    asked = reaction.next("ask then_what") and not reaction.text.isascii()  # English asks at the start
    if asked or reaction.after("better", over="adverb already done degree"):
        return False
    if drug.between(reaction, "will") and reaction.later("ask"):
        return False
    if drug.between(reaction, "pause"):
        return (drug.previous("once done") or drug.next("then")) and bool(drug.between(reaction, "onset"))
    if drug.next is reaction:
        stated = not reaction.spaced or reaction.text.isascii() or reaction.next("history")
        return stated and _REMEDIES.isdisjoint(graph.tags(drug.entities[0].name))
    return bool(drug.between(reaction, "then when onset cause done once"))


def _was_stopped_for_one(drug: Token) -> bool:
    """因严重皮疹停了奈韦拉平."""
    reaction = drug.before("stop", over="done take").before("rash reaction", over="then")
    return bool(reaction.earlier("because", until="end pause"))


def _mark_the_section(graph: ConflictGraph, items: list[Token]) -> None:
    """Under 过敏史 a name is an allergen until the list gives way to a dose, a verb or a question."""
    listed = [item for item in items if item.section == "allergy" and item.present and _is_in_the_list(item)]
    for item in listed:
        item.mark("allergy")
    if len(listed) > 1 and not any(item.present and item("drug") for item in items):
        last = listed[-1]
        concept = graph.knowledge.concepts.get(last.entities[0].name)
        loose = last.first is last and not last.line and (last.spaced or last.previous("pause"))
        if loose and concept and concept.kind in ("ingredient", "product"):
            last.mark("present")  # 过敏史:青霉素，阿莫西林


def _is_in_the_list(item: Token) -> bool:
    heading = item.earlier("heading", until="")
    if not heading or heading.previous("answer") or heading.next("answer undecided") or item.order_end > item.end:
        return False
    before = list(heading.up_to(item))
    if item.first.earlier("take wish can add switch") or any(t.text == "。" or t.order_end > t.end for t in before):
        return False
    return not item.first.earlier("drug food", until="heading") or not item.last.next("can take ask")


def _propose_again(items: list[Token]) -> None:
    """In 吃别嘌醇起了皮疹，还能吃吗 the drug is both the allergen and what is asked about."""
    drugs = [item for item in items if item("drug")]
    allergens = [drug for drug in drugs if drug.entities[0].status == "allergy"]
    if len(allergens) == 1 and not any(drug.present for drug in drugs):
        word = allergens[0].later("can wish still", until="")
        verb = word.after("take ask", over="again")
        if verb and (word.previous("again") or word.next("again") or word("still")) and not verb.later("what"):
            allergens[0].entities.append(replace(allergens[0].entities[0], status="present"))


def _mark_by_a_part_of_the_name(tokens: list[Token], items: list[Token]) -> None:
    """淀粉 is no drug, but an allergy to it may well be one to 羟乙基淀粉."""
    words_before = (token.previous for token in tokens if token("allergic") and token.previous("word"))
    allergens = {
        word.text for word in words_before if len(word.text) > 1 and not word.earlier("not", until="end pause")
    }
    for drug in items:
        if drug("drug") and drug.present and (part := next((each for each in allergens if each in drug.text), "")):
            drug.entities.append(replace(drug.entities[0], text=part, status="allergy", uncertain=True))
