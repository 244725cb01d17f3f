"""Drawing the criteria from a protocol. Each is the protocol's own text, with the numeric limits that it sets."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel

from engine.files.documents.blocks import ITEM
from engine.text.folding import fold
from skills.documents.text.body import Body
from skills.documents.text.terms import is_known

MAX_CRITERIA = 120
ULN = "ULN"
NUMBER = r"\d{1,6}(?:\.\d{1,4})?"
UNIT = (
    r"(?:倍的?|[×x*] ?)?(?:uln|正常值?上限)|[×x*] ?10\^?\d\d?/l|周?岁|[分%倍]|次/分"
    r"|[a-zμ][a-zμ/]{0,12}(?:/?1\.73 ?m2|2)?"
)
_SIGNS = {
    "<=": "≤",
    ">=": "≥",
    "小于等于": "≤",
    "大于等于": "≥",
    "不超过": "≤",
    "不高于": "≤",
    "不低于": "≥",
    "不少于": "≥",
}
_SIGNS |= {"小于": "<", "低于": "<", "大于": ">", "高于": ">", "超过": ">"} | {sign: sign for sign in "<≤>≥"}
_COMPARISON = re.compile(
    rf"(?P<name>[^<>≤≥]*?)(?:评分| score(?: of)?)?[ :为在]*"
    rf"(?:(?P<sign>{'|'.join(_SIGNS)})|(?P<low>{NUMBER}) ?(?:[-~至到]|to))"
    rf" ?(?P<number>{NUMBER}) ?(?P<unit>{UNIT})?(?:之间)?"
)
_SAYS_NOTHING = re.compile(r"\((?:含|包[含括])[^()]{0,8}\)|,?(?:性别|男女)不限,?|[ 。;.]+$")
_LEAD_IN, _ANY_ONE = re.compile("以下|下列|如下|following|:$"), re.compile("任[一意何]|之一|(?:any|one) of")
_TITLE = re.compile(
    r"[\W\d一二三四五六七八九十]{0,12}(?:受试者|主要|病例)?的?"
    r"(?:(?P<入>(?:入选|纳入|入组)(?:标准|条件)|inclusion criteria)"
    r"|(?P<排>排除(?:标准|条件)|exclusion criteria)|.{2,10}标准)[ :]*"
)


class Limit(BaseModel):
    name: str
    sign: Literal["<", "≤", ">", "≥"]
    number: float
    unit: str = ""

    def __str__(self) -> str:
        unit = "×ULN" if self.unit == ULN else self.unit.replace("×10", "×10^")
        return f"{self.name} {self.sign} {self.number:g} {unit}".strip()


class Reading(BaseModel):
    """When a criterion's words hold, as far as numbers tell."""

    label: str
    limits: list[Limit] = []
    join: Literal["all", "any"] = "all"
    rest: Literal["none", "more", "exception"] = "none"


class Readings(BaseModel):
    criteria: list[Reading]


class Criterion(Reading):
    """Its label is 入 or 排 with its number."""

    text: str
    section: str
    page: int | None

    @property
    def excludes(self) -> bool:
        return self.label.startswith("排")


class _Line(NamedTuple):
    text: str
    block: int


def draw(body: Body) -> list[Criterion]:
    """Where a protocol lists them twice, as in its synopsis, the fuller list is taken."""
    lines = [
        _Line(text.strip(), at)
        for at, block in enumerate(body.blocks)
        for text in re.split(r"\n| \| ", block.text)
        if text.strip()
    ]
    titles = {at: title.lastgroup for at, line in enumerate(lines) if (title := _TITLE.fullmatch(fold(line.text[:60])))}
    criteria: list[Criterion] = []
    for kind in "入排":
        lists = [list(_beneath(body, lines, at, titles)) for at, title in titles.items() if title == kind]
        fullest = max(lists, key=lambda found: sum(len(line.text) for line in found), default=[])
        criteria += _criteria(body, kind, fullest)
    return criteria if len(criteria) <= MAX_CRITERIA else []


def with_readings(criteria: Sequence[Criterion], proposed: Sequence[Reading]) -> list[Criterion]:
    """Takes a model's limits where code found none, if their names and numbers stand in the criterion."""
    by_label = {reading.label: reading for reading in proposed}

    def read(criterion: Criterion) -> Criterion:
        reading, text = by_label.get(criterion.label), fold(criterion.text)
        numbers = set(map(float, re.findall(NUMBER, text)))
        if criterion.limits or not reading:
            return criterion
        if not all(limit.number in numbers and limit.name and fold(limit.name) in text for limit in reading.limits):
            return criterion
        limits = [each.model_copy(update={"unit": unit_of(each.unit)}) for each in reading.limits]
        return criterion.model_copy(update=dict(reading) | {"limits": limits})

    return [read(criterion) for criterion in criteria]


