"""Pre-screening in chat: showing the criteria, the PI's confirmation, and holding a patient against them."""

import asyncio
import re
from collections.abc import Sequence
from typing import TypeVar

import orjson
from pydantic import BaseModel

from engine.errors import UserError
from engine.llm.model import ModelUnavailable
from engine.people.staff import Role, find_staff
from engine.text.clauses import clauses
from engine.text.folding import fold, key
from engine.turn.answer import Part, Receipt
from engine.turn.budget import why_no_model
from engine.turn.commands import Words
from engine.turn.conversation import State
from engine.turn.drafts import Draft
from engine.turn.questions import Question
from engine.turn.turn import Turn
from skills.documents import prompts, store
from skills.documents.library import Library, note_read
from skills.documents.screening.criteria import Criterion, Readings, draw, with_readings
from skills.documents.screening.outcome import Opinions, by_numbers, report, shortened, with_opinions
from skills.documents.store import Document

TOPIC, CONFIRM = "criteria", "确认入排标准"
LISTED_CHARS = 250
_CONFIRMS = re.compile(rf"{CONFIRM}[ ,。!]*(?:除了(?P<labels>(?:[ ,、和]*[入排]\d+)+))?[ 。]*")
_SAYS_ELIGIBLE = re.compile(
    r"(?<![不否未难])(?<!不太|是否|能否)(?:可以?|能够?|适合|建议|符合|满足|具备)(?:所有|全部|各项|本研究的?|方案的?)*"
    r"(?:入组|入选|入排|纳入|参加)(?!标准第?\d|[^,。;]*(?:由|需要?|取决))|(?<!not )(?<![a-z])(?:eligible|qualifies)"
)
_COMPLETES = {"none": "", "more": "，另有其他条件", "exception": "，有例外"}

Shape = TypeVar("Shape", bound=BaseModel)


class Screened(State):
    key = "prescreening"
    done: bool = False


async def prescreen(turn: Turn, patient: str, study: str = "") -> Part | str:
    """按入排标准逐条预筛一位患者。patient 照抄用户对这位患者的全部描述。"""
    masker = turn.conversation.masker
    said = [turn.request.text, turn.request.quote, *(masker.restore(each.text) for each in turn.conversation.history)]
    own = {key(clause) for text in said for clause in clauses(text)}
    # Whole clauses only, or 否认乙肝 could come back as 乙肝.
    if foreign := [clause for clause in clauses(patient) if key(clause) and key(clause) not in own]:
        return prompts.NOT_THEIR_WORDS.format(words="；".join(foreign))
    return await _screen(turn, patient, study)


async def prescreen_command(turn: Turn, words: Words) -> Part:
    first, _, rest = words["patient"].partition(" ")
    if any(first.casefold() == study.casefold() for study in turn.caller.studies):
        return await _screen(turn, rest, first)
    return await _screen(turn, words["patient"], "")


async def show_criteria(turn: Turn, words: Words) -> Part | None:
    """Shows the criteria as they were confirmed. The PI is asked to confirm, or to do so again."""
    documents = await _study_documents(turn, words["name"])
    if not documents:
        return None
    document, criteria = await _protocol(turn, documents)
    is_pi = Role.PI in turn.caller.roles_in(document.study)
    if is_pi and not document.criteria_confirmed_by:
        unread = "\n".join(f"{each.label} {each.text}" for each in criteria if not each.limits)
        proposed = await _ask_model(turn, Readings, prompts.LIMITS, unread) if re.search(r"\d", unread) else None
        criteria = with_readings(criteria, proposed.criteria if proposed else [])
    lines = [f"{document.name} 的入排标准", *_listing(criteria), "", await _standing(turn, document)]
    if is_pi:
        stored = orjson.dumps([each.model_dump() for each in criteria]).decode()
        turn.ask(Question(TOPIC, choices=[CONFIRM], details={"document": str(document.id), "criteria": stored}))
        lines.append(
            f"条目齐全、数值无误，请回复“{CONFIRM}”。某条的数值读错了，回复“{CONFIRM} 除了 入1”，那一条就不按数值判断。"
        )
    return Receipt("\n".join(lines))


async def take_confirmation(turn: Turn, question: Question) -> Part | None:
    if not (said := _CONFIRMS.fullmatch(turn.request.folded.strip())):
        return None
    documents = await turn.engine.service(Library).readable(turn)
    document = next((each for each in documents if str(each.id) == question.details["document"]), None)
    if not (document and Role.PI in turn.caller.roles_in(document.study)):
        raise UserError("这一版方案已不是现行的，或你已不是它的 PI，没有确认。请再发“入排标准”。")
    criteria, doubted = orjson.loads(question.details["criteria"]), re.findall(r"[入排]\d+", said["labels"] or "")
    if absent := set(doubted) - {each["label"] for each in criteria}:
        raise UserError(f"没有 {'、'.join(sorted(absent))} 这一条，没有确认。")
    criteria = [each | {"limits": []} if each["label"] in doubted else each for each in criteria]
    note_read(turn, document)
    turn.close(TOPIC)
    turn.effects.append(lambda db: store.confirm_criteria(db, document, criteria, turn.caller.id))
    return Receipt(f"已确认{document.name} 的 {len(criteria)} 条入排标准。团队现在可以发“预筛”加患者的情况。")


