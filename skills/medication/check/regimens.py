"""Chooses the rows of the dose table that an order may be following, for this patient."""

import re
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from engine.text.folding import fold
from skills.medication.check.body import Body
from skills.medication.check.quantities import Quantity, forms_meant, full_name, quantities
from skills.medication.concepts import INJECTED
from skills.medication.facts import Entity
from skills.medication.limits import FIRST, LOADING, OPIOID_NAIVE, PUMPED, SUSTAINED, Dosing, Form, Limit
from skills.medication.orders import MASS, PIECE, VOLUME, Amount, Regimen

_COMMON_ROUTES = ("oral", "sublingual", "iv", "iv_push", "im", "sc", "inhaled")
_DAY_OF_A_CYCLE = re.compile(r"(?<![a-z])d\d")  # so are infusions written: 1g d2-d6
_FIRST_DOSE = re.compile(r"(?:首[剂次日]|[起初]始|第[一1]天)[^\d,;]{0,5}(\d+(?:\.\d+)?)")
_SPINAL = re.compile(r"\d ?(?:ml|[mμu]g)[ ,]*[行作]?[腰脊]麻(?![前后])")
# Whose rows judge a route that has none of its own.
_STANDS_IN = {"iv_push": "iv", "iv": "iv_push", "oral": "sublingual", "sublingual": "oral"}
_STARTING = {FIRST, OPIOID_NAIVE}  # uses that only ever lower a ceiling
_SLOW_RELEASE = {"缓释", "控释"}
_LARGEST_SYRINGE_ML, _LONGEST_PUSH_MINUTES = 30, 10
_LONGEST_BOLUS_MINUTES, _LONG_INFUSION_MINUTES = 60, 180
# Children clear some drugs faster, so limits that are scaled from an adult's are wide and catch only a gross error.
_CHILD_BY_WEIGHT, _CHILD_BY_SURFACE = 3, 1.5 / 1.73
FROM_ADULTS = "未收录儿童上限，此上限由成人上限从宽推算"


class Step:
    """One step of an order, with all that judging it needs."""

    def __init__(self, drug: Entity, regimen: Regimen, dosing: Dosing, body: Body, tags: frozenset[str]) -> None:
        self.drug, self.regimen, self.dosing, self.body, self.tags = drug, regimen, dosing, body, tags
        self.order = fold(drug.order)
        self.route = self._route()
        self.forms = self._forms()
        self.doses = self._doses()

    def _route(self) -> str:
        """As typed, or as the form or the bag shows. In a Chinese order, a bare iv with no bag is a push."""
        regimen = self.regimen
        # A route among the order's own words that its regimen passed over is none: 皮下结节.
        passed_over = self.drug.route_text and self.drug.route_text in self.drug.order
        route = regimen.route or ("" if passed_over else self.drug.route)
        route = route or ("injection" if "注射" in full_name(self.drug) else "")
        if route in ("", "injection") and (regimen.diluent or (regimen.rate and regimen.pump)):
            return "iv" if any("iv" in form.routes for form in self.dosing.forms) else route
        if route == "iv_push" and self._runs_on:
            return "iv"
        if _SPINAL.search(self.order) and any("intrathecal" in row.routes for row in self.dosing.limits):
            return regimen.route or "intrathecal"
        slow = (regimen.diluent_ml or 0) > _LARGEST_SYRINGE_ML or (regimen.minutes or 0) > _LONGEST_PUSH_MINUTES
        bare = regimen.route == "iv" and not (regimen.drip or regimen.pump or regimen.rate or slow)
        return "iv_push" if bare and not self.drug.order.isascii() and "静脉" not in self.drug.order else route

    @property
    def _runs_on(self) -> bool:
        """Whether what is called a push is a pump's work: 微泵静推 5ml/h."""
        regimen = self.regimen
        syringe = regimen.pump or (regimen.diluent_ml and "泵" in self.drug.order and not regimen.then)
        hourly = regimen.rate and regimen.rate.minutes > 1
        return bool(syringe or hourly or (regimen.minutes or 0) > _LONGEST_BOLUS_MINUTES)

    @property
    def _is_sustained(self) -> bool:
        """Whether it runs for hours, so that a rate which suits a bolus is too fast."""
        regimen, rate = self.regimen, self.regimen.rate
        if not rate or not rate.amount.value:
            return (regimen.minutes or 0) >= _LONG_INFUSION_MINUTES
        by_volume = rate.amount.dimension == VOLUME and regimen.diluent_ml
        held = Amount(by_volume, VOLUME) if by_volume else regimen.dose
        minutes = regimen.minutes
        if held and (held.dimension, held.per) == (rate.amount.dimension, rate.amount.per):
            minutes = minutes or held.base / rate.amount.base * rate.minutes
        return (
            minutes >= (_LONGEST_BOLUS_MINUTES if regimen.pump else _LONG_INFUSION_MINUTES)
            if minutes
            else not regimen.loading
        )

    def _forms(self) -> list[Form]:
        ampoule = self.regimen.dose and self.regimen.dose.unit in "支瓶"
        commonest = "" if ampoule or not self.dosing.limits else self.dosing.limits[0].routes[0]
        return forms_meant(self.dosing, self.drug, self.route or commonest)

    def _doses(self) -> list[Quantity]:
        regimen, written = self.regimen, self.regimen.dose
        if written and regimen.unitless and not self._counted_in_grams:
            written = written._replace(unit="mg")
        if not written and regimen.daily and regimen.per_day:
            written = regimen.daily.times(1 / max(regimen.per_day, 1))
        elif not (written or regimen.daily or regimen.rate) and regimen.strength and self._is_a_whole_bag:
            written = regimen.strength.amount
        return self.quantities(written)

    @property
    def _counted_in_grams(self) -> bool:
        usual = (row.usual[1] for row in self.dosing.limits if row.usual and not row.stated)
        return any(amount.dimension == MASS and not amount.per and amount.base >= 100 for amount in usual)

    @property
    def _is_a_whole_bag(self) -> bool:
        """0.5g/100ml ivgtt q8h gives all of it."""
        strength = self.regimen.strength
        return bool(strength and (strength.ml or 0) > 1 and self.regimen.route in INJECTED)

    @property
    def _is_the_first_dose(self) -> bool:
        """Only the amount that follows 首剂 is one: not the 5mg of 首剂1mg，维持5mg."""
        written, first = self.regimen.dose or self.regimen.daily, _FIRST_DOSE.search(self.order)
        return bool(written and first and float(first[1]) == written.value)

    def quantities(self, written: Amount | None) -> list[Quantity]:
        return quantities(written, self.regimen, self.drug, self.forms) if written else []

    def states(self, uses: tuple[str, ...]) -> bool:
        """Whether the chart or the order gives one of these uses. What may only raise a finding gives none."""
        return bool(uses) and (not self._uses_said.isdisjoint(uses) or self.body.surely_has(uses))

    @cached_property
    def _uses_said(self) -> set[str]:
        said = {*self.drug.uses, *[LOADING] * self.regimen.loading, *[PUMPED] * self.regimen.pump}
        said -= {FIRST, SUSTAINED}
        return said | {*[FIRST] * self._is_the_first_dose, *[SUSTAINED] * self._is_sustained}

    def names(self, form: tuple[str, ...]) -> bool:
        """A number is a form only in the name (门冬胰岛素30), not in the dose."""
        if not form:
            return False
        name = full_name(self.drug)
        return any(fold(word) in (name if word[0].isdigit() else name + self.order) for word in form)

    def fits(self, limit: Limit) -> bool:
        for span in limit.who:
            value = self.body.known(span.measure, self.tags)
            if not (value and span.contains(value)):
                return False
        return True


