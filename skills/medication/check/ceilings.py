"""Judges one step's amount, frequency and length against the regimens that it may be following."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from skills.medication.check.body import Size
from skills.medication.check.quantities import Quantity, absolute
from skills.medication.check.regimens import Choice, Step, choices
from skills.medication.concepts import ROUTE_NAMES
from skills.medication.limits import ONCE, SUSTAINED, Excess, Limit, grave
from skills.medication.limits_wording import frequency, usual_line
from skills.medication.orders import LONG_TERM_DAYS, MINUTES_A_DAY, PIECE, VOLUME, Amount, figure

ROUNDING = 1.1  # a dose by weight is rounded to what can be measured, and four weeks are a month
_A_TOXIC_DAY = 2.5  # times a dangerous drug's daily ceiling: unlike one large dose, it is repeated
_TOO_SMALL = 200  # times under the least usual dose: only a wrong unit explains it
_SHORT_COURSE_DAYS, _LONGEST_CYCLE_DAYS = 5, 21
_A_TREATMENT_DAYS = 84
_IN_CYCLES = re.compile("周期|方案|[一1每]个?疗程|(?<![不无])(?:停|休|间歇)")
_WITHOUT_A_BREAK = re.compile("连[续服用吃]|持续|不停|[不无]间[断歇]|不休|每[天日]|天天|长期|一直")
_A_PUMP_RUNS_MINUTES = 360  # at least, where the order does not say


class Period(NamedTuple):
    name: str
    summed: str = ""  # how its amount was added up


_AT_A_TIME = Period("每次")


class Comparison(NamedTuple):
    """An amount beside its ceiling, at the size that is kindest to the order."""

    given: Amount
    ceiling: Amount
    size: Size
    times: float
    over: bool
    may_be_over: bool  # at another likely size


@dataclass
class Outcome:
    """`choice` is the regimen that the step fits, or comes nearest to."""

    choice: Choice | None = None
    dose: Quantity | None = None
    excesses: list[Excess] = field(default_factory=list)
    compared: list[tuple[Limit, Comparison]] = field(default_factory=list)
    needs_weight: bool = False  # no regimen fits at every likely weight
    provided: str = ""  # what its excesses depend on

    @property
    def depends_on_weight(self) -> bool:
        return any(each.may_be_over and each.size.kg_assumed for _, each in self.compared)

    def badness(self) -> tuple[bool, bool, bool, float]:
        if not self.excesses:
            return False, False, not self.compared, 0
        blocks = any(excess.blocks for excess in self.excesses)
        worst = max(excess.times for excess in self.excesses)
        return blocks, True, not self.compared, worst


def compare(quantity: Quantity, ceiling: Amount, sizes: tuple[Size, ...]) -> Comparison | None:
    if not (given := quantity.like(ceiling)):
        return None
    plain = given.base / ceiling.base
    if given.per == ceiling.per:
        return Comparison(given, ceiling, sizes[0], plain, plain > 1.001, plain > 1.001)
    ratios = [(plain * size.of(given.per) / size.of(ceiling.per), size) for size in sizes]
    (least, size), most = min(ratios), max(ratios)[0]
    return Comparison(given, ceiling, size, least, least > ROUNDING, most > ROUNDING)


def judge(step: Step) -> Outcome:
    """An order is right if it fits any regimen at any strength. Otherwise its smallest fault stands."""
    totals = step.quantities(step.regimen.daily or _pumped(step))
    readings = [(_at(step.doses, at), _at(totals, at)) for at in range(max(len(step.doses), len(totals), 1))]
    outcomes = [_against(step, choice, *reading) for choice in choices(step) for reading in readings]
    # A regimen in other units, such as drops, excuses nothing; one that sets no ceiling does.
    comparable = [each for each in outcomes if each.compared or (each.choice and unlimited(each.choice))]
    outcome = min(comparable or outcomes, key=Outcome.badness) if outcomes else Outcome(dose=_at(step.doses, 0))
    if outcome.excesses and comparable:
        # What is wrong is best told against the first regimen, unless another makes it less grave.
        outcome = next(each for each in comparable if each.badness()[:2] == outcome.badness()[:2])
    outcome.excesses += _too_small(step, outcome)
    if not outcome.excesses:
        outcome = _by_the_likeliest_route(step, outcome, outcomes) or outcome
    sure = any(not (each.excesses or each.depends_on_weight) for each in comparable)
    outcome.needs_weight = not sure and any(each.depends_on_weight for each in comparable)
    return outcome


def _by_the_likeliest_route(step: Step, fitting: Outcome, outcomes: list[Outcome]) -> Outcome | None:
    """A course of a dangerous drug is not excused by a rarer route that the order does not name."""
    if step.route or not (step.dosing.dangerous and step.regimen.per_day and fitting.choice):
        return None
    routes = [each.choice.route for each in outcomes if each.choice]
    if fitting.choice.route == routes[0] or step.states(fitting.choice.uses):
        return None
    likeliest = min((each for each in outcomes if each.choice and each.choice.route == routes[0]), key=Outcome.badness)
    return replace(likeliest, provided=f"若为{ROUTE_NAMES[routes[0]]}给药") if likeliest.excesses else None


def _pumped(step: Step) -> Amount | None:
    """The least that a pump with only a rate gives in a day."""
    regimen = step.regimen
    if not regimen.rate or not regimen.pump or regimen.dose or regimen.rate.amount.dimension == VOLUME:
        return None
    if any(row.max_rates and SUSTAINED not in row.uses for row in step.dosing.infusions):
        return None
    minutes = regimen.minutes or (regimen.days or 0) * MINUTES_A_DAY or _A_PUMP_RUNS_MINUTES
    return regimen.rate.amount.times(min(minutes, MINUTES_A_DAY) / regimen.rate.minutes)


def _at(found: list[Quantity], at: int) -> Quantity | None:
    return found[at] if found[at:] else None


def unlimited(choice: Choice) -> bool:
    return bool(choice.uses) and not any(limit.max_single or limit.max_daily for limit in choice.limits)


def _against(step: Step, choice: Choice, dose: Quantity | None, total: Quantity | None) -> Outcome:
    outcome, found = Outcome(choice, dose), []
    for limit in choice.limits:
        for period, quantity, ceiling in _ceilings(step, limit, dose, total):
            if comparison := compare(quantity, ceiling, step.body.sizes):
                outcome.compared.append((limit, comparison))
                found += [_over(step, choice, limit, period, quantity, comparison)] if comparison.over else []
        found += _timing(step, choice, limit, dose)
    for kind in ("frequency", "dose", "duration") if found else ():
        same = [excess for excess in found if excess.kind == kind]
        outcome.excesses += [max(same, key=lambda excess: (excess.blocks, round(excess.times, 6)))] if same else []
    return outcome


def _ceilings(
    step: Step, limit: Limit, dose: Quantity | None, total: Quantity | None
) -> Iterator[tuple[Period, Quantity, Amount]]:
    """Each ceiling of a row, with what the order gives in that time."""
    regimen = step.regimen
    # A pump's syringe is no single dose, and one that runs for days is no day's dose either.
    if dose and (regimen.minutes or not regimen.pump):
        for ceiling in limit.max_single:
            yield _AT_A_TIME, dose, ceiling
    times = max(regimen.per_day or 1, 1) / max((regimen.minutes or 0) / MINUTES_A_DAY, 1)
    if daily := total or (dose and dose.times(times)):
        day = Period("每日", f"{figure(times)}次共" if times > 1 and not total else "")
        for ceiling in limit.max_daily:
            yield day, daily, ceiling
        if limit.per_cycle and (regimen.per_day or 1) >= 1 and 1 < (days := regimen.days or 1) <= _LONGEST_CYCLE_DAYS:
            yield from ((Period("每周期", f"{days:g}天共"), daily.times(days), each) for each in limit.max_single)


def sized(amount: Amount, size: Size) -> str:
    """An amount with its working: 14kg × 10mg/kg = 140mg."""
    return f"{size.words(amount.per)} × {amount} = {absolute(amount, size)}" if amount.per else str(amount)


def _over(step: Step, choice: Choice, limit: Limit, period: Period, quantity: Quantity, found: Comparison) -> Excess:
    given, ceiling = found.given, found.ceiling
    which = f"{_scope(step, choice, limit)}{period.name}上限"
    if given.per == ceiling.per:
        amounts = (
            str(given),
            str(ceiling if ceiling.dimension == PIECE or found.times >= 100 else ceiling.to(given.unit)),
        )
    else:
        amounts = sized(given, found.size), sized(ceiling, found.size)
    mechanism = f"{period.name}{period.summed}{amounts[0]}，是{which}（{amounts[1]}）的{found.times:.1f}倍"
    if quantity.working and given.dimension == quantity.amounts[0].dimension:
        mechanism = f"{quantity.working}；{mechanism}"
    check = "核对单位" if found.times >= 100 else "核对剂量"
    harm = limit.harm or max(each.harm for each in choice.limits)
    # A ceiling lies above the usual dose, so an error of five times may be only twice the ceiling.
    top = compare(step.doses[0], limit.usual[1], step.body.sizes) if step.doses and limit.usual else None
    blocks = grave(harm, found.times) or bool(harm and top and found.times >= 2 and grave("high", top.times))
    blocks |= bool(harm) and period.name == "每日" and found.times >= _A_TOXIC_DAY
    return Excess("dose", mechanism, _advice(check, limit), blocks, found.times, limit.layer, period.name == "每日")


def _scope(step: Step, choice: Choice, limit: Limit) -> str:
    """Which limit this is: by its use, its patients, and its route where that was assumed."""
    use = next((use for use in limit.uses if step.states((use,))), "".join(limit.uses[:1]))
    several = len({row.routes for row in step.dosing.limits}) > 1
    route = ROUTE_NAMES[choice.route] if several else ""
    return f"{use and f'用于{use}时'}{limit.patients and f'{limit.patients}者'}{route}"


def _advice(action: str, limit: Limit) -> str:
    return "。".join(filter(None, (action, usual_line(limit) if limit.usual else "", limit.note)))


def _timing(step: Step, choice: Choice, limit: Limit, dose: Quantity | None) -> Iterator[Excess]:
    regimen, scope = step.regimen, partial(_scope, step, choice, limit)
    per_day = None if regimen.once else regimen.per_day or (1 if regimen.daily else None)
    if per_day and _too_often(step, limit, per_day, dose):
        most = limit.most_often or ONCE
        times = per_day / most if most else 2
        blocks = 0 < most < 0.5 and grave(limit.harm, times) and times >= 3
        mechanism = f"{frequency(per_day)}给药，而{scope()}{f'最多{frequency(most)}' if most else '只应给一次'}"
        yield Excess("frequency", mechanism, _advice("核对频次", limit), blocks, times, limit.layer)
    elif regimen.per_day and limit.least_often and _too_seldom(step, limit.least_often):
        mechanism = f"{frequency(regimen.per_day)}给药，难以维持疗效，{scope()}至少应{frequency(limit.least_often)}"
        yield Excess("frequency", mechanism, _advice("分次给药", limit), layer=limit.layer)
    if regimen.days and limit.max_days and regimen.days > limit.max_days * 1.02 and _unbroken(step, limit.max_days):
        length = "长期使用" if regimen.days >= LONG_TERM_DAYS else f"疗程{figure(regimen.days)}天"
        mechanism = f"{length}，超过{scope()}最长疗程{figure(limit.max_days)}天"
        yield Excess(
            "duration", mechanism, "。".join(filter(None, ("缩短疗程，或重新评估", limit.note))), layer=limit.layer
        )


def _unbroken(step: Step, most_days: float) -> bool:
    """Whether the order's length is of one run of doses, and not of a cycle, a whole treatment or a deadline."""
    regimen, days = step.regimen, step.regimen.days or 0
    if "抗肿瘤药" not in step.tags:
        return bool(regimen.per_day or regimen.daily or most_days > 2)  # 3天内服
    if (regimen.per_day or 1) < 1 or days > (regimen.cycle_days or days) or _IN_CYCLES.search(step.drug.order):
        return False
    return days < _A_TREATMENT_DAYS or bool(_WITHOUT_A_BREAK.search(step.drug.order))


