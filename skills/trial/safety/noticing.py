"""Words that suggest a serious adverse event. In doubt it is noticed: a PI can close a false alarm."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engine.text.denial import is_denied, is_supposed
from engine.text.folding import fold
from skills.trial.study.records import Criterion
from skills.trial.study.seriousness import LATELY, mentions

NAMED_AS_SUCH = r"(?<![a-z])(?:sae|susar)s?(?![a-z])|严重的?不良(?:事件|反应)"
_NAMED_AS_SUCH = re.compile(NAMED_AS_SUCH)
_ASKED_BEFORE = ("有没", "有没有", "是不是", "算不算", "要不要", "会不会", "用不用", "需不需要")
# A question about the record, a denial that follows, or talk of history, risk or a form.
_NOT_STATED = re.compile(
    r"[了过]?(?:吗|么|没有?(?:[?呢啊]|$)|[不没]住院)|的?(?:病?史|风险|率)|(?:日期|记录|表).{0,4}(?:怎么|哪|吗)"
)
# The letters alone may only ask about a clock or the procedure.
_ABOUT_THE_TERM = re.compile(r"还剩|多久|几[个例小点]|哪|怎么|如何|什么|啥|[查看]一?[下看]|列表|计时|期限|关闭|吗|\?")
_SAID_TO_HAPPEN = re.compile(r"(?:发生|出现|出|有|疑似|新|报)了?[一个例起\s]*$")
_RELATIVE = re.compile(
    rf"(?:老[伴婆公]|爱人|丈夫|妻子|[父母]亲|爸爸?|妈妈?|儿子|女儿|孙[子女]|婆婆|公公|岳[父母]){LATELY}*$"
)
_RHETORICAL = re.compile("(?<!是)不是(.{2,8})了[吗么嘛]")  # 不是住院了吗 states it
_THE_KNOWN_ONE = re.compile(r"(?<!新)(?:的|[那这][个例次]|该)\s*$")
# 没 denies without 了. So in 没有发现他去世了 it belongs to the finding, and the death may have happened.
_DID_NOT = re.compile("[没未][^,。;]*$")
_DID_NOT_NOTICE = re.compile("[没未]有?(?:发现|看到|听说|记得)[他她]")

_PLAN = "常规|计划[内中好]?|择期|例行|按[期时]|按方案|预约好?|约好"
_TREATMENT = r"[化放]疗|免疫治疗|给药|c\d+d\d+|第?[\d一二三四五六七八九十]+个?(?:周期|疗程)"
_PROCEDURE = "输液|输注|用药|治疗|复查|检查|评估|肿评|穿刺|活检|置管"
_AHEAD = "[明后]天|明早|下个?(?:周|星期)[一二三四五六日天]?"
_ADMISSION = "[住入]院"
# Every word of a plainly planned stay is known. Any other, such as a symptom, leaves it in doubt.
_ROUTINE = re.compile(
    rf"不是\s*sae|不用上?报|{_PLAN}|{_TREATMENT}|{_PROCEDURE}|{_AHEAD}|{_ADMISSION}(?!了)|今天|[上下]午|周[一二三四五六日]"
    r"|那个|这次|办理|进行|方案|[他她是的来要去办打做行号]|[^\w?]"
)
_SAID_TO_BE_PLANNED = re.compile(f"{_PLAN}|{_ADMISSION}.*(?:{_TREATMENT})")
_MAY_BE_PLANNED = re.compile(f"{_PLAN}|{_TREATMENT}|{_PROCEDURE}|{_AHEAD}|出了?院")


class Sign(NamedTuple):
    criterion: Criterion
    word: str
    start: int
    denied: bool
    refers_back: bool = False  # 他的SAE speaks of an event that is known, if there is one

    @property
    def is_the_term(self) -> bool:
        return bool(_NAMED_AS_SUCH.fullmatch(self.word))


def signs(text: str) -> list[Sign]:
    return sorted(_signs(_RHETORICAL.sub(r"  \1了 ", fold(text))), key=lambda sign: sign.start)


def _signs(text: str) -> Iterator[Sign]:
    found = list(mentions(text))
    found += [("other", term, is_denied(text, *term.span())) for term in _NAMED_AS_SUCH.finditer(text)]
    for criterion, match, denied in found:
        word, (start, end) = match[0], match.span()
        before = text[max(start - 12, 0) : start]
        if not _is_only_talk(word, before, text[end : end + 12]):
            is_sure = denied and not _leaves_doubt(before, text[start : end + 1])
            supposed = is_supposed(text, start) and not word.startswith("出")
            refers_back = bool(_NAMED_AS_SUCH.fullmatch(word) and _THE_KNOWN_ONE.search(before))
            yield Sign(criterion, word, start, is_sure or supposed, refers_back)


def _leaves_doubt(before: str, words: str) -> bool:
    return bool((words.endswith("了") and _DID_NOT.search(before)) or _DID_NOT_NOTICE.search(before))


def is_plainly_planned(words: str) -> bool:
    """Whether a message, without its participants' codes, tells of one planned stay and of nothing else."""
    text = fold(words)
    is_routine = len(re.findall(_ADMISSION, text)) == 1 and not _ROUTINE.sub("", text)
    return is_routine and bool(_SAID_TO_BE_PLANNED.search(text))


def may_be_planned(words: str, found: Sequence[Sign]) -> bool:
    return all(sign.criterion == "hospitalisation" for sign in found) and bool(_MAY_BE_PLANNED.search(fold(words)))


def _is_only_talk(word: str, before: str, after: str) -> bool:
    if _NOT_STATED.match(after) or before.rstrip().endswith(_ASKED_BEFORE):
        return True
    if _NAMED_AS_SUCH.fullmatch(word):
        return bool(_ABOUT_THE_TERM.search(before + after)) and not _SAID_TO_HAPPEN.search(before)
    return bool(re.match("[住去过]", word) and _RELATIVE.search(before))
