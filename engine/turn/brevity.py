"""Holding prose to a person's limit by code, since a model may ignore its prompt."""

import re

from engine.llm.model import Message, Model, ModelUnavailable
from engine.text.clauses import sentences
from engine.turn import prompts
from engine.turn.answer import ModelText
from engine.turn.conversation import LastAnswer, TurnText
from engine.turn.react import model_timeout
from engine.turn.turn import Turn

MORE = "详细"
OFFER = f"（回复“{MORE}”看全文）"
QUALIFIES = re.compile(r"但|不过|然而|可是|除非|只是|前提|否则|注意|需注意|(?i:but|however|unless)\b")


async def reworded(turn: Turn, model: Model, messages: list[Message], text: str) -> str:
    """Asks once for a text that is too long to be put more briefly. It stays as it is if the model does no better."""
    limit = turn.conversation.profile.prose_limit
    if not 0 < limit < len(text):
        return text
    request = {"role": "user", "content": prompts.SHORTEN.format(limit=limit)}
    try:
        completion = await model.complete([*messages, request], turn.budget, seconds=model_timeout(turn))
    except ModelUnavailable:
        return text
    turn.note("shorten", text=completion.text)
    shorter = turn.conversation.masker.restore(completion.text)
    return shorter if 0 < len(shorter) <= limit else text


def cut(turn: Turn) -> None:
    """Cuts the answer's text if it is still too long. The full text then waits for 详细."""
    limit, full = turn.conversation.profile.prose_limit, turn.answer.model_text
    if 0 < limit < len(full):
        turn.conversation.update(LastAnswer, full_text=TurnText(turn=turn.id, text=full))
        turn.answer.add(ModelText(f"{_opening(full, limit) or '回答较长，不便截断。'}\n{OFFER}", passed=True))


def _opening(prose: str, limit: int) -> str:
    """Whole sentences, and never one without the 但 that follows it."""
    thoughts: list[str] = []
    for sentence in sentences(prose):
        if thoughts and (QUALIFIES.match(sentence) or thoughts[-1].endswith(("；", ";", "; "))):
            thoughts[-1] += sentence
        else:
            thoughts.append(sentence)
    kept = ""
    for thought in thoughts:
        if len((kept + thought).rstrip()) > limit:
            break
        kept += thought
    return kept.rstrip()
