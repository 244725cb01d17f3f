"""Turns what an order says, such as 2片 or 10% 30ml, into the amounts that it may mean."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from engine.text.folding import fold
from skills.medication import words
from skills.medication.check.body import Size
from skills.medication.concepts import INJECTED
from skills.medication.facts import Entity
from skills.medication.limits import Dosing, Form
from skills.medication.orders import MASS, PIECE, VOLUME, Amount, Regimen, Strength

RELEASES = ("缓释", "控释", "肠溶")
_MILLIGRAMS_IN = words.headings("milligrams_in")
_BRAND_FORMS = words.headings("brand_forms")
_ALIKE = ("片粒颗", "喷揿吸", "袋包", "支瓶")
# Words of the forms that come in each kind of piece.
_COMES_IN = {
    "片": "片 胶囊",
    "粒": "片 胶囊 栓 丸",
    "颗": "片 胶囊 栓 丸",
    "支": "注射 液",
    "瓶": "注射",
    "枚": "栓 片",
}
_COMES_IN |= (
    dict.fromkeys("袋包", "颗粒 散 干混悬 注射") | dict.fromkeys("喷揿吸", "雾 喷 吸入") | {"贴": "贴", "丸": "丸"}
)


class Quantity(NamedTuple):
    """One amount in each unit that it can be put in, the most telling first. `working` shows how that was reached."""

    amounts: tuple[Amount, ...]
    working: str = ""

    def like(self, limit: Amount) -> Amount | None:
        for amount in self.amounts:
            if amount.unit == limit.unit or _comparable(amount, limit):
                return amount
        return None

    def times(self, factor: float) -> "Quantity":
        return Quantity(tuple(amount.times(factor) for amount in self.amounts), self.working) if factor != 1 else self


def _comparable(a: Amount, b: Amount) -> bool:
    if a.dimension != PIECE or b.dimension != PIECE:
        return a.dimension == b.dimension
    return any(a.unit in kind and b.unit in kind for kind in _ALIKE)


def absolute(amount: Amount, size: Size) -> Amount:
    return Amount(amount.value * size.of(amount.per), amount.unit)


def full_name(drug: Entity) -> str:
    """The name as typed and folded, with the form that a brand stands for."""
    return _full_name(drug.text)


@lru_cache(2048)
def _full_name(typed: str) -> str:
    return fold(typed) + _BRAND_FORMS.get(typed, "")


def forms_meant(dosing: Dosing, drug: Entity, route: str) -> list[Form]:
    """The dosage forms that fit the name as typed and the route; all that fit the route when the name has none."""
    name = full_name(drug).removeprefix(fold(drug.name))
    said = name + drug.order
    return _forms_named(dosing, name, route, next((word for word in RELEASES if word in said), ""))


@lru_cache(2048)
def _forms_named(dosing: Dosing, name: str, route: str, release: str) -> list[Form]:
    routes = INJECTED.keys() if route == "injection" else {route, "sublingual"} if route == "oral" else {route}
    forms = [form for form in dosing.forms if not routes.isdisjoint(form.routes)] or dosing.forms
    if release:
        forms = [form for form in forms if release in form.name]
        return [form for form in forms if form.name in name] or forms
    named = [form for form in forms if form.name in name]
    return [form for form in named if len(form.name) == max(len(each.name) for each in named)] or forms


def quantities(written: Amount, step: Regimen, drug: Entity, forms: list[Form]) -> list[Quantity]:
    """Each amount that `written` may be, the least first. There are several where the strength is not typed."""
    if written.dimension not in (PIECE, VOLUME):
        return [Quantity((*_in_both_units(written, drug.name), *_as_tablets(written, forms)))]
    typed = [step.strength] if step.strength and (written.dimension == PIECE or step.strength.ml) else []
    found = []
    for strength in typed or sorted(
        dict.fromkeys(_strengths(written, forms)), key=lambda each: _held(written, each).base
    ):
        held = _held(written, strength)
        volume = [Amount(strength.ml * written.value, "ml")] if strength.ml and written.dimension == PIECE else []
        working = f"{written} × {strength}{'' if typed else '（未写规格，按此计）'} = {held}"
        found.append(Quantity((*_in_both_units(held, drug.name), written, *volume), working))
    if typed and _restates(written, typed[0], drug, forms):
        return [Quantity((typed[0].amount, written), f"{typed[0]}按{written}的总量计")]
    return found or [Quantity((written,))]


def ingredients(written: Amount, forms: list[Form]) -> dict[str, Amount]:
    """The least of each ingredient that so many pieces of a compound hold."""
    compounds = [each for form in forms if _comes_in(written, form) for each in form.compounds]
    names = dict.fromkeys(name for compound in compounds for name in compound)
    least = {name: min((c[name] for c in compounds if name in c), key=lambda amount: amount.base) for name in names}
    return {name: amount.times(written.value) for name, amount in least.items()}


def _comes_in(written: Amount, form: Form) -> bool:
    return any(word in form.name for word in _COMES_IN.get(written.unit, "").split())


def _strengths(written: Amount, forms: list[Form]) -> Iterator[Strength]:
    for form in forms:
        if written.dimension == VOLUME:
            yield from (strength for strength in form.strengths if strength.ml)
        elif _comes_in(written, form):
            yield from form.strengths


def _held(written: Amount, strength: Strength) -> Amount:
    count = written.value / strength.ml if written.dimension == VOLUME and strength.ml else written.value
    return Amount(strength.amount.value * count, strength.amount.unit, written.per)


def _restates(written: Amount, typed: Strength, drug: Entity, forms: list[Form]) -> bool:
    """In 1g 2片 the gram is the dose, if pieces of half a gram are sold and pieces of one are not."""
    if (
        written.dimension != PIECE
        or not written.value
        or any(mark in drug.order for mark in ("每次", "一次", "*", "/"))
    ):
        return False
    sold = {round(strength.amount.base, 6) for strength in _strengths(written, forms)}
    return round(typed.amount.base, 6) not in sold and round(typed.amount.base / written.value, 6) in sold


def _in_both_units(amount: Amount, name: str) -> tuple[Amount, ...]:
    if name not in _MILLIGRAMS_IN:
        return (amount,)
    milligrams, unit = _MILLIGRAMS_IN[name].split()
    if amount.dimension == MASS:
        return amount, Amount(amount.base / float(milligrams), unit, amount.per)
    return (amount, Amount(amount.value * float(milligrams), MASS, amount.per)) if amount.unit == unit else (amount,)


def _as_tablets(written: Amount, forms: list[Form]) -> list[Amount]:
    """The fewest pieces of a compound that weigh so much, for limits that are in pieces."""
    held = [each.values() for form in forms for each in form.compounds if _comes_in(Amount(1, "片"), form)]
    if not held:
        return []
    totals = [sum(each.base for each in amounts) for amounts in held if {each.dimension for each in amounts} == {MASS}]
    return [Amount(written.base / max(totals), "片", written.per)] if totals and written.dimension == MASS else []
