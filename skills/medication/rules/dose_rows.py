"""Parses one row of the dose table."""

import re
from collections.abc import Collection

from engine.text.numerals import DECIMAL
from skills.medication.concepts import DRUG_KINDS, ROUTE_NAMES, Knowledge, Layer
from skills.medication.limits import DILUENT_NAMES, ONCE, Form, Infusion, Limit
from skills.medication.orders import PIECES, Amount, Rate, Strength
from skills.medication.rules.loader import BadRow, Row, items, one_of, parse_range, resolve

_AMOUNT = re.compile(rf"({DECIMAL})(g|mg|ug|ng|U|mmol|ml|[{PIECES}])(?:/(kg|m2))?")
_TIMES_A_DAY = {
    "once": ONCE,
    "qd": 1,
    "cycle": 1,
    "bid": 2,
    "tid": 3,
    "qid": 4,
    "qod": 1 / 2,
    "tiw": 3 / 7,
    "biw": 2 / 7,
}
_DAYS_IN = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}
_HARMS = ("", "high", "lethal")


def parse_limit(row: Row, layer: Layer) -> Limit:
    limit = Limit(
        form=_words(row["form"]),
        routes=_routes(row["route"]),
        uses=_words(row["use"]),
        stated=bool(one_of(row["stated"], ("", "yes"))),
        who=tuple(map(parse_range, _parts(row["who"]))),
        usual=_usual(row["usual"]),
        max_single=tuple(map(_amount, _parts(row["max_single"]))),
        max_daily=tuple(map(_amount, _parts(row["max_daily"]))),
        most_often=_frequency(row["most_often"]),
        per_cycle=row["most_often"] == "cycle",
        least_often=_frequency(row["least_often"]),
        max_days=_number(row["max_days"]),
        harm=one_of(row["harm"], _HARMS),
        note=row["note"],
        layer=layer,
    )
    if limit.stated and not limit.uses:
        raise BadRow("stated 为 yes 时须写明 use")
    if not limit.measures <= {"age", "weight", "egfr", "child_pugh"}:
        raise BadRow("who 只能用 age、weight、egfr 和 child_pugh")
    for smaller, larger in ((limit.usual[-1:], limit.max_single), (limit.max_single, limit.max_daily)):
        if any(a.base > b.base for a in smaller for b in larger if (a.dimension, a.per) == (b.dimension, b.per)):
            raise BadRow("常用量、单次上限、每日上限应依次不减")
    return limit


def parse_form(row: Row, knowledge: Knowledge) -> Form:
    strengths = items(row["strengths"])
    return Form(
        name=row["form"],
        routes=_routes(row["routes"]),
        strengths=tuple(_strength(each) for each in strengths if each[0].isdigit()),
        compounds=tuple(_compound(each, knowledge) for each in strengths if not each[0].isdigit()),
        whole=one_of(row["whole"], ("", "no_crush", "no_split")),
    )


def parse_infusion(row: Row, knowledge: Knowledge, layer: Layer) -> Infusion:
    concentration = _strength(row["max_concentration"]) if row["max_concentration"] else None
    if concentration and not concentration.ml:
        raise BadRow("浓度应写成 5mg/ml")
    return Infusion(
        form=_words(row["form"]),
        routes=_routes(row["route"]),
        uses=_words(row["use"]),
        not_diluents=_among(row["not_diluents"], DILUENT_NAMES),
        diluents=_among(row["diluents"], DILUENT_NAMES),
        max_concentration=concentration,
        max_rates=tuple(map(_rate, _parts(row["max_rate"]))),
        min_minutes=_number(row["min_minutes"]),
        not_with=tuple(resolve(knowledge, name, DRUG_KINDS) for name in items(row["not_with"])),
        harm=one_of(row["harm"], _HARMS),
        note=row["note"],
        layer=layer,
    )


def _parts(cell: str) -> list[str]:
    return cell.split("&") if cell else []


def _words(cell: str) -> tuple[str, ...]:
    return tuple(items(cell))


def _among(cell: str, allowed: Collection[str]) -> tuple[str, ...]:
    return tuple(one_of(item, allowed) for item in items(cell))


def _routes(cell: str) -> tuple[str, ...]:
    if not cell:
        raise BadRow("缺少给药途径")
    return _among(cell, ROUTE_NAMES)


def _number(cell: str) -> float | None:
    if cell and not re.fullmatch(DECIMAL, cell):
        raise BadRow(f"“{cell}”不是数字")
    return float(cell) if cell else None


def _amount(text: str) -> Amount:
    match = _AMOUNT.fullmatch(text)
    if not match or not float(match[1]):
        raise BadRow(f"“{text}”不是有效的用量，应写成 500mg、10mg/kg 或 2片")
    return Amount(float(match[1]), match[2], match[3] or "")


def _usual(cell: str) -> tuple[Amount, ...]:
    if not cell:
        return ()
    least, _, rest = cell.partition("&")[0].rpartition("-")
    most = _amount(rest)
    return most._replace(value=_number(least) or most.value), most


def _strength(text: str) -> Strength:
    match = re.fullmatch(rf"(.+)/({DECIMAL})?ml", text)
    return Strength(_amount(match[1]), float(match[2] or 1)) if match else Strength(_amount(text))


def _compound(text: str, knowledge: Knowledge) -> dict[str, Amount]:
    """The 12 of 维生素B1225ug belongs to the name, so the longest name that is known wins."""
    held = {}
    for part in text.split("+"):
        cuts = [at for at in range(1, len(part)) if part[:at] in knowledge.concepts and _AMOUNT.fullmatch(part[at:])]
        if not cuts:
            raise BadRow(f"“{part}”应写成成分名加含量，如 对乙酰氨基酚325mg")
        held[part[: cuts[-1]]] = _amount(part[cuts[-1] :])
    return held


def _rate(text: str) -> Rate:
    amount, _, period = text.rpartition("/")
    return Rate(_amount(amount), {"min": 1, "h": 60}[one_of(period, ("min", "h"))])


def _frequency(cell: str) -> float | None:
    if not cell:
        return None
    if cell in _TIMES_A_DAY:
        return _TIMES_A_DAY[cell]
    if not (match := re.fullmatch(r"q([1-9]\d*)?([hdwm])", cell)):
        raise BadRow(f"“{cell}”不是有效的频次")
    return 1 / (int(match[1] or 1) * _DAYS_IN[match[2]])
