"""The gate that the model's words pass before a person sees them."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from engine.llm.model import ModelUnavailable
from engine.text.language import is_english
from engine.turn.answer import Answer, Footnote, ModelPart, ModelText, OwnWords, Receipt, Restriction, Safety, Standing
from engine.turn.drafts import Draft, Judgement, remarks, removal_notice, remove_softening
from engine.turn.skill import Skills
from engine.turn.turn import Turn

PREVIEW_SECONDS = 0.3  # each preview checks the whole draft again
QUOTED = re.compile("“([^”]*)”")


async def admit(turn: Turn, answer: Answer, text: str) -> None:
    """Adds the model's text to an answer, and checks it with all other words of the model's that are there."""
    if text:
        answer.add(ModelText(text))
    waiting = [part for part in answer.parts if isinstance(part, ModelPart) and not part.passed]
    if not waiting or _is_final(turn):
        return
    drafts = await turn.compute(_reviewed, turn, waiting)
    answer.add(*remarks(drafts))
    if warnings := _warnings(turn, answer):
        if any(isinstance(part, Restriction) for part in warnings):  # it may forbid a drug that suits the patient
            for draft in drafts:
                draft.of_substitutes.clear()
        grounds = "\n\n".join(dict.fromkeys(part.grounds() or part.text for part in warnings))
        await remove_softening(drafts, grounds, partial(_judge, turn))
    for part, draft in zip(waiting, drafts, strict=True):
        answer.parts[answer.parts.index(part)] = replace(part, text=draft.text, passed=True)
    if notice := removal_notice(drafts):
        answer.add(Footnote(notice))
        turn.note("removed", sentences=[[d.sentences[n], why] for d in drafts for n, why in d.faults.items()])


async def screened(turn: Turn, text: str) -> Answer:
    """Words that the model passes on, as a message of their own with this turn's warnings.

    They count as the person's own only if they were typed so, and there is no warning for a fragment to undo.
    """
    if text in turn.request.text and not _warnings(turn, turn.answer):
        return own_words(turn, text)
    answer = Answer()
    answer.carry(turn.answer.warnings)
    await admit(turn, answer, text)
    # An earlier turn's warning concerns the reader only if the words do.
    if len(answer.parts) > len(turn.answer.warnings) + 1:
        answer.add(*(part for part in turn.answer.parts if isinstance(part, Standing)))
    return answer


def own_words(turn: Turn, text: str) -> Answer:
    """A person's words, which are kept whole, with any warning about them."""
    found = (skill.warning_about(turn, text) for skill in turn.engine.service(Skills).all)
    answer = Answer([OwnWords(text), *filter(None, found)])
    answer.carry(turn.answer.warnings)
    return answer


def streaming(turn: Turn, activity: str) -> Callable[[str], None] | None:
    """Shows a growing draft sentence by sentence, as each clears code's checks. Under a warning nothing is shown."""
    if turn.on_progress is None or turn.conversation.is_heavy:  # each preview would hold up the event loop
        return None
    shown, shown_at = 0, 0.0

    def show(masked: str) -> None:
        nonlocal shown, shown_at
        if time.monotonic() - shown_at < PREVIEW_SECONDS or _is_final(turn):
            return
        whole = Draft.of(turn.conversation.masker.restore(masked)).sentences[:-1]
        if len(whole) != shown:
            (draft,) = _reviewed(turn, [ModelText("".join(whole))])
            shown, shown_at = len(whole), time.monotonic()
            preview = Answer([*remarks([draft]), ModelText(draft.text, passed=True)])
            if not _warnings(turn, preview):
                turn.progress(activity, preview.render())

    return show


def without_echo(turn: Turn, refusal: str) -> str:
    """Hides words that a tool's refusal quotes, where they are the model's: 没看懂时间“可以放心服用”."""

    def hide(quoted: re.Match[str]) -> str:
        harmless = quoted[1] in turn.request.text or not _warnings(turn, turn.answer)
        return quoted[0] if harmless else "“…”"

    return QUOTED.sub(hide, refusal)


def _reviewed(turn: Turn, parts: Sequence[ModelPart]) -> list[Draft]:
    english = is_english(turn.request.text) and is_english(" ".join(part.text for part in parts))
    drafts = [Draft.of(part.text, part.about, english=english) for part in parts]
    for draft, skill in product(drafts, turn.engine.service(Skills).all):
        skill.review(turn, draft)
    return drafts


def _is_final(turn: Turn) -> bool:
    return any(isinstance(part, Receipt) and part.final for part in turn.answer.parts)


def _warnings(turn: Turn, answer: Answer) -> Sequence[Safety]:
    return [part for part in (*turn.answer.safety, *answer.safety) if part.warns]


async def _judge(turn: Turn, shape: type[Judgement], instruction: str, material: str) -> Judgement:
    if not (model := turn.engine.model):
        raise ModelUnavailable("there is no model")
    masked = await turn.compute(turn.conversation.masker.mask, material)
    seconds = turn.engine.limits.seconds_with_findings
    judged = await model.structured(shape, instruction, masked, turn.budget, attempts=1, seconds=seconds)
    turn.note("judged", softens=judged.softens, sentences=judged.sentences)
    return judged
