"""Reading and changing an SAE record in chat. Only a PI's pick among fixed choices closes one, never free words."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated

from pydantic import Field

from engine.errors import UserError
from engine.turn.answer import Part, Receipt
from engine.turn.questions import Question
from engine.turn.turn import Turn
from skills.trial.chat.subjects import Id, Subject, find_subject
from skills.trial.safety import clocks, escalation, papers, wording
from skills.trial.safety.clocks import FIRST_REPORTS, SaeClock
from skills.trial.safety.entries import entries_of
from skills.trial.safety.record import NotSeen, SaeRecord, editing, visible_clock
from skills.trial.store.view import View, views_of
from skills.trial.wording import title

TOLD_OF, CLOSING, WHICH_RECORD = "trial.sae.told", "trial.sae.closing", "trial.sae.which"
MAY_BE_THE_SAME = timedelta(days=30)  # after a record was closed
MAX_EARLIER = 3

Act = Callable[[Turn, View, SaeClock], Awaitable[Part]]


def key_of(clock: SaeClock) -> str:
    return f"trial.sae:{clock.study}/{clock.subject}"


def menu(choices: Sequence[str]) -> list[str]:
    return [wording.BY_NUMBER, *(f"{number}. {choice}" for number, choice in enumerate(choices, 1))]


def earlier_records(known: Sequence[SaeClock], clock: SaeClock, now: datetime) -> list[SaeClock]:
    """The records that this one may repeat, the likeliest first."""
    others = [each for each in reversed(known) if each.id != clock.id and not each.same_as]
    recent = [each for each in others if now - (each.closed_at or now) < MAY_BE_THE_SAME or each.awaits_follow_up]
    return sorted(recent, key=lambda each: each.closed_at is not None)[:MAX_EARLIER]


def next_steps(view: View, clock: SaeClock) -> list[str]:
    """The buttons for what this person can still do about a record."""
    due = ["follow_up"] if clock.awaits_follow_up else [] if clock.closed_at else FIRST_REPORTS
    labels = [_sent(report) for report in due if report not in clock.sent and view.caller.may_record(clock.scope)]
    labels += [] if clock.closed_at else [wording.DRAFT, *[wording.CLOSE] * view.is_pi]
    return [clock.button(label) for label in labels]


async def records_of(subject: Subject) -> list[SaeClock]:
    """Oldest first."""
    view, person = subject
    return [each for each in await clocks.clocks_of(view.engine.db, view.study, person.id) if view.shows(each.site)]


async def running(subject: Subject) -> list[SaeClock]:
    if found := [clock for clock in await records_of(subject) if not clock.closed_at]:
        return found
    raise UserError(wording.NONE_OPEN.format(id=subject.person.id))


async def find_record(turn: Turn, number: int) -> tuple[View, SaeClock]:
    """By number, so that it is found also when its participant has gone from the source."""
    for view in await views_of(turn):
        if clock := await visible_clock(view, number):
            turn.saw(clock.study, [clock.site], [clock.subject])
            return view, clock
    raise UserError(wording.NO_RECORD)


async def read_sae_record(
    turn: Turn,
    id: Id,  # noqa: A002
    draft: Annotated[bool, Field(description="要 SAE 首次报告的草稿时为 true")] = False,
) -> Receipt:
    """查一位受试者的 SAE 记录（原话、已报给谁），或由程序填好首次报告草稿。不要自己写草稿。"""
    subject = await find_subject(turn, id)
    if not (known := [clock for clock in await records_of(subject) if not clock.same_as]):
        raise UserError(wording.NONE_AT_ALL.format(id=subject.person.id))
    shown = [clock for clock in known if not clock.closed_at] or known[-1:]
    return Receipt("\n\n".join([(await (_draft if draft else _show)(turn, subject.view, each)).text for each in shown]))


async def ask_which(turn: Turn, view: View, found: Sequence[SaeClock]) -> Part:
    choices = [clock.button(wording.CLOSE) for clock in found]
    turn.ask(Question(WHICH_RECORD, choices=choices))
    lines = [line for clock in found for line in (await _whole(view, clock))[0]]
    return Receipt("\n".join([title(view) + wording.WHICH_RECORD.format(id=found[0].subject), *lines, *menu(choices)]))


async def offer_closing(turn: Turn, view: View, clock: SaeClock) -> Part:
    """Shows a PI all that was said, and asks for their choice."""
    if clock.closed_at:
        return await _show(turn, view, clock)
    if not view.is_pi:
        raise UserError(wording.ONLY_PI_CLOSES)
    lines, seen = await _whole(view, clock)
    reported, *dismissed = wording.VERDICTS.values()
    choices = [clock.button(label) for label in (reported, *map(_sent, FIRST_REPORTS), *dismissed, wording.KEEP_OPEN)]
    turn.ask(Question(CLOSING, str(clock.id), choices, {"seen": str(seen)}))
    known = await clocks.clocks_of(view.engine.db, view.study, clock.subject)
    duplicates = [
        wording.IF_A_DUPLICATE.format(
            other=each.id, what=each.what, button=clock.button(wording.SAME_AS.format(number=each.id))
        )
        for each in earlier_records(known, clock, turn.now)
    ]
    duty = wording.DUTY.format(hours=view.study.sae_hours)
    return Receipt("\n".join([title(view), *lines, duty, wording.CHOOSE, *menu(choices), *duplicates]))


async def merge(other: int, turn: Turn, view: View, clock: SaeClock) -> Part:
    undo = clock.button(wording.REOPEN)
    return await _change(turn, view, clock, lambda record: record.merge_into(other, _seen(turn, clock)), undo)


async def _close(verdict: str, turn: Turn, view: View, clock: SaeClock) -> Part:
    undo = clock.button(wording.REOPEN)
    return await _change(turn, view, clock, lambda record: record.close(verdict, _seen(turn, clock)), undo)


async def _mark(report: str, sent: bool, turn: Turn, view: View, clock: SaeClock) -> Part:
    undo = clock.button(_sent(report, not sent))
    return await _change(turn, view, clock, lambda record: record.mark(report, sent=sent), undo)


async def _reopen(turn: Turn, view: View, clock: SaeClock) -> Part:
    return await _change(turn, view, clock, SaeRecord.reopen)


async def _planned(turn: Turn, view: View, clock: SaeClock) -> Part:
    if view.is_pi or clock.closed_at:
        return await offer_closing(turn, view, clock)
    return await _change(turn, view, clock, lambda record: record.suggest(f"是{wording.PLANNED}"))


async def _is_new(turn: Turn, view: View, clock: SaeClock) -> Part:
    async def confirm(record: SaeRecord) -> str:
        if record.clock.closed_at:
            return await record.reopen()
        return (await record.keep("step", wording.CONFIRMED_NEW)).text

    return await _change(turn, view, clock, confirm)


async def _keep_open(turn: Turn, view: View, clock: SaeClock) -> Part:
    turn.close(CLOSING)
    return await _show(turn, view, clock) if clock.closed_at else Receipt(wording.LEFT_OPEN)


async def _show(turn: Turn, view: View, clock: SaeClock) -> Part:
    turn.answer.choices = next_steps(view, clock)
    return Receipt("\n".join([title(view), *(await _whole(view, clock))[0]]))


async def _draft(turn: Turn, view: View, clock: SaeClock) -> Part:
    return Receipt(await papers.first_report(view, clock))


async def _change(
    turn: Turn, view: View, clock: SaeClock, act: Callable[[SaeRecord], Awaitable[str]], undo: str = ""
) -> Part:
    """Makes a change, and words where the record then stands."""
    try:
        async with editing(view, clock) as record:
            done = await act(record)
    except NotSeen:
        return await offer_closing(turn, view, clock)
    turn.close(CLOSING)
    clock = record.clock
    lines = [title(view) + done, clock.describe(view.study, turn.now)]
    if clock.awaits_follow_up:
        lines.append(wording.FOLLOW_UP_NEXT.format(button=escalation.follow_up_button(clock)))
    if clock.basis == "unknown" and not clock.closed_at:
        lines.append(wording.ASK_WHEN_LEARNED.format(id=clock.subject))
        turn.ask(Question(TOLD_OF, str(clock.id)))
    turn.answer.choices = next_steps(view, clock)
    return Receipt("\n".join([*lines, *[wording.HOW_TO_UNDO.format(button=undo)] * bool(undo)]))


async def _whole(view: View, clock: SaeClock) -> tuple[list[str], int]:
    """The record's lines, and how many entries they show."""
    entries = await entries_of(view.engine.db, clock)
    return [clock.describe(view.study, view.now), *(entry.line(view.now) for entry in entries)], len(entries)


def _seen(turn: Turn, clock: SaeClock) -> int:
    """How many entries this person was shown when they were asked to choose; -1 if they were not."""
    asked = (each for each in turn.conversation.questions if (each.topic, each.about) == (CLOSING, str(clock.id)))
    return next((int(question.details["seen"]) for question in asked), -1)


def _sent(report: str, sent: bool = True) -> str:
    return (wording.SENT if sent else wording.NOT_SENT).format(report=wording.REPORTS[report])


# What may follow a record's number.
ACTS: dict[str, Act] = {
    wording.SHOW: _show,
    wording.DRAFT: _draft,
    wording.CLOSE: offer_closing,
    wording.KEEP_OPEN: _keep_open,
    wording.REOPEN: _reopen,
    wording.PLANNED: _planned,
    wording.IS_NEW: _is_new,
    **{label.lower(): partial(_close, verdict) for verdict, label in wording.VERDICTS.items()},
    **{_sent(report, sent): partial(_mark, report, sent) for report in wording.REPORTS for sent in (True, False)},
}
