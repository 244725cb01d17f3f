"""Reads the rule base's CSV files, and says what is wrong with them."""

import csv
import graphlib
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from sys import intern

from engine.errors import UserError
from engine.text.folding import key
from engine.text.numerals import DECIMAL
from skills.medication.concepts import (
    CONDITION_KINDS,
    DRUG_KINDS,
    KIND_NAMES,
    MEASURES,
    ROUTE_NAMES,
    SEVERITIES,
    Concept,
    Knowledge,
    Layer,
    Meaning,
    Range,
    Rule,
    Side,
)

BUILTIN = Path(__file__).parents[1] / "knowledge"
COLUMNS = {
    "classes": "name,parents,aliases,members",
    "ingredients": "name,english,classes,aliases,brands,route",
    "products": "name,aliases,ingredients,classes,route",
    "conditions": "name,english,kind,parents,aliases,implies",
    "rules": "id,kind,a,b,severity,when,mechanism,advice",
}
FLAGS = ("active", "history", "any_route", "typed", "ask")

COMPARISON = re.compile("[<>=≥≤＜＞]")

_MEASURE_NAMED = {name: measure for measure, name in MEASURES.items()}
_CHINESE_MEASURE = re.compile(f"(?:{'|'.join(_MEASURE_NAMED)})(?= *{COMPARISON.pattern})")
_KIND_OF_TABLE = {"classes": "class", "ingredients": "ingredient", "products": "product"}
_RANGE = re.compile(rf"([a-z_]+)(?:([<>]=?|=)({DECIMAL})|=({DECIMAL})?\.\.({DECIMAL})?)")

Row = Mapping[str, str]


class BadRow(Exception):
    """Leave this row out, and report it."""


def load(folder: Path = BUILTIN) -> Knowledge:
    knowledge, problems = read(folder)
    if problems:
        raise UserError(f"药品知识库有 {len(problems)} 处错误，第一处：{problems[0]}")
    return knowledge


def read(folder: Path) -> tuple[Knowledge, list[str]]:
    """Whatever is sound in a rule base, and each problem with its file and line."""
    loader = _Loader(folder)
    return loader.load(), loader.problems


def csv_rows(folder: Path, table: str, heading: str, problems: list[str]) -> Iterator[tuple[str, Row]]:
    """The rows of one table in every area, each with its file and line. A misshapen one goes into `problems`."""
    columns = heading.split(",")
    for path in sorted(folder.glob(f"*/{table}.csv")):
        place = path.relative_to(folder)
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file)
            if next(reader, None) != columns:
                problems.append(f"{place}:1: 表头应是 {heading}")
                continue
            for cells in reader:
                where = f"{place}:{reader.line_num}"
                if len(cells) == len(columns):
                    yield where, dict(zip(columns, map(str.strip, cells), strict=True))
                elif cells:
                    problems.append(f"{where}: 有 {len(cells)} 列，应是 {len(columns)} 列")


def items(cell: str) -> list[str]:
    return list(filter(None, map(str.strip, cell.split("|")))) if cell else []


def references(row: Row) -> list[str]:
    return list(map(intern, items(row["references"])))


def listed(cell: str) -> str:
    """A person's cell in our format. People separate a list's items in many ways, and name a measure in Chinese."""
    cell = re.sub("[、，,；;+＋｜\n]", "|", cell)
    return _CHINESE_MEASURE.sub(lambda match: _MEASURE_NAMED[match[0]], cell)


def parse_range(text: str) -> Range:
    """`egfr<30`, `child_pugh=3` or `age=0..17`."""
    match = _RANGE.fullmatch(key(text).replace("≥", ">=").replace("≤", "<="))
    if not match or match[1] not in MEASURES:
        raise BadRow(f"“{text}”不是有效的阈值，应写成 egfr<30 或 age=0..17")
    measure, sign, number, low, high = match.groups()
    if not sign:
        return Range(measure, float(low or "-inf"), float(high or "inf"))
    value = float(number)
    if sign[0] == "<":
        return Range(measure, high=value if "=" in sign else math.nextafter(value, -math.inf))
    if sign[0] == ">":
        return Range(measure, low=value if "=" in sign else math.nextafter(value, math.inf))
    return Range(measure, value, value)


