"""Words that suggest a serious adverse event. In doubt it is noticed: a PI closes a false alarm in one line."""

import re
from collections.abc import Iterator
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
_AGAIN = re.compile("又|再次|再度|新")


class Sign(NamedTuple):
    criterion: Criterion
    word: str
    start: int
    denied: bool
    again: bool  # said to be a new event


def signs(text: str) -> list[Sign]:
    return sorted(_signs(_RHETORICAL.sub(r"  \1了 ", fold(text))), key=lambda sign: sign.start)


def _signs(text: str) -> Iterator[Sign]:
    found = list(mentions(text))
    found += [("other", term, is_denied(text, *term.span())) for term in _NAMED_AS_SUCH.finditer(text)]
    for criterion, match, denied in found:
        word, (start, end) = match[0], match.span()
        before = text[max(start - 12, 0) : start]
        if not _is_only_talk(word, before, text[end : end + 12]):
            denied = denied or (is_supposed(text, start) and not word.startswith("出"))
            yield Sign(criterion, word, start, denied, again=bool(_AGAIN.search(before[-4:])))


def _is_only_talk(word: str, before: str, after: str) -> bool:
    if _NOT_STATED.match(after) or before.rstrip().endswith(_ASKED_BEFORE):
        return True
    if _NAMED_AS_SUCH.fullmatch(word):
        return bool(_ABOUT_THE_TERM.search(before + after)) and not _SAID_TO_HAPPEN.search(before)
    return bool(re.match("[住去过]", word) and _RELATIVE.search(before))
