"""From a message to its facts."""

import re
from dataclasses import dataclass, field, replace

from engine.errors import UserError
from engine.text.folding import fold
from skills.medication import words
from skills.medication.concepts import INJECTED, LOCAL_ROUTES, Meaning
from skills.medication.facts import FEMALE, MALE, Entity, Facts, Unknown
from skills.medication.reading import context, forms, order_words, relations, unknown
from skills.medication.reading.lexicon import Lexicon, Span
from skills.medication.reading.numbers import TIME
from skills.medication.rules.graph import ConflictGraph

MAX_CHARS = 20_000
MAX_MENTIONS = 1500
MAX_UNKNOWN = 100
MAX_OPTIONS = 4

_LETTERS = {"population": "P", "food": "F", "allergen": "F", "gene": "G"}
_REACTIONS = frozenset(words.listed("reactions"))
_ABSORBED = frozenset(words.listed("absorbed"))
_FEMALE = re.compile("女(?![儿朋友婿])|她|老太|奶奶|阿姨|大[妈娘姐]|姑娘|(?<![a-z])(?:female|woman)")
_MALE = re.compile(
    "男(?![科朋友方医护]|性化)|老先生|大[爷叔]|老爷子|小伙|老头|前列腺(?!素)|(?<![a-z])(?:male|man)(?![a-z])"
)
_HINT = re.compile(
    f"[{words.listed('rare_characters')[0]}药片丸囊吃服喝用孕岁男女肾肝血心酒钾钠]|病人|患者|肌酐|一起|冲突|{words.any_of(words.listed('endings'))}"
    r"|\d ?(?:mg|ml)|(?:gfr|cr|cl|k\+?|inr|qtc?|alt|plt)\W{0,2}\d"
)
_QUALIFIED_BEFORE = re.compile(f"{words.any_of(words.listed('qualifiers_before'))}{{0,3}}$")
_QUALIFIED_AFTER = re.compile(
    f"{words.any_of(words.listed('qualifiers_after'))}{{0,3}}(?:(?<=后)第?{TIME}|(?:[1-4一二三四]|iv|i{{1,3}})[期级度])?"
)
_SAYS_ALLERGY = re.compile("(?:类?(?:药物?|抗生素)?(?:严重)?过敏史?|皮试阳性)?")
_LONGEST_QUALIFIER = 12


@dataclass
class Mention:
    """A stretch of the message. `letter` stands for it in the skeleton, and its dose runs on to `regimen_end`."""

    start: int
    end: int
    regimen_end: int
    letter: str
    entities: list[Entity] = field(default_factory=list)
    unknown: Unknown | None = None


@dataclass
class Message:
    """`skeleton` is the folded text with one capital letter for each mention: see context.py."""

    facts: Facts
    skeleton: str


