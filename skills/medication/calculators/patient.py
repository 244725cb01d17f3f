"""Calculations from a patient's values. Each raises a UserError that names what is missing."""

from engine.errors import UserError
from skills.medication.check.body import Body
from skills.medication.concepts import MEASURES
from skills.medication.formulas import corrected_calcium, qtc_bazett, qtc_fridericia

_LONG_QTC = 470  # ms
_PROLONGED = "QTc延长：请查血钾、血镁和延长QT的药；达500ms时尖端扭转的风险明显升高。"


def need(body: Body, *measures: str) -> list[float]:
    values = [body.exact(measure) for measure in measures]
    if missing := [MEASURES[measure] for measure, value in zip(measures, values, strict=True) if not value]:
        raise UserError(f"还缺{'、'.join(missing).replace('QTc', 'QT间期')}，请连同其他数值一起再发一次。")
    return [value for value in values if value]


def kidney(body: Body) -> list[str]:
    age, _ = need(body, "age", "creatinine")
    if age < 18:
        need(body, "height")
    if not body.egfr:
        raise UserError("不满1岁，这些公式都不适用。")
    without_weight = ["加上体重，可以再算肌酐清除率。"] if age >= 18 and not body.crcl else []
    return [*(each.working for each in body.crcl + body.egfr), *without_weight, "肌酐不稳定或在透析时不适用。"]


def surface(body: Body) -> list[str]:
    need(body, "height", "weight")
    return [body.surface.working] if body.surface else []


def calcium(body: Body) -> list[str]:
    total, albumin = need(body, "calcium", "albumin")
    if total > 6 or albumin < 8:
        raise UserError("请按 mmol/L 写血钙、按 g/L 写白蛋白，如：血钙1.95 白蛋白25 校正钙多少")
    return [corrected_calcium(total, albumin).working, "只适用于总钙，参考范围约2.1～2.6。危重或肾衰时以离子钙为准。"]


def qtc(body: Body) -> list[str]:
    qt, heart_rate = need(body, "qtc", "heart_rate")
    if not body.qtc:
        raise UserError("给出的已是QTc。请发未校正的QT间期和心率。")
    both = qtc_fridericia(qt, heart_rate), qtc_bazett(qt, heart_rate)
    prolonged = [_PROLONGED] if both[0].value >= _LONG_QTC else []
    return [*(each.working for each in both), *prolonged]


def liver(body: Body) -> list[str]:
    need(body, "bilirubin", "albumin", "inr")
    assumed = "腹水和肝性脑病：没提到的按无计，没写程度的按轻度计。"
    return [body.child_pugh.working, assumed] if body.child_pugh else []


def stroke_risk(body: Body) -> list[str]:
    need(body, "age")
    if not body.stroke_risk:
        raise UserError("还缺性别，请连同年龄和病史一起再发一次。")
    return [body.stroke_risk.working, "心衰、高血压、糖尿病、卒中或栓塞、血管病：没提到的按无计。"]
