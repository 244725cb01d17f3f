"""Calculations from orders: millilitres, pump rates, and equivalent doses."""

import re
from dataclasses import replace

from engine.errors import UserError
from engine.text.folding import fold
from skills.medication import formulas
from skills.medication.calculators.patient import need
from skills.medication.check.administration import concentration
from skills.medication.check.ceilings import sized
from skills.medication.check.gross import areas
from skills.medication.check.quantities import absolute
from skills.medication.check.regimens import Step
from skills.medication.concepts import INJECTED
from skills.medication.facts import Entity
from skills.medication.orders import MASS, VOLUME, Amount, Rate, figure

_STEROIDS = formulas.STEROIDS | formulas.STEROIDS_LONG_ACTING
_RANGE = re.compile(
    r"(?<![\d.])(\d+(?:\.\d+)?)(?:[a-zμ/]*+) ?[-~至到] ?(\d+(?:\.\d+)?) ?(?:[mμu]c?g|g|i?u|ml|[毫微]?克|单位)"
)
_LOW_CREATININE = 62  # μmol/L


def low_end(drug: Entity) -> Entity:
    """The order at the bottom of its range, such as 5-10mg/kg. A regimen holds only the top."""
    bottoms = {
        float(high): float(low) for low, high in _RANGE.findall(fold(drug.order)) if 0 < float(low) < float(high)
    }

    def lowered(amount: Amount) -> Amount:
        return amount._replace(value=bottoms.get(amount.value, amount.value))

    if not (regimen := drug.regimen):
        return drug
    if regimen.rate:
        return replace(drug, regimen=replace(regimen, rate=regimen.rate._replace(amount=lowered(regimen.rate.amount))))
    dose, daily = (each and lowered(each) for each in (regimen.dose, regimen.daily))
    return replace(drug, regimen=replace(regimen, dose=dose, daily=daily))


def carboplatin(steps: list[Step]) -> list[str]:
    step = next((step for step in steps if areas(step.drug)), None)
    if not step:
        raise UserError("请写明AUC和肾功能，如：卡铂AUC5 GFR 75 算剂量")
    body, lines = step.body, []
    if not (gfr := body.exact("egfr")):
        if not need(body, "age", "weight", "creatinine") or len(body.crcl) != 1:
            raise UserError("请给出GFR，或成人的性别、年龄、体重和肌酐。")
        gfr, lines = body.crcl[0].value, [body.crcl[0].working]
    lines += [formulas.calvert(auc, gfr).working for auc in areas(step.drug)]
    if gfr > formulas.CALVERT_MOST_GFR:
        lines.append(f"GFR最高按{formulas.CALVERT_MOST_GFR}计。")
    if (body.exact("creatinine") or _LOW_CREATININE) < _LOW_CREATININE:
        lines.append(f"肌酐低于{_LOW_CREATININE}μmol/L时清除率会偏高，许多方案按{_LOW_CREATININE}计。")
    return [*lines, "这是一次的总量，不再乘体表面积。"]


def volume(steps: list[Step]) -> list[str]:
    step = next((step for step in steps if step.doses), None)
    if not step:
        raise UserError("请写明药名、每次用量和规格，如：14kg 布洛芬混悬液 100mg/5ml 10mg/kg 是多少ml")
    written = step.doses[0].amounts[0]
    dose = _for_the_patient(step, written)
    typed = [step.regimen.strength] if step.regimen.strength else []
    sold = typed or list(dict.fromkeys(strength for form in step.forms for strength in form.strengths))
    liquids = [each for each in sold if each.ml and each.amount.dimension == dose.dimension]
    if not liquids:
        raise UserError("还缺浓度，如 100mg/5ml。请连同其他数值一起再发一次。")
    lines = [f"药量 {sized(written, step.body.sizes[0])}"]
    lines += [f"按{each}：{dose} ÷ {each} = {dose.base / each.amount.base * (each.ml or 1):.3g}ml" for each in liquids]
    return lines if typed else [*lines, "未写规格，请核对手中药品的浓度。"]


def pump(steps: list[Step]) -> list[str]:
    step = next((step for step in steps if step.regimen.rate), None)
    found = step and concentration(step)
    if not (step and step.regimen.rate and found) or found[0].per or not found[0].value:
        raise UserError("请写明药量、总液量和速度，如：60kg 多巴胺180mg+NS 50ml 5ug/kg/min 泵速多少")
    (each_ml, working), rate = found, step.regimen.rate
    lines = [working, "（总液量按所写毫升数计）"]
    if rate.amount.dimension != VOLUME:
        hourly = _for_the_patient(step, rate.amount).times(60 / rate.minutes)
        if hourly.dimension != each_ml.dimension:
            raise UserError("药量和速度的单位不是同一类，无法换算。")
        start = sized(rate.amount, step.body.sizes[0]) + ("×60" if rate.minutes == 1 else "")
        return [*lines, f"每小时 {start} → {hourly.to(each_ml.unit)}", f"泵速 = {hourly.base / each_ml.base:.3g} ml/h"]
    hourly = each_ml.times(rate.amount.value * 60 / rate.minutes)
    same = [Rate(hourly, 60)]
    if weight := step.body.exact("weight"):
        by_weight = hourly.times(1 / weight)._replace(per="kg")
        same.append(Rate(by_weight.to("ug").times(1 / 60), 1) if hourly.dimension == MASS else Rate(by_weight, 60))
    return [*lines, " = ".join(map(str, (rate, *same)))]


