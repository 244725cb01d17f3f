"""Lists the verdicts that a change of rules would weaken, by judging each pair that a changed rule is about."""

import math
from collections.abc import Iterator
from itertools import product

from skills.medication.check.judging import judge
from skills.medication.concepts import ROUTE_NAMES, SEVERITIES, SEVERITY_NAMES, Knowledge, Range, Rule, Side
from skills.medication.facts import Entity, Facts
from skills.medication.rules.graph import ConflictGraph
from skills.medication.rules.hospital import cells_of

MAX_PAIRS = 40_000  # past this, a changed rule is listed whole, and not pair by pair

_NOTHING = SEVERITIES.index("ok")


def weakened(before: Knowledge, after: Knowledge) -> list[str]:
    """A line for each drug and fall in grade, worst first; then the rules and names that may weaken others."""
    old, new = ConflictGraph(before), ConflictGraph(after)
    falls: dict[tuple[int, int, str], dict[str, None]] = {}
    whole, budget = [], MAX_PAIRS
    for graph, rule, change in _suspects(old, new):
        firsts, seconds = list(_drugs(graph, rule.a)), list(_partners(graph, rule))
        pairs = len(firsts) * len(seconds)
        if pairs > budget:
            whole.append(f"{_title(rule)}：{change or '改为' + rule.grade}（涉及的组合太多，没有逐对列出）")
            continue
        budget -= pairs
        fallen = list(_fallen(old, new, rule, firsts, seconds))
        for was, now, a, b in fallen:
            falls.setdefault((was, now, a), {})[b] = None
        # A pair on its own does not show what a washout or an exception does.
        whole += [f"{_title(rule)}：{change}"] if change and not fallen else []
    lines = [
        f"{a} + {'、'.join(others)}：{_grade(was)} → {_grade(now)}"
        for (was, now, a), others in sorted(falls.items(), key=lambda item: item[0])
    ]
    return [*lines, *whole, *_lost_names(before, after)]


def _suspects(old: ConflictGraph, new: ConflictGraph) -> Iterator[tuple[ConflictGraph, Rule, str]]:
    """Each rule whose coming or going may weaken a verdict, with its graph, and what was taken from it, if anything."""
    olds, news = ({_identity(rule): rule for rule in graph.knowledge.rules} for graph in (old, new))
    for identity, rule in olds.items():
        if change := _taken_from(rule, news.get(identity)):
            yield old, rule, change
    for identity, rule in news.items():
        outranks = rule.layer == "hospital" or (rule.severity == "ok" and not rule.closed)
        outranks &= rule.severity != "contraindicated"
        if outranks and (identity not in olds or _reach(olds[identity]) != _reach(rule)):
            yield new, rule, ""


def _identity(rule: Rule) -> object:
    """The number of a hospital's own rule is only its place in the table."""
    return _reach(rule) if rule.layer == "hospital" else rule.id


def _reach(rule: Rule) -> tuple[str, ...]:
    cells = cells_of(rule)
    return cells["kind"], cells["a"], cells["b"], cells["when"], rule.grade


def _taken_from(rule: Rule, successor: Rule | None) -> str:
    if rule.severity == "ok":
        return ""
    if successor is None:
        return "" if rule.layer == "hospital" and rule.severity == "minor" else "这一行被删去或改动"
    if SEVERITIES.index(successor.severity) > SEVERITIES.index(rule.severity):
        return f"{rule.grade} → {successor.grade}"
    return "适用范围有改动" if _reach(rule)[:-1] != _reach(successor)[:-1] else ""


def _fallen(
    old: ConflictGraph, new: ConflictGraph, rule: Rule, firsts: list[Entity], seconds: list[Entity]
) -> Iterator[tuple[int, int, str, str]]:
    for a, b in product(firsts, seconds):
        entities = [a, b]
        if rule.kind == "route":
            route = next(route for route, name in ROUTE_NAMES.items() if name == b.name)
            entities = [Entity(a.text, a.name, "drug", route=route, route_text=b.text)]
        was = _worst(old, entities)
        if was < _NOTHING and (now := _worst(new, entities)) > was:
            yield was, now, a.text, b.text


def _worst(graph: ConflictGraph, entities: list[Entity]) -> int:
    findings = judge(graph, Facts(entities)).findings
    return min((SEVERITIES.index(each.severity) for each in findings if not each.provided), default=_NOTHING)


def _drugs(graph: ConflictGraph, side: Side) -> Iterator[Entity]:
    for name in _within(graph, side):
        if graph.knowledge.concepts[name].kind in ("ingredient", "product"):
            yield Entity(name, name, "drug", route=min(side.routes, default=""))


def _partners(graph: ConflictGraph, rule: Rule) -> Iterator[Entity]:
    if rule.kind == "route":
        yield from (Entity(name, name, "condition") for name in rule.b.names)
        return
    for drug in _drugs(graph, rule.b):
        if rule.kind == "allergy":
            drug.text, drug.status = f"{drug.name}过敏", "allergy"
        yield drug
    for name in _within(graph, rule.b):
        concept = graph.knowledge.concepts[name]
        if not concept.is_drug:
            yield Entity(name, name, "condition", "allergy" if rule.kind == "allergy" else "present")
        if concept.kind == "disease":
            yield Entity(f"{name}史", name, "condition", "past")
    for span in rule.b.ranges:
        yield from (Entity(str(part), span.measure, "value", value=part) for part in _parts(graph, span))


def _parts(graph: ConflictGraph, span: Range) -> list[Range]:
    """A threshold, and what it shares with each of the others: a row about 年龄<18 also outranks one about 年龄<2."""
    others = {each for rule in graph.knowledge.rules for each in rule.b.ranges if each.measure == span.measure}
    others.add(Range(span.measure, -math.inf, math.inf))
    overlapping = (other for other in others if other.overlaps(span))
    return sorted({Range(span.measure, max(span.low, other.low), min(span.high, other.high)) for other in overlapping})


def _within(graph: ConflictGraph, side: Side) -> list[str]:
    names = {each for name in side.names for each in (name, *graph.below(name))}
    return sorted(name for name in names if side.excluded.isdisjoint(graph.tags(name)))


def _lost_names(before: Knowledge, after: Knowledge) -> Iterator[str]:
    for spelling in before.names:
        was, now = (_contents(knowledge, spelling) for knowledge in (before, after))
        if lost := sorted(was - now):
            yield f"名称“{spelling}”不再按{'、'.join(lost)}核对"


def _contents(knowledge: Knowledge, spelling: str) -> set[str]:
    concepts = [knowledge.concepts[meaning.concept] for meaning in knowledge.names.get(spelling, ())]
    return {name for each in concepts for name in (*(each.ingredients or [each.name]), *each.parents)}


def _title(rule: Rule) -> str:
    return f"规则 {rule.id}（{rule.a.text} + {rule.b.text}）"


def _grade(rank: int) -> str:
    return "不再提示" if rank == _NOTHING else SEVERITY_NAMES[SEVERITIES[rank]]
