"""Splits a section into clauses, and a clause into the items that it forbids. It knows grammar, and no medicine."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from engine.text.folding import fold
from skills.medication.concepts import Severity

MAX_SECTION_CHARS = 5000  # the rest of a longer section is quoted, and not matched
MAX_ITEM_CHARS = 40

_NUMBERING = r"(?:[（(]\d{1,2}[)）]|(?<![\d.])\d{1,2} ?[.．、)）](?!\d(?![\d.]*\s?(?:岁|周|个月|型)))|[①-⑳⑴-⒇•●])"
_BOUNDARY = re.compile(
    rf"(?:(?<=[。；;])|\n|(?<=[a-z)]\.) |(?:^|(?<=[\s：:、用者服.]))(?={_NUMBERING}))\s*(?:{_NUMBERING}\s*)?"
)
_USE = "(?:[使服应饮合联]用|同[时用服]|[投给]药|给予|[用服与贴])"
_VERBS: dict[Severity, str] = {
    "minor": f"[谨审]?慎重?{_USE}|遵医嘱|[医药][师生]的?指导|权衡|减量|监[测控护]|咨询|可以?[使服应]用",
    "major": "(?:不宜|避免|不被?推荐|不建议|不主张|不适[宜用合]|原则上禁[用止]?)(?:[使服应饮]用|[用服])?",
    "contraindicated": f"(?:禁止|严禁|不[得能应可要]|切?勿){_USE}|禁止|严禁|[禁忌][用服贴与]|禁忌[症证]?|忌食\\W*$",
}
# These forbid nothing that a chart holds: 无特殊禁忌, 仅用于, 忌辛辣.
_NO_BAN = (
    "(?:无|没有|未见|未发现|并非|不是?|不属于?)(?:特殊|特别|绝对|明确|已知)?的?禁[忌用止]"
    "|[仅只][应能可]?[适使]?用|(?<!不)适用"
)
_GRADED = "|".join(f"(?P<{severity}>{verbs})" for severity, verbs in _VERBS.items())
_VERB = re.compile(f"{_NO_BAN}|{_GRADED}|忌|禁食")
_ANNOUNCES = re.compile("以下|下列|下述|如下")
_GOVERNS_WHAT_FOLLOWS = re.compile(r"(?:本品|本药)?(?:于|和|同|:|的?(?:患者|情况):)|(?<=[与止禁免宜荐])(?![,。;.]|$)")
_EXPLAINS = re.compile(
    "^(?:因为|由于|以免|以防|否则|故|所以|尤其|特别是|虽|因(?!.*者))|[可能][致使引导诱加增通透经]|可能[会致使引导]|造成|会[导引加增]|易[发引致]|^参?[见阅]|可能性|报[告道导]"
)
_BRACKETED = re.compile(r"[(\[〔]([^()\[\]〔〕]*)[)\]〕]")
# Between a qualifier and its noun, which must not be parted: 胰岛素依赖型(I型)糖尿病.
_GLOSS = re.compile(r"(?<=[型性度])\([^()]{1,12}\)(?=[一-鿿])")
_EXCEPTION = re.compile(r"[(\[][^()\[\]]*除[^()\[\]]*[)\]]")
_SEPARATOR = re.compile(
    r"[、,?:/()\[\]。;]|\.(?!\d)|(?<=[者人女用]) |以及|或者|或是|[及或和与]|(?<=者)(?=.)|(?:例|比)?如(?!果)|包括"
)
_UNIT = re.compile(r"(?<=[a-z升克])/(?=[a-z分升\d])")
_ORGANS = re.compile(
    r"(严重|重度|中重度|明显)?的?((?:[心肝肾肺脑](?:脏|功能)?[、,?.和及或与/]{0,2}){2,5}?)(?:等[重要脏器官]*)?"
    r"((?:功能|脏)?(?:严重)?(?:不全|损[害伤]|障碍|衰竭|异常|不良|减退|疾[病患]|病))"
)
_ALLERGENS = re.compile("对(.{1,60}?)(?:有|曾有|发生|高度|严重|已知)*(?:过敏|超敏)")
_SHARED_END = re.compile(
    r"(?<![^、,?])([一-鿿]{1,4}性|[1-3]度?|低[钾钠钙镁]|高[钾钠钙镁])[、或和及至~-]([一-鿿]{1,4}?性|[1-3]度|[低高][钾钠钙镁])([^、,?或和及]+)"
)


class Item(NamedTuple):
    """One thing that a clause forbids, folded. `excepted` says that the clause makes an exception to it."""

    words: str
    severity: Severity
    excepted: bool = False


class Clause(NamedTuple):
    text: str  # verbatim
    items: list[Item]


def split(section: str) -> list[str]:
    """The section's sentences and numbered entries, each a verbatim part of it."""
    return [part.strip() for part in _BOUNDARY.split(section) if part.strip()]


