"""Judges how a drug is given: its route, whether it may be crushed, and its bag and rate."""

from collections.abc import Iterator
from itertools import product

from skills.medication import words
from skills.medication.check.ceilings import ROUNDING, Comparison, compare
from skills.medication.check.quantities import Quantity, absolute, full_name
from skills.medication.check.regimens import Step
from skills.medication.concepts import INJECTED, LOCAL_ROUTES, ROUTE_NAMES
from skills.medication.limits import DILUENT_NAMES, Excess, Infusion, grave
from skills.medication.orders import PIECE, VOLUME, Amount, Rate, Strength, figure
from skills.medication.rules.graph import ConflictGraph

# The table need not list each surface that a drug may be put on.
_JUDGED_ROUTES = ("oral", "sublingual", "iv", "iv_push", "im", "sc", "intrathecal", "epidural", "inhaled")
_SWALLOWED = ("oral", "sublingual")
_NOT_INJECTED = {*LOCAL_ROUTES, "oral", "rectal", "transdermal"}
_FORMS = words.headings("forms")
_OF_SEVERAL_ROUTES = ("混悬液", "混悬剂", "凝胶", "凝胶剂", "酊剂", "气雾剂")
_INTO_THE_CORE = ("iv", "iv_push", "intrathecal")


def wrong_route(step: Step) -> Iterator[Excess]:
    typed = step.regimen.route
    if not typed:
        return
    routes = list(dict.fromkeys(route for form in step.dosing.forms for route in form.routes))
    name = ROUTE_NAMES.get(typed)
    if meant := _contradicted_form(step, typed):
        mechanism = f"{ROUTE_NAMES[meant]}剂型不能{name}给药"
        yield Excess("route", mechanism, "核对剂型和途径", typed in _INTO_THE_CORE)
    elif typed not in _JUDGED_ROUTES or not routes:
        return
    elif typed == "iv_push" and typed not in routes and "iv" in routes:
        yield Excess("route", "该药没有静推给药的用法", "稀释后静滴")
    elif typed not in routes and not (typed == "iv" and "iv_push" in routes):
        blocks = typed == "intrathecal" or (typed in _INTO_THE_CORE and step.dosing.dangerous)
        listed = "、".join(ROUTE_NAMES[route] for route in routes[:4])
        yield Excess("route", f"该药没有{name}给药的用法", f"核对途径，已收录的是{listed}", blocks)


def _contradicted_form(step: Step, typed: str) -> str:
    """The route of a form that is injected though not made for it, or swallowed though not made for the mouth."""
    text, injected = full_name(step.drug), typed in INJECTED and typed != "local"
    if "注射" in text or not (injected or typed in _SWALLOWED):
        return ""
    listed = [route for each in step.dosing.forms if each.name in text for route in each.routes]
    if not listed and _form_ending(text) in ("", *_OF_SEVERAL_ROUTES):
        return ""
    meant = step.drug.route if step.drug.route in _NOT_INJECTED - {typed} else "".join(listed[:1])
    fits = typed in listed if injected else not {meant, *listed}.isdisjoint((*_SWALLOWED, "mouth"))
    return meant if meant in _NOT_INJECTED and not fits else ""


def _form_ending(text: str) -> str:
    return next((text[at:] for at in range(len(text)) if text[at:] in _FORMS), "")


def broken_open(step: Step) -> Iterator[Excess]:
    regimen = step.regimen
    halved = regimen.split or bool(regimen.dose and regimen.dose.dimension == PIECE and regimen.dose.value % 1)
    if not (regimen.crushed or halved):
        return
    slow = any(word in full_name(step.drug) for word in ("缓释", "控释"))
    swallowed = [form.whole for form in step.forms if "oral" in form.routes] or ["no_crush" if slow else ""]
    if regimen.crushed and all(swallowed):
        mechanism = "该剂型不能碾碎、嚼碎或经管饲给药，" + (
            "否则药物一次释放，可致过量" if slow else "否则药效或刺激性改变"
        )
        yield Excess(
            "administration",
            mechanism,
            "不能吞咽者换用其他剂型或药物；能吞咽者整片（粒）吞服",
            slow and step.dosing.dangerous,
        )
    elif halved and set(swallowed) == {"no_split"}:
        yield Excess("administration", "该剂型不能掰开，否则释放结构被破坏", "整片（粒）吞服，或换用小规格")


def infusion_of(step: Step) -> Infusion | None:
    """The row for this form, route and use."""
    regimen = step.regimen
    infused = step.route in ("", "injection") and (regimen.rate or regimen.minutes or regimen.mixed_with)
    by_vein = infused or step.route in ("iv", "iv_push")
    if not (rows := [row for row in step.dosing.infusions if by_vein or step.route in row.routes]):
        return None
    rows = [row for row in rows if step.names(row.form)] or [row for row in rows if not row.form]
    rows = [row for row in rows if not row.uses or step.states(row.uses)]
    rows = [row for row in rows if step.route in row.routes] or [row for row in rows if "iv" in row.routes]
    return max(rows, key=lambda row: bool(row.uses), default=None)


def wrong_bag(graph: ConflictGraph, step: Step, row: Infusion) -> Iterator[Excess]:
    regimen = step.regimen
    if regimen.diluent in row.not_diluents:
        advice = f"改用{'或'.join(DILUENT_NAMES[each] for each in row.diluents)}" if row.diluents else "更换溶媒"
        yield _excess(row, f"不能用{DILUENT_NAMES[regimen.diluent]}配制，可致沉淀或失效", advice)
    for other in regimen.mixed_with:
        if not graph.tags(other).isdisjoint(row.not_with):
            yield _excess(row, f"与{other}有配伍禁忌，不能同瓶", "分开配制，两组之间冲管")
    if row.max_concentration and _binds(step, row) and (found := concentration(step, row)):
        strength, working = found
        most = row.max_concentration
        each = compare(Quantity((strength,)), most.amount.times(1 / (most.ml or 1)), step.body.sizes)
        if each and each.times / _swelling(step) > ROUNDING:
            mechanism = f"{working}，是浓度上限（{most}）的{each.times:.1f}倍"
            yield _excess(row, mechanism, "增加溶媒量", each.times)


