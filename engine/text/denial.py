"""Whether the words around a mention deny it. All patterns are for folded text.

A denial reaches a mention only across words that are known to carry it. So the 无 of 抢救无效死亡 denies nothing.
"""

import re

# The look-behinds leave out questions (有没有, 能不能) and 不排除.
NOT = (
    "(?:(?<!有)无|(?<!有)没有?|否认有?|未见|未发现|未|不伴有?|不合并|不存在|并非|(?<!是)不是|(?<!除)非|从来?[不没未]有?"
    "|(?<![能可会要是用该得行需何])不|(?<=[但可还就]是)不|(?<![不未没能法难以待需要])排除了?"
    "|(?<![a-z])(?:no|not|denies|denied|without|never) (?:(?:history|hx) of |known )?)"
)
FOUND = "(?:出现|发生|发现|诊断|查出|提示|看到|听说|记得)过?(?:有过?)?"
ANY = "(?:明[显确]|任何|其他|确切)"
# What stands before a denial and undoes it: 不是没有.
NOT_QUITE = "(?:不是|并非|不[能敢好]说|没说|不代表|不等于|不一定|未必|不确定|不保证)"
# What follows a denied mention and takes the denial back.
FOUND_LATER = ",[但可]?是?(?:现在|今年|后来|最近|这次)[^,。;A-Z]{0,4}(?:查出来|有了|确诊了|得了|阳性)"

_CARRIES = (
    f"(?:[有用需必要曾去再被让会见算是他她]|涉及|考虑|属于|构成|办理?|导致|达到|延长|{FOUND}|(?<!不){ANY}的?"
    "|(?:an?|been|cause|require|requiring|result(?:ing)? in|lead to) )*+"
)
# 无发热、出血 denies a list. 不舒服、住院 and 无好转、死亡 tell a story.
_LISTED = "(?:(?<![不未非没])(?!好转|缓解|改善)[一-鿿]{2}、|[一-鿿]{2,6}或)*"
_UP_TO_THE_MENTION = f"{_CARRIES}{_LISTED}{_CARRIES}(?: (?=[a-z]))?[a-z]?$"
_NO = f"(?:{NOT}|避免|预防|防止|(?<![a-z])non[- ]?)"
_DENIED = re.compile(_NO + _UP_TO_THE_MENTION)
_DENIED_TWICE = re.compile(f"(?:不得|[不没未][能有]?|无法|难以|{NOT_QUITE})(?:不|没|排除|{_NO}){_CARRIES} ?[a-z]?$")
_SUPPOSED = re.compile(rf"(?:如果|万一|要是|假如|是否|既往|\d年前){_UP_TO_THE_MENTION}")
_DENIED_AFTER = re.compile(r" ?: ?(?:否|无|没有|no)(?!\w)")
_FOUND_LATER = re.compile(FOUND_LATER)
_REACH = 32  # characters


def is_denied(folded: str, start: int, end: int) -> bool:
    """Whether the mention between these places is said not to be so."""
    if _DENIED_AFTER.match(folded, end):
        return True
    lead = _lead(folded, start)
    return bool(_DENIED.search(lead)) and not (_DENIED_TWICE.search(lead) or _FOUND_LATER.match(folded, end))


def is_supposed(folded: str, start: int) -> bool:
    """Whether the mention that starts here is only supposed, asked about or long past."""
    return bool(_SUPPOSED.search(_lead(folded, start)))


def _lead(folded: str, start: int) -> str:
    """The text before a mention, with its first letter if it is English: a space ends only a Chinese clause."""
    return folded[max(start - _REACH, 0) : start + ("a" <= folded[start] <= "z")]
