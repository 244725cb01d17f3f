"""Finds an amount that no regimen of the drug comes near, where the order's own route or use sets no ceiling."""

from collections.abc import Iterator

from skills.medication.check.ceilings import Outcome, compare, sized, unlimited
from skills.medication.check.regimens import Step
from skills.medication.concepts import INJECTED, LOCAL_ROUTES
from skills.medication.limits import Excess, Limit, grave
from skills.medication.orders import Amount

_TIMES_A_CEILING, _TIMES_THE_USUAL = 2, 8
# Further margins. A syringe holds many doses, an injection that is drunk is hardly absorbed, and titration has no top.
_PUMPED, _SWALLOWED, _TITRATED = 8, 4, 20


def overdose(step: Step, outcome: Outcome) -> Iterator[Excess]:
    if outcome.compared or not step.doses or step.route in (*LOCAL_ROUTES, "local", "transdermal"):
        return
    if outcome.choice and any(row.max_single for row in outcome.choice.limits) and not step.regimen.pump:
        return  # its own ceiling is in other units
    rows = [row for row in step.dosing.limits if row.routes[0] not in LOCAL_ROUTES]
    rows = [row for row in rows if not row.stated or step.states(row.uses)]
    found = [
        (each.times / margin, each, words)
        for row in rows
        for amount, margin, words in _yardsticks(row)
        if (each := compare(step.doses[0], amount, step.body.sizes))
    ]
    if not found:
        return
    times, nearest, words = min(found, key=lambda each: each[0])
    if times > _margin(step, outcome):
        given, most = sized(nearest.given, nearest.size), sized(nearest.ceiling, nearest.size)
        mechanism = f"每次{given}，是该药各种用法中{words}（{most}）的{nearest.times:.1f}倍"
        blocks = grave("high" if step.dosing.dangerous else "", nearest.times)
        yield Excess("dose", mechanism, "核对剂量、单位和途径", blocks, nearest.times)


def _yardsticks(row: Limit) -> list[tuple[Amount, float, str]]:
    ceilings = row.max_single or row.max_daily
    by_ceiling = [(each, float(_TIMES_A_CEILING), "最大的上限") for each in ceilings]
    return by_ceiling or [(each, _TIMES_THE_USUAL, "最大的常用量") for each in row.usual[1:]]


def _margin(step: Step, outcome: Outcome) -> float:
    if outcome.choice and unlimited(outcome.choice):
        return _TITRATED
    if step.regimen.pump or step.regimen.rate:
        return _PUMPED
    return 1 if step.route in INJECTED or outcome.choice else _SWALLOWED
