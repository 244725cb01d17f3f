"""Hearing of a serious event in chat. Code starts its clock and passes the words on, so no model is needed."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from engine.db.pool import Executor, transaction
from engine.errors import Ambiguous, UserError
from engine.text.folding import fold
from engine.turn.answer import Alert, Footnote, Part, Receipt
from engine.turn.questions import Question
from engine.turn.router import ask_which
from engine.turn.tools import Result
from engine.turn.turn import Turn
from skills.medication.interface import asks_about_safety
from skills.trial import prompts
from skills.trial.chat import sae_records
from skills.trial.chat.sae_awareness import learned_in, read_awareness, set_learned
from skills.trial.chat.sae_whom import Named, goes_on_about_them, without_others
from skills.trial.chat.subjects import PRONOUNS, Id, Mention, Subject, choose, find_subject, normal, turn_to
from skills.trial.safety import clocks, escalation, wording
from skills.trial.safety.clocks import Awareness, SaeClock
from skills.trial.safety.entries import entries_in
from skills.trial.safety.noticing import Sign, is_plainly_planned, may_be_planned, signs
from skills.trial.safety.record import SaeRecord, editing
from skills.trial.store.view import View, open_views
from skills.trial.wording import title

UNPLACED = "trial.sae"  # the key of an alert that names no participant
READ_AS_PLANNED = "trial.sae.planned"
SHORT_NEWS = 40  # characters; a longer message about nobody in particular is a case
_A_PARTICIPANT = re.compile("受试者|参与者")
_ASKS = re.compile(r"[?吗哪啥]|什么|多[少久]|帮我|[查看]一?下")


async def read_events(
    turn: Turn, views: Sequence[View], text: str, named: Sequence[Mention], last: Subject | None, rest: str
) -> None:
    """Starts a clock for each participant of whom a serious event is told, or says why none was started.

    `rest` is the text without its codes. Whatever is said of someone whose clock runs joins their record.
    """
    found = await turn.compute(signs, text)
    about, unplaced = await turn.compute(_place, views, text, named, last, found)
    planned = bool(about) and is_plainly_planned(rest)
    for subject, own in about.values():
        await _hear(turn, subject, own, planned=planned, alone=len(about) + len(unplaced) == 1)
    if unplaced:
        _warn_of_unplaced(turn, list(unplaced.values()), alone=not about)
    elif not about and _is_short_news(text, found):
        turn.answer.add(Alert(wording.IF_A_PARTICIPANT, key=UNPLACED, warns=False))


def _place(
    views: Sequence[View], text: str, named: Sequence[Mention], last: Subject | None, found: list[Sign]
) -> tuple[dict[str, tuple[Subject, list[Sign]]], dict[str, UserError]]:
    """Each participant that the message is about, with their signs; and why any other sign is nobody's."""
    lead = text[: found[0].start] if found else text[:4]
    goes_on = last if not named and goes_on_about_them(lead) and (found or text.startswith(PRONOUNS)) else None
    spoken_of = [each.subjects[0] for each in named if len(each.subjects) == 1 and not each.may_be_a_date]
    about = {subject.code: (subject, list[Sign]()) for subject in ([goes_on] if goes_on else spoken_of)}
    unplaced: dict[str, UserError] = {}
    whom, is_nameless = Named(text, named), not named and _A_PARTICIPANT.search(text)
    for sign in found:
        subjects, problems = ([goes_on], []) if goes_on else _subjects_of(views, whom.meant(sign), bool(is_nameless))
        unplaced |= {} if sign.denied else {str(problem): problem for problem in problems}
        for subject in subjects:
            about.setdefault(subject.code, (subject, []))[1].append(sign)
    return about, unplaced


async def report_possible_sae(
    turn: Turn,
    id: Id,  # noqa: A002
    what: Annotated[str, Field(max_length=40, description="新的严重事件，照用户原话；只是补充获知时间就留空")] = "",
    learned: Annotated[str, Field(description="团队获知的时间（不是发病时间），照用户原话；没说就留空")] = "",
) -> Result:
    """受试者可能发生了严重不良事件而【系统已查】里没有时，开始计时并通知 PI；或补记获知时间。"""
    subject = await find_subject(turn, id)
    alert = None
    if what and not turn.answer.find(_key(subject)):
        # The model's own words are not passed on. It may point at an earlier message of the person's.
        said = [turn.request.text, *(exchange.text for exchange in reversed(turn.conversation.history))]
        source = next((text for text in said if what in text), "")
        words = "\n".join(dict.fromkeys(filter(None, [source, turn.request.text])))
        sign = Sign("other", what if source else wording.IN_THE_CHAT, 0, denied=False)
        alert = await start(turn, subject, [sign], words)
        turn.answer.remove(UNPLACED)
        turn.answer.remove(f"{READ_AS_PLANNED}:{subject.code}")
    if not learned:
        return alert or prompts.NOTHING_NEW
    clock = (await sae_records.running(subject))[-1]
    return await set_learned(turn, subject.view, clock, read_awareness(learned, turn.now))


