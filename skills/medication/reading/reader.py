"""From a message to its facts, in three stages: layout, words, and what each clause asserts."""

import re
from dataclasses import dataclass

from engine.errors import UserError
from engine.text.folding import fold
from skills.medication import words
from skills.medication.facts import Facts
from skills.medication.reading import layout, lists, names, order_words, phrases, tokens, unknown, unread
from skills.medication.reading.assertions import allergies, conditions, drugs, kinship, people, timeline
from skills.medication.reading.lexicon import Lexicon
from skills.medication.reading.tokens import Token
from skills.medication.rules.graph import ConflictGraph

MAX_CHARS = 20_000

_LETTERS = {"unknown": "U", "drug": "D", "reaction": "R", "gene": "G", "illness": "C", "population": "P"}
_LETTERS |= {"food": "F", "value": "V", "ignored": "_"}
_HINT = re.compile(
    f"[{words.listed('rare_characters')[0]}药片丸囊吃服喝用孕岁男女肾肝血心酒钾钠]|病人|患者|肌酐|一起|冲突|{words.any_of(words.listed('endings'))}"
    r"|\d ?(?:mg|ml)|(?:gfr|cr|cl|k\+?|inr|qtc?|alt|plt)\W{0,2}\d"
)


@dataclass
class Message:
    """`skeleton` is the folded text with one capital letter for each name.

    D is a drug with its dose, U an unknown one, C a disease, R one that may be a reaction to a drug, P a population,
    F a food or allergen, G a gene and V a value.
    """

    facts: Facts
    skeleton: str


class Reader:
    def __init__(self, graph: ConflictGraph) -> None:
        self._graph = graph
        self.lexicon = Lexicon(graph.knowledge)
        self._last_look = ("", False)

    def may_be_medical(self, text: str) -> bool:
        """A quick look, which spares small talk a full reading. The router and each tool ask about the same text."""
        seen, medical = self._last_look
        if text != seen:
            folded = fold(text)
            medical = bool(_HINT.search(folded)) or self.lexicon.has_a_name(folded, text)
            self._last_look = text, medical
        return medical

    def read(self, text: str) -> Message:
        if len(text) > MAX_CHARS:
            raise UserError(f"文字超过 {MAX_CHARS} 字，请分开核对")
        page = layout.read(text)
        chain = self._words(text, page)
        skeleton = _skeleton(fold(text), chain)
        self._assert(page, chain)
        message = Message(self._facts(text, page, chain), skeleton)
        tokens.unlink(chain)
        return message

    def _words(self, text: str, page: layout.Page) -> list[Token]:
        chain = tokens.around(page, names.find(self.lexicon, text, page.text))
        chain = unread.name_diseases(self.lexicon, text, unknown.find(self.lexicon, text, chain))
        return lists.gather(self._graph, text, chain)

    def _assert(self, page: layout.Page, chain: list[Token]) -> None:
        """The first rule to claim a name decides."""
        for token in chain if page.unticked else ():
            if token.start in page.unticked:
                token.mark("hypothetical")
        people.number_the_patients(chain)
        people.mark_relatives(chain, page.text)
        allergies.mark(self._graph, chain)
        conditions.mark(chain)
        drugs.mark(self._graph, chain)
        timeline.mark(self._graph, chain)
        kinship.mark(self._graph, chain)
        people.set_aside_the_child(self._graph, chain)

    def _facts(self, text: str, page: layout.Page, chain: list[Token]) -> Facts:
        named = [token for token in chain if token.entities]
        phrases.add(text, page.text, named)
        orders = [order_words.Named(t.start, t.end, t.entities, t.order_start) for t in named if "drug" in t.tags]
        order_words.attach(text, page.text, orders)
        entities = [entity for token in named for entity in token.entities]
        # An unknown name that is denied or a relative's needs no question; its stand-in entity says which it is.
        unknowns = [t.unknown for t in named if t.unknown and t.entities[0].status in ("present", "allergy")]
        complaints = unread.phrases(text, chain)
        entities += unread.list_the_unlisted(self.lexicon, entities) + unread.guess_at(complaints)
        entities = [entity for entity in entities if entity.name] + people.sex(text, page.text)
        order_words.note_uses(self._graph.doses, page.text, entities)
        return Facts(entities, list(dict.fromkeys(unknowns)), complaints)


def _skeleton(folded: str, chain: list[Token]) -> str:
    pieces, at = [], 0
    for token in chain:
        if token.entities or "ignored" in token.tags:
            pieces += [folded[at : token.start], next(_LETTERS[tag] for tag in _LETTERS if tag in token.tags)]
            at = token.order_end
    return "".join(pieces) + folded[at:]
