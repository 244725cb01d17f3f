"""Whom a serious word in a message is about."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from engine.people.staff import Scope
from engine.text.folding import fold
from skills.trial.chat.subjects import PRONOUNS, SOMEONE_ELSE, Mention, mentions
from skills.trial.safety import wording
from skills.trial.safety.noticing import Sign
from skills.trial.store.view import View
from skills.trial.study.seriousness import LATELY

_NO_ONE_NEW = re.compile(
    rf"{LATELY}|这个|家属|[听据]?说|医生|电话|发生|出现|疑似|[人又还也都就是在的了被正新对哦嗯那没有不未用点半]|[\W\d]"
)
_AND = re.compile(r"号?\s*(?:[和跟与及、,]|还有)?\s*")
_IT_IS = re.compile(r"了?的(?:那[个位]|人|受试者|病人|患者)?[是有:]\s*")
_LIKEWISE = re.compile(r"号?\s*(?:也是|也?一样|同样)(?:[\s,。;!]|$)")


class Named:
    """The participants that a message names, in groups such as P001和P002."""

    def __init__(self, text: str, named: Sequence[Mention]) -> None:
        groups: list[list[Mention]] = []
        for mention in named:
            if groups and _AND.fullmatch(text, groups[-1][-1].end, mention.start):
                groups[-1].append(mention)
            else:
                groups.append([mention])
        self._text, self._starts = text, [group[0].start for group in groups]
        self._codes = [dict.fromkeys(mention.text for mention in group) for group in groups]
        # Of each code of which 也是 is said, the last group in which it is.
        self._likewise = {
            code: place
            for place, group in enumerate(groups)
            if _LIKEWISE.match(text, group[-1].end)
            for code in self._codes[place]
        }

    def meant(self, sign: Sign) -> list[str]:
        """The codes named last before the word or, as in 住院的是P003, first after it; and any of whom 也是 is said."""
        if not self._starts:
            return []
        after, end = bisect_left(self._starts, sign.start), sign.start + len(sign.word)
        follows = after < len(self._starts) and (not after or _IT_IS.fullmatch(self._text, end, self._starts[after]))
        own = after if follows else after - 1
        return [*self._codes[own], *(code for code, place in self._likewise.items() if place > own)]


def without_others(views: Sequence[View], words: str, scope: Scope) -> str:
    """A site's team reads its records, so the codes of other sites' and studies' participants are taken out."""
    for mention in reversed(mentions(views, fold(words))):
        if mention.subjects and all(subject.scope != scope for subject in mention.subjects):
            words = words[: mention.start] + wording.ELSEWHERE + words[mention.end :]
    return words


def goes_on_about_them(before: str) -> bool:
    """他昨晚 and 昨晚 lead up to the same person's event; 有个病人 and 张建国 to someone else's."""
    return not SOMEONE_ELSE.search(before) and (
        any(word in before for word in PRONOUNS) or not _NO_ONE_NEW.sub("", before)
    )