def _too_often(step: Step, limit: Limit, per_day: float, dose: Quantity | None) -> bool:
    regimen, most = step.regimen, limit.most_often
    if most is None or per_day <= most * ROUNDING:
        return False
    if most == ONCE:
        return not (regimen.loading or (regimen.days and regimen.days * per_day <= 1))
    in_cycle = regimen.cycle_days and 1 / regimen.cycle_days <= most * ROUNDING
    if most < 1 and dose and regimen.days and (in_cycle or regimen.days <= _SHORT_COURSE_DAYS):
        # One dose of a weekly or cyclic drug may be spread over a few days.
        whole = dose.times(regimen.days * per_day)
        found = [each for ceiling in limit.max_single if (each := compare(whole, ceiling, step.body.sizes))]
        return not found or any(each.over for each in found)
    return True


def _too_seldom(step: Step, least: float) -> bool:
    regimen, kidney = step.regimen, step.body.known("egfr")
    spared = (
        regimen.prn
        or regimen.once
        or regimen.pump
        or (kidney and kidney.low < 60)
        or ("creatinine" in step.body.values and not kidney)
    )
    return not spared and (regimen.per_day or least) * ROUNDING < least


def _too_small(step: Step, outcome: Outcome) -> list[Excess]:
    if (
        not (outcome.choice and step.doses)
        or step.regimen.pump
        or "皮试" in step.drug.order
        or "脱敏" in step.drug.order
    ):
        return []
    rows = [row for row in step.dosing.limits if outcome.choice.route in row.routes and row.usual]
    found = []
    for row in rows:
        if each := compare(step.doses[-1], row.usual[0], step.body.sizes[:1]):
            if each.times * _TOO_SMALL > 1:
                return []
            found.append((each, row))
    return [
        Excess("dose", f"每次{nearest.given}，不到常用量的1/{_TOO_SMALL}，多半写错了单位", _advice("核对单位", row))
        for nearest, row in found[:1]
    ]
