"""The calculators in chat, and their formulas against MedCalc-Bench."""

import ast
import csv
import gzip
from functools import partial

import pytest

from skills.medication import formulas
from tests.support.fakes.model import call

BENCH = "labels/data/medcalc_bench_subset.csv.gz"
TO_OUR_UNIT = {
    ("creatinine", "mg/dL"): 88.4,
    ("Bilirubin", "mg/dL"): 17.1,
    ("Albumin", "g/dL"): 10,
    ("height", "m"): 100,
}
STEROIDS = {"cortisone": "可的松", "hydrocortisone": "氢化可的松", "prednisone": "泼尼松", "prednisolone": "泼尼松龙"}
STEROIDS |= {
    "methylprednisolone": "甲泼尼龙",
    "triamcinolone": "曲安西龙",
    "dexamethasone": "地塞米松",
    "betamethasone": "倍他米松",
}
OPIOIDS = {
    "Codeine": "可待因",
    "HYDROcodone": "氢可酮",
    "HYDROmorphone": "氢吗啡酮",
    "Methadone": "美沙酮",
    "Morphine": "吗啡",
}
OPIOIDS |= {"OxyCODONE": "羟考酮", "OxyMORphone": "羟吗啡酮", "Tapentadol": "他喷他多", "TraMADol": "曲马多"}


async def test_calculations_need_no_model(bot):
    for message, said in {
        "算肌酐清除率 男 78岁 55kg 肌酐120": "= 34.9 mL/min",
        "女 60岁 肌酐80，eGFR是多少": "= 72.7 mL/min/1.73m²",
        "算一下eGFR，肌酐120": "还缺年龄",
        "身高170cm 体重65kg 体表面积多少": "= 1.75 m²",
        "QT 400 心率90 算QTc": "= 490 ms",
        "总胆红素60 白蛋白30 INR 1.8 大量腹水 算Child-Pugh": "= 11 分，C级",
        "女 76岁 房颤 高血压 脑梗史 CHA2DS2-VASc几分": "= 6 分",
        "3岁 14kg 布洛芬混悬液 100mg/5ml 10mg/kg 是多少ml": "= 7ml",
        "60kg 多巴胺180mg+NS 50ml 5ug/kg/min 泵速多少": "= 5 ml/h",
        "60kg 多巴胺180mg+NS 50ml 泵入5ml/h 是多少ug/kg/min": "= 5μg/kg/min",
        "泼尼松30mg换算成甲泼尼龙": "= 24 mg",
        "甲强龙40mg相当于强的松几片": "每片5mg：10片",
        "15kg 布洛芬混悬液100mg/5ml 5-10mg/kg 是多少ml": "= 3.75ml\n按上限：",
        "60kg 多巴胺200mg配到50ml 5-10ug/kg/min 泵速多少": "= 4.5 ml/h",
        "卡铂AUC5 GFR 75 算下剂量": "= 500 mg",
        "卡铂AUC=6 GFR 160 给多少": "= 900 mg",
        "男 60岁 70kg 肌酐88.4 卡铂AUC5-6 算剂量": "= 514 mg",
        "血钙1.95 白蛋白25 校正钙多少": "= 2.25 mmol/L",
        "羟考酮缓释片20mg q12h 换算成芬太尼透皮贴": "= 25 μg/h",
    }.items():
        await bot.ask("doc", "换个病人")
        assert said in await bot.ask("doc", message), message
    assert bot.model.requests == []


async def test_a_calculation_does_not_hide_a_verdict(bot):
    reply = await bot.ask("doc", "3岁 14kg 布洛芬混悬液 100mg/5ml 40mg/kg 是多少ml")
    assert "有用药风险" in reply and "= 28ml" in reply
    reply = await bot.ask("doc", "换个病人，女 83岁 42kg 肌酐200，eGFR多少，能用二甲双胍吗")
    assert "存在禁忌" in reply and "CKD-EPI" in reply


async def test_a_calculation_leaves_a_second_question_to_the_model(bot):
    bot.model.script("要。")
    reply = await bot.ask("doc", "男68 房颤 高血压 CHA2DS2-VASc几分 要不要抗凝")
    assert "= 2 分" in reply and reply.endswith("要。")


async def test_the_model_s_calculation_is_shown_with_its_working(bot):
    bot.model.script(call("calculate", what="bsa", values="170cm 65kg"), "")
    assert "√(170cm×65kg÷3600) = 1.75 m²" in await bot.ask("doc", "一米七，六十五，表面积帮我看看")


@pytest.fixture
def cases(shared):
    return partial(read_bench, shared / BENCH)


