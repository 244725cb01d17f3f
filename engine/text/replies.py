"""Yes, no and unsure, in the words that people answer with."""

import re
from typing import Literal

from engine.text.folding import fold

Answer = Literal["yes", "no", "unsure"]
MAX_CHARS = 40

# The first kind that fits claims a word. `agrees` means yes only by itself: 嗯，没有 is a no.
_KINDS = {
    "unsure": "不太?(?:知道|清楚|确定|肯定|记得|一定|好说)了?|不详|未知|(?:记不[清得住]|说不[清准好])楚?了?|忘记?了"
    "|[没未]有?(?:查|问|测|注意)过?|不是没有?|unknown|not sure|don'?t know",
    "asks": "有没有|是不是|对不对",
    "hedge": r"应该|好像|可能|大概|也许|估计|似乎|吧|\?|maybe|probably",
    "agrees": "没错|是|对|嗯|(?:确认|确定|肯定)(?![过了])|当然|确实",
    "no": "没有过?|不是|不对|否认|阴性|[没不](?![^\\W没不的啊呀吧])|[否无]|none|nope|no",
    "yes": "有过?|阳性|在[吃用服]|[吃用]过|过敏|yes|yeah",
    "filler": r"(?:问|查|看|确认|核实)(?:过了?|了)|患者|病人|家属|本人|这个|从来|绝对|完全|目前"
    r"|[我他她说刚都均也还并真的啊呀哦呢哈\W]",
    "other": ".",
}
_WORD = re.compile("|".join(f"(?P<{kind}>{words})" for kind, words in _KINDS.items()))


def yes_or_no(text: str) -> Answer | None:
    """The answer that the whole message gives, or None if it says anything more. A hedged answer is unsure."""
    kinds = {word.lastgroup for word in _WORD.finditer(fold(text))} if len(text) <= MAX_CHARS else {"other"}
    if "other" in kinds:
        return None
    if "unsure" in kinds:
        return "unsure"
    if "asks" in kinds or kinds >= {"yes", "no"} or kinds.isdisjoint({"yes", "no", "agrees"}):
        return None
    if "hedge" in kinds:
        return "unsure"
    return "no" if "no" in kinds else "yes"


def opening_answer(text: str) -> Answer | None:
    """The answer with which a message starts, as in 有，十年了."""
    ends = [end for end in range(1, min(len(text), MAX_CHARS) + 1) if not text[end : end + 1].isalnum()]
    answers = [answer for end in ends if (answer := yes_or_no(text[:end]))]
    decided = [answer for answer in answers if answer != "unsure"]
    return (decided or answers)[-1] if answers else None