def too_fast(step: Step, row: Infusion) -> Iterator[Excess]:
    minutes = _minutes(step)
    if over := [(working, most, each) for working, most, each in compared_rates(step, row) if each.times > ROUNDING]:
        working, most, each = over[0]
        limit = Rate(absolute(most.amount, each.size), most.minutes)
        per = "" if each.given.per else most.amount.per
        shown = f"{each.size.words(per)} × {most} = {limit}" if per else most
        yield _excess(row, f"{working}，是速度上限（{shown}）的{each.times:.1f}倍", "减慢速度", each.times)
    elif minutes and row.min_minutes and _binds(step, row) and minutes * ROUNDING < row.min_minutes:
        mechanism = f"{figure(minutes)}分钟给完，而至少需要{figure(row.min_minutes)}分钟"
        yield _excess(row, mechanism, "延长给药时间", row.min_minutes / minutes)


def compared_rates(step: Step, row: Infusion) -> Iterator[tuple[str, Rate, Comparison]]:
    """The order's rate, as its working, beside each limit that it can be compared with."""
    for most, (rate, working) in product(row.max_rates, rates(step, row)):
        if step.regimen.diluent_ml and rate.amount.dimension == VOLUME != most.amount.dimension:
            continue  # millilitres of the bag are not millilitres of the ampoule
        given = step.quantities(rate.amount.times(most.minutes / rate.minutes))[0]
        if each := compare(given, most.amount, step.body.sizes):
            yield working, most, each


def _excess(row: Infusion, mechanism: str, advice: str, times: float = 1) -> Excess:
    advice = "。".join(filter(None, (advice, row.note)))
    return Excess("administration", mechanism, advice, grave(row.harm, times), times, row.layer)


def _binds(step: Step, row: Infusion) -> bool:
    """A drip's concentration and time do not bind a push, where the drug may be pushed."""
    may_be_pushed = any("iv_push" in form.routes for form in step.dosing.forms)
    return step.route != "iv_push" or "iv_push" in row.routes or not may_be_pushed


def _is_neat(step: Step, row: Infusion) -> bool:
    regimen = step.regimen
    return regimen.undiluted or (step.route == "iv_push" and not regimen.diluent and row.harm == "lethal")


def _volume(step: Step) -> float | None:
    """Of the bag, with the drug's own where that is written."""
    own = step.doses[0].like(Amount(1, VOLUME)) if step.doses else None
    return step.regimen.diluent_ml and step.regimen.diluent_ml + (own.value if own and not own.per else 0)


def _swelling(step: Step) -> float:
    """How many times larger the drug's own volume makes the bag, at the least, where only its weight is written."""
    bag = step.regimen.diluent_ml
    if not (bag and step.doses) or _volume(step) != bag:
        return 1
    sold = [step.regimen.strength] if step.regimen.strength else [s for form in step.forms for s in form.strengths]
    doses = ((step.doses[0].like(each.amount), each) for each in sold)
    own = [dose.base / each.amount.base * (each.ml or 0) for dose, each in doses if dose and each.amount.value]
    return 1 + min(own, default=0) / bag


def concentration(step: Step, row: Infusion | None = None) -> tuple[Amount, str] | None:
    """What one millilitre holds, with its working."""
    if (volume := _volume(step)) and step.doses:
        dose = step.doses[0].amounts[0]
        each = dose.times(1 / volume)
        each = each.to("mg") if each.unit == "g" else each
        return each, f"浓度 {dose} ÷ {figure(volume)}ml = {each}/ml"
    sold = [step.regimen.strength] if step.regimen.strength else [s for form in step.forms for s in form.strengths]
    neat = [strength.amount.times(1 / strength.ml) for strength in sold if strength.ml]
    if neat and row and _is_neat(step, row):
        weakest = min(neat, key=lambda amount: amount.base)
        return weakest, f"未写溶媒，原液浓度{Strength(weakest, 1)}"
    return None


def _minutes(step: Step) -> float | None:
    regimen, volume = step.regimen, _volume(step)
    if regimen.rate and regimen.rate.amount.value and regimen.rate.amount[1:] == (VOLUME, "") and volume:
        return volume / regimen.rate.amount.value * regimen.rate.minutes
    return regimen.minutes


def rates(step: Step, row: Infusion | None = None) -> list[tuple[Rate, str]]:
    """The rate as typed, or as the bag and the time make it, with its working."""
    regimen = step.regimen
    if regimen.rate and regimen.rate.amount.dimension == VOLUME and (found := concentration(step, row)):
        rate = Rate(found[0].times(regimen.rate.amount.value), regimen.rate.minutes)
        return [(rate, f"{found[1]}，{regimen.rate}即{rate}"), (regimen.rate, f"速度{regimen.rate}")]
    if regimen.rate:
        return (
            []
            if regimen.rate.amount.dimension == VOLUME and regimen.diluent
            else [(regimen.rate, f"速度{regimen.rate}")]
        )
    if regimen.minutes and step.doses:
        period = row.max_rates[0].minutes if row and row.max_rates else 60
        dose = step.doses[0].amounts[0]
        rate = Rate(dose.times(period / regimen.minutes), period)
        return [(rate, f"{dose} ÷ {figure(regimen.minutes)}分钟 = {rate}")]
    return []