async def start_after_all(turn: Turn, subject: Subject) -> Part:
    """Starts a clock on request, with the words that were read as a planned stay if there are any."""
    asked = [
        each for each in turn.conversation.questions if (each.topic, each.about) == (READ_AS_PLANNED, subject.code)
    ]
    words = "\n".join([*(question.details["text"] for question in asked), turn.request.text])
    sign = (
        Sign("hospitalisation", "住院", 0, denied=False) if asked else Sign("other", wording.BY_HAND, 0, denied=False)
    )
    turn.close(READ_AS_PLANNED)
    return await start(turn, subject, [sign], words, sure=True)


async def start(
    turn: Turn, subject: Subject, found: list[Sign], words: str, *, alone: bool = True, sure: bool = False
) -> Part:
    """Starts the clock now, not with the reply: a model that hangs or a turn that fails must not hold it up."""
    (view, person), engine = turn_to(turn, subject), turn.engine
    words = await turn.compute(without_others, await open_views(engine, turn.caller), words, subject.scope)
    async with transaction(engine.db) as db:
        await clocks.lock_subject(db, view.study, person.id)
        known = await clocks.clocks_of(db, view.study, person.id)
        opened = [each for each in known if each.opened_by == turn.caller.id]
        if not (clock := await _opened_by_this_turn(db, turn, opened)):
            what = wording.MENTIONED.format(name=turn.caller.name, words="、".join({s.word: 0 for s in found}))
            criteria = sorted({sign.criterion for sign in found} - {"other"})
            aware = learned_in(normal(words), turn.now) or Awareness(turn.now, "unknown")
            clock = await clocks.start_clock(engine, db, view.study, person, what, criteria, aware, by=turn.caller.id)
            record = SaeRecord(db, view.study, clock, turn.now, turn.caller)
            await record.keep("said", words, turn.id)
            await record.announce()
    engine.wake()
    # Ahead of any more I/O, so that even an apology says that the clock runs.
    lines = [title(view) + wording.STARTED, clock.describe(view.study, turn.now)]
    turn.answer.add(Alert("\n".join(lines), key=_key(subject)))
    earlier = sae_records.earlier_records([each for each in known if view.shows(each.site)], clock, turn.now)
    lines += await _who_is_told(view, clock)
    lines += _questions(turn, clock, earlier, may_be_planned(words, found) and not sure, alone=alone)
    turn.answer.add(alert := Alert("\n".join(lines), key=_key(subject)))
    turn.hints.append(prompts.SAE_HANDLED)
    return alert


async def keep_words(turn: Turn, view: View, clock: SaeClock, *, pass_on: bool = True) -> str:
    """Adds the message to a record, once however often its turn is run."""
    views = await open_views(turn.engine, turn.caller)
    words = await turn.compute(without_others, views, turn.request.text, clock.scope)
    async with editing(view, clock) as record:
        if all(entry.turn_id != turn.id for entry in await entries_in(record.db, [clock.id])):
            entry = await record.keep("said", words, turn.id)
            if pass_on:
                await record.pass_on(entry)
    return (wording.PASSED_ON if pass_on else wording.KEPT).format(number=clock.id)


async def _hear(turn: Turn, subject: Subject, found: list[Sign], *, planned: bool, alone: bool) -> None:
    """Takes what one message says of one participant: a new event, a planned stay, or more about a known event."""
    live = [clock for clock in await sae_records.records_of(subject) if not clock.closed_at or clock.awaits_follow_up]
    live.sort(key=lambda clock: not clock.closed_at)
    stated = [sign for sign in found if not sign.denied and not (sign.refers_back and live)]
    if stated and not planned:
        await start(turn, subject, stated, turn.request.text, alone=alone)
    elif live and (not live[-1].closed_at or any(sign.refers_back for sign in found)):
        await _add_to(turn, subject, live[-1], is_about_it=bool(found))
    elif stated:
        _offer_to_start(turn, turn_to(turn, subject))