def resolve(knowledge: Knowledge, name: str, kinds: Collection[str]) -> str:
    """The concept that a cell refers to, by any of its names."""
    concept = knowledge.concepts.get(name)
    if concept is None:
        meanings = knowledge.names.get(key(name), [])
        if len(meanings) != 1:
            raise BadRow(f"“{name}”{'有多个含义' if meanings else '没有定义'}")
        concept = knowledge.concepts[meanings[0].concept]
    if concept.kind not in kinds:
        raise BadRow(f"“{name}”是 {concept.kind}，这里应是 {'、'.join(kinds)}")
    return concept.name


def parse_rule(knowledge: Knowledge, row: Row, layer: Layer = "builtin") -> Rule:
    kind = one_of(row["kind"], KIND_NAMES)
    severity = SEVERITIES[SEVERITIES.index(one_of(row["severity"], SEVERITIES))]
    if severity != "ok" and not (row["mechanism"] and row["advice"]):
        raise BadRow("缺少机制或建议")
    routes: dict[str, set[str]] = {"a": set(), "b": set()}
    flags, unless, washout = set(), set(), 0
    for qualifier in items(row["when"]):
        if qualifier[:2] in ("a:", "b:"):
            routes[qualifier[0]].add(one_of(qualifier[2:], ROUTE_NAMES))
        elif days := re.fullmatch(r"washout=(\d+)", qualifier):
            washout = int(days[1])
        elif qualifier.startswith("unless="):
            unless.add(resolve(knowledge, qualifier.removeprefix("unless="), DRUG_KINDS + CONDITION_KINDS))
        else:
            flags.add(one_of(qualifier, FLAGS))
    a = _side(knowledge, row["a"], DRUG_KINDS, routes["a"])
    if a.ranges:
        raise BadRow("阈值只能写在 b 列")
    b_kinds = DRUG_KINDS if kind in ("drug_drug", "duplicate") else DRUG_KINDS + CONDITION_KINDS
    if kind == "route":
        b = Side(tuple(one_of(route, ROUTE_NAMES.values()) for route in items(row["b"])), text=row["b"])
    else:
        b = _side(knowledge, row["b"], b_kinds, routes["b"])
    wording = intern(row["mechanism"]), intern(row["advice"])
    return Rule(row["id"], kind, a, b, severity, *wording, _shared(*flags), washout, layer, _shared(*unless))


@lru_cache(1024)
def _shared(*names: str) -> frozenset[str]:
    """A rule has six sets, mostly empty, and even an empty one takes 200 bytes."""
    return frozenset(names)


def _side(knowledge: Knowledge, cell: str, kinds: Collection[str], routes: set[str]) -> Side:
    names, excluded, ranges = [], [], []
    for item in items(cell):
        if item[0] == "-":
            excluded.append(resolve(knowledge, item[1:], kinds))
        elif item not in knowledge.concepts and COMPARISON.search(item):
            ranges.append(parse_range(item))
        else:
            names.append(resolve(knowledge, item, kinds))
    if not names and not ranges:
        raise BadRow("规则的一侧是空的")
    return Side(tuple(dict.fromkeys(names)), _shared(*excluded), tuple(ranges), _shared(*routes), intern(cell))


def one_of(value: str, allowed: Collection[str]) -> str:
    if value not in allowed:
        raise BadRow(f"“{value}”应是 {'、'.join(allowed)} 之一")
    return intern(value)


