"""The rule base as a graph: what each thing is, and what it conflicts with."""

from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cache, lru_cache
from itertools import product

import networkx as nx

from skills.medication import words
from skills.medication.concepts import LOCAL_ROUTES, SEVERITIES, Knowledge, Pair, Range, Rule
from skills.medication.facts import Entity
from skills.medication.rules.dose_table import DoseTable, Line
from skills.medication.rules.loader import parse_range

_SHOWN_BY = [(parse_range(threshold), name) for threshold, name in words.table("shown_by").items()]


class ConflictGraph:
    """`conflicts` leads from a rule's side a to its side b. What a thing is follows from each concept's parents.

    A threshold's node is its measure. Finding the rules among some concepts costs the same however large the graph is.
    """

    def __init__(self, knowledge: Knowledge, pairs: Iterable[Pair] = (), dose_lines: Iterable[Line] = ()) -> None:
        """`pairs` are a pack's edges, which share a few rules between them. `dose_lines` overlay the dose table."""
        self.knowledge = knowledge
        self.doses = DoseTable(knowledge, overlay=dose_lines)
        self._children: dict[str, list[str]] = {}
        for concept in knowledge.concepts.values():
            for parent in concept.parents:
                self._children.setdefault(parent, []).append(concept.name)

        self.conflicts: nx.DiGraph[str] = nx.DiGraph()
        self.conflicts.add_edges_from((a, b, {"rules": rules}) for a, b, rules in pairs)
        self._asking: dict[str, list[Rule]] = {}
        for rule in knowledge.rules:
            self._add(rule)
        self._adjacency = {a: edges for a, edges in self.conflicts.adjacency() if edges}
        self.tags = cache(self._tags)
        self.members = cache(self._members)
        self.shown_by = lru_cache(1024)(self._shown_by)
        self.breadth = cache(self._breadth)

    def _add(self, rule: Rule) -> None:
        alone = [rule]  # shared by all the edges that have no other rule
        for a, b in product(rule.a.names, {*rule.b.names, *(each.measure for each in rule.b.ranges)}):
            edge = self.conflicts.get_edge_data(a, b)
            self.conflicts.add_edge(a, b, rules=edge["rules"] + alone if edge else alone)
        for a in rule.a.names if "ask" in rule.when else ():
            self._asking.setdefault(a, []).append(rule)

    def _tags(self, name: str) -> frozenset[str]:
        """A concept and all that it is."""
        concept = self.knowledge.concepts.get(name)
        return frozenset([name]).union(*map(self.tags, concept.parents if concept else ()))

    def below(self, name: str) -> set[str]:
        """All that are a kind of this concept."""
        children = self._children.get(name, ())
        return set(children).union(*map(self.below, children))

    def _members(self, name: str) -> list[str]:
        """The drugs that someone who names a class may mean. Local ones count only in a class that has no others."""
        drugs = [self.knowledge.concepts[each] for each in sorted(self.below(name))]
        drugs = [drug for drug in drugs if drug.kind != "class"]
        return [drug.name for drug in [drug for drug in drugs if drug.route not in LOCAL_ROUTES] or drugs]

    def _breadth(self, rule: Rule) -> int:
        """How many concepts a rule covers: of two equally grave rules, the narrower says more."""
        names = (name for name in (*rule.a.names, *rule.b.names) if name in self.knowledge.concepts)
        return sum(1 + len(self.members(name)) for name in names)

    def _shown_by(self, value: Range) -> list[str]:
        """The conditions that a value amounts to."""
        return [name for span, name in _SHOWN_BY if span.measure == value.measure and span.contains(value)]

    def tags_of(self, entity: Entity) -> frozenset[str]:
        names = self.shown_by(entity.value) if entity.value else [entity.name]
        return frozenset().union(*map(self.tags, names))

    def among(self, names: Set[str]) -> Iterator[Pair]:
        """The edges that have both ends in `names`."""
        for a in self._adjacency.keys() & names:
            edges = self._adjacency[a]
            for b in edges.keys() & names:
                yield a, b, edges[b]["rules"]

    def asking(self, tags: Set[str]) -> list[Rule]:
        """The rules for which a fact about the patient must be known."""
        return [rule for tag in self._asking.keys() & tags for rule in self._asking[tag]]

    def has_rules(self, tags: Iterable[str]) -> bool:
        return any(map(self.conflicts.has_node, tags))

    def rules_about(self, name: str) -> Mapping[Rule, str]:
        """The rules that apply to a concept, worst first, each with the side that it is on: "a" if it is on both."""
        kinds = [self.tags(each) for each in (name, *self.knowledge.concepts[name].ingredients)]
        found: dict[Rule, str] = {}
        for (side, edges), tags in product((("b", self.conflicts.pred), ("a", self.conflicts.succ)), kinds):
            rules = (rule for tag in tags if tag in edges for edge in edges[tag].values() for rule in edge["rules"])
            applying = (r for r in rules if r.layer != "pack" and tags.isdisjoint(getattr(r, side).excluded))
            found |= dict.fromkeys(applying, side)
        return dict(sorted(found.items(), key=lambda item: (SEVERITIES.index(item[0].severity), item[0].id)))
