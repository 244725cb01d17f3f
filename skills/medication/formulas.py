"""Clinical formulas. Each gives its value with its working. Creatinine and bilirubin are in μmol/L, albumin in g/L."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from skills.medication.orders import figure

CREATININE_MG_DL = 88.4
CALVERT_MOST_GFR = 125  # mL/min
# Milligrams with the glucocorticoid effect of 5 mg of prednisone.
STEROIDS = {"可的松": 25, "氢化可的松": 20, "泼尼松": 5, "泼尼松龙": 5, "甲泼尼龙": 4, "曲安西龙": 4}
STEROIDS_LONG_ACTING = {"地塞米松": 0.75, "倍他米松": 0.6}
# Milligrams of oral morphine for each milligram by mouth (CDC, 2022).
OPIOIDS = {"吗啡": 1, "可待因": 0.15, "氢可酮": 1, "氢吗啡酮": 5, "美沙酮": 4.7, "羟考酮": 1.5, "羟吗啡酮": 3}
OPIOIDS |= {"他喷他多": 0.4, "曲马多": 0.2}
INJECTED_MORPHINE, FENTANYL_PATCH = 3, 2.4  # the second is for each μg/h


@dataclass(frozen=True)
class Derived:
    """A value that code worked out. `working` is one line that a doctor can follow."""

    name: str
    value: float
    unit: str
    working: str


def _derived(name: str, label: str, how: str, value: float, unit: str, digits: int = 1) -> Derived:
    value = round(value, digits)
    return Derived(name, value, unit, f"{label} = {how} = {figure(value)} {unit}".rstrip())


def ideal_weight(height: float, *, female: bool) -> float:
    """Devine's."""
    return (45.5 if female else 50) + 2.3 * (height / 2.54 - 60)


def adjusted_weight(weight: float, height: float, *, female: bool) -> float:
    ideal = ideal_weight(height, female=female)
    return ideal + 0.4 * (weight - ideal)


def cockcroft_gault(age: float, weight: float, creatinine: float, *, female: bool, height: float = 0) -> Derived:
    """By actual weight, or by adjusted weight from a BMI of 30, where actual weight overstates the clearance."""
    obese = height > 0 and weight / (height / 100) ** 2 >= 30
    weight = adjusted_weight(weight, height, female=female) if obese else weight
    value = (140 - age) * weight * (0.85 if female else 1) * CREATININE_MG_DL / (72 * creatinine)
    how = f"(140−{age:g})×{'校正体重' * obese}{figure(weight)}kg{'×0.85' * female}÷(0.814×{figure(creatinine)})"
    return _derived("crcl", "肌酐清除率（Cockcroft-Gault）", how, value, "mL/min")


def ckd_epi(age: float, creatinine: float, *, female: bool) -> Derived:
    """The 2021 equation, which has no term for race."""
    kappa, alpha = (0.7, -0.241) if female else (0.9, -0.302)
    ratio = creatinine / CREATININE_MG_DL / kappa
    power = alpha if ratio <= 1 else -1.2
    value = 142 * ratio**power * 0.9938**age * (1.012 if female else 1)
    how = f"142×({figure(creatinine)}÷{figure(kappa * CREATININE_MG_DL)})^{power:g}×0.9938^{age:g}{'×1.012' * female}"
    return _derived("egfr", "eGFR（CKD-EPI 2021）", how, value, "mL/min/1.73m²")


def schwartz(height: float, creatinine: float) -> Derived:
    """The bedside equation, for children of a year or more."""
    how = f"36.5×{height:g}cm÷{figure(creatinine)}"
    return _derived("egfr", "eGFR（床旁Schwartz）", how, 36.5 * height / creatinine, "mL/min/1.73m²")


def body_surface(weight: float, height: float) -> Derived:
    how = f"√({height:g}cm×{weight:g}kg÷3600)"
    return _derived("bsa", "体表面积（Mosteller）", how, math.sqrt(weight * height / 3600), "m²", 2)


def surface_by_weight(weight: float) -> float:
    """Costeff's estimate, for when the height is not known."""
    return (4 * weight + 7) / (weight + 90)


def calvert(auc: float, gfr: float) -> Derived:
    """Carboplatin's dose. An estimated clearance runs too high at a low creatinine, so it is capped."""
    capped = min(gfr, CALVERT_MOST_GFR)
    how = f"AUC {auc:g}×({figure(capped)}+25)"
    return _derived("carboplatin", "卡铂（Calvert）", how, auc * (capped + 25), "mg", 0)


def corrected_calcium(calcium: float, albumin: float) -> Derived:
    """Payne's, with calcium in mmol/L."""
    how = f"{figure(calcium)}+0.02×(40−{figure(albumin)})"
    return _derived("corrected_calcium", "校正钙", how, calcium + 0.02 * (40 - albumin), "mmol/L", 2)


def qtc_bazett(qt: float, heart_rate: float) -> Derived:
    return _derived(
        "qtc_bazett", "QTc（Bazett）", f"{qt:g}÷√(60÷{heart_rate:g})", qt * (heart_rate / 60) ** 0.5, "ms", 0
    )


def qtc_fridericia(qt: float, heart_rate: float) -> Derived:
    value = qt * (heart_rate / 60) ** (1 / 3)
    return _derived("qtc", "QTc（Fridericia）", f"{qt:g}÷∛(60÷{heart_rate:g})", value, "ms", 0)


def child_pugh(bilirubin: float, albumin: float, inr: float, ascites: int, encephalopathy: int) -> Derived:
    """`ascites` and `encephalopathy` are their points, from 1 for none to 3."""
    points = {
        "胆红素": 1 + (bilirubin >= 34.2) + (bilirubin > 51.3),
        "白蛋白": 1 + (albumin <= 35) + (albumin < 28),
        "INR": 1 + (inr >= 1.7) + (inr > 2.3),
        "腹水": ascites,
        "肝性脑病": encephalopathy,
    }
    score = _score("child_pugh", "Child-Pugh", points)
    return Derived(
        score.name, score.value, score.unit, f"{score.working}，{'ABC'[child_pugh_grade(score.value) - 1]}级"
    )


def child_pugh_grade(score: float) -> int:
    return 1 + (score >= 7) + (score >= 10)


def cha2ds2_vasc(age: float, history: Mapping[str, int], *, female: bool) -> Derived:
    """`history` holds the points of each disease that the patient has."""
    points = {**history, f"{age:g}岁": (age >= 65) + (age >= 75), "女性" if female else "男性": int(female)}
    return _score("cha2ds2_vasc", "CHA₂DS₂-VASc", points)


def _score(name: str, label: str, points: Mapping[str, int]) -> Derived:
    return _derived(
        name, label, " + ".join(f"{item} {each}" for item, each in points.items()), sum(points.values()), "分"
    )


def steroid_equivalent(source: str, milligrams: float, target: str) -> Derived:
    doses = STEROIDS | STEROIDS_LONG_ACTING
    how = f"{source}{figure(milligrams)}mg÷{doses[source]:g}×{doses[target]:g}"
    return _derived("steroid", target, how, milligrams / doses[source] * doses[target], "mg", 2)


def morphine_equivalent(parts: list[tuple[str, float, float]]) -> Derived:
    """Each part is an opioid's words, its amount in a day, and its factor."""
    how = " + ".join(f"{words}×{factor:g}" for words, _, factor in parts)
    return _derived("mme", "口服吗啡当量", how, sum(amount * factor for _, amount, factor in parts), "mg/日")