class _Loader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.knowledge = Knowledge()
        self.problems: list[str] = []
        self.defined_at: dict[str, str] = {}
        self.sole_names: set[str] = set()
        self.rules_seen: dict[object, str] = {}

    def load(self) -> Knowledge:
        self._load_concepts()
        for where, row in self._rows("rules"):
            self._attempt(self._add_rule, where, row)
        if (support := self.folder / "support.csv").exists():
            with support.open(encoding="utf-8", newline="") as file:
                self.knowledge.support = {row["id"]: references(row) for row in csv.DictReader(file)}
        return self.knowledge

    def _load_concepts(self) -> None:
        rows: list[tuple[str, Row]] = [
            (where, {"kind": _KIND_OF_TABLE.get(table, ""), **row})
            for table in ("classes", "ingredients", "products", "conditions")
            for where, row in self._rows(table)
        ]
        # Names are global, so every concept exists before any is named or referred to.
        rows = [(where, row) for where, row in rows if self._attempt(self._define, where, row)]
        for step in (self._name, self._link):
            for where, row in rows:
                self._attempt(step, where, row)
        self._refuse_cycles()

    def _rows(self, table: str) -> Iterator[tuple[str, Row]]:
        return csv_rows(self.folder, table, COLUMNS[table], self.problems)

    def _attempt(self, step: Callable[[str, Row], None], where: str, row: Row) -> bool:
        try:
            step(where, row)
        except BadRow as problem:
            self.problems.append(f"{where}: {problem}")
            return False
        return True

    def _define(self, where: str, row: Row) -> None:
        name, spelling = row["name"], key(row["name"])
        if not spelling:
            raise BadRow("缺少名称")
        if spelling in self.sole_names:
            raise BadRow(f"“{name}”已在 {self.defined_at[self.knowledge.names[spelling][0].concept]} 定义")
        self.knowledge.concepts[name] = Concept(
            name,
            one_of(row["kind"], CONDITION_KINDS if "implies" in row else DRUG_KINDS),
            english=[english.lstrip("?") for english in items(row.get("english", ""))],
            route=row.get("route", "") and one_of(row["route"], ROUTE_NAMES),
            implies=tuple(map(parse_range, items(row.get("implies", "")))),
        )
        self.defined_at[name] = where
        self.knowledge.names[name if spelling == name else spelling] = [Meaning(name)]
        self.sole_names.add(spelling)

    def _name(self, where: str, row: Row) -> None:
        plain = self.knowledge.names[key(row["name"])]  # one list serves all the names that mean just that
        for item in items(f"{row.get('english', '')}|{row['aliases']}|{row.get('brands', '')}"):
            name, _, route = item.lstrip("?").partition("@")
            spelling = key(name)
            meanings = self.knowledge.names.get(spelling, [])
            if meanings and any(meaning.concept == row["name"] for meaning in meanings):
                continue
            if meanings and (spelling in self.sole_names or not item.startswith("?")):
                other = meanings[0].concept
                self.problems.append(f"{where}: “{name}”也是 {other}（{self.defined_at[other]}）的名字")
                continue
            own = [Meaning(row["name"], one_of(route, ROUTE_NAMES))] if route else plain
            self.knowledge.names[spelling] = meanings + own if meanings else own
            if not item.startswith("?"):
                self.sole_names.add(spelling)

    def _link(self, where: str, row: Row) -> None:
        concept = self.knowledge.concepts[row["name"]]
        parents = row.get("classes") or row.get("parents", "")
        # Its own classes come first, before those that list it as a member: the first says what it is for.
        concept.parents[:0] = self._references(where, parents, ("class",) if concept.is_drug else CONDITION_KINDS)
        concept.ingredients = self._references(where, row.get("ingredients", ""), ("ingredient",))
        for member in self._references(where, row.get("members", ""), DRUG_KINDS):
            self.knowledge.concepts[member].parents.append(concept.name)
        if concept.kind in ("ingredient", "product") and not (parents or row.get("ingredients")):
            raise BadRow(f"“{concept.name}”没有类别")

    def _references(self, where: str, cell: str, kinds: Collection[str]) -> list[str]:
        found = []
        for name in items(cell):
            try:
                found.append(resolve(self.knowledge, name, kinds))
            except BadRow as problem:
                self.problems.append(f"{where}: {problem}")
        return found

    def _refuse_cycles(self) -> None:
        try:
            graphlib.TopologicalSorter({name: c.parents for name, c in self.knowledge.concepts.items()}).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1]
            self.problems.append(f"{self.defined_at[cycle[0]]}: 上级关系成环：{' → '.join(cycle)}")

    def _add_rule(self, where: str, row: Row) -> None:
        if not row["id"]:
            raise BadRow("缺少编号")
        rule = parse_rule(self.knowledge, row)
        sides = frozenset((tuple(sorted(s.names)), s.excluded, s.ranges, s.routes) for s in (rule.a, rule.b))
        for identity in (rule.id, (rule.kind, sides, rule.when, rule.washout_days)):
            if identity in self.rules_seen:
                raise BadRow(
                    f"{rule.id} 的{'编号' if identity == rule.id else '内容'}与 {self.rules_seen[identity]} 重复"
                )
            self.rules_seen[identity] = where
        self.knowledge.rules.append(rule)
