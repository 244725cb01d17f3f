"""Looking a drug up in chat: its card for a person, and its insert for the model to read and quote."""

from typing import Annotated

from pydantic import Field

from engine.errors import UserError
from engine.turn.answer import Part, Receipt
from engine.turn.commands import Command, Words
from engine.turn.quoting import quote
from engine.turn.skill import Skill
from engine.turn.tools import Result, Tool
from engine.turn.turn import Turn
from skills.medication import words
from skills.medication.card import card
from skills.medication.checker import CHECKER
from skills.medication.evidence.insert import SECTIONS, cited, section_named
from skills.medication.interface import Medication

_SECTION = words.any_of(name for section, others in SECTIONS.items() for name in (section, *others) if name != "注意")
_NAME = r"(?P<name>[^,。;?\n]{2,40}?)"
_ASKS = "(?:是什么|有哪些|有什么|是啥)?"
_NOT_VERBATIM = "说明书里没有这段原文，未展示。请照抄 look_up_drug 返回的文字。"


async def _show(turn: Turn, said: Words) -> Part | None:
    """A message that says more than one drug's name is a question about a patient, and goes on."""
    checker, name = await CHECKER.current(), said["name"]
    facts = checker.read(name)
    if facts.unknown or not any(drug.text == name for drug in facts.drugs):
        return None
    return Receipt(card(checker, name).short(section_named(said.match["section"] or "") or ""))


async def look_up_drug(
    turn: Turn,
    name: Annotated[str, Field(description="一种药，可带剂型")],
    sections: Annotated[list[str] | None, Field(max_length=20, description=f"默认全部：{'、'.join(SECTIONS)}")] = None,
) -> Result:
    """查一种药的禁忌、相互作用、剂量上限和说明书原文。结果只给你看。"""
    try:
        return card(await CHECKER.current(), name).full(filter(None, map(section_named, sections or ())))
    except UserError as error:
        return str(error)


async def quote_insert(turn: Turn, name: str, text: Annotated[str, Field(description="照抄的一两句原文")]) -> Result:
    """把 look_up_drug 返回的一段说明书原文连同出处展示给用户。"""
    try:
        sections = card(await CHECKER.current(), name).quotes
    except UserError as error:
        return str(error)
    quotations = (quote(text, each.text, cited(each.title), each.section) for each in sections)
    return next(filter(None, quotations), _NOT_VERBATIM)


class LookupSkill(Skill):
    name = "lookup"
    commands = [
        Command(pattern, _show, "查药", [example], only_looks=True)
        for pattern, example in (
            (f"(?:说明书|药品卡)[ :]*{_NAME}(?:[ 的]*(?P<section>{_SECTION}))?", "说明书 华法林"),
            (f"(?:查一?下|查)? ?{_NAME} ?的?(?:说明书|(?P<section>{_SECTION})){_ASKS}", "华法林的禁忌"),
        )
    ]

    def __init__(self, medication: Medication) -> None:
        def needed(turn: Turn) -> bool:
            return medication.checker.reader.may_be_medical(turn.request.text)

        self.tools = [Tool.from_function(tool, needed=needed) for tool in (look_up_drug, quote_insert)]
