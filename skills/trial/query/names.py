"""A visit or a test as people call it, in the study's own words. A name that fits none or several stays as typed."""

import re
from contextlib import suppress

from engine.text.folding import label_key
from engine.text.numerals import NUMERALS, whole_number
from skills.trial.study.config import Study

# Whole names only: 血红蛋白 is not 糖化血红蛋白. Model-written.
_SAME_TESTS = [
    set(map(label_key, names.split()))
    for names in (
        "HbA1c A1c 糖化 糖化血红蛋白",
        "FPG FBG 空腹血糖",
        "ALT GPT 谷丙 谷丙转氨酶 丙氨酸氨基转移酶",
        "AST GOT 谷草 谷草转氨酶 天冬氨酸氨基转移酶",
        "TBIL 总胆 总胆红素",
        "Cr SCr CREA 肌酐 血肌酐",
        "eGFR 肾小球滤过率 估算肾小球滤过率",
        "WBC 白细胞 白细胞计数",
        "ANC 中性粒 中性粒细胞 中性粒细胞计数",
        "PLT 血小板 血小板计数",
        "Hb HGB 血红蛋白 血色素",
        "LDL LDL-C 低密度 低密度脂蛋白 低密度脂蛋白胆固醇",
        "weight 体重",
    )
]


def measure_called(study: Study, typed: str) -> str:
    key, names = label_key(typed), [*study.fields.labs, *study.fields.values]
    same = next((each for each in _SAME_TESTS if key in each), {key})
    return _only([n for n in names if label_key(n) == key] or [n for n in names if label_key(n) in same], typed)


def visit_called(study: Study, typed: str) -> str:
    """12周, 十二周 and W12 are 第12周, and W6 is 肿评W6. 2周 is neither."""
    if plan := study.plans.get(typed):
        return plan.label
    key = _visit_key(typed)
    keys = [(_visit_key(name), plan.label) for plan in study.plans.values() for name in (plan.id, plan.label)]
    exact = [label for name, label in keys if name == key]
    ending = [label for name, label in keys if key.startswith("w") and name.endswith(key)]
    return _only(exact or ending, typed)


def _only(fitting: list[str], typed: str) -> str:
    return fitting[0] if len(set(fitting)) == 1 else typed


def _visit_key(name: str) -> str:
    plain = re.sub(f"[{NUMERALS}]+", _in_digits, re.sub("第|访视$", "", label_key(name)))
    return re.sub(r"(?<!\d)(\d+)周(?!期)|week(\d+)", r"w\1\2", plain)


def _in_digits(numerals: re.Match[str]) -> str:
    with suppress(ValueError):
        return str(whole_number(numerals[0]))
    return numerals[0]
