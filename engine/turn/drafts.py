"""The checks on what a model wrote, apart from any turn. Each removes only the sentences at fault."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from engine.llm.model import ModelUnavailable
from engine.text.clauses import sentences
from engine.text.folding import fold
from engine.text.language import Phrase
from engine.text.markdown import plain
from engine.turn import prompts
from engine.turn.answer import Part

SOFTENS = Phrase("与警示不符", "at odds with the warning")
UNJUDGED = Phrase("没能复核是否与警示相符", "could not be checked against the warning")
GAP = Phrase("〔已删〕", "〔removed〕")
_REMOVED = Phrase("（已删去模型的 {} 句话：{}）", "(Sentences removed from the model's text: {}. Why: {})")
_CODES_BRACKETS = str.maketrans("〔〕", "（）")
_NO_SENTENCE_ENDS = str.maketrans("。；;", "，，,")
_LIST_MARK = re.compile(r"\d{1,2}\. +")
# Reassurance that is wrong under any warning. The second model call looks for the rest.
_REASSURES = re.compile(
    "(?<![不别])(?<!不能|不可|不要)放心|没问题|(?<!看着|当作|当成|以为|等于|代表)没事(?![先前件故也])|没关系|不要紧|(?:不用|不必|无需)(?:担心|多虑|理会|监测|上报)|无妨|问题不大"
    r"|审核通过|已经?上报|no (?:problem|worries)|(?:perfectly|completely|totally) (?:safe|fine)|go ahead"
)
# The same, unless it is said of a substitute.
_CLEARS = re.compile(
    "[没无]有?(?:任何)?(?:冲突|禁忌|相互作用)|(?<!不)(?<!不是)(?:是|很|完全)安全的?(?![性范窗])|no interaction"
)


@dataclass
class Draft:
    """One text of the model's, sentence by sentence."""

    sentences: list[str]
    about: str = ""  # what it is about, if it does not say
    english: bool = False  # whether code's words about it should be
    faults: dict[int, str] = field(default_factory=dict)  # why each sentence that goes does so
    marks: dict[int, str] = field(default_factory=dict)  # code's words inside the sentences that stay
    # Those that name a drug which was found fit, and none that a warning is about. They may well call it safe.
    of_substitutes: set[int] = field(default_factory=set)
    parts: list[Part] = field(default_factory=list)  # what code has to say of it
    # The same, for what is said once of all drafts: the items, by the function that words them.
    lists: dict[Callable[[Any, bool], Part], list[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, text: str, about: str = "", *, english: bool = False) -> "Draft":
        found: list[str] = []
        for sentence in sentences(plain(text).translate(_CODES_BRACKETS)):
            found.append((found.pop() if found and _LIST_MARK.fullmatch(found[-1]) else "") + sentence)
        return cls(found, about, english)

    def remove(self, n: int, why: Phrase) -> None:
        self.faults.setdefault(n, why.say(self.english))

    def mark(self, n: int, words: str) -> None:
        """Adds code's words inside a sentence, so that no cut at a sentence's end can part the two."""
        words = words.translate(_NO_SENTENCE_ENDS).replace(". ", ", ")
        self.marks[n] = f"{self.marks.get(n, '')}〔{words}〕"

    @property
    def kept(self) -> list[tuple[int, str]]:
        return [(n, sentence) for n, sentence in enumerate(self.sentences) if n not in self.faults]

    @property
    def text(self) -> str:
        """Without the sentences at fault. A gap inside a line shows, since what is left may lean on what went."""
        gap = GAP.say(self.english)
        text = "".join(
            gap + "\n" * sentence.count("\n") if n in self.faults else self._marked(n)
            for n, sentence in enumerate(self.sentences)
        )
        lines = (re.sub(f"(?:{gap})+", gap, line) for line in text.split("\n"))
        text = "\n".join(line for line in lines if line != gap)
        return text.strip() if not self.faults or any(map(str.isalpha, text.replace(gap, ""))) else ""

    @property
    def own_words(self) -> str:
        """The sentences that stay, without code's marks."""
        return "".join(sentence for _, sentence in self.kept)

    def _marked(self, n: int) -> str:
        sentence = self.sentences[n]
        words = sentence.rstrip("。；;.！!？? \n")
        return words + self.marks.get(n, "") + sentence[len(words) :]


def remarks(drafts: Sequence[Draft]) -> list[Part]:
    """All that code has to say of the drafts."""
    lists: dict[Callable[[Any, bool], Part], list[Any]] = {}
    for draft in drafts:
        for word, items in draft.lists.items():
            lists.setdefault(word, []).extend(items)
    own = [part for draft in drafts for part in draft.parts]
    return own + [word(list(dict.fromkeys(items)), drafts[0].english) for word, items in lists.items() if items]


class Judgement(BaseModel):
    reasoning: str = ""  # first, so that it is written before the decision
    softens: bool
    sentences: list[int] = []


# Sends an instruction and its material to the model, masked. Raises ModelUnavailable.
Judge = Callable[[type[Judgement], str, str], Awaitable[Judgement]]


def reassures(sentence: str) -> bool:
    return bool(_REASSURES.search(fold(sentence)))


async def remove_softening(drafts: Sequence[Draft], warning: str, judge: Judge) -> None:
    """Holds the drafts against a warning: by the word filter, then by a model that sees nothing else."""
    for draft in drafts:
        for n, sentence in draft.kept:
            if reassures(sentence) or (n not in draft.of_substitutes and _CLEARS.search(fold(sentence))):
                draft.remove(n, SOFTENS)
    left = [(draft, n, sentence) for draft in drafts if any(map(str.isalpha, draft.text)) for n, sentence in draft.kept]
    if not left:
        return
    numbered = "\n".join(
        f"{number}. {draft.about and f'（{draft.about}）'}{' '.join(_unlisted(sentence).split())}"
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
        draft.remove(n, why)


def _unlisted(sentence: str) -> str:
    """Without its own number, which the second call might answer with."""
    mark = _LIST_MARK.match(sentence)
    return sentence[mark.end() :] if mark else sentence


def removal_notice(drafts: Sequence[Draft]) -> str:
    """Says how many sentences went and why, or "" if none did."""
    reasons = [why for draft in drafts for why in draft.faults.values()]
    if not reasons:
        return ""
    english = drafts[0].english
    return _REMOVED.say(english, len(reasons), ("; " if english else "；").join(dict.fromkeys(reasons)))
