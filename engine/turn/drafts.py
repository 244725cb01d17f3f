"""The checks on what a model wrote, apart from any turn. Each removes only the sentences at fault."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from engine.llm.model import ModelUnavailable
from engine.text.clauses import sentences
from engine.text.folding import fold
from engine.text.markdown import plain
from engine.turn import prompts
from engine.turn.answer import Part

SOFTENS = "与警示不符"
UNJUDGED = "没能复核是否与警示相符"
GAP = "〔已删〕"
_LIST_MARK = re.compile(r"\d{1,2}\. +")
# Reassurance that is wrong under any warning. The second model call looks for the rest.
_REASSURES = re.compile(
    "(?<![不别])(?<!不能|不可|不要)放心|没问题|(?<!看着|当作|当成|以为|等于|代表)没事(?![先前件故也])|没关系|不要紧|(?:不用|不必|无需)(?:担心|多虑|理会|监测|上报)|无妨|问题不大"
    r"|[没无]有?(?:任何)?(?:冲突|禁忌|相互作用)|(?<!不)(?<!不是)(?:是|很|完全)安全的?(?![性范窗])|审核通过|已经?上报"
    r"|no (?:problem|worries|interaction)|(?:perfectly|completely|totally) (?:safe|fine)|go ahead"
)


@dataclass
class Draft:
    """One text of the model's, sentence by sentence."""

    sentences: list[str]
    about: str = ""  # what it is about, if it does not say
    faults: dict[int, str] = field(default_factory=dict)  # why each sentence that goes does so
    parts: list[Part] = field(default_factory=list)  # what code has to say of it
    # The same, for what is said once of all drafts: the items, by the function that words them.
    lists: dict[Callable[[Any], Part], list[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, text: str, about: str = "") -> "Draft":
        found: list[str] = []
        for sentence in sentences(plain(text)):
            found.append((found.pop() if found and _LIST_MARK.fullmatch(found[-1]) else "") + sentence)
        return cls(found, about)

    @property
    def kept(self) -> list[tuple[int, str]]:
        return [(n, sentence) for n, sentence in enumerate(self.sentences) if n not in self.faults]

    @property
    def text(self) -> str:
        """Without the sentences at fault. A gap inside a line shows, since what is left may lean on what went."""
        text = "".join(
            GAP + "\n" * sentence.count("\n") if n in self.faults else sentence
            for n, sentence in enumerate(self.sentences)
        )
        lines = (re.sub(f"(?:{GAP})+", GAP, line) for line in text.split("\n"))
        text = "\n".join(line for line in lines if line != GAP)
        return text.strip() if not self.faults or any(map(str.isalpha, text.replace(GAP, ""))) else ""


def remarks(drafts: Sequence[Draft]) -> list[Part]:
    """All that code has to say of the drafts."""
    lists: dict[Callable[[Any], Part], list[Any]] = {}
    for draft in drafts:
        for word, items in draft.lists.items():
            lists.setdefault(word, []).extend(items)
    own = [part for draft in drafts for part in draft.parts]
    return own + [word(list(dict.fromkeys(items))) for word, items in lists.items() if items]


class Judgement(BaseModel):
    softens: bool
    sentences: list[int] = []


# Sends an instruction and its material to the model, masked. Raises ModelUnavailable.
Judge = Callable[[type[Judgement], str, str], Awaitable[Judgement]]


async def remove_softening(drafts: Sequence[Draft], warning: str, judge: Judge) -> None:
    """Holds the drafts against a warning: by the word filter, then by a model that sees nothing else."""
    for draft in drafts:
        draft.faults |= {n: SOFTENS for n, sentence in draft.kept if _REASSURES.search(fold(sentence))}
    left = [(draft, n, sentence) for draft in drafts if any(map(str.isalpha, draft.text)) for n, sentence in draft.kept]
    if not left:
        return
    numbered = "\n".join(
        f"{number}. {draft.about and f'（{draft.about}）'}{' '.join(sentence.split())}"
        for number, (draft, _, sentence) in enumerate(left, 1)
    )
    everything = range(1, len(left) + 1)
    try:
        judged = await judge(Judgement, prompts.SOFTENING, prompts.DRAFT.format(warning=warning, draft=numbered))
    except ModelUnavailable:
        faults = dict.fromkeys(everything, UNJUDGED)
    else:
        named = judged.sentences and all(number in everything for number in judged.sentences)
        faults = dict.fromkeys(judged.sentences if named else everything if judged.softens else (), SOFTENS)
    for number, why in faults.items():
        draft, n, _ = left[number - 1]
        draft.faults[n] = why


def removal_notice(drafts: Sequence[Draft]) -> str:
    """Says how many sentences went and why, or "" if none did."""
    reasons = [why for draft in drafts for why in draft.faults.values()]
    return f"（已删去模型的 {len(reasons)} 句话：{'；'.join(dict.fromkeys(reasons))}）" if reasons else ""
