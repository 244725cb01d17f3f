"""Gives each drug of a message its order: the words up to the next drug or line, and the bag that it shares."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from engine.text.folding import fold
from skills.medication import words
from skills.medication.facts import Entity
from skills.medication.orders import Regimen
from skills.medication.reading.regimen import MAX_ORDER_CHARS, read_regimen
from skills.medication.reading.regimen_tokens import DILUENT, ROUTE
from skills.medication.rules.dose_table import DoseTable

_DILUENT = re.compile(DILUENT)
_FLUIDS = words.headings("fluids")
_PERCENT = re.compile(r"(?<![\d.])(?!0\d)(\d\d?(?:\.\d+)?) ?% ?$")
_BAG = (
    rf"(?:{DILUENT}[ (]{{0,2}}\d{{1,4}} ?(?:ml|毫升)\)?|\d{{1,4}} ?ml ?{DILUENT}) {{0,2}}(?:[+/]|[内中]?加入?)? {{0,2}}"
)
_BEFORE = re.compile(rf"(?:{_BAG})?(?:{ROUTE} ?)?(?:[\d.]{{1,5}} ?% ?|[\d.]{{1,6}} ?(?:mg|g|ml|片|粒|支)的?)?$")
# A line that only goes on with the one above belongs to its order.
_END = re.compile(r"[。?!]|\n(?!\s*(?:用法|用量|sig|每[次日天]|一[次日天]|口服))")
_CLAUSE = re.compile("[^,;]+")
_JOINED = re.compile(r"(?:\+|加入|同瓶|混合|配伍) *$")
_ONE_BAG = re.compile(
    "(?<![不非])同一?[个条]?(?:[瓶袋管]|通路|输液|注射器|针筒)|[混配]在一[起块]|一个[瓶袋]|混合[输静滴注]"
)
_DOSE_IN_A_NAME = re.compile(r"(?<![a-z\d])\d+(?:i?u|单位|mg|ml)")
_DENIED = re.compile("(?:[无非未]|不是|没有|否认|排除)$")
_LONGEST_ASIDE = 8  # characters
_LONGEST_PREFIX = 40
_MOST_ROWS = 100
_READY_MIXED = ("氯化钠注射液", "葡萄糖注射液")


class Named(NamedTuple):
    """Where a drug's name stands, and what it was read as. `lead` is where a route before it begins."""

    start: int
    end: int
    entities: list[Entity]
    lead: int


def attach(text: str, folded: str, names: list[Named]) -> None:
    """Sets `order` and `regimen` on the entities of these names, which are in the order of the text."""
    drugs = [name for name in names if not _only_dilutes(folded, name, alone=len(names) == 1)]
    starts = [min(_start(folded, drug, drugs[at - 1].end if at else 0), drug.lead) for at, drug in enumerate(drugs)]
    bags: list[list[Entity]] = [[]]
    for drug, start, following in zip(drugs, starts, [*starts[1:], len(text)], strict=False):
        ceiling = min(following, start + MAX_ORDER_CHARS)
        stop = _END.search(folded, drug.end, ceiling)
        order, regimen = _read(text, folded, drug, start, stop.start() if stop else ceiling)
        for entity in drug.entities:
            guessed = entity.uncertain and entity.aside  # the 安素 in 安素泰 is no reason to judge a dose
            entity.order, entity.regimen = order, None if guessed else regimen
        bags[-1] += [entity for entity in drug.entities[:1] if entity.regimen]
        if stop or not _JOINED.search(folded, drug.end, following):
            bags.append([])
    for bag in bags:
        share_bag(bag)
    _lend_bags(folded, names)
    if said := _ONE_BAG.search(folded):
        _mix(_spoken_of(folded, drugs[:_MOST_ROWS], said.start()))


def _spoken_of(folded: str, drugs: list[Named], at: int) -> list[Entity]:
    """The drugs of the clause at that place or, if it has fewer than two, of its sentence."""
    for ends in (",;。?!\n", ";。?!\n"):
        start = max(folded.rfind(mark, 0, at) for mark in ends)
        end = min((found for mark in ends if (found := folded.find(mark, at)) >= 0), default=len(folded))
        if len(inside := [drug for drug in drugs if start < drug.start < end]) > 1:
            break
    return [entity for drug in inside for entity in drug.entities[:1]]


def _mix(drugs: list[Entity]) -> None:
    for drug in drugs:
        if drug.regimen and (others := tuple(other.name for other in drugs if other is not drug)):
            drug.regimen = replace(drug.regimen, mixed_with=others)


def _only_dilutes(folded: str, name: Named, *, alone: bool = False) -> bool:
    """Hypertonic saline is a drug in its own right. So are strong glucose and plain water, with nothing in them."""
    if not (fluid := _DILUENT.fullmatch(folded, name.start, name.end)):
        return False
    percent = _PERCENT.search(folded, max(name.start - 7, 0), fluid.start(1))
    kind, strength = _FLUIDS[fluid[1]], float(percent[1]) if percent else 0
    return not (strength > 1 if kind == "NS" else alone and (kind == "WFI" or strength > 10))