async def _add_to(turn: Turn, subject: Subject, clock: SaeClock, *, is_about_it: bool) -> None:
    """A mere question is kept too, but wakes nobody: the PI reads it in the next reminder, and before closing."""
    view = subject.view
    found = await turn.compute(signs, turn.request.text)
    is_news = any(not sign.refers_back for sign in found) or not _ASKS.search(turn.request.folded)
    kept = await keep_words(turn, view, clock, pass_on=is_news)
    if not is_about_it:
        return turn.answer.add(Footnote(f"（{kept}）")) if is_news else None
    turn_to(turn, subject)
    heading = title(view) + (wording.IF_NEW.format(id=clock.subject) if clock.closed_at else wording.STILL_RUNNING)
    turn.answer.choices = sae_records.next_steps(view, clock)
    steps = [wording.BY_WORDS + " / ".join(turn.answer.choices)] if turn.answer.choices else []
    return turn.answer.add(Receipt("\n".join([heading, clock.describe(view.study, turn.now), kept, *steps])))


def _offer_to_start(turn: Turn, subject: Subject) -> None:
    button = f"{subject.code if turn.caller.studies[1:] else subject.person.id} {wording.START}"
    text = wording.READ_AS_PLANNED.format(id=subject.person.id, button=button)
    turn.ask(Question(READ_AS_PLANNED, subject.code, [button], {"text": turn.request.text}))
    turn.answer.add(Receipt(title(subject.view) + text, key=f"{READ_AS_PLANNED}:{subject.code}"))


async def _opened_by_this_turn(db: Executor, turn: Turn, known: Sequence[SaeClock]) -> SaeClock | None:
    """A turn is run again after a crash."""
    first = {entry.clock: entry for entry in reversed(await entries_in(db, [clock.id for clock in known]))}
    return next((clock for clock in known if first[clock.id].turn_id == turn.id), None)


async def _who_is_told(view: View, clock: SaeClock) -> list[str]:
    team = await escalation.responsible(view.engine.db, clock.scope)
    names = "、".join(pi.name for pi in escalation.investigators(team, view.study) if pi != view.caller)
    told = [wording.PI_IS_TOLD.format(names=names)] if names else [] if view.is_pi else [wording.NO_PI]
    return [*told, escalation.how_to_close(clock)]


def _questions(turn: Turn, clock: SaeClock, earlier: Sequence[SaeClock], planned: bool, *, alone: bool) -> list[str]:
    """Asks what a new record lacks. A bare number can be an answer only if the message is about one person."""
    lines = [wording.ASK_WHEN_LEARNED.format(id=clock.subject)] if clock.basis == "unknown" else []
    lines += [wording.ASK_IF_SAME, *(f"#{each.id} {each.what}" for each in earlier)] if earlier else []
    lines += [wording.ASK_IF_PLANNED] * planned
    labels = [wording.SAME_AS.format(number=each.id) for each in earlier] + [wording.PLANNED] * planned
    choices = [clock.button(label) for label in (*labels, wording.IS_NEW)] if labels else []
    if choices:
        lines += sae_records.menu(choices) if alone else [wording.BY_WORDS + " / ".join(choices)]
    turn.ask(Question(sae_records.TOLD_OF, str(clock.id), choices if alone else ()))
    turn.answer.choices = turn.answer.choices or [clock.button(wording.DRAFT)] * alone
    return lines


def _subjects_of(
    views: Sequence[View], codes: Sequence[str], is_nameless: bool
) -> tuple[list[Subject], list[UserError]]:
    """Whom a sign is about, and an error for each who cannot be told."""
    if is_nameless:
        return [], [UserError(wording.NAME_THEM)]
    subjects, problems = [], list[UserError]()
    for code in codes:
        try:
            subjects.append(choose(views, code))
        except UserError as error:
            problems.append(error)
    return subjects, problems


def _warn_of_unplaced(turn: Turn, problems: Sequence[UserError], *, alone: bool) -> None:
    """Picking one of several participants runs the message again, so it is offered only if nothing was started."""
    lines = [f"{wording.NO_CLOCK}{problem}" for problem in problems]
    if alone and len(problems) == 1 and isinstance(problems[0], Ambiguous):
        ask_which(turn, problems[0])
    elif str(problems[0]) != wording.NAME_THEM:
        lines.append(wording.NAME_IN_FULL)
    turn.answer.add(Alert("\n".join(lines)))


def _is_short_news(text: str, found: Sequence[Sign]) -> bool:
    is_news = any(not sign.denied and "了" in text[sign.start :][: len(sign.word) + 1] for sign in found)
    return is_news and len(text) <= SHORT_NEWS and not asks_about_safety(fold(text))


def _key(subject: Subject) -> str:
    return f"trial.sae:{subject.code}"
