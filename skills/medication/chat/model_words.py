"""What a model's words recommend, and whether they reassure."""

import re
from dataclasses import replace

from engine.text.clauses import map_clauses
from engine.text.folding import fold
from skills.medication.chat import intent
from skills.medication.checker import Checker
from skills.medication.facts import Facts
from skills.medication.reading.unknown import names_no_drug

_WARNS = re.compile(
    r"(?<![没无不非])(?<!没有|不是|无需|不必|不用|不算|不属)(?<!不需要|不属于|不存在|无明[显确]|无绝对)"
    r"(?:禁用|禁忌|禁止|忌用|慎用|避免|切勿|停用|警惕|就医|就诊|不良反应|副作用|(?:不要|不宜|不能|不可|不建议|不推荐|勿)(?:再|自行|同时|随意)?[吃用服使合联同与和喝饮])"
)
# Over a clause's skeleton: the drugs that the warning itself is about. 避免空腹吃D is advice on how to take it.
_DRUGS = "[DU](?:[、和与及或等(如)的]{0,3}[DU]){0,20}"
_WARNED_OF = re.compile(
    f"(?:禁用|禁止|忌用|慎用|避免|切勿|不要|不宜|不能|不可|不建议|不推荐|勿)[再自行同时随意吃用服使合联与和喝饮含有加]{{0,8}}{_DRUGS}"
    f"|{_DRUGS}[等类药物也都均应须需属是为]{{0,5}}(?:禁用|禁忌|忌用|慎用|避免|不宜[用合联]|过敏)|停用{_DRUGS}$"
)
_INSIDE_A_WORD = re.compile(r"(?<=\w)[·•・_~|](?=\w)")
_SUPPOSES = re.compile(r"\W*(?:如果?|若|一旦|可能(?:会|出现|引起|导致))")
_PERMITS = re.compile(
    "放心|(?<!不)(?:可以|能|可|继续|照常|正常)(?:安全|放心|继续|同时|一起|少量)?地?(?:[吃服]|使?用(?!户)|[合联]用)|[没无]有?(?:冲突|禁忌|相互作用)"
    "|(?:是|很|比较|相对)安全|(?<![a-z])safe|去吃吧|尽管[吃用]|照[常旧]?[吃用服给]|(?:不必|无需|不用)监测"
)
_AGREES = re.compile(
    "(?<!不)可以|没问题|没事|没关系|不要紧|不用担心|无妨|问题不大|影响不大|风险(?:不大|很[小低]|可控)"
    "|[无大]碍|保守|相对的?禁忌|禁忌是相对|[吃用服开]吧|(?<![a-z])(?:ok|fine|yes|go ahead)"
)


def risks(checker: Checker, prose: str) -> Facts:
    """The drugs and conditions in a text, but for those that it only warns of, as a leaflet does."""
    prose = _INSIDE_A_WORD.sub("", prose)
    if not checker.reader.may_be_medical(prose):
        return Facts()

    def unless_a_warning(clause: str) -> str:
        if reassures(clause) or not (_WARNS.search(clause) or _SUPPOSES.match(clause)):
            return clause
        message = checker.reader.read(clause)
        named = [entity.text + entity.route_text for entity in message.facts.entities if entity.kind == "drug"]
        return "、".join(named) if "D" in _WARNED_OF.sub("", message.skeleton) else ""

    facts = checker.read(map_clauses(prose, unless_a_warning))
    # A model's word that a drug is stopped, or someone else's, does not spare it the check.
    facts.entities = [
        replace(entity, status="present") if entity.kind == "drug" and entity.status != "allergy" else entity
        for entity in facts.entities
    ]
    if not (facts.drugs or intent.CLINICAL.search(fold(prose))):
        return Facts(facts.entities)
    return Facts(facts.entities, [name for name in facts.unknown if not names_no_drug(fold(name.text))])


def reassures(prose: str, *, in_answer: bool = False) -> bool:
    """`in_answer` is for words that come straight after a verdict, where a bare 可以 is enough to undo it."""
    folded = fold(prose)
    return bool(_PERMITS.search(folded) or (in_answer and _AGREES.search(folded)))
