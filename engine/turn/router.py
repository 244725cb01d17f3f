"""Finding who answers a message: a command, an open question, or a skill that reads free text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.errors import Ambiguous, UserError
from engine.text.folding import fold
from engine.turn.answer import Receipt
from engine.turn.commands import Command, Words
from engine.turn.questions import Question
from engine.turn.skill import Skill, Skills
from engine.turn.turn import Request, Turn

WHICH = "which"  # the topic of the question that an Ambiguous asks
THUMBS = {True: "👍", False: "👎", None: "撤回评价"}
CLOSING_MARKS = " \n?!。.~"


def with_choice(turn: Turn) -> Turn:
    """The turn with what its message stands for, if that picks a choice of the question just asked."""
    question = next(iter(turn.conversation.questions), None)
    if question is None or question.passed_over or not question.choices[1:]:
        return turn
    by_reply = {fold(choice): choice for choice in question.choices}
    by_reply |= {str(number): choice for number, choice in enumerate(question.choices, 1)}
    if not (text := by_reply.get(turn.request.folded.strip(CLOSING_MARKS))):
        return turn
    if question.topic == WHICH:
        turn.close(WHICH)
        text = question.details["text"].replace(question.details["word"], text, 1)
    return replace(turn, request=replace(turn.request, text=text))


async def route(turn: Turn) -> bool:
    """Returns whether the message is answered, so that no model need be asked."""
    skills = turn.engine.service(Skills)
    serving = skills.serving(turn.caller)
    matches = list(_commands_for(turn.request, serving))
    owners = [skill for skill, _, _ in matches]
    await _watch(turn, [skill for skill in serving if skill not in owners])
    try:
        for skill, command, words in matches:
            if part := await command.run(turn, words):
                turn.answer.add(part)
                turn.note("command", skill=skill.name)
                return True
        await _watch(turn, [skill for skill in serving if skill in owners])
        if await _answers_a_question(turn, skills):
            return True
    except UserError as error:
        _refuse(turn, error)
        await _read(turn, serving)  # what was refused may still hold a conflict
        return True
    return await _read(turn, serving)


def _commands_for(request: Request, skills: Sequence[Skill]) -> Iterator[tuple[Skill, Command, Words]]:
    """A platform's own thumb is routed as the message that it stands for."""
    typed = THUMBS[request.rating.helpful] if request.rating else request.text
    folded = typed if request.rating else request.folded
    start, end = len(folded) - len(folded.lstrip()), len(folded.rstrip(CLOSING_MARKS))
    start += folded.startswith("/", start) and not folded.startswith("/:", start)  # /:strong is an emoticon
    for skill in skills:
        for command in skill.commands:
            if match := command.compiled.fullmatch(folded, start, end):
                yield skill, command, Words(match, typed)


async def _watch(turn: Turn, skills: Sequence[Skill]) -> None:
    for skill in skills:
        await skill.watch(turn)


async def _answers_a_question(turn: Turn, skills: Skills) -> bool:
    tried = set()
    for question in turn.conversation.questions:
        if question.topic not in tried and (handler := skills.answers.get(question.topic)):
            tried.add(question.topic)
            if part := await handler(turn, question):
                turn.answer.add(part)
                turn.note("answer", to=question.topic)
                return True
    return False


async def _read(turn: Turn, skills: Sequence[Skill]) -> bool:
    for skill in skills:
        if await skill.read(turn):
            turn.note("read", skill=skill.name)
            return True
    return False


def _refuse(turn: Turn, error: UserError) -> None:
    turn.answer.add(Receipt(str(error)))
    if isinstance(error, Ambiguous):
        ask_which(turn, error)


def ask_which(turn: Turn, error: Ambiguous) -> None:
    """Offers the readings as buttons. Picking one runs the message again with it in place of the word."""
    if error.word in turn.request.text:
        turn.ask(Question(WHICH, choices=error.options, details={"text": turn.request.text, "word": error.word}))
