"""The installed inserts: which of them speak for a drug, and what each says. All is read on first use."""

import re
import sqlite3
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from engine.text.folding import fold, key
from skills.medication.check.verdict import Quote
from skills.medication.concepts import INJECTED, LOCAL_ROUTES, Concept
from skills.medication.evidence import clauses, sources, store
from skills.medication.evidence.bans import Ban, BanReader
from skills.medication.evidence.insert import INGREDIENTS
from skills.medication.evidence.store import Entry, Store
from skills.medication.facts import Entity, Facts
from skills.medication.rules.graph import ConflictGraph

Read = Callable[[str], Facts]

CACHED = 2048  # drugs
MAX_WORDINGS = 5  # of 禁忌, for one drug in one check
MAX_QUOTE_CHARS = 400
MAX_INGREDIENT_CHARS = 600

_NOT_ACTIVE = re.compile(r"(?:化学名|辅料|赋形剂|分子式|结构式|溶剂)[^。\n]*")
_WAY_IN = dict.fromkeys(INJECTED, "injection")


class Shelf(NamedTuple):
    """A drug's inserts, one for each wording of 禁忌. `own` says that they are the named product's."""

    chinese: list[Entry]
    us: list[Entry]
    own: bool


class Watched(NamedTuple):
    """A shelf's bans, arranged so that a check looks only at those which its chart could meet."""

    by_name: dict[str, list[tuple[Entry, Ban]]]  # by a concept or measure that the ban needs
    by_words: dict[str, list[tuple[Entry, Ban]]]  # by its own words, where those are looked for


def install(source: Path, db: sqlite3.Connection, read: Read) -> str:
    return store.fill(db, sources.read(source), partial(_identify, read))


def _identify(read: Read, name: str) -> tuple[str, str]:
    """The one drug that a product's name stands for, and its route. A name that says more stands for no drug."""
    facts = read(name)
    if facts.unknown or len(facts.drugs) != 1:
        return "", ""
    (drug,) = facts.drugs
    rest = re.sub(r"\(.*\)|[\W\d]", "", fold(name).replace(fold(drug.text), ""))
    return ("", "") if rest else (drug.name, drug.route)


class Library:
    def __init__(self, db: sqlite3.Connection, graph: ConflictGraph, read: Read) -> None:
        """`read` is the message reader."""
        self.store = Store(db)
        self.graph = graph
        self.read = read
        self.has_hospital_rules = any(rule.layer == "hospital" or rule.edited for rule in graph.knowledge.rules)
        self._reader = BanReader(graph, read)
        self.insert = lru_cache(32)(self.store.insert)
        self.sentence = lru_cache(4 * CACHED)(self._sentence)
        self.product = lru_cache(CACHED)(self._product)
        self._shelf = lru_cache(CACHED)(self._find_shelf)
        self._watched = lru_cache(CACHED)(self._arrange)

    def shelf(self, drug: Entity) -> Shelf:
        return self._shelf(drug.name, key(drug.text), drug.route)

    def _find_shelf(self, name: str, typed: str, route: str) -> Shelf:
        concept = self.graph.knowledge.concepts.get(name)
        if concept is None or concept.kind == "class":
            return Shelf([], [], own=False)
        route = route or concept.route
        all_forms = self.store.of_drug(name, us=False)
        own = [e for e in self.store.named(typed) or self.store.named(name) if not e.us and e.drug in ("", name)]
        same_way = _given_alike(all_forms, route, concept.route)
        # 氢化可的松眼膏 is 醋酸氢化可的松眼膏, but the bare name 泼尼松 is not one product.
        if typed == key(name) and all_forms:
            own = []
        elif all_forms and not self.store.named(typed):
            own = [entry for entry in same_way if key(entry.name).endswith(typed)]
        us = _given_alike(self.store.of_drug(name, us=True), route, concept.route)
        chosen = own if any(entry.bans for entry in own) else own + same_way
        wordings: dict[bytes | None, Entry] = {}
        for entry in sorted(chosen, key=lambda entry: entry.bans is None):
            wordings.setdefault(entry.bans, entry)
        return Shelf(list(wordings.values())[:MAX_WORDINGS], us[:1], own=bool(own) and chosen is own)

    def watched(self, drug: Entity) -> Watched:
        return self._watched(tuple(self.shelf(drug).chinese), drug.name)

    def _arrange(self, entries: tuple[Entry, ...], drug: str) -> Watched:
        watched = Watched({}, {})
        for entry in entries:
            for ban in self._reader.bans(self.insert(entry), drug):
                for need in ban.term.needs[:1]:
                    implied = () if need.value else self.graph.knowledge.concepts[need.name].implies
                    for name in (need.name, *(span.measure for span in implied)):
                        watched.by_name.setdefault(name, []).append((entry, ban))
                if ban.term.is_sought:
                    watched.by_words.setdefault(ban.term.spelling, []).append((entry, ban))
        return watched

    def _sentence(self, entry: Entry, sections: tuple[str, ...], words: tuple[str, ...]) -> Quote | None:
        """The first clause of these sections that holds one of the words."""
        insert = self.insert(entry)
        for section in sections:
            text = insert.sections.get(section, "")
            for clause in clauses.split(text) if any(word in text.lower() for word in words) else ():
                if len(clause) <= MAX_QUOTE_CHARS and any(word in clause.lower() for word in words):
                    return Quote(insert.title, section, clause)
        return None

    def _product(self, name: str) -> str | None:
        """Our name for a product of the pack, which joins the knowledge if it is new. None if nothing can be checked.

        It gets the rules of the ingredients that its name and its 成份 show.
        """
        entries = [entry for entry in self.store.named(name) if not entry.us]
        concepts = self.graph.knowledge.concepts
        meant = {entry.drug if entry.drug in concepts else entry.name for entry in entries}
        if len(meant) != 1:
            return None
        (product,) = meant
        if product in concepts:
            return product if concepts[product].is_drug else None
        listed = (self.insert(entry).sections.get(INGREDIENTS, "") for entry in entries[:MAX_WORDINGS])
        texts = [product, *(_NOT_ACTIVE.sub("", text)[:MAX_INGREDIENT_CHARS] for text in listed)]
        held = [concepts[d.name] for text in texts for d in self.read(text).drugs if not d.uncertain or d.name in text]
        ingredients = [name for each in held if each.kind != "class" for name in each.ingredients or [each.name]]
        if not ingredients and not any(entry.bans for entry in entries):
            return None
        route = self._route_of_form(product)
        concepts[product] = Concept(product, "product", ingredients=list(dict.fromkeys(ingredients)), route=route)
        return product

    def _route_of_form(self, product: str) -> str:
        """The reader knows a dosage form only after a name that it knows."""
        for length in range(min(len(product), 6), 0, -1):
            sample = "甲硝唑" + product[-length:]
            if drug := next(
                (drug for drug in self.read(sample).drugs if drug.text == sample and not drug.uncertain), None
            ):
                return drug.route
        return ""


def _given_alike(entries: list[Entry], route: str, usual: str) -> list[Entry]:
    """Those for this route. With none typed: the oral ones, or else those for any systemic route."""
    ways = [(entry, _WAY_IN.get(entry.route, entry.route) or _WAY_IN.get(usual, usual)) for entry in entries]
    if route not in ("", "oral"):
        return [entry for entry, way in ways if way == _WAY_IN.get(route, route)]
    oral = [entry for entry, way in ways if way in ("", "oral")]
    return oral if oral or route else [entry for entry, way in ways if way not in LOCAL_ROUTES]
