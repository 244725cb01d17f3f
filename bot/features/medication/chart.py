"""Lays out the graph of a verdict's conflicts. The template draws it, as SVG."""

import math
from dataclasses import dataclass

from skills.medication.check.verdict import Finding, Verdict

GRAPH_NODES = 14
GRAPH_WIDTH, GRAPH_HEIGHT = 440, 320
LABEL_CHARS = 8


@dataclass(frozen=True)
class Node:
    """In the units of the graph's own box."""

    label: str
    is_drug: bool
    x: float
    y: float

    @property
    def width(self) -> int:
        return 26 + sum(9 if letter.isascii() else 15 for letter in self.label)


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[tuple[Node, Node, Finding]]
    left_out: int
    width: int = GRAPH_WIDTH
    height: int = GRAPH_HEIGHT


def conflict_graph(verdict: Verdict) -> Graph:
    """Puts the drugs and conditions on a ring, those of the worst findings first."""
    drugs = [drug.text for drug in verdict.facts.drugs]
    named = list(dict.fromkeys([*(side.text for found in verdict.findings for side in found.subjects), *drugs]))
    shown = named[:GRAPH_NODES]
    nodes = {}
    for place, text in enumerate(shown):
        angle = math.tau * place / len(shown) + (math.pi if len(shown) == 2 else -math.pi / 2)
        label = text if len(text) <= LABEL_CHARS else text[: LABEL_CHARS - 1] + "…"
        x, y = GRAPH_WIDTH * (0.5 + 0.33 * math.cos(angle)), GRAPH_HEIGHT * (0.5 + 0.42 * math.sin(angle))
        nodes[text] = Node(label, text in drugs, round(x), round(y))
    edges = {}
    for finding in reversed(verdict.findings):
        a, b = sorted(side.text for side in finding.subjects)
        if a != b and a in nodes and b in nodes:
            edges[a, b] = nodes[a], nodes[b], finding
    return Graph(list(nodes.values()), list(edges.values()), len(named) - len(shown))