def _read(text: str, folded: str, drug: Named, start: int, end: int) -> tuple[str, Regimen]:
    """The order's words and its regimen. They end where the clauses turn to something else."""
    # The 30 of 门冬胰岛素30U is a dose, though 门冬胰岛素30 is a name.
    dose = _DOSE_IN_A_NAME.search(folded, drug.start, drug.end + 2)
    name = text[drug.start : dose.start() if dose else drug.end]
    order = text[start:end].rstrip(" \t\r,，、;；+＋")
    regimen = read_regimen(order, name)
    if not regimen.understood and drug.end == start + len(order):
        return order.rstrip(), regimen
    spans = [(start + left, start + right) for left, right in regimen.understood]
    last = _last_clause(folded, spans, drug.end, start + len(order))
    if any(left >= last for left, _ in spans):
        regimen = read_regimen(text[start:last], name)
    return text[start:last].rstrip(), regimen


def _last_clause(folded: str, understood: list[tuple[int, int]], start: int, end: int) -> int:
    """Where the last clause about the regimen ends. In 治疗1周，腹痛消失，仍有腹泻，5次/日 the story has moved on."""
    last, aside, begun = start, 0, False
    for clause in _CLAUSE.finditer(folded, start, end):
        later = clause.start() > start
        read = sum(right - left for left, right in understood if clause.start() <= left < clause.end())
        if aside and not begun and clause[0].endswith("万"):
            read = 0  # so far from the drug it counts something else: 病毒数为30万
        unread = len(clause[0].strip()) - read
        aside += unread if later and (not read or unread > _LONGEST_ASIDE) else 0
        if aside > _LONGEST_ASIDE * (1 if begun else 3):
            break
        last, begun = clause.end() if read or not later else last, begun or bool(read)
    return last


def _lend_bags(folded: str, names: list[Named]) -> None:
    """A hospital system prints an infusion's fluid on a line of its own, above its drug or below it throughout."""
    rows: list[Entity | Regimen] = []
    for name in names if len(names) <= _MOST_ROWS else ():
        start, end = folded.rfind("\n", 0, name.start) + 1, folded.find("\n", name.end)
        line = folded[start : end if end >= 0 else None]
        if not _only_dilutes(folded, name):
            rows += [each for each in name.entities[:1] if each.regimen and _takes_a_bag(each, each.regimen)]
        elif sum(start <= other.start < start + len(line) for other in names) == 1:
            rows.append(read_regimen(line))
    pairs = pairwise(rows if rows and isinstance(rows[0], Regimen) else rows[::-1])
    for fluid, drug in pairs:
        if isinstance(fluid, Regimen) and isinstance(drug, Entity) and drug.regimen and fluid.diluent_ml:
            drug.regimen = _sharing(drug.regimen, [fluid])


def _takes_a_bag(drug: Entity, regimen: Regimen) -> bool:
    dripped = regimen.drip or regimen.pump or (not regimen.route and drug.route == "injection")
    return dripped and not regimen.diluent and not drug.text.endswith(_READY_MIXED)


def note_uses(doses: DoseTable, folded: str, entities: list[Entity]) -> None:
    """Sets each drug's `uses`. They are matched as words, since 癌痛 is to the rules only pain."""
    conditions = (entity for entity in entities if entity.kind == "condition")
    set_aside = [fold(e.text) for e in conditions if e.status in ("denied", "relative", "hypothetical")]
    several_patients = any(entity.patient for entity in entities)
    for drug in entities:
        if drug.regimen and drug.regimen.understood and drug.name:
            said = fold(drug.order) if several_patients else folded
            uses = doses.of(drug.name).folded_uses.items()
            drug.uses = tuple(use for use, spelling in uses if _said(spelling, said, set_aside))


def _said(use: str, folded: str, set_aside: list[str]) -> bool:
    at = folded.find(use)
    return at >= 0 and not _DENIED.search(folded, max(at - 4, 0), at) and not any(use in each for each in set_aside)


def share_bag(drugs: list[Entity]) -> None:
    """Drugs that are written as one infusion share its diluent, route, frequency and time."""
    regimens = [drug.regimen for drug in drugs if drug.regimen]
    if not 1 < len(regimens) <= _MOST_ROWS or sum(bool(regimen.diluent) for regimen in regimens) != 1:
        return
    for drug, own in zip(drugs, regimens, strict=True):
        drug.regimen = _sharing(own, regimens)
    _mix(drugs)


def _sharing(own: Regimen, others: list[Regimen]) -> Regimen:
    shared = {
        field: value
        for field in ("diluent", "diluent_ml", "route", "drip", "pump", "per_day", "minutes", "once")
        for regimen in others
        if (value := getattr(regimen, field)) and not getattr(own, field)
    }
    return replace(own, **shared)


def _start(folded: str, drug: Named, floor: int) -> int:
    """A bag, a route or an amount before the name is this drug's only where it cannot be the last one's."""
    line = max(folded.rfind("\n", floor, drug.start) + 1, floor)
    earliest = max(line, drug.start - _LONGEST_PREFIX)
    if folded[earliest : drug.start].rstrip(" ")[-1:] in ",;。、":
        return drug.start
    before = _BEFORE.search(folded, earliest, drug.start)
    assert before  # it matches the empty string
    if not floor or line > floor or folded[before.start() - 1] in ",;。、":
        return before.start()
    percent = re.search(r"[\d.]{1,5} ?% ?$", before[0])
    return drug.start - (len(percent[0]) if percent else 0)
