"""帮助, and 详细 for an answer that was shortened."""

from engine.turn import gate
from engine.turn.answer import Part, Receipt
from engine.turn.brevity import MORE
from engine.turn.commands import Command, Words
from engine.turn.conversation import LastAnswer
from engine.turn.skill import Skill
from engine.turn.think import help_text
from engine.turn.turn import Turn


class HelpSkill(Skill):
    name = "help"

    def __init__(self) -> None:
        self.commands = [Command("帮助|菜单|help|你能做什么|你会什么|怎么用", _help), Command(MORE, _full_text)]


async def _help(turn: Turn, _: Words) -> Part:
    return Receipt(f"我是杏林。可以这样问：\n{help_text(turn)}")


async def _full_text(turn: Turn, _: Words) -> Part | None:
    kept = turn.conversation.recall(LastAnswer).full_text
    if not turn.conversation.was_last(kept.turn):
        return None
    gate.admit(turn, turn.answer, kept.text)
    return Receipt("")
