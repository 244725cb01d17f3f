"""帮助, greetings, and 详细 for an answer that was shortened."""

from engine.turn.answer import ModelText, Part, Receipt
from engine.turn.brevity import MORE
from engine.turn.commands import Command, Words
from engine.turn.conversation import LastAnswer
from engine.turn.skill import Skill, Skills
from engine.turn.suggestions import HELP
from engine.turn.turn import Turn

COURTESY = (
    r"(?:(?P<hello>你好|您好|在吗|早上?好?|hi|hello)|"
    r"谢谢|多谢|感谢|好的?|收到|明白|知道了?|辛苦|ok|thanks|[嗯哦你了啦,! ])+"
)


class HelpSkill(Skill):
    name = "help"

    def __init__(self) -> None:
        self.commands = [
            Command(f"{HELP}|菜单|help|你能做什么|你会什么|怎么用", _help),
            Command(MORE, _full_text),
            Command(COURTESY, _courtesy),
        ]


async def _help(turn: Turn, _: Words) -> Part:
    lines = turn.engine.service(Skills).help_lines(turn.caller)
    return Receipt("\n· ".join(["我是杏林。可以这样问：", *lines]))


async def _courtesy(turn: Turn, words: Words) -> Part | None:
    """With a model, or a question waiting, these may mean more."""
    if turn.engine.model or any(not question.passed_over for question in turn.conversation.questions):
        return None
    return Receipt(f"你好，我是杏林。发来处方或问题即可，发“{HELP}”看用法。" if words["hello"] else "好的。")


async def _full_text(turn: Turn, _: Words) -> Part | None:
    kept = turn.conversation.recall(LastAnswer).full_text
    if turn.conversation.was_last(kept.turn):
        turn.answer.add(ModelText(kept.text, passed=True))
        turn.advise()
    return Receipt("") if turn.answer.model_text else None