def parse(section: str, default: Severity | None, subject: str = "") -> Iterator[Clause]:
    """`default` grades an item that has no verb, as in a list under 禁忌. `subject` is whom a bare 禁用 is about."""
    for text in split(section[:MAX_SECTION_CHARS]):
        folded = _spelt_out(fold(text))
        folded = subject + folded if _VERB.fullmatch(folded.rstrip("。.")) else folded
        verbs = list(_VERB.finditer(folded))
        yield Clause(text, list(_items(folded, verbs, default)))
        if verbs and (_ANNOUNCES.search(re.sub("[岁月周]及?以下", "", folded)) or folded.endswith(":")):
            default = _grade(verbs[-1]) if default else None


def _grade(verb: re.Match[str]) -> Severity | None:
    return next((severity for severity in _VERBS if verb[severity]), None)


def _items(folded: str, verbs: list[re.Match[str]], default: Severity | None) -> Iterator[Item]:
    """A verb governs what stands before it, unless it is one like 禁用于."""
    start, ahead = 0, None
    for verb in verbs:
        before = folded[start : verb.start()]
        governed, _, own = before.rpartition(",") if ahead else ("", "", before)
        yield from _listed(governed, ahead)
        yield from _listed(own, _grade(verb))
        start = verb.end()
        ahead = _grade(verb) if _GOVERNS_WHAT_FOLLOWS.match(folded, start) else None
    rest = folded[start:]
    if verbs and not ahead:
        # After the last verb comes a reason, unless it names more people.
        rest = ",".join(part for part in rest.split(",")[1:] if part.rstrip("。;.").endswith("者"))
    yield from _listed(rest, ahead or default)


def _listed(text: str, severity: Severity | None) -> Iterator[Item]:
    if severity is None:
        return
    text = _without_reasons(text)
    text = _ALLERGENS.sub(lambda found: "、".join(f"{each}过敏" for each in _SEPARATOR.split(found[1]) if each), text)
    for part in _SEPARATOR.split(_EXCEPTION.sub("†、", text)):
        words = part.strip("† ").replace("∕", "/")
        if 0 < len(words) <= MAX_ITEM_CHARS:
            yield Item(words, severity, "†" in part)


def _without_reasons(text: str) -> str:
    """A reason runs on until people are named again."""
    text = _BRACKETED.sub(lambda found: "、" if _EXPLAINS.search(found[1]) else found[0], text)
    kept, explaining = [], False
    for part in text.split(","):
        if _EXPLAINS.search(part):
            explaining = True
        elif not explaining or re.search("者|病人|妇|儿", part):
            kept.append(part)
            explaining = False
    return ",".join(kept)


def _spelt_out(folded: str) -> str:
    """Gives each member of a list the words that they share: 严重肝、肾功能不全 is two items."""

    def organs(found: re.Match[str]) -> str:
        ending = found[3] if found[3][0] in "功脏疾病" else "功能" + found[3]
        degree = found[1] or "严重" * ("严重" in ending)
        ending = ending.replace("严重", "").removeprefix("脏")
        ending = "脏疾病" if ending[0] in "疾病" else ending
        return "、".join(degree + organ + ending for organ in re.findall("[心肝肾肺脑]", found[2]))

    folded = _ORGANS.sub(organs, _UNIT.sub("∕", _GLOSS.sub("", folded)))
    return _SHARED_END.sub(lambda m: f"{m[1]}{'度' * m[1].isdigit()}{m[3]}、{m[2]}{m[3]}", folded)
