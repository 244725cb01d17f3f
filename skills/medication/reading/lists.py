"""Joins tokens into orders, and orders and conditions into lists.

An order's token takes in its brand, and the dose and route that touch it, so that rules see one token for each drug.
"""

from skills.medication import words
from skills.medication.concepts import INJECTED, LOCAL_ROUTES
from skills.medication.facts import Entity
from skills.medication.reading.forms import ROUTES
from skills.medication.reading.tokens import EDGE, Token, link
from skills.medication.rules.graph import ConflictGraph

_ABSORBED = frozenset(words.listed("absorbed"))
_DILUENTS = frozenset(words.listed("diluents"))
_SWALLOWED = ("片", "胶囊", "丸", "颗粒")
_BEFORE_A_ROUTE = "dose number time route can wish adverb operation take filler everyday open close"
_LONGEST_ITEM = 4  # tokens


def gather(graph: ConflictGraph, typed: str, tokens: list[Token]) -> list[Token]:
    absorbed: set[Token] = set()
    for token in tokens:
        if "drug" in token.tags and token not in absorbed:
            absorbed.update(_other_name(graph, typed, token))
    tokens = link([token for token in tokens if token not in absorbed]) if absorbed else tokens
    given = {token: drug for token in tokens if "route" in token.tags and (drug := _given_by(graph, token))}
    for route, drug in given.items():
        _give(graph, drug, typed[route.start : route.end], ROUTES[route.text])
        drug.order_start = min(drug.order_start, route.start)
    drugs = [token for token in tokens if "drug" in token.tags]
    for drug in drugs:
        for entity in drug.entities:
            if entity.form and entity.route in LOCAL_ROUTES and not _ABSORBED.isdisjoint(graph.tags(entity.name)):
                entity.route = ""  # 硝酸甘油气雾剂 reaches the blood
        absorbed.update(_regimen(drug, given))
    tokens = link([token for token in tokens if token not in absorbed])
    _join(drugs, "drug")
    _join([token for token in tokens if "condition" in token.tags], "condition")
    for drug in drugs:
        _share_routes(graph, drug)
    _number(drugs)
    return tokens


def _other_name(graph: ConflictGraph, typed: str, drug: Token) -> list[Token]:
    """立普妥阿托伐他汀钙片 and 氨氯地平片(施慧达) are one drug each. Returns the tokens that it takes in."""
    bracketed = drug.next("open") and drug.next.next.next("close")
    other = drug.next.next if bracketed else drug.next
    if not other("drug") or not _is_one_drug(graph, drug, other, bracketed):
        return []
    own, others, last = drug.entities[0], other.entities[0], other.next if bracketed else other
    form, route = own.form or others.form, own.route or others.route
    if drug.unknown:
        drug.entities, drug.unknown, drug.tags = other.entities, None, other.tags
    drug.end = drug.order_end = last.end
    for entity in drug.entities:
        entity.text, entity.form, entity.route = typed[drug.start : drug.end], form, route
    return [*drug.up_to(last), last]


def _is_one_drug(graph: ConflictGraph, drug: Token, other: Token, bracketed: bool) -> bool:
    own, others = drug.entities[0], other.entities[0]
    if drug.unknown or other.unknown:
        known = others if drug.unknown else own
        both_unknown = drug.unknown and other.unknown
        return bracketed and not both_unknown and graph.knowledge.concepts[known.name].kind != "class"
    one_is_generic = (own.name in drug.text) != (others.name in other.text)
    two_products = other.spaced and ((own.form and others.form) or other.later("together"))
    return own.name == others.name and (bracketed or one_is_generic) and not two_products


def _given_by(graph: ConflictGraph, route: Token) -> Token:
    """The drug that a route belongs to, on its own line: the one that it touches, or else the one before it."""
    if (route.next.touches and route.next("illness")) or route.before("forbid not", over="can adverb"):
        return EDGE
    following = route.after("drug", over="dose done ongoing take colon")
    before = route.before("drug", over=_BEFORE_A_ROUTE)
    if following and before:
        # 华法林外用咪康唑 is about the second, and 布地奈德雾化 氨溴索 about the first, if they can be given so.
        apart = following.spaced or route.text.isascii() or following.after("route", over="dose")
        likely, other = (before, following) if apart else (following, before)
        fits = [_may_be_given(graph, drug.entities[0], ROUTES[route.text]) for drug in (likely, other)]
        return other if fits == [False, True] else likely
    alone = route.before("pause", over="dose can adverb") and route.closes(over="dose time can ask")
    return following or before or (route.earlier("drug", until="end condition") if alone else EDGE)


