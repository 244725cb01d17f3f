"""Which drugs of a message stand for one another, and so are not taken on top of each other."""

from itertools import pairwise

from skills.medication.reading.tokens import Token
from skills.medication.rules.graph import ConflictGraph

NEAR, FAR = 2, 5  # levels of classes
_NEARBY = 30  # drugs


def mark(graph: ConflictGraph, tokens: list[Token]) -> None:
    drugs = [token for token in tokens if "drug" in token.tags and token.entities[0].name]
    _set_aside_repeats(tokens)
    restated = [
        drug
        for at, drug in enumerate(drugs)
        if drug.present and _is_restated(graph, drug, drugs[max(at - _NEARBY, 0) : at + _NEARBY])
    ]
    for drug in restated:
        drug.entities = []


def same_use(graph: ConflictGraph, a: Token, b: Token, levels: int = NEAR) -> bool:
    """Whether two drugs share a class within so many levels above them."""
    return not _uses(graph, a.entities[0].name, levels).isdisjoint(_uses(graph, b.entities[0].name, levels))


def _uses(graph: ConflictGraph, name: str, levels: int) -> set[str]:
    """Only the first class of each counts. Further ones are roles, such as CYP3A4底物."""
    concepts = graph.knowledge.concepts
    uses, level = set(), [name, *concepts[name].ingredients[:1]] if name else []
    for _ in range(levels):
        level = [parent for each in level for parent in concepts[each].parents[:1]]
        uses.update(level)
    return uses


def _is_on_top(drug: Token) -> bool:
    return bool(drug.line or drug.first.earlier("add together") or drug.last.later("together"))


def _set_aside_repeats(tokens: list[Token]) -> None:
    """A story may call one drug by its brand in one sentence and by its generic name in the next."""
    mentions: dict[str, list[tuple[int, Token]]] = {}
    sentence = 0
    for token in tokens:
        sentence += token.text == "。" or "date" in token.tags
        if "drug" in token.tags and token.present:
            mentions.setdefault(token.entities[0].name, []).append((sentence, token))
    for same in mentions.values():
        for (one, earlier), (other, later) in pairwise(same):
            a_second = (earlier.entities[0].role != "proposed" and later.entities[0].asked_about) or _is_on_top(later)
            earlier.entities[0].aside |= one != other and not a_second


def _kinds(graph: ConflictGraph, drug: Token) -> frozenset[str]:
    """The classes of a drug, and of what it contains."""
    name = drug.entities[0].name
    parts = [name, *graph.knowledge.concepts[name].ingredients] if name else []
    return frozenset().union(*map(graph.tags, parts))


def _is_restated(graph: ConflictGraph, drug: Token, nearby: list[Token]) -> bool:
    """降压药选吲达帕胺 names one drug, and so does 降压药 twice. 吃着降压药，再加吲达帕胺 names two."""
    general = drug.entities[0]
    if graph.knowledge.concepts[general.name].kind != "class":
        return False
    if (
        drug.touches
        and drug.previous("drug")
        and drug.previous.present
        and general.name in _kinds(graph, drug.previous)
    ):
        return True  # 安立泽降糖药, 氨基糖苷类抗菌药
    for other in nearby:
        specific = other.entities[0]
        if other is drug or specific.patient != general.patient or general.name not in graph.tags(specific.name):
            continue
        if specific.name == general.name:
            if other.present and other.start < drug.start and not _is_on_top(drug):
                return True
        elif drug.text.startswith(("化疗", "在化疗")) and specific.status in ("present", "stopped"):
            return True  # 化疗期间 is about the drugs that the message names
        elif other.present and not _is_on_top(max(drug, other, key=lambda token: token.start)):
            return True
    return False