class Choice(NamedTuple):
    """A regimen that the order may be following. Each of its rows caps the order."""

    route: str
    uses: tuple[str, ...]
    limits: tuple[Limit, ...]


def choices(step: Step) -> list[Choice]:
    """The general regimen of the likeliest route comes first."""
    found = []
    for route in _routes(step):
        rows = _by_form(step.dosing, route)
        for form in _forms(step, list(rows)):
            found += [Choice(route, *each) for each in _by_use(step, rows[form])]
    # A stated use has the last word, but a loading dose may come before any course.
    stated = [choice for choice in found if LOADING not in choice.uses and step.states(choice.uses)]
    if first := [choice for choice in stated if not _STARTING.isdisjoint(choice.uses)]:
        return first
    return stated + [choice for choice in found if LOADING in choice.uses] if stated else found


def _routes(step: Step) -> list[str]:
    if step.route and step.route != "injection":
        return [step.route]
    limits = step.dosing.limits
    named = [row for row in limits if step.names(row.form)]
    routes = [route for row in named or limits for route in row.routes if not step.route or route in INJECTED]
    if step.regimen.dose and step.regimen.dose.unit == "片":
        routes = [route for route in routes if route not in INJECTED] or routes
    if routes[:1] == ["iv"] and any(_by_rate(row) for row in limits if "iv" in row.routes):
        return ["iv"]  # the amount is a bag's, and no push's ceiling binds it
    by_day_of_cycle = step.regimen.per_day == 1 and _DAY_OF_A_CYCLE.search(step.order)
    if routes[:1] == ["oral"] and (step.regimen.per_day or step.regimen.daily) and not by_day_of_cycle:
        # An order that repeats and names no route is by mouth, unless its stated use has no such regimen.
        stated = [row.routes for row in limits if step.states(row.uses)]
        return ["oral", *(each[0] for each in stated if not any("oral" in other for other in stated))]
    return list(dict.fromkeys(routes[:1] + [route for route in routes if route in _COMMON_ROUTES]))