def unit_of(written: str) -> str:
    """One spelling of a unit."""
    unit = re.sub(r"[ ^]", "", fold(written)).replace("μ", "u").replace("周岁", "岁")
    return ULN if re.search("uln|上限|倍", unit) else re.sub("^[x*]10", "×10", unit)


def _beneath(body: Body, lines: Sequence[_Line], start: int, titles: dict[int, str | None]) -> Iterator[_Line]:
    title = body.blocks[lines[start].block]
    for at in range(start + 1, len(lines)):
        block = body.blocks[lines[at].block]
        left_its_row = title.is_row and block is not title
        ends_a_plain_list = at in titles and not title.level and (titles[at] or lines[at].text.endswith(("：", ":")))
        if left_its_row or ends_a_plain_list or titles.get(at) or 0 < block.level <= (title.level or 99):
            return
        yield lines[at]


def _shape(text: str) -> str:
    """What the marks of one list's items share."""
    mark = ITEM.match(text)
    return re.sub("[①-⑳]", "①", re.sub(r"\d+[a-z]?", "1", re.sub("^([(（]?)[a-z]", r"\1a", mark[0]))) if mark else ""


def _items(kind: str, lines: Sequence[_Line]) -> list[list[_Line]]:
    """The lines of each criterion. Ways in of which any one will do are one criterion."""
    if lines and not _shape(lines[0].text) and _LEAD_IN.search(lead_in := fold(lines[0].text)):
        if kind == "入" and _ANY_ONE.search(lead_in):
            return [list(lines)]
        lines = lines[1:]
    shape = next(filter(None, (_shape(line.text) for line in lines)), "")
    items: list[list[_Line]] = []
    for line in lines:
        if not items or _shape(line.text) == shape:
            items.append([])
        items[-1].append(line)
    return items


def _criteria(body: Body, kind: str, lines: Sequence[_Line]) -> Iterator[Criterion]:
    items = _items(kind, lines)
    own = [re.findall(r"\d+", item[0].text[:5])[:1] if _shape(item[0].text) else [] for item in items]
    has_own_numbers = all(own) and len({number for (number,) in own}) == len(items)
    for count, (item, number) in enumerate(zip(items, own, strict=True), 1):
        text, start = "\n".join(line.text for line in item), body.starts[item[0].block]
        text = text[mark.end() :].strip() if (mark := ITEM.match(text)) and not mark[0][-1].isalpha() else text
        yield Criterion(
            label=f"{kind}{number[0] if has_own_numbers else count}",
            limits=_plain_limits(text, excludes=kind == "排"),
            join="any" if kind == "排" else "all",
            text=text,
            section=body.section(start).title,
            page=body.page(start),
        )


def _plain_limits(text: str, *, excludes: bool) -> list[Limit]:
    """Those of a criterion that is nothing but comparisons, of which all must be met or any excludes."""
    words = _SAYS_NOTHING.sub("", fold(text)) if len(text) < 200 else ""
    limits: list[Limit] = []
    names: list[str] = []
    for piece in re.split(r"[,;、]?或者?|[,;、]| or " if excludes else r"[,;、]?且|[,;、和]| and ", words):
        if not (found := _COMPARISON.fullmatch(piece.strip())):
            names.append(piece.strip())  # the first of ALT或AST>3×ULN
            continue
        names += [name] if (name := found["name"].strip() or "".join(each.name for each in limits[-1:])) else [""]
        if not all(map(_is_measurement, names)) or (excludes and found["low"]):
            return []
        bounds = (
            [(_SIGNS[found["sign"]], found["number"])]
            if found["sign"]
            else [("≥", found["low"]), ("≤", found["number"])]
        )
        unit = unit_of(found["unit"] or "")
        for name in (_as_written(name, text) for name in names):
            limits += [Limit.model_validate({"name": name, "sign": s, "number": n, "unit": unit}) for s, n in bounds]
        names = []
    return [] if names else limits


def _is_measurement(name: str) -> bool:
    return is_known(name) or bool(re.fullmatch("[a-z]{2,6}", name))


def _as_written(name: str, text: str) -> str:
    start = fold(text).find(fold(name))
    return text[start : start + len(name)]
