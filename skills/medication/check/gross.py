"""Finds an amount that no regimen of the drug comes near, where the order's own route or use sets no ceiling."""

import re
from collections.abc import Iterator

from engine.text.folding import fold
from skills.medication.check.ceilings import Outcome, compare, sized, unlimited
from skills.medication.check.regimens import Step
from skills.medication.concepts import INJECTED, LOCAL_ROUTES
from skills.medication.facts import Entity
from skills.medication.formulas import calvert
from skills.medication.limits import Excess, Limit, grave
from skills.medication.orders import MASS, Amount

_TIMES_A_CEILING, _TIMES_THE_USUAL = 2, 8
# Further margins. A syringe holds many doses, an injection that is drunk is hardly absorbed, and titration has no top.
_PUMPED, _SWALLOWED, _TITRATED = 8, 4, 20
_MOST_AUC, _MOST_WEEKLY_AUC = 7, 3
_BESIDE_CALVERT = 1.25  # formulas for the clearance differ by as much
_AUC = re.compile(r"auc[ :=≈为取按]{0,3}(\d+(?:\.\d+)?)(?: ?[-~至到] ?(\d+(?:\.\d+)?))?")


def areas(drug: Entity) -> list[float]:
    """The AUC by which carboplatin is ordered, or both ends of a range of them."""
    found = drug.name == "卡铂" and _AUC.search(fold(drug.order))
    return [float(each) for each in found.groups() if each] if found else []


def by_area(step: Step) -> Iterator[Excess]:
    """An AUC above that of any usual regimen, and milligrams that the order's own AUC does not give."""
    if not (ordered := areas(step.drug)) or step.drug.uses:  # a transplant's conditioning goes higher
        return
    auc, weekly = max(ordered), 1 / 7 <= (step.regimen.per_day or 0) < 1
    if auc > (most := _MOST_WEEKLY_AUC if weekly else _MOST_AUC):
        mechanism = f"AUC {auc:g}，是{'每周方案' * weekly}上限（AUC {most}）的{auc / most:.1f}倍，可致严重骨髓抑制"
        advice = "核对AUC。每3周方案常用4～6，每周方案常用1.5～2"
        yield Excess("dose", mechanism, advice, grave("lethal", auc / most), auc / most)
    dose, kidney = step.regimen.dose, step.body.known("egfr")
    if auc and dose and dose.dimension == MASS and not (dose.per or step.regimen.unitless) and kidney:
        due = calvert(auc, kidney.high)
        if (times := dose.base / due.value) > _BESIDE_CALVERT:
            mechanism = f"{due.working}；医嘱{dose}是它的{times:.1f}倍"
            yield Excess("dose", mechanism, "按Calvert公式重算剂量", grave("lethal", times), times)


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
