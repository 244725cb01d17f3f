"""What code looks for in every message, since it must never wait for a model: participants, events and drugs."""

import re
from collections.abc import Sequence

from engine.turn.answer import Receipt
from engine.turn.skill import Skills
from engine.turn.turn import Request, Turn
from skills.trial import prompts
from skills.trial.chat import drugs, sae, subjects
from skills.trial.chat.subjects import Mention, Subject
from skills.trial.reports.figures import allocation_lines
from skills.trial.store.view import View, open_views
from skills.trial.wording import title

_ALLOCATION = re.compile("哪一?[个]?组(?!织)|什么组|[两各每]组|组别|安慰剂|试验组|对照组|[揭破]盲")


async def watch(turn: Turn) -> None:
    views = await open_views(turn.engine, turn.caller)
    text, named, quoted = await turn.compute(_mentions, views, turn.request)
    last = _spoken_of(turn, views, quoted)
    _note_participants(turn, [*quoted, *named])
    rest = _without(text, named)
    await sae.read_events(turn, views, text, named, last, rest)
    sure = [mention for mention in named if len(mention.subjects) == 1]
    people = {mention.subjects[0].person.id: mention.subjects[0] for mention in sure}
    await drugs.read_drugs(turn, list(people.values()), None if named else last, rest)
    ids = {mention.text: mention.subjects[0].person.id for mention in sure}
    turn.hints.extend(prompts.WHO_IS_NAMED.format(typed=typed, id=code) for typed, code in ids.items())
    _keep_the_blind(turn, [subject.view for mention in named for subject in mention.subjects] or views)


def _mentions(views: Sequence[View], request: Request) -> tuple[str, list[Mention], list[Mention]]:
    """The text with its codes in digits, those whom it names, and those whom its quote names."""
    text = subjects.in_digits(views, subjects.normal(request.text))
    return text, subjects.mentions(views, text), subjects.mentions(views, subjects.normal(request.quote))


def _spoken_of(turn: Turn, views: Sequence[View], quoted: Sequence[Mention]) -> Subject | None:
    """Whom 他 means: the one participant in the quoted message, or without any there, the last of the conversation."""
    if not (codes := [mention for mention in quoted if not mention.may_be_a_date]):
        return subjects.last_subject(turn, views)
    people = {subject.person.id: subject for mention in codes for subject in mention.subjects}
    return people.popitem()[1] if len(people) == 1 else None


def _note_participants(turn: Turn, named: Sequence[Mention]) -> None:
    """What is said of a participant is participant data, also when nothing is looked up, and also in a quote."""
    latest = {mention.text: mention for mention in reversed(named)}
    for mention in reversed(latest.values()):
        for subject in mention.subjects:
            turn.saw(subject.view.study.id, [subject.person.site])
        if len(mention.subjects) == 1 and not mention.may_be_a_date:
            subjects.turn_to(turn, mention.subjects[0])


def _without(text: str, named: Sequence[Mention]) -> str:
    for mention in reversed(named):
        text = f"{text[: mention.start]} {text[mention.end :]}"
    return text


def _keep_the_blind(turn: Turn, views: Sequence[View]) -> None:
    """Answers a question about allocation, so that no model is left to guess at who is in which group."""
    text, blinded = turn.request.folded, {view.study.id: view for view in views if view.study.blinded}
    grouping = "分组" in text and not turn.engine.service(Skills).wants_another("trial", text)
    if blinded and (grouping or _ALLOCATION.search(text)):
        refusal = "\n".join(title(view) + allocation_lines(view)[0] for view in blinded.values())
        turn.answer.add(Receipt(refusal, final=True))
