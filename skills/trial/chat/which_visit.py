"""Which of a participant's visits a message means. Where that is in doubt, the writer is asked."""

import re
from datetime import date

from engine.errors import UserError
from engine.text.folding import fold, label_key
from engine.turn.turn import Turn
from skills.trial.chat.participant import status_line
from skills.trial.chat.subjects import Subject, mentions
from skills.trial.store.notes import Appointment, visits_of
from skills.trial.study.plans import NUMBER, Occurrence
from skills.trial.study.visits import NOT_YET_HELD, Window

EARLY_DAYS = 7  # a visit that the message names is not taken as meant for a day further before its window


async def which_visit(turn: Turn, subject: Subject, day: date, name: str, *, sure: bool = False) -> Appointment:
    """The visit of that name, else the one that the message names, else the nearest. `sure` allows no near tie."""
    everything = await visits_of(*subject, day)
    everything.sort(key=lambda visit: _distance(visit, day))
    visits = [visit for visit in everything if visit.window.state in NOT_YET_HELD]
    meant = _called(everything, name) if name else _in_message(turn, subject, everything)
    waiting = [visit for visit in meant if visit in visits or _gives_its_anchor(visit.window)]
    if not (waiting if name else visits or waiting):
        raise UserError(f"{subject.person.id} 没有待做的访视{name and f' {name}'}。{status_line(subject)}")
    if name:
        return _only_fit(waiting, day) if sure else waiting[0]
    if not meant:
        return _only_fit(visits, day) if sure else visits[0]
    return _as_said(meant, waiting, visits[:1], day, sure)


def _as_said(
    meant: list[Appointment], waiting: list[Appointment], nearest: list[Appointment], day: date, sure: bool
) -> Appointment:
    """A message may name a visit for another reason than the one at hand: P003来了，C3D1约25号."""
    if len(meant) == 1 and waiting and (waiting[0].window.days_outside(day) or 0) >= -EARLY_DAYS:
        return waiting[0]
    if nearest and nearest[0] in meant and not sure:
        return nearest[0]
    raise _which([*meant, *nearest])


def _gives_its_anchor(window: Window) -> bool:
    """Such as C1D1, which can be booked before there is a first dose to count from."""
    return window.state == "unknown" and window.plan.days_after == 0


def _only_fit(visits: list[Appointment], day: date) -> Appointment:
    """The nearest, unless another fits the day as well, or it counts from one that is itself still to come."""
    nearest, *others = visits
    rivals = [
        visit
        for visit in others
        if not visit.held_on
        and nearest.booked != day
        and (visit.window.plan.id == nearest.window.plan.anchor or _distance(visit, day)[1] == 0)
    ]
    if rivals:
        raise _which([*rivals, nearest])
    return nearest


def _which(visits: list[Appointment]) -> UserError:
    labels = dict.fromkeys(visit.window.plan.label for visit in visits)
    return UserError(f"没有记录：{visits[0].window.subject} 的哪次访视？{'、'.join(labels)}")


def _names(plan: Occurrence) -> set[str]:
    return {plan.id, plan.label, *plan.source}


def _called(visits: list[Appointment], name: str) -> list[Appointment]:
    """肿评 and 肿评CT stand for every 肿评{n}."""
    wanted = label_key(name)
    exact = [visit for visit in visits if wanted in map(label_key, _names(visit.window.plan))]
    if exact or re.search(r"\d", wanted):
        return exact
    stems = ((label_key(visit.window.plan.series.replace(NUMBER, "")), visit) for visit in visits)
    return [visit for stem, visit in stems if wanted.startswith(stem) or stem.startswith(wanted)]


def _in_message(turn: Turn, subject: Subject, visits: list[Appointment]) -> list[Appointment]:
    """Nothing where the message is also about someone else, whose visit it may name."""
    text = turn.request.text
    people = {
        each.person.id for said in mentions([subject.view], text) if not said.may_be_a_date for each in said.subjects
    }
    if people - {subject.person.id}:
        return []
    folded = fold(text)

    def is_said(name: str) -> bool:
        return not name[0].isdigit() and bool(re.search(rf"(?<![a-z]){re.escape(fold(name))}(?![0-9])", folded))

    return [visit for visit in visits if any(map(is_said, {visit.window.plan.id, visit.window.plan.label}))]


def _distance(visit: Appointment, day: date) -> tuple[bool, int, int]:
    from_expected = abs((day - (visit.window.expected or day)).days)
    outside = visit.window.days_outside(day)
    return (
        visit.held_on not in (None, day),
        min(from_expected, from_expected if outside is None else abs(outside)),
        from_expected,
    )
