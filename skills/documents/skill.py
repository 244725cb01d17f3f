"""Plugs documents and pre-screening into the engine."""

from engine.people.staff import Caller
from engine.text.folding import fold
from engine.turn.answer import Footnote, Part, Quotation, Receipt
from engine.turn.commands import Command, Words
from engine.turn.drafts import Draft
from engine.turn.skill import Skill
from engine.turn.tools import Tool, cued
from engine.turn.turn import Turn
from skills.documents import lookup, prompts
from skills.documents.library import Library
from skills.documents.screening import chat as screening
from skills.documents.store import Document

TITLES_IN_BRIEF = 8
SHOWN_PASSAGES, SHOWN_CHARS = 3, 200
MAX_KEYWORD_CHARS = 12  # more is a question, which a model answers better
CLOSEST = "以上是字面上最接近的段落，不一定回答了你的问题。"
LIST = "文件(?:列表|清单)?|有哪些文件"
NONE_YET = "还没有你能看的文件。方案、指南可以在控制台的“文件”页添加。"
UNQUOTED = "（这个回答没有引到文件原文，请以原文为准）"


class DocumentsSkill(Skill):
    name = "documents"
    shares_look_ups = True
    cues = ("方案里", "方案规定", "方案要求", "指南", "入排", "入选标准", "排除标准", "预筛", "sop", "gcp", "protocol")
    answers = {screening.TOPIC: screening.take_confirmation}

    def __init__(self, library: Library) -> None:
        self._library = library
        self.commands = [
            Command("(?P<kind>方案|指南|文件|sop)[ :]+(?P<sought>.+)", self._search, "文件", ["方案 禁用药物"]),
            Command(LIST, self._list, "文件", ["文件列表"], only_looks=True),
            Command(r"入排标准(?: +(?P<name>\S+))?", screening.show_criteria, "文件", ["入排标准"]),
            Command(r"预筛(?:[ :,\n]+(?P<patient>.*))?", screening.prescreen_command, "文件", ["预筛 男 62岁"]),
        ]
        self.tools = [
            Tool.from_function(lookup.search_documents),
            Tool.from_function(lookup.read_document, needed=lookup.has_looked),
            Tool.from_function(lookup.quote_document, needed=lookup.has_looked),
            Tool.from_function(
                screening.prescreen,
                offered=self._has_study_documents,
                needed=cued("筛", "入组", "入排", "能入", "能进", "符合", "eligib"),
                in_scheduled_runs=False,
            ),
        ]

    def serves(self, caller: Caller) -> bool:
        return bool(self._library.known_to(caller))

    def brief(self, caller: Caller) -> str:
        known = self._library.known_to(caller)
        more = prompts.MORE.format(count=len(known)) if known[TITLES_IN_BRIEF:] else ""
        return prompts.BRIEF.format(documents=lookup.listed(known[:TITLES_IN_BRIEF]) + more)

    def review(self, turn: Turn, draft: Draft) -> None:
        screening.review(turn, draft)
        if lookup.has_looked(turn) and not any(isinstance(part, Quotation) for part in turn.answer.parts):
            draft.parts.append(Footnote(UNQUOTED))

    async def _search(self, turn: Turn, words: Words) -> Part | None:
        """Shows the best passages. A message that names a drug goes on as well, so that the drug is checked."""
        if turn.engine.model and len(words["sought"]) > MAX_KEYWORD_CHARS:
            return None
        documents = _meant(fold(words["kind"]), await self._library.readable(turn))[: lookup.MAX_SEARCHED]
        hits = await lookup.search(turn, documents, [words["sought"]], SHOWN_PASSAGES, SHOWN_CHARS)
        if not hits and turn.engine.model:
            return None
        for document, body, passage in (hit for hit in hits if hit.passage.score > hits[0].passage.score / 2):
            turn.answer.add(lookup.quotation(document, body, body.within_section(passage.span, passage.focus)))
        searched = "、".join(each.name for each in documents[:3]) + " 等" * (len(documents) > 3)
        closing = Footnote(CLOSEST) if hits else Receipt(f"在{searched}里没有查到这些字词。可以换个说法再查。")
        if not (await self._library.medication.current()).read(words["sought"]).drugs:
            return closing
        turn.answer.add(closing)
        return None

    async def _list(self, turn: Turn, _: Words) -> Part:
        documents = await self._library.readable(turn)
        turn.answer.personal = any(each.study for each in documents)
        return Receipt("\n".join(["现行的文件：", *(f"{each.owner}{each.name}" for each in documents)]))

    def _has_study_documents(self, caller: Caller) -> bool:
        return any(each.study for each in self._library.known_to(caller))


class NoDocumentsSkill(Skill):
    """Says that there are none, where a model might make some up."""

    name = "no-documents"

    def __init__(self, library: Library) -> None:
        self._library = library
        self.commands = [Command(f"{LIST}|入排标准", self._say_so)]

    def serves(self, caller: Caller) -> bool:
        return not self._library.known_to(caller)

    async def _say_so(self, turn: Turn, _: Words) -> Part:
        return Receipt("文件刚刚添加好，请再发一次。" if await self._library.readable(turn) else NONE_YET)


def _meant(kind: str, documents: list[Document]) -> list[Document]:
    """Those whose title has the word, if any has. 文件 means all."""
    titled = [each for each in documents if kind != "文件" and kind in fold(each.title).replace("protocol", "方案")]
    of_studies = [each for each in titled if each.study] or [each for each in documents if each.study]
    return (of_studies if kind == "方案" else []) or titled or documents