@lru_cache(2048)
def _by_form(dosing: Dosing, route: str) -> dict[tuple[str, ...], list[Limit]]:
    """The rows that judge each form by this route. The plain form comes first."""
    rows, found = _by_route(dosing.limits, route), {}
    for form in sorted((row.form for row in rows), key=bool):
        own = [row for row in rows if row.form == form or (form and not set(form).isdisjoint(row.form))]
        found[form] = own + _daily_caps(form, rows, own)
    return found


def _by_route(limits: list[Limit], route: str) -> list[Limit]:
    own = [row for row in limits if route in row.routes]
    others = [row for row in limits if _STANDS_IN.get(route) in row.routes and row not in own]
    if route == "iv_push" and any(not (row.uses or row.who) for row in own):
        return own + [row for row in others if row.who or row.stated]
    return own + others if route == "iv_push" else own or others


def _forms(step: Step, forms: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """A brand may be any form. So may a bare generic name, unless mistaking one form for another is the danger."""
    if len(forms) < 2:
        return forms
    if named := [form for form in forms if step.names(form)]:
        return named
    typed, name = full_name(step.drug), fold(step.drug.name)
    open_form = name not in typed or (typed.endswith(name) and not step.dosing.dangerous)
    return forms if open_form or () not in forms else [()]


def _daily_caps(form: tuple[str, ...], rows: list[Limit], own: list[Limit]) -> list[Limit]:
    """A slow-release form with no bands of its own keeps the daily ceilings of the plain one's."""
    if _SLOW_RELEASE.isdisjoint(form) or any(row.who for row in own):
        return []
    bands = (row for row in rows if row.who and not row.form)
    return [replace(row, max_single=(), most_often=None, least_often=None, usual=()) for row in bands]


def _by_use(step: Step, rows: list[Limit]) -> list[tuple[tuple[str, ...], tuple[Limit, ...]]]:
    rows = [row for row in rows if step.fits(row) and (not (row.stated or PUMPED in row.uses) or step.states(row.uses))]
    if step.regimen.diluent_ml and not (step.regimen.dose and step.regimen.dose.per):
        # Of a drug that is dosed by its rate, a bag holds more than the loading dose.
        by_rate = any(map(_by_rate, rows))
        rows = [row for row in rows if not (by_rate and LOADING in row.uses)]
    if len(rows) == 1 and not (rows[0].uses or step.body.is_child or rows[0].who):
        return [((), (rows[0],))]  # the commonest case: an adult, and a drug with one regimen
    general = [row for row in rows if row.who and not row.uses]
    found = []
    for uses in sorted({row.uses: None for row in rows}, key=bool):
        bands = [row for row in rows if row.who and row.uses == uses]
        adults: list[Limit | None] = [row for row in rows if not row.who and row.uses == uses]
        for adult in adults or [None]:
            special = bool(adult and step.states(uses) and (adult.stated or _by_size(adult)))
            special = special and _STARTING.isdisjoint(uses)
            kept = bands + [row for row in general if uses and _still_holds(step, row, bands, special=special)]
            if step.regimen.loading:
                kept = [row for row in kept if "egfr" not in row.measures]
            found.append((uses, (*kept, *([_for_the_patient(step, adult, kept, special=special)] if adult else []))))
    return [(uses, limits) for uses, limits in found if limits]


def _still_holds(step: Step, band: Limit, own: list[Limit], *, special: bool) -> bool:
    """A general band holds for every use, unless the use has its own, or is dosed by its own rule at any age."""
    if band.for_children:
        return not (special or any(row.for_children for row in own))
    return not any(row.measures == band.measures and not row.for_children for row in own)


def _by_rate(limit: Limit) -> bool:
    return not (limit.uses or limit.max_single or limit.max_daily)


def _by_size(limit: Limit) -> bool:
    return any(amount.per for amount in limit.max_single + limit.max_daily)


def _for_the_patient(step: Step, adult: Limit, bands: list[Limit], *, special: bool) -> Limit:
    """An adult's row caps a child by its fixed amounts, but hardly by those per kg, or by its frequency."""
    has_own = any(row.for_children for row in bands)
    if special or not (has_own or step.body.is_child):
        return adult

    systemic = not set(adult.routes).isdisjoint(("oral", "iv", "iv_push", "im", "sc"))

    def kept(amounts: tuple[Amount, ...]) -> tuple[Amount, ...]:
        if has_own:
            return tuple(amount for amount in amounts if not amount.per)
        fixed = [each for each in amounts if not each.per and each.dimension != PIECE]
        by_surface = [each.times(_CHILD_BY_SURFACE)._replace(per="m2") for each in fixed if adult.harm and systemic]
        return (*(each.times(_CHILD_BY_WEIGHT) if each.per == "kg" else each for each in amounts), *by_surface)

    often = None if has_own else adult.most_often
    single, daily = kept(adult.max_single), kept(adult.max_daily)
    if not (has_own or any(amount.per == "m2" for amount in adult.max_single + adult.max_daily)):
        adult = replace(adult, note=FROM_ADULTS)
    return replace(adult, max_single=single, max_daily=daily, most_often=often, least_often=None, usual=())
