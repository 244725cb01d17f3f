"""From the words of one order to its regimen."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from engine.errors import UserError
from engine.text.folding import fold
from skills.medication import words
from skills.medication.orders import (
    LONG_TERM_DAYS,
    MINUTES_A_DAY,
    PIECE,
    UNSAID,
    VOLUME,
    Amount,
    Rate,
    Regimen,
    Strength,
)
from skills.medication.reading.regimen_tokens import Token, tokens

MAX_ORDER_CHARS, MAX_STEPS = 300, 10
# Symptoms that are counted by the day: 水样便一天8次.
_COUNTED = re.compile("(?:[稀大小血排样]便|(?<!止)[泻吐]|拉肚子|夜尿|排尿|发作|抽搐)$")

_ROUTES = words.headings("routes")
_NAME = "¤"
_MOST_AT_A_TIME = 6  # more pieces than this, with no word for "each time", are what is dispensed
_AMOUNTS = ("amount", "each", "total", "rate", "bare")
_FLAGS = ("once", "loading", "prn", "crushed", "split", "undiluted", "pump")
_DRIP = re.compile("滴|点|输|gtt|ivd")
# What may stand before a number in a later clause. Any other word makes it a number of something else: 尿量400ml.
_LEAD_IN = re.compile(
    r"(?:^|[\W\d_a-z]|[从次回服用吃打给予量为以按是续程共计需各约在于了成到至速率度加入注滴药法片囊液剂早午晚晨前后始先起持])$"
)
_CLAUSE_END = re.compile("[,;。]")
# Likewise, any other word after a route in a later clause makes it a place: 皮下出血.
_AFTER_A_ROUTE = re.compile(
    r"$|[\W\da-z]|[完给用缓慢快滴泵注推输维持续每连共后时可行能吗呢的半一两二三四五六七八九十不至大约]"
)
_A_MOMENT = re.compile(r" ?(?:[前后]|以[前后]|之[前后]|before|after|ago)")
_BEFORE_A_MOMENT = re.compile("(?:[餐饭术睡疗][前后]|提前|间隔|相隔|停药?了?) ?$")
_NOT = re.compile(r"(?<![能可])(?:[不勿别禁]|避免|not? )[可要能得宜止应]?(?:[\w、]{2,3}[或、和])?$")
_TIME_OF_DAY = re.compile("(?:早|晨|午|晚)[上间餐饭]?[前后]?[ :]?$")
_INTO = re.compile(r"[+加入溶于至到配用稀释兑 ,]+$")
_SUPPLY = re.compile(r"(?:[*x×/]|共|开|取|总量|数量)[ :]?$")
_SPECIFICATION = re.compile(r"(?:规格|每[片粒袋支包丸瓶]含?)[ :]?$")


@lru_cache(4096)
def read_regimen(order: str, name: str = "") -> Regimen:
    """`name` is the drug as typed in `order`, so that the 12 of 维生素B12片 is not read as a count."""
    folded = fold(order[:MAX_ORDER_CHARS].replace(name, _NAME * len(name), 1) if name else order[:MAX_ORDER_CHARS])
    found: list[Token] = []
    for token in tokens(folded):
        if _belongs(folded, token, found[-1].end if found else 0):
            found.append(token)
    if not found:
        return UNSAID
    steps = [_Step(folded)]
    for at, token in enumerate(found):
        if token.kind == "then" and steps[-1].has_amount and _begins_a_step(folded, found[at:]):
            steps.append(_Step(folded))
        steps[-1].take(token)
    if len(steps) > MAX_STEPS:
        raise UserError(f"一条医嘱最多分 {MAX_STEPS} 个阶段，请分开核对")
    understood = tuple((token.start, token.end) for token in found)
    if len(steps) == 1:
        return steps[0].regimen(understood)
    regimens = [step.regimen() for step in steps]
    first, *later = (_with_what_is_shared(regimen, regimens) for regimen in regimens)
    return replace(first, then=tuple(later), understood=understood)


def _begins_a_step(folded: str, rest: list[Token]) -> bool:
    """加到200mg raises a dose, and 加到250ml生理盐水里 dilutes it."""
    poured = folded.startswith("加", rest[0].start) and any(each.kind == "diluent" for each in rest[1:3])
    weighed = rest[1:] and rest[1].kind == "amount" and rest[1].value.dimension != VOLUME
    return any(each.kind in _AMOUNTS for each in rest) and bool(weighed or not poured)


def _belongs(folded: str, token: Token, last_end: int) -> bool:
    before = folded[max(token.start - 12, 0) : token.start]
    if (
        token.kind == "route"
        and _CLAUSE_END.search(folded, 0, token.start)
        and not _AFTER_A_ROUTE.match(folded, token.end)
    ):
        return False
    if token.kind in ("frequency", "period") and _COUNTED.search(before):
        return False
    if token.kind in ("crushed", "split", "route", "lasting", "diluent"):
        return not _NOT.search(before)
    if token.kind in ("days", "minutes") and (_A_MOMENT.match(folded, token.end) or _BEFORE_A_MOMENT.search(before)):
        return False
    if token.kind in (*_AMOUNTS, "days", "minutes", "strength") and _CLAUSE_END.search(folded, 0, token.start):
        return last_end == token.start or bool(_LEAD_IN.search(before))
    return True


def _with_what_is_shared(step: Regimen, steps: list[Regimen]) -> Regimen:
    """The strength, and a route or a bag that is named once, hold for every step."""
    route = step.route or next((each.route for each in steps if each.route), "")
    strength = step.strength or next((each.strength for each in steps if each.strength), None)
    loading = step.loading or (step is steps[0] and not step.per_day and not step.rate)
    return replace(step, route=route, strength=strength, loading=loading)


class _Step:
    """Gathers the tokens of one step, and then decides which amount is the dose and which the strength."""

    def __init__(self, folded: str) -> None:
        self.folded = folded
        self.fields: dict[str, Any] = {}
        self.last = Token("", None, 0, 0)
        self.plain: list[tuple[Amount, str]] = []  # with the words before each
        self.through_the_day: list[Amount] = []
        self.frequencies: list[float] = []
        self.hints: dict[str, float] = {}
        self.limited = False

    @property
    def has_amount(self) -> bool:
        return bool(self.plain or self.through_the_day or self.fields.keys() & {"dose", "daily", "rate"})

    def take(self, token: Token) -> None:
        gap = self.folded[self.last.end : token.start]
        self.limited = token.kind == "limit" or (self.limited and not re.search("[,;。)]", gap))
        if self.limited and self.last.kind == "period" and not gap.strip():
            self.hints.pop("period", None)
        if not self.limited:
            self._take(token, gap)
        self.last = token

    def _take(self, token: Token, gap: str) -> None:
        kind, value = token.kind, token.value
        if kind in _FLAGS:
            self.fields[kind] = True
        elif kind in ("strength", "rate", "days", "minutes", "diluent"):
            self.fields.setdefault(kind, value)
        elif kind in ("amount", "each"):
            self._take_amount(token, gap)
        elif kind == "total":
            self._take_total(*value)
        elif kind == "frequency":
            self.frequencies.append(value)
        elif kind == "route":
            self._take_route(value)
        else:
            self.hints.setdefault(kind, value or 1)

    def _take_route(self, word: str) -> None:
        if self.fields.get("route") in (None, "injection") or (self.fields["route"], _ROUTES[word]) == (
            "iv",
            "iv_push",
        ):
            self.fields["route"] = _ROUTES[word]
        for flag, said in (("drip", _ROUTES[word] == "iv" and _DRIP.search(word)), ("pump", "泵" in word)):
            self.fields[flag] = self.fields.get(flag) or bool(said)
        if word == "鼻饲":
            self.fields["crushed"] = True

    def _take_total(self, amount: Amount, days: float) -> None:
        if days < 1:
            self.fields.setdefault("rate", Rate(amount, round(days * MINUTES_A_DAY)))
        elif days == 1:
            self.fields.setdefault("daily", amount)
        else:
            self.fields.setdefault("dose", amount)
            self.frequencies.append(1 / days)

    def _take_amount(self, token: Token, gap: str) -> None:
        amount, follows = token.value, self.last.kind if len(gap.strip()) <= 3 and "," not in gap else ""
        if amount.unit == "ml" and self._is_the_bag(token, gap, follows):
            self.fields["diluent_ml"] = amount.value
        elif token.kind == "each" or follows == "at_a_time" or (follows == "loading" and amount.per):
            self.fields.setdefault("dose", amount)
        elif _SPECIFICATION.search(gap):
            self.fields.setdefault("strength", Strength(amount))
        elif follows == "period" and not (self.last.value == 1 and "divided" not in self.hints and self.frequencies):
            self._take_total(amount, self.last.value)
        elif _TIME_OF_DAY.search(gap):
            self.through_the_day.append(amount)
        else:
            self.plain.append(
                (amount, "each" if follows in ("hour", "frequency") and "各" in self._last_words else gap)
            )

    @property
    def _last_words(self) -> str:
        return self.folded[self.last.start : self.last.end]

    def _is_the_bag(self, token: Token, gap: str, follows: str) -> bool:
        if follows == "diluent" and _NAME not in gap and ("diluent_ml" not in self.fields or "至" in gap):
            return True
        next_word = next(tokens(self.folded[token.end : token.end + 16].lstrip(" 的")), None)
        before_diluent = bool(next_word and next_word.kind == "diluent" and next_word.start == 0)
        joined = self.has_amount and bool(_INTO.search(gap)) and bool(gap.strip(" ,"))
        return joined or (before_diluent and "diluent" not in self.fields and (self.has_amount or _NAME not in gap))

    def regimen(self, understood: tuple[tuple[int, int], ...] = ()) -> Regimen:
        self._settle_amounts()
        self._settle_frequency()
        fields = self.fields
        if "lasting" in self.hints:
            fields.setdefault("days", LONG_TERM_DAYS)
        if "doses" in self.hints and "per_day" in fields:
            fields.setdefault("days", self.hints["doses"] / fields["per_day"])
        if fields.get("per_day"):
            fields["once"] = self.hints.get("doses") == 1
        if "diluent_ml" in fields and (fields.get("drip") or fields.get("pump")):
            fields.setdefault("route", "iv")
        return Regimen(**fields, understood=understood)

    def _settle_amounts(self) -> None:
        fields = self.fields
        if self.through_the_day:
            largest = max(self.through_the_day, key=lambda amount: amount.base)
            fields.setdefault("dose", largest)
            if len(self.through_the_day) > 1 and len({each.dimension for each in self.through_the_day}) == 1:
                fields["daily"] = largest.times(sum(each.base for each in self.through_the_day) / (largest.base or 1))
                self.frequencies.insert(0, len(self.through_the_day))
        weighed = [amount for amount, _ in self.plain if amount.dimension not in (PIECE, VOLUME)]
        given = fields.get("dose") or fields.get("daily") or self._counted(bool(weighed))
        counted = given and given.dimension == PIECE and weighed and not weighed[0].per
        if counted or self._starts_with_a_strength(weighed) or self._is_only_a_pack(weighed):
            fields.setdefault("strength", Strength(weighed.pop(0)))
        if "dose" in fields or ("daily" in fields and not (weighed and weighed[0].per)):
            return
        volumes = [amount for amount, _ in self.plain if amount.dimension == VOLUME]
        bare = [Amount(self.hints["bare"], "g")] if "bare" in self.hints and self.hints["bare"] < 10 else []
        # Beside 175mg/m², the 300mg that was worked out from it is what will be given.
        if (
            doses := sorted(weighed, key=lambda amount: bool(amount.per))
            or ([given] if given else volumes[-1:])
            or bare
        ):
            fields["dose"], fields["unitless"] = doses[0], doses is bare

    def _counted(self, beside_a_weight: bool) -> Amount | None:
        """The pieces taken at a time: not the pack of 0.25g*24粒, nor the restated dose of 0.5g(2片)."""
        stated = [gap for each, gap in self.plain if each.dimension not in (PIECE, VOLUME) and not _SUPPLY.search(gap)]
        if stated and "strength" in self.fields:  # in 15mg/支 1支 30mg, the weight is the dose
            return None
        for amount, gap in reversed(self.plain):
            if amount.dimension != PIECE or (beside_a_weight and "(" in gap and _NAME not in gap):
                continue
            if amount.value <= _MOST_AT_A_TIME or gap == "each" or not (beside_a_weight or _SUPPLY.search(gap)):
                weights = sum(each.dimension not in (PIECE, VOLUME) for each, _ in self.plain)
                return None if weights > 1 or re.search("共|开|取|总量|数量", gap) else amount
        return None

    def _starts_with_a_strength(self, weighed: list[Amount]) -> bool:
        """A row of a hospital system has the strength and then the dose: 0.25g 0.5g tid."""
        if len(weighed) < 2:
            return False
        first, second = weighed[:2]
        restated = next(gap for amount, gap in self.plain if amount is second).rstrip().endswith(("(", "即", "约"))
        return not (first.per or restated) and first.dimension == second.dimension

    def _is_only_a_pack(self, weighed: list[Amount]) -> bool:
        packed = any(amount.dimension == PIECE and gap.strip() in ("*", "x", "×") for amount, gap in self.plain)
        return packed and len(weighed) == 1 and not weighed[0].per and "strength" not in self.fields

    def _settle_frequency(self) -> None:
        fields, hints = self.fields, self.hints
        if "divided" in hints:
            weekly = hints.get("period", 1) > 1 or any(each < 1 for each in self.frequencies)
            if "daily" not in fields and "dose" in fields and not weekly and not self.frequencies:
                fields["daily"] = fields.pop("dose")
            self.frequencies += [] if weekly else [hints["divided"]]
        if "run" in hints and hints["run"] > 1:
            fields.setdefault("days", hints["run"])
            self.frequencies.append(1)
        if "period" in hints:
            self.frequencies += [] if "daily" in fields or "rate" in fields else [1 / hints["period"]]
        if "hour" in hints and not self.frequencies:
            self.frequencies.append(1)
        if self.frequencies:
            daily = [each for each in self.frequencies if each >= 1]
            fields["per_day"] = (daily or self.frequencies)[0] or None
            if daily and 0 < min(self.frequencies) < 1:
                fields["cycle_days"] = round(1 / min(self.frequencies), 6)
