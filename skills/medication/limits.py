"""What the dose table is made of. docs/dose-table.md describes the files."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from engine.text.folding import fold
from skills.medication.concepts import Layer, Range
from skills.medication.orders import Amount, Rate, Strength

ONCE = 0.0  # as a frequency
LOADING, PUMPED, FIRST, SUSTAINED = "负荷", "泵入", "首剂", "持续"
OPIOID_NAIVE = "阿片初治"
DILUENT_NAMES = {"NS": "0.9%氯化钠", "GS": "葡萄糖注射液", "GNS": "葡萄糖氯化钠", "LR": "林格液", "WFI": "注射用水"}
_GROWN = 22  # years; no row for children reaches further


@dataclass(frozen=True, slots=True)
class Limit:
    """One regimen of a drug. A ceiling holds several amounts when each of them caps the dose."""

    form: tuple[str, ...]
    routes: tuple[str, ...]
    uses: tuple[str, ...]
    stated: bool
    who: tuple[Range, ...]
    usual: tuple[Amount, ...]  # its least and its most
    max_single: tuple[Amount, ...]
    max_daily: tuple[Amount, ...]
    most_often: float | None  # times a day
    per_cycle: bool  # the single ceiling is also that of a cycle whose dose is spread over days
    least_often: float | None
    max_days: float | None
    harm: str
    note: str
    layer: Layer = "builtin"

    @property
    def for_children(self) -> bool:
        return any(span.measure == "age" and span.high <= _GROWN for span in self.who)

    @property
    def measures(self) -> set[str]:
        return {span.measure for span in self.who}

    @property
    def patients(self) -> str:
        return "且".join(map(str, self.who))


@dataclass(frozen=True, slots=True)
class Form:
    name: str
    routes: tuple[str, ...]
    strengths: tuple[Strength, ...]
    compounds: tuple[dict[str, Amount], ...]  # for each strength of a compound, what one piece holds
    whole: str


@dataclass(frozen=True, slots=True)
class Infusion:
    form: tuple[str, ...]
    routes: tuple[str, ...]
    uses: tuple[str, ...]
    not_diluents: tuple[str, ...]
    diluents: tuple[str, ...]
    max_concentration: Strength | None
    max_rates: tuple[Rate, ...]
    min_minutes: float | None
    not_with: tuple[str, ...]
    harm: str
    note: str
    layer: Layer = "builtin"


@dataclass(eq=False)
class Dosing:
    """All that the table holds on one drug. `support` names the references that agree with its adult ceiling."""

    limits: list[Limit] = field(default_factory=list)
    forms: list[Form] = field(default_factory=list)
    infusions: list[Infusion] = field(default_factory=list)
    support: dict[str, list[str]] = field(default_factory=dict)  # by route

    @property
    def uses(self) -> set[str]:
        return {use for rows in (self.limits, self.infusions) for row in rows for use in row.uses}

    @cached_property
    def folded_uses(self) -> dict[str, str]:
        return {use: fold(use) for use in sorted(self.uses)}

    @cached_property
    def dangerous(self) -> bool:
        return any(limit.harm for limit in self.limits)


class Excess(NamedTuple):
    """One way in which an order breaks the table."""

    kind: str
    mechanism: str
    advice: str
    blocks: bool = False
    times: float = 1  # how many times the limit
    layer: Layer = "builtin"
    daily: bool = False  # of a day's ceiling


def grave(harm: str, times: float) -> bool:
    """Whether so many times a limit blocks the order. Fifty times is a wrong unit, in any drug."""
    return times >= {"lethal": 2, "high": 5, "": 50}[harm] * 0.999