class Reader:
    def __init__(self, graph: ConflictGraph) -> None:
        self._graph = graph
        self._concepts = graph.knowledge.concepts
        self.lexicon = Lexicon(graph.knowledge)

    def may_be_medical(self, text: str) -> bool:
        """A quick look, which spares small talk a full reading."""
        folded = fold(text)
        return bool(_HINT.search(folded)) or self.lexicon.has_a_name(folded, text)

    def read(self, text: str) -> Message:
        if len(text) > MAX_CHARS:
            raise UserError(f"文字超过 {MAX_CHARS} 字，请分开核对")
        folded = fold(text)
        mentions = self._known(text, folded)
        mentions = self._with_unknown(text, folded, mentions)
        skeleton, places = _skeleton(folded, mentions)
        if places:
            context.apply(skeleton, places)
        _add_phrases(text, folded, mentions)
        order_words.attach(text, [order_words.Named(m.start, m.end, m.entities) for m in mentions if m.letter in "DU"])
        entities = relations.settle(self._graph, skeleton, places)
        # An unknown name that is denied or a relative's needs no question; its stand-in entity says which it is.
        names = [m.unknown for m in mentions if m.unknown and m.entities[0].status in ("present", "allergy")]
        entities += self._list_the_unlisted(entities)
        entities = [entity for entity in entities if entity.name]
        order_words.note_uses(self._graph.doses, folded, entities)
        if sex := _FEMALE.search(folded) or _MALE.search(folded):
            entities.append(Entity(text[sex.start() : sex.end()], FEMALE if sex.re is _FEMALE else MALE, "sex"))
        return Message(Facts(entities, list(dict.fromkeys(names))), skeleton)

    def _known(self, text: str, folded: str) -> list[Mention]:
        spans = self.lexicon.scan(folded, text)
        if len(spans) > MAX_MENTIONS:
            raise UserError(f"药名和病名超过 {MAX_MENTIONS} 处，请分开核对")
        mentions: list[Mention] = []
        for at, span in enumerate(spans):
            floor = mentions[-1].regimen_end if mentions else 0
            if self.lexicon.is_drug(span.meanings):
                following = spans[at + 1] if at + 1 < len(spans) else Span(len(text), len(text))
                end = span.end - span.suffix
                drug_follows = self.lexicon.is_drug(following.meanings)
                wrapping = forms.wrap(folded, span.start, end, floor, following.start, drug_follows)
                if mentions and not wrapping.route:
                    wrapping = _with_the_list_s_route(folded, mentions[-1], wrapping)
                mentions.append(self._drug(text, folded, span, wrapping))
            elif span.shared and at and span.meanings and span.meanings == spans[at - 1].meanings:
                mentions[-1] = self._fact(text, spans[at - 1]._replace(end=span.end))  # 纯母乳喂养
            else:
                mentions.append(self._fact(text, span))
        return mentions

    def _drug(self, text: str, folded: str, span: Span, wrapping: forms.Wrapping) -> Mention:
        typed = text[wrapping.start : wrapping.end]
        doubtful = span.misspelt or len(span.meanings) > 1
        entities = [self._entity(typed, meaning, wrapping.route, doubtful) for meaning in span.meanings]
        for entity in entities:
            if wrapping.route_text and entity.route == wrapping.route:
                at = folded.rfind(wrapping.route_text, 0, wrapping.regimen_end)
                entity.route_text = text[at : at + len(wrapping.route_text)]
        name = Unknown(typed, tuple(entity.name for entity in entities)) if doubtful else None
        return Mention(wrapping.start, wrapping.end, wrapping.regimen_end, "D", entities, name)

    def _entity(self, typed: str, meaning: Meaning, route: str, uncertain: bool) -> Entity:
        if not self._concepts[meaning.concept].is_drug:
            return Entity(typed, meaning.concept, "condition", uncertain=uncertain)
        route = route or meaning.route
        if route in LOCAL_ROUTES and not _ABSORBED.isdisjoint(self._graph.tags(meaning.concept)):
            route = meaning.route
        return Entity(typed, meaning.concept, "drug", route=route, uncertain=uncertain)

    def _fact(self, text: str, span: Span) -> Mention:
        typed = text[span.start - span.shared : span.end]
        if span.value:
            return Mention(
                span.start, span.end, span.end, "V", [Entity(typed, span.value.measure, "value", value=span.value)]
            )
        if not span.meanings:
            return Mention(span.start, span.end, span.end, "_")
        name = span.meanings[0].concept
        letter = "R" if name in _REACTIONS else _LETTERS.get(self._concepts[name].kind, "C")
        entities = [self._entity(typed, meaning, "", len(span.meanings) > 1) for meaning in span.meanings]
        for entity in entities:
            entity.status = "denied" if span.stance == "denials" else "present"
            entity.uncertain |= span.misspelt or span.stance == "suspicions"
        return Mention(span.start, span.end, span.end, letter, entities)

    def _with_unknown(self, text: str, folded: str, known: list[Mention]) -> list[Mention]:
        pieces, at = [], 0
        for mention in known:
            is_class = mention.letter == "D" and self._concepts[mention.entities[0].name].kind == "class"
            letter = "K" if is_class else "D" if mention.letter == "D" else "X"
            pieces += [folded[at : mention.start], letter * (mention.regimen_end - mention.start)]
            at = mention.regimen_end
        left_over = "".join(pieces) + folded[at:]
        if not unknown.has_words(left_over):
            return known
        spans = unknown.find(left_over, self.lexicon.beginnings)
        if len(spans) > MAX_UNKNOWN:
            raise UserError(f"认不出的药名超过 {MAX_UNKNOWN} 处，请分开核对")
        taken = {at for start, end in spans for at in range(start, end)}
        diseases = [
            Mention(start, end, end, "C", [Entity(text[start:end], "", "condition")])
            for start, end in unknown.diseases(left_over)
            if taken.isdisjoint(range(start, end))
        ]
        known = sorted(known + diseases, key=lambda mention: mention.start)
        mentions, rest = [], known[::-1]
        for start, end in spans:
            while rest and rest[-1].regimen_end <= start:
                mentions.append(rest.pop())
            parts = []
            while rest and rest[-1].start < end:
                parts.append(rest.pop())
            mentions.append(self._unknown(text, folded, start, end, parts))
        return mentions + rest[::-1]

    def _unknown(self, text: str, folded: str, start: int, end: int, parts: list[Mention]) -> Mention:
        """A known name inside an unknown one is still checked, and so is the only near name; both only as a guess."""
        regimen_end = end
        if parts and parts[-1].regimen_end == end:
            end = parts[-1].end
        typed, spelling = text[start:end], folded[start:end]
        options = [] if unknown.names_no_drug(spelling) else self.lexicon.similar(forms.without_form(spelling))
        guesses = (
            options if len(options) == 1 else [e.name for part in parts for e in part.entities if e.kind == "drug"]
        )
        entities = [Entity(typed, name, "drug", uncertain=True, aside=True) for name in dict.fromkeys(guesses or [""])]
        return Mention(start, end, regimen_end, "U", entities, Unknown(typed, tuple(options[:MAX_OPTIONS])))

    def _list_the_unlisted(self, entities: list[Entity]) -> list[Entity]:
        """Marks the conditions that we do not know, and returns guesses at them, to be asked about if they matter."""
        guesses = []
        unlisted = [e for e in entities if e.kind == "condition" and not e.name and e.status in ("present", "past")]
        for entity in unlisted[:MAX_UNKNOWN]:
            if guess := self.lexicon.similar_condition(fold(entity.text)):
                guesses.append(replace(entity, name=guess, uncertain=True, aside=True))
        for entity in unlisted:
            entity.name, entity.status = entity.text, "unlisted"
        return guesses


