"""When the team learnt of a serious event, which is where its clock counts from."""

import re
from datetime import datetime, time

from engine.errors import UserError
from engine.text.dates import parse_day
from engine.text.moments import parse_moment
from engine.text.time_of_day import readings
from engine.turn.answer import Alert, Part
from engine.turn.questions import Question
from engine.turn.turn import Turn
from skills.trial.chat.sae_records import TOLD_OF, find_record, key_of
from skills.trial.safety import wording
from skills.trial.safety.clocks import Awareness, SaeClock
from skills.trial.safety.noticing import signs
from skills.trial.safety.record import editing
from skills.trial.store.view import View
from skills.trial.wording import moment, title

LEARNT = "(?:获知|得知|知道)的?"
_LEARNED_AT = re.compile(r"获知时间[\s:是]*([^,。;]+)")


def read_awareness(when: str, now: datetime) -> Awareness:
    """Of several readings, the earliest."""
    if readings(when) or re.search("前(?![天晚])|刚|现在", when):
        aware = Awareness(parse_moment(when, now, past=True), "stated")
    else:
        aware = Awareness(datetime.combine(parse_day(when, now.date(), past=True), time(), now.tzinfo), "day")
    if aware.at > now:
        raise UserError(wording.NOT_YET.format(moment=moment(aware.at, now)))
    return aware


def only_a_time(when: str, now: datetime) -> Awareness | None:
    try:
        return None if signs(when) else read_awareness(when, now)
    except UserError:
        return None


def learned_in(text: str, now: datetime) -> Awareness | None:
    """A time that cannot be read is asked for, like one that was not given."""
    return only_a_time(said[1].strip(), now) if (said := _LEARNED_AT.search(text)) else None


async def take_learned(turn: Turn, _: Question) -> Part | None:
    """Takes a bare time, such as 今早8点, for the events that the last reply asked about."""
    if not (aware := only_a_time(re.sub(f"(?:{LEARNT}|的)$", "", turn.request.text.strip(" 。")), turn.now)):
        return None
    waiting = [each for each in turn.conversation.questions if each.topic == TOLD_OF and not each.passed_over]
    parts = [await set_learned(turn, *await find_record(turn, int(each.about)), aware) for each in waiting]
    turn.answer.add(*parts[:-1])
    return parts[-1] if parts else None


async def set_learned(turn: Turn, view: View, clock: SaeClock, aware: Awareness) -> Part:
    async with editing(view, clock) as record:
        done = await record.set_awareness(aware)
    return Alert(f"{title(view)}{done}\n{record.clock.describe(view.study, turn.now)}", key=key_of(clock))