def review(turn: Turn, draft: Draft) -> None:
    if turn.conversation.holds(Screened):
        draft.faults |= {n: "预筛不能判定入组" for n, sentence in draft.kept if _SAYS_ELIGIBLE.search(fold(sentence))}


async def _screen(turn: Turn, patient: str, study: str) -> Part:
    if not patient.strip():
        raise UserError("请在“预筛”后面写上患者的情况，如：预筛 男 62岁，HbA1c 8.1%。")
    if not (documents := await _study_documents(turn, study)):
        raise UserError("你的研究还没有添加方案，不能预筛。")
    document, criteria = await _protocol(turn, documents)
    if not document.criteria_confirmed_by:
        raise UserError(f"{document.name} 的入排标准还没有确认，不能预筛。请 PI 发“入排标准”，核对后确认。")
    checker = await turn.engine.service(Library).medication.current()
    outcomes = await asyncio.to_thread(lambda: [by_numbers(checker, each, patient) for each in criteria])
    heading = f"预筛：{document.name}"
    if left := "\n".join(f"{each.criterion.label} {each.criterion.text}" for each in outcomes if each.open_to):
        opinions = await _ask_model(turn, Opinions, prompts.JUDGE, prompts.CASE.format(criteria=left, patient=patient))
        heading += "" if opinions else "\n没有模型可用，只判断了数值。"
        for opinion in opinions.criteria if opinions else ():
            opinion.evidence = turn.conversation.masker.restore(opinion.evidence)
        outcomes = with_opinions(outcomes, opinions.criteria if opinions else [], patient)
    turn.conversation.keep(Screened(done=True))
    return Receipt(report(heading, outcomes))


async def _study_documents(turn: Turn, name: str) -> list[Document]:
    """Those of the study, or with the title, that is named. With no name, the person must have only one study."""
    documents = [each for each in await turn.engine.service(Library).readable(turn) if each.study]
    named = [each for each in documents if fold(name) == fold(each.study) or fold(name) in fold(each.title)]
    if len(studies := sorted({each.study for each in named})) > 1:
        raise UserError(f"是哪项研究？请写上编号（{'、'.join(studies)}），如：预筛 {studies[0]} 男 62岁。")
    return named


async def _protocol(turn: Turn, documents: Sequence[Document]) -> tuple[Document, list[Criterion]]:
    """The newest that is called a protocol and has criteria. A consent form may list them too."""
    library = turn.engine.service(Library)
    for document in sorted(documents, key=lambda each: (not re.search("方案|protocol", fold(each.title)), -each.id)):
        if document.criteria_confirmed_by:
            criteria = [Criterion.model_validate(each) for each in await store.criteria_of(turn.engine.db, document)]
        else:
            criteria = await asyncio.to_thread(draw, (await library.index(turn.engine.db, document)).body)
        note_read(turn, document)
        if len({each.excludes for each in criteria}) == 2:
            return document, criteria
    raise UserError("这项研究的文件里，没有找到“入选标准”和“排除标准”两份清单。")


def _listing(criteria: Sequence[Criterion]) -> list[str]:
    lines, section = [], None
    for each in criteria:
        lines += [f"\n{each.section}"] if each.section != section else []
        lines.append(shortened(each, LISTED_CHARS))
        if each.limits:
            joined = (" 且 " if each.join == "all" else " 或 ").join(map(str, each.limits))
            lines.append(f"　按数值：{joined}{_COMPLETES[each.rest]}")
        section = each.section
    return lines


async def _standing(turn: Turn, document: Document) -> str:
    if not (confirmer := document.criteria_confirmed_by):
        return "PI 还没有确认，确认后才能预筛。"
    person = await find_staff(turn.engine.db, confirmer)
    return f"已由{person.name if person else confirmer}确认。"


async def _ask_model(turn: Turn, shape: type[Shape], instruction: str, material: str) -> Shape | None:
    model = turn.engine.model
    if why_no_model(turn.engine, turn.caller.id, turn.budget) or not model:
        return None
    try:
        return await model.structured(shape, instruction, turn.conversation.masker.mask(material), turn.budget)
    except ModelUnavailable as error:
        turn.note("model_unavailable", why=str(error))
        return None
