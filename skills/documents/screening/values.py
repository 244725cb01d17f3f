"""Holding the numbers in a patient's description against a limit."""

import math
import operator
import re
from typing import NamedTuple

from engine.text.folding import fold
from skills.documents.screening.criteria import NUMBER, ULN, UNIT, Limit, unit_of
from skills.documents.text.terms import mentions, names_of
from skills.medication.interface import Checker

_TESTS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge}
# The drug check takes AST for ALT and clearance for eGFR, which a protocol does not.
_MERGED = ("alt", "egfr")
_SCORES = ("", "分")
OTHER_UNIT_RATIO = 6.5  # a bare number this far from the limit may be in another unit: Hb 9.5 against 90 g/L
_HARMLESS = re.compile(
    "(?:患者|病人|今[天早]|昨天|目前|现在|最[近新]|[这本]次|筛选期?|基线|复查|化验|静息|血清|[男女性岁分倍查的血和且但他她])*"
)
_VAGUE, _DECADE = re.compile("[多几来]|左右|以[上下]"), re.compile("[多几来余旬]")
_NO_RESULT = r"\.?\d| ?(?:[-~→到至升降多年月天/]|次(?!/)|个月|周(?!岁)|mg(?!/))"  # a range, a change, a time or a dose
_NEXT_NAME = r"[a-z]{2,}(?:1c)?[ :=]*\d"
_UPPER = rf"[ ,(]*(?:正常值?|参考)?(?:上限|uln)[ :=为是]*(?P<upper>{NUMBER})\)?"
_VALUE = re.compile(
    rf"(?:[ :=为是]|评分|得分|结果|只有)*(?P<number>{NUMBER})(?!{_NO_RESULT})"
    rf" ?(?P<unit>(?!{_NEXT_NAME})(?:{UNIT}))?(?:{_UPPER})?"
)


class Comparison(NamedTuple):
    holds: bool | None
    words: str  # the patient's value as it was written, or what is still needed


def compare(checker: Checker, limit: Limit, patient: str) -> Comparison:
    """Unknown unless every value that is given for it falls on the same side."""
    found = _by_the_drug_check(checker, limit, patient) or _by_name(limit, patient)
    if not found:
        return Comparison(None, f"要查{limit.name}")
    words = "、".join(dict.fromkeys(each.words for each in found))
    if len({each.holds for each in found}) > 1:
        return Comparison(None, f"{words}，要确认以哪个为准")
    return Comparison(found[0].holds, words)


def _by_the_drug_check(checker: Checker, limit: Limit, patient: str) -> list[Comparison]:
    """Its reader knows ages and common tests however they are written, and converts their units."""
    written = f"{limit.name} {limit.number:g}{limit.unit}"
    # It must have read the whole name: 直接胆红素 is not 胆红素.
    read, is_age = checker.read(written).entities, fold(limit.name) in names_of("年龄")
    bounds = [each.value for each in read if each.value and (is_age or written.startswith(each.text))]
    if limit.unit == ULN or len(bounds) != 1 or bounds[0].measure in _MERGED:
        return []
    found = []
    for entity in checker.read(patient).entities:
        if entity.value and entity.value.measure == bounds[0].measure and entity.status == "present":
            _, low, high = entity.value
            if is_age and bounds[0].low >= 2:  # one is 75 until the 76th birthday
                low, high = math.floor(max(low, 0)), math.floor(min(high, 200)) + 9 * bool(_DECADE.search(entity.text))
            sides = {_TESTS[limit.sign](end, bounds[0].low) for end in (low, high)}
            each = (
                Comparison(sides.pop(), entity.text)
                if len(sides) == 1
                else Comparison(None, f"{entity.text}，要确切的数")
            )
            found.append(
                each if is_age else _unless_qualified(each, patient, patient.find(entity.text), len(entity.text))
            )
    return found


def _unless_qualified(comparison: Comparison, patient: str, start: int, length: int) -> Comparison:
    """Unknown where other words lean on the value, as in 目标糖化7, 直接胆红素10 or 肌酐100多."""
    leaning = re.search(r"[一-鿿]*\Z", patient[max(start - 12, 0) : start])
    before, after = leaning[0] if leaning else "", _VAGUE.match(patient, start + length)
    if _HARMLESS.fullmatch(fold(before)) and not after:
        return comparison
    return Comparison(
        None, f"“{before}{patient[start : after.end() if after else start + length]}”，要确认本人现在的值"
    )


def _by_name(limit: Limit, patient: str) -> list[Comparison]:
    folded, found = fold(patient), []
    for start, end in mentions(limit.name, folded):
        if value := _VALUE.match(folded, end):
            number, lacks = _in_the_limits_unit(limit, value)
            words = patient[start : value.end()].strip()
            holds = None if lacks else _TESTS[limit.sign](number, limit.number)
            each = Comparison(holds, "，".join(filter(None, [words, lacks])))
            found.append(_unless_qualified(each, patient, start, len(words)))
    return found


def _in_the_limits_unit(limit: Limit, value: re.Match[str]) -> tuple[float, str]:
    """The number, and what is lacking if it cannot be compared."""
    number, unit, upper = float(value["number"]), unit_of(value["unit"] or ""), float(value["upper"] or 0)
    if limit.unit == ULN and unit != ULN:
        return (round(number / upper, 6), "") if upper else (number, "要本院的正常上限")
    if limit.unit in _SCORES and unit in _SCORES:
        return number, ""
    near = limit.number / OTHER_UNIT_RATIO <= number <= limit.number * OTHER_UNIT_RATIO
    same = unit == limit.unit or (unit.startswith("ml/min") and limit.unit.startswith("ml/min"))
    return number, "" if same or (near and not unit) else f"要核对单位（{limit.unit or '方案没写'}）"
