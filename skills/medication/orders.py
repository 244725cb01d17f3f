"""How much of a drug is given, how often and how: amounts with their units, and the regimen of one order."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

PIECES = "片粒袋包支瓶丸枚贴喷揿吸滴颗"
MASS, UNITS, MOLES, VOLUME, PIECE = "mg", "U", "mmol", "ml", "piece"
MINUTES_A_DAY = 1440
LONG_TERM_DAYS = 3650.0

# Each unit's dimension, and its size in that dimension's base unit.
_UNITS = {"g": (MASS, 1000.0), "mg": (MASS, 1.0), "ug": (MASS, 0.001), "ng": (MASS, 1e-6), "U": (UNITS, 1.0)}
_UNITS |= {"mmol": (MOLES, 1.0), "ml": (VOLUME, 1.0)} | dict.fromkeys(PIECES, (PIECE, 1.0))


@lru_cache(1024)
def figure(value: float) -> str:
    """A number as a prescriber writes it: no exponent and no needless digits."""
    return f"{value:.0f}" if value >= 1000 else f"{float(f'{value:.4g}'):.8f}".rstrip("0").rstrip(".")


class Amount(NamedTuple):
    """`unit` is g, mg, ug, ng, U, mmol, ml or one of PIECES. `per` is kg or m2 for an amount by the patient's size."""

    value: float
    unit: str
    per: str = ""

    @property
    def dimension(self) -> str:
        return _UNITS[self.unit][0]

    @property
    def base(self) -> float:
        """The value in mg, U, mmol, ml or pieces."""
        return self.value * _UNITS[self.unit][1]

    def times(self, factor: float) -> "Amount":
        return Amount(self.value * factor, self.unit, self.per)

    def to(self, unit: str) -> "Amount":
        """The same amount in another unit of its dimension."""
        return Amount(self.base / _UNITS[unit][1], unit, self.per)

    def __str__(self) -> str:
        number = f"{figure(self.value / 1e4)}万" if self.unit == UNITS and self.value >= 1e5 else figure(self.value)
        return number + self.unit.replace("ug", "μg") + (self.per and f"/{self.per.replace('2', '²')}")


class Rate(NamedTuple):
    """An amount in each minute or, with `minutes` of 60, in each hour."""

    amount: Amount
    minutes: float

    def __str__(self) -> str:
        return f"{self.amount}/{'min' if self.minutes == 1 else 'h'}"


class Strength(NamedTuple):
    """What one piece holds or, with `ml`, what that volume does."""

    amount: Amount
    ml: float | None = None

    def __str__(self) -> str:
        return f"{self.amount}/{'' if self.ml == 1 else figure(self.ml)}ml" if self.ml else str(self.amount)


@dataclass(frozen=True, slots=True)
class Regimen:
    """What an order's words say, and no more. Of a range it holds the larger dose and the lower frequency."""

    dose: Amount | None = None  # at one time, as written: 0.5g, 10mg/kg, 2片 or 30ml
    unitless: bool = False  # 0.5 tid: the dose is held as grams, though some drugs are counted in mg
    daily: Amount | None = None  # where the order gives a day's total: 每日60mg 分3次
    strength: Strength | None = None
    per_day: float | None = None  # 1/7 for weekly
    cycle_days: float | None = None  # the q3w of bid d1-14 q3w
    days: float | None = None  # LONG_TERM_DAYS for 长期
    route: str = ""  # only if it is typed: a key of ROUTE_NAMES
    diluent: str = ""  # NS, GS, GNS, LR or WFI
    diluent_ml: float | None = None
    mixed_with: tuple[str, ...] = ()  # the other drugs in the bag
    rate: Rate | None = None
    minutes: float | None = None  # over which one dose runs in
    drip: bool = False
    pump: bool = False
    undiluted: bool = False
    once: bool = False
    loading: bool = False
    prn: bool = False
    crushed: bool = False  # also chewed, or put down a tube
    split: bool = False
    then: tuple["Regimen", ...] = ()  # the later steps of 首剂400mg，以后200mg qd
    understood: tuple[tuple[int, int], ...] = ()  # the spans of the order's words that were read

    @property
    def steps(self) -> tuple["Regimen", ...]:
        return (self, *self.then)

    @property
    def has_amount(self) -> bool:
        return bool(self.dose or self.daily or self.rate) or any(step.has_amount for step in self.then)


UNSAID = Regimen()  # of a drug that is only named