def _give(graph: ConflictGraph, drug: Token, route_text: str, route: str) -> None:
    """A tablet or an ointment keeps its route, whatever stands near. A liquid may be given in many ways."""
    for entity in drug.entities:
        fixed = entity.form.endswith(_SWALLOWED) or (entity.form and entity.route in LOCAL_ROUTES)
        less_exact = route == "injection" and entity.route in INJECTED
        if entity.kind == "drug" and not fixed and not less_exact and _may_be_given(graph, entity, route):
            entity.route, entity.route_text = route, route_text


def _may_be_given(graph: ConflictGraph, drug: Entity, route: str) -> bool:
    """A local route spares a drug most rules, so it counts only for a drug that has it, and that stays local."""
    if route not in LOCAL_ROUTES or not drug.name:
        return True
    forms = graph.doses.of(drug.name).forms
    return _ABSORBED.isdisjoint(graph.tags(drug.name)) and (not forms or any(route in form.routes for form in forms))


def _regimen(drug: Token, given: dict[Token, Token]) -> list[Token]:
    """The dose and route that touch a drug. `given` holds each route's drug."""
    taken, token = [], drug.next
    while token("dose") or (token("number") and "." in token.text) or given.get(token) is drug:
        taken.append(token)
        drug.order_end, token = token.end, token.next
    return taken


def _join(names: list[Token], kind: str) -> None:
    """Sets `first` and `last`. A word that we do not know may stand in a list of conditions without ending it."""
    for name in names:
        before = _item_before(name)
        if before(kind) or (before("drug food") and name("drug food")):
            name.first = before.first
    for name in reversed(names):
        if name.first.last is name.first:
            name.first.last = name
    for name in names:
        name.last = name.first.last


def _item_before(name: Token) -> Token:
    token = name.previous
    if token("condition") and name("condition") and not name.spaced:
        return token
    if name("drug"):
        return token.before("drug food", over="suffix medicine and") if token("and") else EDGE
    joiner = name.before("and", over="degree")
    for _ in range(_LONGEST_ITEM):
        if not joiner or (item := joiner.before("condition drug", over="history suffix")):
            return item if joiner else EDGE
        joiner = joiner.before("and", over="word everyday rash degree")
    return EDGE


def _share_routes(graph: ConflictGraph, drug: Token) -> None:
    """In 鞘注甲氨蝶呤和长春新碱 both are given so, and in 氯化钾加生理盐水静推 the diluent's route is the drug's."""
    own = drug.entities[0]
    partner = drug.before("drug", over="mixed") if drug.previous("mixed") else EDGE
    if own.name in _DILUENTS and partner:
        own.role = "diluent"
        if own.route_text and partner.entities[0].route in ("", "injection"):
            _give(graph, partner, own.route_text, own.route)
    elif own.name in _DILUENTS and drug.next("mixed") and drug.next.next("drug"):
        own.role = "diluent"
    first = drug.first.entities[0]
    if not own.route and first.route in INJECTED and first.route_text and drug.first.previous("route"):
        _give(graph, drug, first.route_text, first.route)


def _number(drugs: list[Token]) -> None:
    """Orders that stand on lines of their own, without numbers, are counted."""
    openers = {drug for drug in drugs if drug.previous.text in ("\n", "") or drug.previous("heading")}
    counted = len(openers) > 1 and not any(drug.line for drug in drugs)
    count = 0
    for drug in drugs:
        count += drug in openers
        on_a_line = counted and (drug in openers or drug.earlier("drug", until="end").line)
        drug.line = count if on_a_line else drug.line
        for entity in drug.entities:
            entity.line = drug.line