def read_bench(path, calculator):
    """Each case's values in our units, with its answer."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["Calculator Name"].startswith(calculator)]
    assert len(rows) == 20
    for row in rows:
        given = ast.literal_eval(row["Relevant Entities"])
        pairs = {name: value for name, value in given.items() if isinstance(value, list) and len(value) == 2}
        given |= {name: round(n * TO_OUR_UNIT.get((name, unit), 1), 6) for name, (n, unit) in pairs.items()}
        yield given | {"female": given.get("sex") == "Female"}, float(row["Ground Truth Answer"])


@pytest.mark.parametrize(
    ("calculator", "ours"),
    [
        ("Body Surface", lambda c: formulas.body_surface(c["weight"], c["height"]).value),
        ("Ideal Body", lambda c: formulas.ideal_weight(c["height"], female=c["female"])),
        ("Adjusted Body", lambda c: formulas.adjusted_weight(c["weight"], c["height"], female=c["female"])),
        ("QTc Bazett", lambda c: formulas.qtc_bazett(c["QT interval"], c["Heart Rate or Pulse"]).value),
        ("QTc Fridericia", lambda c: formulas.qtc_fridericia(c["QT interval"], c["Heart Rate or Pulse"]).value),
    ],
)
def test_a_formula_agrees_with_the_bench(cases, calculator, ours):
    for case, answer in cases(calculator):
        assert ours(case) == pytest.approx(answer, rel=0.02), case


def test_egfr_differs_only_where_the_bench_gives_a_man_a_woman_s_constant(cases):
    """Up to a creatinine of 0.9 mg/dL it divides a man's by 0.7, where the 2021 equation has 0.9."""
    for case, answer in cases("CKD-EPI"):
        ours = formulas.ckd_epi(case["age"], case["creatinine"], female=case["female"]).value
        mistaken = not case["female"] and round(case["creatinine"] / 88.4, 1) <= 0.9
        assert ours * ((0.7 / 0.9) ** 0.302 if mistaken else 1) == pytest.approx(answer, rel=0.02), case


def test_clearance_differs_only_in_the_weight_that_is_used(cases):
    """Below a BMI of 30 we use actual weight, as drug labels do. The bench uses ideal or adjusted weight from 18.5."""
    for case, answer in cases("Creatinine Clearance"):
        weight, height, female = case["weight"], case["height"], case["female"]
        bmi = weight / (height / 100) ** 2
        if 18.5 <= bmi < 25:
            weight = min(weight, formulas.ideal_weight(height, female=female))
        elif 25 <= bmi < 30:
            weight = formulas.adjusted_weight(weight, height, female=female)
        ours = formulas.cockcroft_gault(case["age"], weight, case["creatinine"], female=female, height=height)
        assert ours.value == pytest.approx(answer, rel=0.02), case


def test_steroids_differ_only_in_betamethasone(cases):
    """Tables give it as 0.6 or 0.75 mg for 5 mg of prednisone. We take 0.6, and the bench 0.75."""
    for case, answer in cases("Steroid"):
        source, target = (
            STEROIDS[name.split()[0].lower()] for name in (case["input steroid"][0], case["target steroid"])
        )
        source, target = (name.replace("倍他米松", "地塞米松") for name in (source, target))
        assert formulas.steroid_equivalent(source, case["input steroid"][1], target).value == pytest.approx(
            answer, rel=0.02
        )


def test_opioids_differ_only_in_fentanyl(cases):
    """We refuse buccal fentanyl. The bench gives a patch in mg, several times a day, where we take μg/h."""
    factors = {name: formulas.OPIOIDS[ours] for name, ours in OPIOIDS.items()}
    factors |= {"FentANYL patch": formulas.FENTANYL_PATCH, "FentaNYL buccal": 0.13}
    for case, answer in cases("Morphine"):
        taken = [name for name in factors if f"{name} Dose" in case]
        parts = [(name, case[f"{name} Dose"] * case[f"{name} Dose Per Day"], factors[name]) for name in taken]
        assert formulas.morphine_equivalent(parts).value == pytest.approx(answer, rel=0.02), case


def test_child_pugh_differs_only_where_the_bench_drops_points_or_is_on_a_boundary(cases):
    """It gives no point for stated ascites, "Grade 0" or a bilirubin of 2.0 mg/dL, though no item can score under 1.

    It gives three for a bilirubin of 3.0 mg/dL and an albumin of 2.8 g/dL, where the score's own table gives two.
    """
    for case, answer in cases("Child-Pugh"):
        ascites = {"slight": 2, "moderate": 3}.get(case.get("Ascites"), 1)
        brain = {"Grade 1-2": 2, "Grade 3-4": 3}.get(case.get("Encephalopathy"), 1)
        bilirubin, albumin = case["Bilirubin"], case["Albumin"]
        ours = formulas.child_pugh(bilirubin, albumin, case["international normalized ratio"], ascites, brain).value
        dropped = ascites * ("Ascites" in case) + (case.get("Encephalopathy") == "Grade 0") + 2 * (bilirubin == 34.2)
        assert ours - dropped + (bilirubin == 51.3) + (albumin == 28) == answer, case
