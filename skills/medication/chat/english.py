"""English beside code's headings and grades, for a question that was asked in English."""

import re

_GLOSSES = {
    "可能是急症": "Possible emergency: call for help now",
    "可能是过量或中毒": "Possible overdose: get emergency help now",
    "按急症处理": "Treat as an emergency",
    "存在禁忌": "Contraindicated",
    "有用药风险": "Risk found",
    "还需确认": "More information needed",
    "要看具体是哪一种": "Depends on which one",
    "这是已经发生的用药": "Already taken",
    "未查到已收录的冲突": "No listed conflict, which does not mean safe",
    "若仍是上一位": "If this is the previous patient",
    "【禁忌】": "Contraindicated",
    "【严重】": "Serious",
    "【注意】": "Caution",
    "【已暴露】": "Exposed",
}
_ANY = re.compile("|".join(_GLOSSES))


def glossed(text: str) -> str:
    return _ANY.sub(_gloss, text)


def _gloss(found: re.Match[str]) -> str:
    words, gloss = found[0], _GLOSSES[found[0]]
    return f"{words[:-1]} {gloss}】" if words.endswith("】") else f"{words} ({gloss})"