def equivalents(steps: list[Step]) -> list[str]:
    given = [step for step in steps if step.regimen.has_amount]
    targets = [step.drug.name for step in steps if not step.regimen.has_amount]
    in_tablets = [
        step for step in steps if not step.regimen.has_amount and re.search("(?:几|多少)[片粒]", step.drug.order)
    ]
    if len(given) == 1 and given[0].drug.name in _STEROIDS and set(targets) <= _STEROIDS.keys():
        return _steroids(given[0], targets, in_tablets)
    if given and all(step.drug.name in (*formulas.OPIOIDS, "芬太尼") for step in steps):
        return _opioids(given, [step for step in steps if not step.regimen.has_amount])
    raise UserError("能换算的是糖皮质激素之间和阿片类之间，如：泼尼松30mg换算成甲泼尼龙")


def _steroids(step: Step, targets: list[str], in_tablets: list[Step]) -> list[str]:
    name, daily = step.drug.name, _milligrams_a_day(step)
    others = targets or [each for each in ("氢化可的松", "泼尼松", "甲泼尼龙", "地塞米松") if each != name]
    lines = [formulas.steroid_equivalent(name, daily, other).working for other in others]
    for target in in_tablets:
        due = formulas.steroid_equivalent(name, daily, target.drug.name).value
        sizes = dict.fromkeys(each.amount for form in target.forms if "oral" in form.routes for each in form.strengths)
        lines += [f"每片{size}：{figure(due / size.base)}片" for size in sizes]
    return [*lines, "按一日总量和抗炎效价换算，作用时间和保钠作用各不相同。"]


def _opioids(given: list[Step], targets: list[Step]) -> list[str]:
    total = formulas.morphine_equivalent([_opioid_part(step) for step in given])
    lines = [total.working]
    for step in targets:
        if step.drug.name == "美沙酮":
            lines.append("换成美沙酮的比例随剂量而变，不能这样换算，请找专科。")
        elif step.drug.name == "芬太尼":
            lines.append(f"芬太尼透皮贴 = {total.value:g}÷2.4 = {total.value / formulas.FENTANYL_PATCH:.3g} μg/h")
        elif step.drug.name != "吗啡" or step.route in INJECTED:
            factor, way = _factor(step), "注射" if step.route in INJECTED else "口服"
            lines.append(f"{way}{step.drug.name} = {total.value:g}÷{factor:g} = {total.value / factor:.3g} mg/日")
    return [*lines, "系数只是近似值。换药时通常再减25%～50%，并重新滴定。"]


def _opioid_part(step: Step) -> tuple[str, float, float]:
    name, rate = step.drug.name, step.regimen.rate
    if name != "芬太尼":
        daily = _milligrams_a_day(step)
        assumed = "" if step.regimen.per_day or step.regimen.daily else "（未写频次，按一日总量计）"
        return f"{name}{figure(daily)}mg/日{assumed}", daily, _factor(step)
    if not rate or rate.minutes != 60 or rate.amount.dimension != MASS or rate.amount.per or step.route in INJECTED:
        raise UserError("芬太尼只能换算透皮贴，请写成 芬太尼透皮贴 25ug/h。")
    return f"芬太尼贴{rate}", rate.amount.to("ug").value, formulas.FENTANYL_PATCH


def _factor(step: Step) -> float:
    if step.route in ("", "oral"):
        return formulas.OPIOIDS[step.drug.name]
    if step.drug.name == "吗啡" and step.route in ("iv", "iv_push", "im", "sc", "injection"):
        return formulas.INJECTED_MORPHINE
    raise UserError(f"没有收录{step.drug.name}这一途径的换算系数。")


def _milligrams_a_day(step: Step) -> float:
    regimen = step.regimen
    found = step.quantities(regimen.daily) or [dose.times(regimen.per_day or 1) for dose in step.doses]
    if len(found) != 1 or found[0].amounts[0].dimension != MASS or regimen.then or regimen.rate:
        raise UserError(f"请把{step.drug.text}写成每次多少毫克、每日几次。")
    return _for_the_patient(step, found[0].amounts[0]).base


def _for_the_patient(step: Step, amount: Amount) -> Amount:
    """A calculation never rests on an estimated size."""
    if amount.per == "kg":
        need(step.body, "weight")
    elif amount.per and step.body.sizes[0].m2_assumed:
        need(step.body, "height", "weight")
    return absolute(amount, step.body.sizes[0])
