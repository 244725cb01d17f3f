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
    """`kinds` leads from each concept to its parents. `conflicts` leads from a rule's side a to its side b.

    A threshold's node is its measure. Finding the rules among some concepts costs the same however large the graph is.
    """

    def __init__(self, knowledge: Knowledge, pairs: Iterable[Pair] = (), dose_lines: Iterable[Line] = ()) -> None:
        """`pairs` are a pack's edges, which share a few rules between them. `dose_lines` overlay the dose table."""
        self.knowledge = knowledge
        self.doses = DoseTable(knowledge, overlay=dose_lines)
        self.kinds: nx.DiGraph[str] = nx.DiGraph()
        self.kinds.add_nodes_from(knowledge.concepts)
        self.kinds.add_edges_from((c.name, parent) for c in knowledge.concepts.values() for parent in c.parents)

        edges = {(a, b): rules for a, b, rules in pairs}
        self._asking: dict[str, list[Rule]] = {}
        for rule in knowledge.rules:
            for a in rule.a.names:
                for b in {*rule.b.names, *(each.measure for each in rule.b.ranges)}:
                    edges[a, b] = [*edges.get((a, b), ()), rule]
                if "ask" in rule.when:
                    self._asking.setdefault(a, []).append(rule)
        self.conflicts: nx.DiGraph[str] = nx.DiGraph()
        self.conflicts.add_edges_from((a, b, {"rules": rules}) for (a, b), rules in edges.items())
        self._adjacency = dict(self.conflicts.adjacency())
        self._neighbours = {a: frozenset(others) for a, others in self._adjacency.items() if others}
        self.tags = cache(self._tags)
        self.members = cache(self._members)
        self.shown_by = lru_cache(1024)(self._shown_by)
        self.breadth = cache(self._breadth)

    def _tags(self, name: str) -> frozenset[str]:
        """A concept and all that it is."""
        return frozenset([name, *nx.descendants(self.kinds, name)] if name in self.kinds else [name])

    def _members(self, name: str) -> list[str]:
        """The drugs that someone who names a class may mean. Local ones count only in a class that has no others."""
        drugs = [self.knowledge.concepts[each] for each in sorted(nx.ancestors(self.kinds, name))]
        drugs = [drug for drug in drugs if drug.kind != "class"]
        return [drug.name for drug in [drug for drug in drugs if drug.route not in LOCAL_ROUTES] or drugs]

    def _breadth(self, rule: Rule) -> int:
        """How many concepts a rule covers: of two equally grave rules, the narrower says more."""
        names = (name for name in (*rule.a.names, *rule.b.names) if name in self.kinds)
        return sum(1 + len(self.members(name)) for name in names)

    def _shown_by(self, value: Range) -> list[str]:
        """The conditions that a value amounts to."""
        return [name for span, name in _SHOWN_BY if span.measure == value.measure and span.contains(value)]

    def tags_of(self, entity: Entity) -> frozenset[str]:
        names = self.shown_by(entity.value) if entity.value else [entity.name]
        return frozenset().union(*map(self.tags, names))

    def among(self, names: Set[str]) -> Iterator[Pair]:
        """The edges that have both ends in `names`."""
        for a in self._neighbours.keys() & names:
            for b in self._neighbours[a].intersection(names):
                yield a, b, self._adjacency[a][b]["rules"]

    def asking(self, tags: Set[str]) -> list[Rule]:
        """The rules for which a fact about the patient must be known."""
        return [rule for tag in self._asking.keys() & tags for rule in self._asking[tag]]

    def has_rules(self, tags: Iterable[str]) -> bool:
        return not self._adjacency.keys().isdisjoint(tags)

    def rules_about(self, name: str) -> Mapping[Rule, str]:
        """The rules that apply to a concept, worst first, each with the side that it is on: "a" if it is on both."""
        kinds = [self.tags(each) for each in (name, *self.knowledge.concepts[name].ingredients)]
        found: dict[Rule, str] = {}
        for (side, edges), tags in product((("b", self.conflicts.pred), ("a", self.conflicts.succ)), kinds):
            rules = (rule for tag in tags if tag in edges for edge in edges[tag].values() for rule in edge["rules"])
            applying = (r for r in rules if r.layer != "pack" and tags.isdisjoint(getattr(r, side).excluded))
            found |= dict.fromkeys(applying, side)
        return dict(sorted(found.items(), key=lambda item: (SEVERITIES.index(item[0].severity), item[0].id)))
