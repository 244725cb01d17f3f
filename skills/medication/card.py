"""A drug's card: what the rules, the dose table and the installed inserts say of it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from engine.errors import UserError
from skills.medication.check.matching import route_fits
from skills.medication.check.verdict import Quote
from skills.medication.checker import Checker
from skills.medication.concepts import LOCAL_ROUTES, ROUTE_NAMES, Rule, Side
from skills.medication.evidence.insert import BANS, SECTIONS, cited
from skills.medication.facts import Entity

MAX_NAME_CHARS = 200
SHORT_ITEMS, SHORT_DOSES, SHORT_CHARS = 10, 3, 300
SECTION_CHARS = 1500  # of a section that a person asked for in chat
FULL_CHARS = 5000  # what a model is given

_HEADINGS = {
    "contraindicated": ("禁用于", "禁止合用"),
    "major": ("避免或慎用于", "避免合用"),
    "moderate": ("需注意的情况", "合用需调整或监测"),
}
_LESSER = _HEADINGS["moderate"]


@dataclass(frozen=True)
class Card:
    name: str
    classes: list[str]
    ingredients: list[str]
    rules: dict[str, list[str]]  # by heading, worst first
    doses: list[str]
    basis: str  # who wrote and reviewed the rules and doses
    quotes: list[Quote] = field(default_factory=list)  # whole sections of one insert, or of a Chinese and a US one

    def short(self, section: str = "") -> str:
        """For a phone: the main rules and doses with the insert's 禁忌, or with the one section that was asked for."""
        quotes = [quote for quote in self.quotes if quote.section == (section or BANS)][:1]
        lines = [self.name, *self._rule_lines(SHORT_ITEMS, lesser=False)]
        lines += [*self.doses[:SHORT_DOSES], *["另有其他用法，发来医嘱可以核对"][: len(self.doses) > SHORT_DOSES]]
        if quotes and section and section != BANS:
            lines = []
        elif lines[1:]:
            lines.append(f"（{self.basis}）")
        else:
            lines.append("没有收录它的主要禁忌和剂量，这不等于安全。")
        lines += [_cite(quote, SECTION_CHARS if section else SHORT_CHARS) for quote in quotes]
        if section and not quotes:
            lines.append(f"已安装的说明书里没有它的【{section}】。" if self.quotes else "没有安装它的说明书。")
        return "\n".join(lines)

    def full(self, sections: Iterable[str] = (), chars: int | None = FULL_CHARS) -> str:
        """For a model or a terminal: all of it, with these sections of the insert or else all. They share `chars`."""
        lines = [self.name]
        lines += [
            f"{label}：{'、'.join(names)}"
            for label, names in (("类别", self.classes), ("含", self.ingredients))
            if names
        ]
        lines += [*self._rule_lines(4 * SHORT_ITEMS if chars else None, lesser=True), *self.doses, f"（{self.basis}）"]
        wanted = set(sections) or SECTIONS
        quotes = [quote for quote in self.quotes if quote.section in wanted]
        room = max((chars - sum(map(len, lines))) // len(quotes), SHORT_CHARS) if chars and quotes else None
        return "\n".join([*lines, *([_cite(quote, room) for quote in quotes] or ["已安装的说明书里没有相应内容。"])])

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def _rule_lines(self, most: int | None, *, lesser: bool) -> Iterator[str]:
        for heading, names in self.rules.items():
            if lesser or heading not in _LESSER:
                yield f"{heading}：{'、'.join(names[:most])}{'等' if names[:most] != names else ''}"


def card(checker: Checker, name: str) -> Card:
    """The card of the one drug that `name` surely stands for. A form or route in the name narrows it."""
    drug = _only_drug(checker, name)
    concept = checker.knowledge.concepts[drug.name]
    route = drug.route or concept.route
    shown: list[Rule] = []
    headed: dict[str, dict[str, None]] = {heading: {} for pair in _HEADINGS.values() for heading in pair}
    for rule, side in checker.graph.rules_about(drug.name).items():
        own, other = (rule.a, rule.b) if side == "a" else (rule.b, rule.a)
        mirrored = rule.kind == "duplicate" or (rule.kind == "allergy" and side == "b")
        if rule.severity in _HEADINGS and route_fits(rule, own, route) and not mirrored:
            heading = _HEADINGS[rule.severity][rule.kind in ("drug_drug", "food", "herbal")]
            new = [
                each for each in _names(rule, own, other, route) if not any(each in said for said in headed.values())
            ]
            headed[heading] |= dict.fromkeys(new)
            shown.append(rule)
    rules = {heading: list(names) for heading, names in headed.items() if names}
    doses = [line for line in checker.limits(drug.name) if route not in LOCAL_ROUTES or ROUTE_NAMES[route] in line]
    return Card(
        drug.name, concept.parents, concept.ingredients, rules, doses, _basis(shown, doses), _quotes(checker, drug)
    )


def _only_drug(checker: Checker, name: str) -> Entity:
    if len(name) > MAX_NAME_CHARS:
        raise UserError(f"药名超过 {MAX_NAME_CHARS} 字")
    facts = checker.read(name)
    if options := [option for unknown in facts.unknown for option in unknown.options]:
        raise UserError(f"没有认出“{name}”。是指{'，还是'.join(options)}？")
    if facts.unknown or not facts.drugs:
        raise UserError(f"没有认出“{name}”是哪种药。请写通用名")
    if len({drug.name for drug in facts.drugs}) > 1:
        raise UserError("一次只能查一种药")
    return facts.drugs[0]


def _names(rule: Rule, own: Side, other: Side, route: str) -> list[str]:
    """The other side of a rule, with what limits the rule."""
    suffix = {"allergy": "过敏", "route": "给药"}.get(rule.kind, "史" if "history" in rule.when else "")
    limits = [f"{'/'.join(ROUTE_NAMES[each] for each in sorted(own.routes))}时"] if own.routes and not route else []
    limits += [f"{'/'.join(sorted(rule.unless))}除外"] if rule.unless else []
    limits += [f"不含{'/'.join(sorted(other.excluded))}"] if other.excluded else []
    note = f"（{'，'.join(limits)}）" if limits else ""
    return [name + note for name in (*(name + suffix for name in other.names), *map(str, other.ranges))]


def _basis(rules: list[Rule], doses: list[str]) -> str:
    builtin = [rule for rule in rules if rule.layer == "builtin" and not rule.edited]
    reviewed = sum(bool(rule.reviewer) for rule in builtin)
    own = "；含本院规则" if len(builtin) < len(rules) else ""
    if builtin and reviewed == len(builtin):
        return f"内置规则已经本院药师审核{own}" + "；剂量由模型编写，未经药师审核" * bool(doses)
    review = f"{reviewed}条规则已经本院药师审核，其余未经审核" if reviewed else "未经药师审核"
    return f"内置规则和剂量由模型编写，{review}{own}"


def _quotes(checker: Checker, drug: Entity) -> list[Quote]:
    """Each section from the closest insert that has it, then the US label."""
    if not checker.inserts:
        return []
    shelf = checker.inserts.shelf(drug)
    quotes: dict[tuple[bool, str], Quote] = {}
    for insert in map(checker.inserts.insert, (*shelf.chinese, *shelf.us)):
        for section, text in insert.sections.items():
            quotes.setdefault((insert.us, section), Quote(insert.title, section, text))
    order = list(SECTIONS)
    return [quotes[key] for key in sorted(quotes, key=lambda key: (key[0], order.index(key[1])))]


def _cite(quote: Quote, chars: int | None) -> str:
    cut = "……（未完）" if quote.text[:chars] != quote.text else ""
    return f"《{cited(quote.title)}》【{quote.section}】\n{quote.text[:chars]}{cut}"