def _with_the_list_s_route(folded: str, before: Mention, wrapping: forms.Wrapping) -> forms.Wrapping:
    """In 鞘注甲氨蝶呤和长春新碱 both are given so."""
    if before.letter != "D" or folded[before.regimen_end : wrapping.start] not in ("、", "+", "和", "与", "及"):
        return wrapping
    route, route_text = before.entities[0].route, fold(before.entities[0].route_text)
    if route_text and route in INJECTED and route_text not in folded[before.start : before.regimen_end]:
        return wrapping._replace(route=route, route_text=route_text)
    return wrapping


def _add_phrases(text: str, folded: str, mentions: list[Mention]) -> None:
    """A finding quotes a condition as a person would, with the words that qualify it."""
    for at, mention in enumerate(mentions):
        if not mention.entities or (mention.letter in "DU" and mention.entities[0].status != "allergy"):
            continue
        first = at - 1 if at and _one_phrase(mentions[at - 1], mention) else at
        last = at + 1 if at + 1 < len(mentions) and _one_phrase(mention, mentions[at + 1]) else at
        start, end = mentions[first].start, mentions[last].end
        floor = max(mentions[first - 1].regimen_end if first else 0, start - _LONGEST_QUALIFIER)
        ceiling = mentions[last + 1].start if last + 1 < len(mentions) else len(text)
        before = _QUALIFIED_BEFORE.search(folded, floor, start)
        after = (_SAYS_ALLERGY if mention.entities[0].status == "allergy" else _QUALIFIED_AFTER).match(
            folded, end, ceiling
        )
        for entity in mention.entities:
            entity.phrase = text[before.start() if before else start : after.end() if after else end].lstrip("的")


def _one_phrase(first: Mention, second: Mention) -> bool:
    """糖尿病视网膜病变, 低钾2.8."""
    touch = first.end == second.start and first.letter in "CR" and second.letter in "CRV"
    return touch and first.entities[0].status == second.entities[0].status


def _skeleton(folded: str, mentions: list[Mention]) -> tuple[str, dict[int, list[Entity]]]:
    pieces, places, at, length = [], {}, 0, 0
    for mention in mentions:
        gap = folded[at : mention.start]
        pieces += [gap, mention.letter]
        length += len(gap) + 1
        places[length - 1] = mention.entities
        at = mention.regimen_end
    return "".join(pieces) + folded[at:], places
