"""Ages, weeks of pregnancy and laboratory values."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from engine.text.numerals import number
from skills.medication.concepts import Range
from skills.medication.reading.numbers import DECIMAL, NUMBER

Value = tuple[int, int, Range]


class _Lab(NamedTuple):
    names: str
    lowest: float
    highest: float


_LABS = {
    "egfr": _Lab("e?gfr|crcl|ccr|clcr|(?:内生)?肌酐清除率|(?:估算)?肾小球滤过率", 1, 200),
    "creatinine": _Lab("血?肌酐|s?cr|crea|creatinine", 20, 3000),
    "alt": _Lab("alt(?:/ast)?|ast|谷丙(?:转氨酶)?|谷草(?:转氨酶)?|转氨酶", 1, 20000),
    "potassium": _Lab(r"血?清?钾(?:离子)?|k\+?|potassium", 1, 10),
    "sodium": _Lab(r"血?清?钠(?:离子)?|na\+?", 95, 200),
    "calcium": _Lab(r"血清?钙|ca(?:2\+)?", 0.5, 5),
    "qtc": _Lab("q-?tc?(?:间期)?", 250, 800),
    "heart_rate": _Lab("心室?率|心跳|脉搏|hr", 15, 300),
    "sbp": _Lab("血压|收缩压|高压|s?bp", 40, 300),
    "inr": _Lab("inr", 0.5, 20),
    "lvef": _Lab("(?:lv)?ef|(?:左室)?射血分数", 5, 90),
    "platelets": _Lab("血小板(?:计数)?|plt", 1, 2000),
    "neutrophils": _Lab("(?:中性粒(?:细胞)?|(?<![性酸碱])粒细胞)(?:计数|绝对值)?|anc|neut?", 0, 30),
    "wbc": _Lab("白细胞(?:计数)?|wbc", 0, 500),
    "uric_acid": _Lab("血?尿酸|s?ua", 60, 2000),
    "bilirubin": _Lab("总?胆红素|t-?bil|bilirubin", 1, 1000),
    "albumin": _Lab("(?<![人血尿量])白蛋白|血清?白蛋白|alb|albumin", 1, 60),
    "bsa": _Lab("体表面积|bsa", 0.1, 3),
}
_LINK = (
    r"(?: ?\([a-z][a-z\- ]{1,9}\))?[ :=≈~(]{0,3}"
    "(?:[值为是约仅只有才已经都在从由还又也就最高低升降掉涨跌到至达了剩下延长慢偏查得大概]"
    "|[今昨前去][天年早晨]|上[次周月]|[之以目]前|原来|现在?|复查|结果|每分钟|of|is|was){0,6}+"
    "(?:(?<=[高低钾酐]),)?[ :]{0,2}"
)
# Of two results, the later counts.
_THEN = "(?:[升降涨掉跌][高低]?[到至]|→|->|,?(?=今[天早晨年]|现在?|目前|复查))"
_LAB = re.compile(
    r"(?=[^\W\d])(?<![a-z])(?:" + "|".join(f"(?P<{measure}>{lab.names})" for measure, lab in _LABS.items()) + ")"
    rf"(?:{_LINK}{DECIMAL}(?:/\d+)?{_THEN})?{_LINK}"
    r"(?P<sign>[<≤>≥]=?|小于|低于|不到|不足|大于|高于|超过)? ?"
    rf"(?P<number>{DECIMAL}|[一二两三四五六七八九]{{0,2}}[十百][零一二三四五六七八九十]{{0,3}}"
    "|[一两二三四五六七八九](?:(?=万)|点[一二三四五六七八九]))"
    r"(?!\.?\d)"
    r"(?! ?(?:mg(?!/dl)|g(?!/)|片|粒|支|袋|年|个|天|周|岁|度|°|级|期|型|倍|小时|号|月|日|点|ml(?!/)))"
    r"(?P<unit>/\d{2,3}|万| ?mg/dl| ?mmol(?:/l)?|%)?"
)
_TIMES_NORMAL = re.compile(rf"(?:{_LABS['alt'].names}|肝酶)[^,。;\d]{{0,8}}?({NUMBER}) ?(?:倍|[x×]? ?uln)")
_NORMAL_ALT = 40
_CHILD_PUGH = re.compile(
    r"(?:child(?:[- ]?pugh)?|ctp|肝功能?)[ :]?(?:分级|评分)?[ :为是]?([abc](?![a-z])|\d{1,2}(?=分))[级分]?"
)
_GESTATION = re.compile(
    rf"(?:怀孕|妊娠|孕期?|停经|孕周)[ :了已有第约快]{{0,3}}(?P<count>{NUMBER})"
    r"(?:\+\d?)?[个多 ]{0,2}(?P<unit>周|w|月|天)"
    rf"|(?P<weeks>{NUMBER})周的?(?:孕妇|妊娠)|孕周[ :]?(?P<bare>\d\d?)|孕(?P<plus>\d\d)\+\d"
    r"|g\dp\d[, ]{0,2}(?P<obstetric>\d\d?)(?:\+\d)?[w周]"
)
_BABY = "宝宝|婴儿|[男女]?[婴宝娃]|患儿|孩子|小孩|新生儿|早产儿"
_AGE = re.compile(
    rf"(?=\w)(?:(?P<under>[不未]满|不到|不足|小于)?(?<![\d.])(?P<years>{NUMBER})"
    r"(?:[多几来余 ]?周?岁(?P<half>半)?|[ -]?(?:y/?o|yrs?|years?[ -]old|y)(?![a-z]))"
    r"(?!时|那年|的时候|起|开始|就(?![能可诊])|发病|确诊|初潮|绝经)(?P<bound>以[上下内])?"
    rf"|(?P<decade>[六七八九])旬"
    rf"|(?:(?<=[男女])|(?<=[男女][性,/ ])|(?<=[男女]性[, ])|(?<=年龄)|(?<=年龄[: ]))(?P<bare>\d{{1,3}})(?=[,。; ]|$)"
    rf"|(?<![\d.])(?P<young>{NUMBER})[个多 ]{{0,2}}(?P<unit>[月天日周])(?:龄|大(?![剂量便出])|(?=的?(?:{_BABY})))"
    r"|(?P<months>\d\d?)[ -]months?[ -]old"
    rf"|(?:生后|出生后?|(?:{_BABY}|(?<![^,。 ])[男女](?=,))[才刚,]?(?={NUMBER}[个多]{{0,2}}月))第?"
    rf"(?P<born>{NUMBER})[个多 ]{{0,2}}(?P<since>[月天周])(?![前来内]))"
)
_WEIGHT = re.compile(
    rf"(?=\w)(?:(?P<change>(?:[增减降涨瘦胖长掉][加轻少重低]?[了达]?|消瘦|出生时?体重)[约近有大至 ]{{0,2}})?"
    rf"(?:体重[ :为约是]{{0,2}})?(?<![\d./])"
    rf"(?P<number>{NUMBER})[多 ]?(?P<unit>kg|公斤|千克|斤)(?![a-z]|/m)"
    rf"|(?<!出生)(?:体重|(?<![a-z])(?:wt|weight))[ :为约是]{{0,2}}(?P<bare>{DECIMAL})(?P<grams> ?[g克])?(?![\d.%]))"
)
_HEIGHT = re.compile(
    rf"(?:身[高长]|height)[ :为约是]{{0,2}}(?P<number>{DECIMAL}) ?(?:cm|厘米|m|米)?(?![\d.])"
    r"|(?<![\d.围径长x×*])(?P<tall>1[4-9]\d) ?(?:cm|厘米)"
)
_PER_YEAR = {"月": 12, "周": 52, "天": 365, "日": 365}
_WEEKS_IN = {"月": 4.35, "天": 1 / 7}
_OLDEST = 125


def find(text: str) -> Iterator[Value]:
    """Each value in folded text, with its span."""
    for hint, pattern, read in _READERS:
        if hint.search(text):
            for match in pattern.finditer(text):
                with suppress(ValueError):  # 十十 is no number, so it stays unread
                    if value := read(match):
                        yield match.start(), match.end(), value


def _lab(match: re.Match[str]) -> Range | None:
    measure = next(measure for measure in _LABS if match[measure])
    lab, unit = _LABS[measure], (match["unit"] or "").strip()
    if unit == "%" and measure != "lvef":
        return None
    value = _in_our_unit(measure, number(match["number"]), unit)
    if not lab.lowest <= value <= lab.highest:
        return None
    if not match["sign"]:
        return Range(measure, value, value)
    inclusive = match["sign"][-1] in "=≤≥"
    if match["sign"][0] in "<≤小低不":
        return Range(measure, lab.lowest, value if inclusive else value - 1e-6)
    return Range(measure, value if inclusive else value + 1e-6, lab.highest)


def _in_our_unit(measure: str, value: float, unit: str) -> float:
    match measure:
        case "creatinine" if value < 3 and unit.startswith("mmol"):
            return value * 1000
        case "creatinine" if value < 20:
            return value * 88.4
        case "uric_acid" if unit == "mg/dl":
            return value * 59.5
        case "bilirubin" if unit == "mg/dl":
            return value * 17.1
        case "albumin" if value < 7:
            return value * 10
        case "calcium" if unit == "mg/dl":
            return value / 4
        case "platelets" if unit == "万":
            return value * 10
        case "platelets" | "wbc" | "neutrophils" if value >= (2000 if measure == "platelets" else 200):
            return value / 1000
        case "lvef" if value < 1:
            return value * 100
        case "qtc" if value < 1:
            return value * 1000
    return value


def _times_normal(match: re.Match[str]) -> Range:
    value = number(match[1]) * _NORMAL_ALT + 1
    return Range("alt", value, value)


def _child_pugh(match: re.Match[str]) -> Range:
    grade = "abc".index(match[1]) + 1 if match[1].isalpha() else 1 + (int(match[1]) >= 7) + (int(match[1]) >= 10)
    return Range("child_pugh", grade, grade)


def _gestation(match: re.Match[str]) -> Range | None:
    weeks = number(match["count"] or match["weeks"] or match["bare"] or match["plus"] or match["obstetric"])
    weeks *= _WEEKS_IN.get(match["unit"], 1)
    amenorrhoea = match[0].startswith("停经") and match["unit"] == "月" and weeks > 14
    return Range("gestation", weeks, weeks) if weeks <= 45 and not amenorrhoea else None


def _age(match: re.Match[str]) -> Range | None:
    if match["decade"]:
        return Range("age", number(match["decade"]) * 10, number(match["decade"]) * 10 + 9)
    if count := match["young"] or match["born"] or match["months"]:
        years = number(count) / _PER_YEAR[match["unit"] or match["since"] or "月"]
    else:
        years = number(match["years"] or match["bare"]) + (0.5 if match["half"] else 0)
    if years > _OLDEST:
        return None
    if match["bound"] or match["under"]:
        return Range("age", years, _OLDEST) if match["bound"] == "以上" else Range("age", 0, max(years - 1e-6, 0))
    return Range("age", years, years)


def _weight(match: re.Match[str]) -> Range | None:
    kilograms = number(match["number"] or match["bare"]) / (
        1000 if match["grams"] else 2 if match["unit"] == "斤" else 1
    )
    return Range("weight", kilograms, kilograms) if 0.3 <= kilograms <= 400 and not match["change"] else None


def _height(match: re.Match[str]) -> Range | None:
    height = float(match["number"] or match["tall"])
    centimetres = height * 100 if height < 3 else height
    return Range("height", centimetres, centimetres) if 20 <= centimetres <= 250 else None


# Each pattern is slow to try at every character, so a quick one goes first, and the slowest pass over marks at once.
_READERS = [
    (re.compile(hint), pattern, read)
    for hint, pattern, read in (
        ("[a-z酐除滤酶丙草钾钠钙率跳搏压数板粒胞酸素蛋积]", _LAB, _lab),
        ("倍|uln", _TIMES_NORMAL, _times_normal),
        ("child|ctp|肝功", _CHILD_PUGH, _child_pugh),
        (r"孕|妊娠|停经|g\dp", _GESTATION, _gestation),
        ("[岁旬男女龄月天日周y]|month", _AGE, _age),
        ("kg|斤|千克|体重|wt|weight", _WEIGHT, _weight),
        ("身[高长]|height|cm|厘米", _HEIGHT, _height),
    )
]
