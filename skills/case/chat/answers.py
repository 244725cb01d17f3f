"""Whether a message answers a case's question, as far as its wording shows."""

import re

from engine.text.folding import fold
from engine.text.replies import opening_answer
from skills.medication.interface import Checker, starts_anew

_ELSEWHERE = re.compile(
    r"(?:\?|[吗呢]|什么|多少|怎么样|如何)\W*$|能不能|可不可以|能否|行不行|怎么办|为什么|[有没]冲突|相互作用"
    r"|^(?:帮|麻烦|请|查一?[下查]|看一?[下看]|写|翻译|总结|介绍|解释|告诉|记一下|记住|核对|(?:please|can|what|how|remind)\b)"
    "|开会|会议"
    r"|^(?:你好|您好|在吗|早上?好?|晚安|谢谢.{0,3}|多谢|辛苦了?|好的?|收到|稍等.{0,3}|等一?[下等会].{0,6}|我.{0,2}[问查看].{0,3}|ok|hi|hello|thanks)\W*$"
)
_STATEMENT = re.compile(
    r"\W*(?:[都均也]?(?:[有无没否未是]|不[是清知记过]|正常)|患者|病人|[他她]|(?:not|denies|s?he)\b)"
)
_CLINICAL = re.compile(
    "[痛疼咳痰喘吐泻疹肿晕痒闷悸烧热尿便肺腹胸]|正常|[阴阳]性|未见|否认|接触|旅[行游]|加重|缓解|体温|血|[黄白绿红黑]色"
    r"|[\d一二两三四五六七八九十半] ?(?:天|周|个月|年|小时|度|℃|次|%|mm|mg|days?|weeks?)|[a-z]{2} ?:?\d|^[\d./ ]+$"
)
_TEST = re.compile("[阴阳]性|皮试")
_ABOUT_DRUGS = re.compile("药|过敏|[服吃]|治疗|medic|drug|allerg|tak")
_WORDS = re.compile("(?=([一-鿿]{2}))|([a-z]{4,})")
_EMPTY_WORDS = frozenset(["是否", "有无", "患者", "什么", "请问", "没有", "最近", "今天", "have", "does", "what"])


def is_about_something_else(text: str) -> bool:
    """A question of its own, a request, or small talk."""
    folded = fold(text).strip()
    return bool(_ELSEWHERE.search(folded) or starts_anew(folded)) or not re.search(r"\w", folded)


def answers(checker: Checker, question: str, text: str, *, interrupted: bool) -> bool:
    """Once other talk has come between, 没有 may be said to that, so only the question's own words will do."""
    folded, asked = fold(text).strip(), fold(question)
    facts = checker.read(text)
    if any(drug.role == "proposed" for drug in facts.drugs):
        return False
    if not _words(folded).isdisjoint(_words(asked)):
        return True
    if interrupted:
        return False
    if facts.drugs and not _ABOUT_DRUGS.search(asked):
        return any(drug.role == "taken" for drug in facts.drugs) or bool(
            opening_answer(folded) or _STATEMENT.match(folded) or _TEST.search(folded)
        )
    return bool(facts or opening_answer(folded) or _STATEMENT.match(folded) or _CLINICAL.search(folded))


def _words(folded: str) -> set[str]:
    return {pair or word for pair, word in _WORDS.findall(folded)} - _EMPTY_WORDS
