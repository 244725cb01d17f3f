"""Adds a PDF or Word file that is sent in chat. The person says so first, since a patient's report is a PDF too."""

from engine.errors import UserError
from engine.queues.outbox import File
from engine.turn.answer import Receipt
from engine.turn.commands import Command, Words
from engine.turn.conversation import State
from engine.turn.skill import Skill
from engine.turn.turn import Turn
from skills.documents.adding import NeedsConfirmation, add_from_chat, managed_by
from skills.documents.store import HOSPITAL

ADD, EVERYONE = "添加文件", "全院"
AS_A_PICTURE = "要核对其中的处方或化验单，请发截图。"
NOT_YOURS = "研究的文件由它的 PI 或 CRC 添加，全院的文件由管理员添加。"


class AwaitedFile(State):
    key = "awaited_file"
    turn: int = 0  # holds for the next message only
    study: str = HOSPITAL


class DocumentFilesSkill(Skill):
    name = "document_files"

    def __init__(self) -> None:
        self.commands = [Command(rf"{ADD}(?: +(?P<study>\S+))?", _await_file)]

    async def take_file(self, turn: Turn, file: File) -> Receipt | None:
        if not (file.content.startswith(b"%PDF-") or file.name.lower().endswith((".pdf", ".docx", ".doc"))):
            return None
        awaited, choices = turn.conversation.recall(AwaitedFile), _choices(turn)
        if not turn.conversation.was_last(awaited.turn):
            turn.answer.choices = list(choices)
            how = f"要加入文件库，请先发{_either(choices)}，再发一次文件。" if choices else NOT_YOURS
            raise UserError(f"这份文件没有读。{how}{AS_A_PICTURE}")
        try:
            return await add_from_chat(turn, file.content, file.name, awaited.study)
        except NeedsConfirmation as warning:
            return Receipt(f"{warning}确实要添加，请在控制台的文件页上传并确认。")


async def _await_file(turn: Turn, words: Words) -> Receipt:
    if not (choices := _choices(turn)):
        raise UserError(NOT_YOURS)
    named = [choice for choice in choices if words["study"].casefold() in ("", choice.partition(" ")[2].casefold())]
    if len(named) != 1:
        turn.answer.choices = list(choices)
        return Receipt(f"加到哪里？请发{_either(choices)}。")
    turn.conversation.keep(AwaitedFile(turn=turn.id, study=choices[named[0]]))
    return Receipt(f"请接着发 PDF 或 Word 文件，{named[0].partition(' ')[2]}的人都能查到它。标题和版本取自文件名。")


def _choices(turn: Turn) -> dict[str, str]:
    """What to type for each place to which the person may add."""
    return {f"{ADD} {EVERYONE if study == HOSPITAL else study}": study for study in managed_by(turn.caller)}


def _either(choices: dict[str, str]) -> str:
    return "或".join(f"“{choice}”" for choice in choices)
