"""Holding prose to a person's limit by code, since a model may ignore its prompt."""

import re

from engine.llm.model import Message, Model, ModelUnavailable
from engine.text.clauses import sentences
from engine.turn.react import patience
from engine.turn.turn import Turn

MORE = "详细"
OFFER = f"（回复“{MORE}”看全文）"
QUALIFIES = re.compile(r"但|不过|然而|可是|除非|只是|前提|否则|注意|需注意|(?i:but|however|unless)\b")


async def ask_again(turn: Turn, model: Model, messages: list[Message], limit: int) -> str:
    """The answer reworded within the limit and still masked, or "" if the model did no better."""
    request = {"role": "user", "content": f"太长了。请把上面的回答改写到 {limit} 字以内，保留转折、条件和警告。"}
    try:
        shorter = (await model.complete([*messages, request], turn, seconds=patience(turn))).text
    except ModelUnavailable:
        return ""
    turn.note("shorten", text=shorter)
    return shorter if len(turn.masker.restore(shorter)) <= limit else ""


def fit(turn: Turn, prose: str, limit: int) -> str:
    """Whole sentences, and never one without the 但 that follows it. The full text waits for 详细."""
    if len(prose) <= limit:
        return prose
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
    turn.state["full_text"] = {"turn": turn.id, "prose": prose}
    return f"{kept.rstrip() or '回答较长，不便截断。'}\n{OFFER}"
